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
    file = path.absolute()
    if path.suffix == ".scp":
        return read_lines(path)
    if path.suffix == ".npy":
        return ((0, f"{key} {file}:{row}") for row, key in enumerate(npy_ids(path)))
    if path.suffix == ".npz":
        return ((0, f"{key} {file}") for key in npz_ids(path))
    return ((line, f"{key} {file}") for line, key in csv_ids(path))


def _load(source: str, by_id: bool) -> Contents:
    if is_pipe(source):
        return None
    path = Path(source)
    try:
        if not path.is_file():
            raise no_such_file(path)
        if path.suffix == ".npy":
            return read_npy(path)
        if path.suffix == ".npz":
            return read_npz(path)
        if source.endswith(_TEXT_TABLES):
            return read_csv_vectors(path)
        if not by_id:
            return None
        with path.open("rb") as file:
            is_lone_vector = file.read(64).lstrip().startswith((b"\0B", b"["))
        return Table({}).read(source) if is_lone_vector else dict(read_ark(source))
    except (SrekitError, OSError) as error:
        return explain(error)


class _Embeddings(Table):
    def __init__(self, locations: Mapping[str, str]) -> None:
        super().__init__(locations)
        self._load = cache(_load)

    def __getitem__(self, key: str) -> Floats:
        location = self.locations[key]
        source, place = split_embedding(location)
        stored = self._load(source, isinstance(place, str))
        if isinstance(stored, str):  # the same message for every vector of the file
            raise SrekitError(stored)
        if stored is None:
            stored = super().__getitem__(key)
        elif isinstance(stored, Mapping):
            stored = stored.get(str(place), f"{source}: has no vector with the id {place}; name the file that has it")
            if isinstance(stored, str):
                raise SrekitError(f"{key}: {stored}")
        elif isinstance(place, int):
            if stored.ndim < 2 or place >= len(stored):
                raise SrekitError(f"{key}: {source}: has shape {stored.shape}, and no row {place}; count rows from 0")
            stored = stored[place]
        if stored.dtype.kind not in "fiu" or not 0 < stored.size == max(stored.shape, default=0):  # one row will do
            fault = f"is an array of {stored.dtype} with shape {stored.shape}"
            raise SrekitError(f"{key}: {location}: {fault}; give one vector of numbers for each utterance")
        if not np.isfinite(stored).all():
            raise SrekitError(f"{key}: {location}: holds NaN or infinity; extract it again, or leave it out")
        return stored.ravel().astype(np.float32 if stored.itemsize <= 4 else np.float64, copy=False)


def open_embeddings(locations: Mapping[str, str]) -> Mapping[str, Floats]:
    """Give finite vectors by key, which may be read-only. Each file is loaded once, when it is first needed."""
    return _Embeddings(locations)
