"""The sums that jobs hand back. Each field of a dataclass is an .npy file, of which a slice can be read alone."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.models import REDO, arrays_of

Sums = TypeVar("Sums")


def file_names(kind: Any) -> dict[str, str]:
    """Of each field of a dataclass."""
    return {field.name: f"{kind.__name__}.{field.name}.npy" for field in fields(kind)}


def save_sums(folder: Path, *sums: Any) -> None:
    for each in sums:
        names = file_names(type(each))
        for field, array in arrays_of(each).items():
            np.save(folder / names[field], array)


def _open(path: Path) -> Floats:
    try:
        return np.asarray(np.load(path, mmap_mode="r"))
    except (ValueError, EOFError):
        raise SrekitError(f"{path}: is not whole; {REDO}") from None


def load_sums(folder: Path, kind: type[Sums]) -> Sums:
    """Read-only."""
    return kind(**{field: _open(folder / name)[()] for field, name in file_names(kind).items()})


def add_arrays(paths: Sequence[Path], number: int = 0, slices: int = 1) -> Floats:
    """One slice of the rows of the files' total. A single number stands whole in every slice."""
    arrays = map(_open, paths)
    terms = (np.array_split(each, slices)[number] if each.ndim else each for each in arrays)
    total = np.array(next(terms))
    for term in terms:
        total += term
    if not np.isfinite(total).all():
        raise SrekitError(f"{paths[0]}: training made these sums NaN or infinite; use more data or a smaller model")
    return total


def join_slices(paths: Sequence[Path]) -> Floats:
    slices = list(map(_open, paths))
    return np.concatenate(slices) if slices[0].ndim else np.array(slices[0])
