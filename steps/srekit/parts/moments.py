"""Baum-Welch statistics as the maths takes them. As stored, they have a row for each Gaussian: N, F and perhaps S."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

from srekit.arrays import Floats

BATCH = 256  # utterances that make the products efficient

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int = BATCH) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def stack_moments(
    statistics: Iterable[Floats], count: int, dim: int, second: Floats | None = None
) -> tuple[Floats, Floats]:
    """N (U, C) and F (U, CD) of `count` utterances. S is added to `second`, (C, D), if that is given.

    Statistics of the first order have no S, and N stands in for it, as the UBM would expect.
    """
    for row, moments in enumerate(statistics):
        if row == 0:
            counts = np.empty((count, len(moments)), np.float32)
            first = np.empty((count, len(moments), dim), np.float32)
        counts[row], first[row] = moments[:, 0], moments[:, 1 : 1 + dim]
        if second is not None:
            second += moments[:, 1 + dim :] if moments.shape[1] > 1 + dim else moments[:, :1]
    return counts, first.reshape(count, -1)
