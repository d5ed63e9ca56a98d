"""Writing millions of lines by column. Cells are padded with zero bytes, which are dropped at the end."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from srekit.arrays import Floats

Texts = NDArray[Any]  # (rows,) of bytes


def as_texts(cells: Iterable[str]) -> Texts:
    return np.array([cell.encode() for cell in cells], bytes)


def side_by_side(columns: Sequence[Texts]) -> Texts:
    rows = np.rec.fromarrays(list(columns))
    return np.asarray(rows).view(f"S{rows.itemsize}")


@cache
def _thousand(form: str) -> Texts:
    return as_texts(map(form.format, range(1000)))


def decimal_endings(values: Floats) -> Texts:
    """Each as f" {value:.6f}\\n", put together from three digits at a time."""
    scaled = np.minimum(np.abs(values, dtype=float), 1000) * 1e6
    unusual = np.flatnonzero((scaled >= 999e6) | (scaled - np.floor(scaled) == 0.5))  # scaling may have made the tie
    whole, fraction = np.divmod(np.rint(scaled).astype(np.int32), 1_000_000)
    digits = [
        _thousand("{}.").take(whole, mode="clip"),
        _thousand("{:03}")[fraction // 1000],
        _thousand("{:03}\n")[fraction % 1000],
    ]
    texts = side_by_side([np.where(np.signbit(values), b" -", b" "), *digits])
    exact = as_texts(f" {value:.6f}\n" for value in values[unusual].tolist())
    texts = texts.astype(np.promote_types(texts.dtype, exact.dtype))
    texts[unusual] = exact
    return texts
