"""Numba's vector type, against NumPy."""

import numpy as np
from numba import float32
from numpy.testing import assert_allclose

from srekit import lanes
from srekit.arrays import LANES

SOURCE = """
def mixed(values, results):
    left, right = load(values, 1), load(values, 1 + LANES)
    store(results, 0, max((left - right) * left / right + 2, filled(0.5)))
    results[LANES] = count_bits(left > right)
"""


def test_lanes_equal_numpy_even_in_a_kernel_that_cannot_be_cached(rng):
    """A function without a file has no place in the cache, like one in an installation that cannot be written."""
    names = dict(vars(lanes))
    exec(SOURCE, names)
    values = rng.normal(size=1 + 2 * LANES).astype(np.float32)
    results = np.zeros(LANES + 1, np.float32)
    lanes.kernel(float32[::1], float32[::1])(names["mixed"])(values, results)
    left, right = values[1:].reshape(2, LANES)
    assert_allclose(results[:LANES], np.maximum((left - right) * left / right + 2, 0.5), rtol=1e-5)
    assert results[LANES] == np.sum(left > right)
