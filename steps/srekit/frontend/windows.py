"""Windows and sums over short runs, where the overheads of NumPy's own would cost more than the arithmetic."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Number = TypeVar("Number", bound=np.generic)


def windows(values: NDArray[Number], length: int, step: int = 1) -> NDArray[Number]:
    """(T, ...) → a view (windows, length, ...) of every `step`-th run of `length` rows."""
    values = np.ascontiguousarray(values)
    shape = (1 + (len(values) - length) // step, length, *values.shape[1:])
    row = values.nbytes // len(values)
    return np.ndarray(shape, values.dtype, values, strides=(step * row, row, *values.strides[1:]))


def running(combine: np.ufunc, values: NDArray[Number], length: int) -> NDArray[Number]:
    """The sum, least or greatest of each run of `length` rows, in about log(length) passes."""
    if length == 1:
        return values
    half = length // 2
    halves = running(combine, values, half)
    runs = combine(halves[:-half], halves[half:])
    return combine(runs[:-1], values[length - 1 :]) if length % 2 else runs


def row_sums(values: NDArray[Number]) -> NDArray[Number]:
    """NumPy's `sum` takes several times as long on short rows."""
    return values @ np.ones(values.shape[1], values.dtype)
