"""Outside embeddings, in Kaldi's, NumPy's or CSV files. A location says where one vector lies:

file.ark:offset, file, command |    as in any Kaldi scp
file.npy, file.npy:row              an array, or its row, from 0
file.npz#id                         the vector of that id; also in .ark, .csv and .tsv files
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError, explain
from srekit.io.ark import Table, read_ark, split_location
from srekit.io.audio_source import no_such_file
from srekit.io.csv_vectors import csv_ids, read_csv_vectors
from srekit.io.numpy_vectors import Array, npy_ids, npz_ids, read_npy, read_npz
from srekit.io.pipes import is_pipe
from srekit.io.text import read_lines

_TEXT_TABLES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_WITH_IDS = (".ark", ".npz", *_TEXT_TABLES)
_BY_ID = re.compile(rf"(.+?(?:{'|'.join(map(re.escape, _WITH_IDS))}))#(\S+)")

# Each id's array or the fault of its entry; one array; the fault of the whole file; or None, for a file that is read
# an entry at a time.
Contents = Mapping[str, Array | str] | Array | str | None


def split_embedding(location: str) -> tuple[str, str | int | None]:
    """The file or command, and the vector's id, offset or row there."""
    if "#" in location and (match := _BY_ID.fullmatch(location)):
        return match[1], match[2]
    return split_location(location)


def join_embedding(source: str, place: str | int | None, key: str) -> str:
    """The location of a vector. A file of many vectors that is named without a place is searched for the `key`."""
    if isinstance(place, int):
        return f"{source}:{place}"
    return f"{source}#{place or key}" if source.endswith(_WITH_IDS) else source


def scp_lines(path: Path) -> Iterator[tuple[int, str]]:
    """(line number, `id location`) for each vector of a file. The vectors of a binary file have the line number 0."""
    file = str(path.absolute())
    if path.suffix == ".scp":
        yield from read_lines(path)
    elif path.suffix == ".npy":
        yield from ((0, f"{key} {file}:{row}") for row, key in enumerate(npy_ids(path)))
    elif path.suffix == ".npz":
        yield from ((0, f"{key} {file}") for key in npz_ids(path))
    else:
        yield from ((line, f"{key} {file}") for line, key in csv_ids(path))


def _load(source: str, by_id: bool) -> Contents:
    path = Path(source)
    try:
        if is_pipe(source):
            return None
        if not path.is_file():
            raise no_such_file(path)
        if path.suffix == ".npy":
            return read_npy(path)
        if path.suffix == ".npz":
            return read_npz(path)
        if source.endswith(_TEXT_TABLES):
            return read_csv_vectors(path)
        with path.open("rb") as file:
            is_lone_vector = file.read(64).lstrip().startswith((b"\0B", b"["))
        return dict(read_ark(source)) if by_id and not is_lone_vector else None
    except (SrekitError, OSError) as error:
        return explain(error)


class _Embeddings(Mapping[str, Floats]):
    def __init__(self, locations: Mapping[str, str]) -> None:
        self._locations = locations
        self._kaldi = Table({})
        self._load = cache(_load)

    def __getitem__(self, key: str) -> Floats:
        location = self._locations[key]
        source, place = split_embedding(location)
        stored = self._load(source, isinstance(place, str))
        if isinstance(stored, str):  # the same message for every vector of the file
            raise SrekitError(stored)
        if stored is None:
            try:
                stored = self._kaldi.read(source if isinstance(place, str) else location)
            except (SrekitError, OSError) as error:
                stored = explain(error)
        elif isinstance(stored, Mapping):
            stored = stored.get(str(place), f"{source}: has no vector with the id {place}; name the file that has it")
        elif isinstance(place, int):
            has_row = stored.ndim > 1 and place < len(stored)
            stored = (
                stored[place]
                if has_row
                else f"{source}: has shape {stored.shape}, and no row {place}; count rows from 0"
            )
        if isinstance(stored, str):
            raise SrekitError(f"{key}: {stored}")
        if stored.dtype.kind not in "fiu" or not 0 < stored.size == max(stored.shape, default=0):  # one row will do
            fault = f"is an array of {stored.dtype} with shape {stored.shape}"
            raise SrekitError(f"{key}: {location}: {fault}; give one vector of numbers for each utterance")
        if not np.isfinite(stored).all():
            raise SrekitError(f"{key}: {location}: holds NaN or infinity; extract it again, or leave it out")
        return stored.ravel().astype(np.float32 if stored.itemsize <= 4 else np.float64, copy=False)

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)


def open_embeddings(locations: Mapping[str, str]) -> Mapping[str, Floats]:
    """Give finite vectors by key, which may be read-only. Each file is loaded once, when it is first needed."""
    return _Embeddings(locations)
