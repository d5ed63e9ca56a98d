"""Vectors with their ids, in NumPy's files or in a table of text. Nothing is unpickled: a pickle can run any code."""

import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import mode
from tokenize import TokenError
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.table import Cells, Kind, Table, is_number
from srekit.io.text import read_lines

MOST_NAMED_ARRAYS = 16  # an archive with more has one for each id
ID_ARRAYS = ("ids", "id", "keys", "utts", "utt_ids", "utterances", "names")
HEADINGS = {"id": "utt uttid utterance utteranceid / id key / name file filename segment segmentid"}


def _checked(path: Path, ids: Iterable[tuple[int, str]]) -> dict[str, int]:
    """Return the line of each id. Those of a binary file are numbered by their rows."""
    lines: dict[str, int] = {}
    for line, key in ids:
        if key.split() != [key]:
            raise SrekitError(f"{path}:{line}: the id is {key[:60]!r}; give each vector one without white space")
        if lines.setdefault(key, line) != line:
            raise SrekitError(f"{path}:{line}: the id {key} also stands at {lines[key]}; keep one vector for each")
    return lines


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


def _npz_vectors(path: Path, file: IO[bytes]) -> Mapping[str, Any]:
    """The archive has an array of ids and a matrix, or else one array for each id."""
    archive = np.lib.npyio.NpzFile(file)
    arrays = {} if len(archive) > MOST_NAMED_ARRAYS else {name: np.asarray(array) for name, array in archive.items()}
    matrices = [array for array in arrays.values() if array.ndim > 1 and array.dtype.kind == "f"]
    labels = {name: array for name, array in arrays.items() if array.ndim == 1 and array.dtype.kind in "USiu"}
    if not (labels and matrices):
        return archive
    ids, *others = [labels[name] for name in labels if name in ID_ARRAYS] or labels.values()
    if others or len(matrices) > 1 or len(ids) != len(matrices[0]):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise SrekitError(f"{path}: holds {shapes}; save one array named ids, and one matrix with a row for each")
    keys = [key.decode() if isinstance(key, bytes) else str(key) for key in ids.tolist()]
    return dict(zip(_checked(path, enumerate(keys, 1)), matrices[0], strict=True))


def _is_row(cells: Cells) -> bool:
    """pandas heads the dimensions 0, 1, 2 and so on, which are numbers too."""
    numbers = list(filter(is_number, cells))
    counting = [str(number) for number in range(len(numbers) + 1)]
    if len(numbers) > 2 and numbers in (counting[1:], counting[:-1]):
        return False
    return 3 * len(numbers) >= len(cells) or "]" in "".join(cells)


def _dimensions(table: Table) -> list[int]:
    """Find the vector's columns. A speaker's number must not pass for a dimension."""
    if len(bracketed := table.holding(lambda cell: cell.startswith("["))) == 1:
        return bracketed
    stems = {column: re.sub(r"\d+", "0", table.header[column]) for column in table.holding(bool) if table.header}
    stem = mode(stems.values() or [""])
    if len(numbered := [column for column in stems if stems[column] == stem]) > 1:
        return sorted(numbered, key=lambda column: table.header[column].rjust(99))  # x2 comes before x10
    columns = [column for column in range(1, table.width) if any(map(is_number, table.cells(column)))]
    whole = [column for column in columns if all(map(str.isdecimal, table.cells(column)))]
    cure = "write a header such as `id,speaker,x1,x2,...`, in which only the dimensions are numbered"
    if not columns:
        raise SrekitError(f"{table.path}: has no columns of numbers; {cure}")
    for column in (columns[0], columns[-1]):
        if column in whole and 2 * len(whole) < len(columns) and set(table.cells(column)) != {"0"}:
            raise SrekitError(f"{table.path}: column {column + 1} could be a label or a dimension; {cure}")
    return list(range(columns[0], columns[-1] + 1))


def _table_rows(table: Table) -> Iterator[tuple[int, str, Cells]]:
    """Yield each row's line, its id and its vector's cells. Any cells beyond the table's width follow those."""
    rows = table.rows()
    if table.sample and not table.header and not _is_row(table.sample[0]):  # no heading is a known one
        table.header = next(rows)[1]
        del table.sample[0]
    dimensions = _dimensions(table)
    others = [column for column in table.holding(bool) if column not in dimensions]
    if others[1:] and table.cells(others[0])[:2] == ["0", "1"]:
        del others[0]  # pandas' row numbers
    id_column = table.places.get("id", min(others, default=0))
    for line, cells in rows:
        yield line, cells[id_column], [*map(cells.__getitem__, dimensions), *filter(None, cells[table.width :])]


def _parse_vector(table: Table, cells: Cells) -> Floats | str:
    """Return the fault in place of a vector that cannot be read."""
    words = cells[0].strip("[]").replace(",", " ").split() if cells[0].startswith("[") else cells
    with suppress(ValueError):
        return np.array(words, float)
    try:  # decimal commas, perhaps
        return np.array(list(map(table.number, words)))
    except ValueError as error:
        return f"a value {error}; give a number, such as -1.5, for each dimension"


def read_vectors(path: Path) -> Any:
    """Return the array of a .npy file, or else each id's vector."""
    if path.suffix not in (".npy", ".npz"):
        table = Table(path, Kind(HEADINGS, _is_row))
        rows = [(line, key, _parse_vector(table, cells)) for line, key, cells in _table_rows(table)]
        _checked(path, (row[:2] for row in rows))
        return dict(row[1:] for row in rows)
    with _open(path) as file:
        if path.suffix == ".npy":
            return np.lib.format.read_array(file, allow_pickle=False)
        return {key: np.asarray(array) for key, array in _npz_vectors(path, file).items()}


def read_ids(path: Path) -> dict[str, int]:
    """Return the line of each vector's id. The rows of a .npy matrix are named in the .ids file beside it."""
    if path.suffix == ".npz":
        with _open(path) as file:
            return _checked(path, enumerate(_npz_vectors(path, file), 1))
    if path.suffix != ".npy":
        return _checked(path, (row[:2] for row in _table_rows(Table(path, Kind(HEADINGS, _is_row)))))
    listing = path.with_suffix(".ids")
    if not listing.exists():
        raise SrekitError(f"{listing}: is missing; write the id of each row of {path.name} there, one a line")
    ids = _checked(listing, ((number, line.split()[0]) for number, line in read_lines(listing)))
    if (shape := read_vectors(path).shape)[:1] != (len(ids),) or len(shape) < 2:
        raise SrekitError(f"{listing}: has {len(ids):,} ids, and {path.name} has shape {shape}; give one for each row")
    return ids
