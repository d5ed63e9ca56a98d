"""Vectors with ids in NumPy's files. Nothing is unpickled, since a pickle can run any code."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.format import read_array
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from srekit.errors import SrekitError, some
from srekit.io.text import read_lines

Array = NDArray[Any]

MOST_NAMED_ARRAYS = 16  # an archive with more has one for each id
ID_ARRAYS = ("ids", "id", "keys", "utts", "utt_ids", "utterances", "names")


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except (ValueError, EOFError, TokenError, BadZipFile, zlib.error) as error:
        if "allow_pickle" in str(error):
            cure = "save ids as np.array(ids, dtype=str), and vectors as np.stack(vectors)"
            raise SrekitError(f"{path}: holds pickled Python objects, which are never loaded; {cure}") from None
        raise SrekitError(f"{path}: cannot be read ({str(error)[:200]}); write it with np.save or np.savez") from None


def read_npy(path: Path) -> Array:
    with _open(path) as file:
        return read_array(file, allow_pickle=False)


def npy_ids(path: Path) -> list[str]:
    """The id of each row of a matrix, from the first word of each line of the .ids file beside it."""
    listing = path.with_suffix(".ids")
    if not listing.exists():
        raise SrekitError(f"{listing}: is missing; write the id of each row of {path.name} there, one a line")
    ids = [line.split()[0] for _, line in read_lines(listing)]
    if (shape := read_npy(path).shape)[:1] != (len(ids),) or len(shape) < 2:
        raise SrekitError(f"{listing}: has {len(ids):,} ids, and {path.name} has shape {shape}; give one for each row")
    return _checked(listing, ids)


def _checked(path: Path, ids: list[str]) -> list[str]:
    if unfit := [repr(key) for key in ids if key.split() != [key]]:
        raise SrekitError(f"{path}: has ids that are empty or hold white space: {some(unfit)}; rename them")
    if repeated := [key for key, count in Counter(ids).items() if count > 1]:
        raise SrekitError(f"{path}: has ids that stand twice: {some(repeated)}; keep one vector for each")
    return ids


def _by_id(path: Path, archive: NpzFile) -> Mapping[str, Array]:
    """The archive has an array of ids and a matrix, or else one array for each id."""
    if len(archive) > MOST_NAMED_ARRAYS:
        return archive
    arrays = {name: np.asarray(array) for name, array in archive.items()}
    matrices = [name for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind == "f"]
    labels = [name for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind in "USiu"]
    if not labels or not matrices:
        return arrays
    labels = [name for name in labels if name in ID_ARRAYS] or labels
    if len(labels) > 1 or len(matrices) > 1 or len(arrays[labels[0]]) != len(arrays[matrices[0]]):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise SrekitError(f"{path}: holds {shapes}; save one array named ids, and one matrix with a row for each")
    ids = [key.decode() if isinstance(key, bytes) else str(key) for key in arrays[labels[0]].tolist()]
    return dict(zip(_checked(path, ids), arrays[matrices[0]], strict=True))


def npz_ids(path: Path) -> list[str]:
    with _open(path) as file, NpzFile(file) as archive:
        return _checked(path, list(_by_id(path, archive)))


def read_npz(path: Path) -> dict[str, Array]:
    with _open(path) as file, NpzFile(file) as archive:
        return {key: np.asarray(array) for key, array in _by_id(path, archive).items()}
