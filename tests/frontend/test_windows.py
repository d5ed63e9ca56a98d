"""Running sums and extremes, against NumPy's sliding windows."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_array_equal

from srekit.frontend.windows import running


@given(st.sampled_from([np.add, np.minimum, np.maximum]), st.integers(1, 40), st.integers(0, 9))
def test_running_combines_each_run_of_rows(combine, length, further):
    values = np.random.default_rng(length).integers(-99, 99, (length + further, 3))
    assert_array_equal(running(combine, values, length), combine.reduce(sliding_window_view(values, length, 0), -1))
