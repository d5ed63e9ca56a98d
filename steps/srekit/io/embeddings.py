"""Outside embeddings, in Kaldi's, NumPy's or CSV files. A location says where one vector lies:

file.ark:offset, file, command |    as in any Kaldi scp
file.npy, file.npy:row              an array, or its row, from 0
file.npz#id                         the vector of that id; also in .ark, .csv and .tsv files
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError, explain
from srekit.io.ark import Table, read_ark, split_location
from srekit.io.audio_source import no_such_file
from srekit.io.pipes import is_pipe
from srekit.io.text import read_lines
from srekit.io.vector_files import read_ids, read_vectors

EMBEDDINGS = "embeddings.scp"
EMBEDDING_FILES = [f"embeddings.{kind}" for kind in ("scp", "npz", "npy", "csv", "tsv", "csv.gz", "tsv.gz")]
_WITH_IDS = r".+?\.(?:ark|npz|[ct]sv(?:\.gz)?)"


def split_embedding(location: str) -> tuple[str, str | int | None]:
    """Return the file or command, and the vector's id, offset or row there."""
    if "#" in location and (match := re.fullmatch(rf"({_WITH_IDS})#(\S+)", location)):
        return match[1], match[2]
    return split_location(location)


def join_embedding(source: str, place: str | int | None, key: str) -> str:
    """Return a vector's location. A file of many vectors that is named without a place is searched for the `key`."""
    if isinstance(place, int):
        return f"{source}:{place}"
    return f"{source}#{place or key}" if re.fullmatch(_WITH_IDS, source) else source


def scp_lines(path: Path) -> Iterable[tuple[int, str]]:
    """Give the numbered lines of a Kaldi table. A data directory's file of vectors gives `id location` for each."""
    if path.name not in EMBEDDING_FILES[1:]:
        return read_lines(path)
    file = path.absolute()
    return [
        (line, f"{key} {file}:{row}" if path.suffix == ".npy" else f"{key} {file}")
        for row, (key, line) in enumerate(read_ids(path).items())
    ]


def _load(source: str, by_id: bool) -> Any:
    """Return one array, or each id's, or the fault of the file; or None, if it is read an entry at a time."""
    if is_pipe(source):
        return None
    path = Path(source)
    try:
        if not path.is_file():
            raise no_such_file(path)
        if re.search(r"\.(np[yz]|[ct]sv(\.gz)?)$", source):
            return read_vectors(path)
        if not by_id:
            return None
        with path.open("rb") as file:
            is_lone_vector = file.read(64).lstrip().startswith((b"\0B", b"["))
        return Table({}).read(source) if is_lone_vector else dict(read_ark(source))
    except (SrekitError, OSError) as error:
        return explain(error)


class Embeddings(Table):
    """Finite vectors by key, which may be read-only. Each file is loaded once, when it is first needed."""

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
