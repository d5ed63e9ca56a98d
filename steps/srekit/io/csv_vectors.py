"""Vectors in a table of text: on each row an id, and either a column for each dimension or one cell `[1.5, -2]`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.table import Cells, Kind, Row, Table, is_number

HEADINGS = {"id": "utt uttid utterance utteranceid / id key / name file filename segment segmentid"}


def _is_row(cells: Cells) -> bool:
    """pandas heads the dimensions 0, 1, 2 and so on, which are numbers too."""
    numbers = list(filter(is_number, cells))
    counting = [str(number) for number in range(len(numbers) + 1)]
    if len(numbers) > 2 and numbers in (counting[1:], counting[:-1]):
        return False
    return 3 * len(numbers) >= len(cells) or "]" in "".join(cells)


VECTORS = Kind(HEADINGS, _is_row)


def _dimensions(table: Table) -> list[int]:
    """Find the vector's columns. A speaker's number must not pass for a dimension."""
    if len(bracketed := table.holding(lambda cell: cell.startswith("["))) == 1:
        return bracketed
    if table.header:
        stems = {column: re.sub(r"\d+", "0", table.header[column]) for column in table.holding(bool)}
        for stem, count in Counter(stems.values()).most_common(1):
            if count > 1:  # x2 comes before x10, however the columns are sorted
                numbered = [column for column in stems if stems[column] == stem]
                return sorted(numbered, key=lambda column: (len(table.header[column]), table.header[column]))
    columns = [column for column in range(1, table.width) if any(map(is_number, table.cells(column)))]
    whole = [column for column in columns if all(map(str.isdecimal, table.cells(column)))]
    cure = "write a header such as `id,speaker,x1,x2,...`, in which only the dimensions are numbered"
    if not columns:
        raise SrekitError(f"{table.path}: has no columns of numbers; {cure}")
    for column in (columns[0], columns[-1]):
        if column in whole and 2 * len(whole) < len(columns) and set(table.cells(column)) != {"0"}:
            raise SrekitError(f"{table.path}: column {column + 1} could be a label or a dimension; {cure}")
    return list(range(columns[0], columns[-1] + 1))


def _rows(table: Table) -> Iterator[Row]:
    """Yield each row as its id and then its vector's cells. Any cells beyond the table's width follow."""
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
        key = cells[id_column]
        if key.split() != [key]:
            raise SrekitError(f"{table.path}:{line}: the id is {key[:60]!r}; give each row one without white space")
        yield line, [key, *(cells[column] for column in dimensions), *filter(None, cells[table.width :])]


def csv_ids(path: Path) -> Iterator[tuple[int, str]]:
    """Yield the line and the id of each row."""
    return ((line, cells[0]) for line, cells in _rows(Table(path, VECTORS)))


def read_csv_vectors(path: Path) -> dict[str, Floats | str]:
    """Return each id's vector, or the fault of its row."""
    table = Table(path, VECTORS)
    vectors: dict[str, Floats | str] = {}
    for line, (key, *words) in _rows(table):
        if words[0].startswith("["):
            words = words[0].strip("[]").replace(",", " ").split()
        if key in vectors:
            vectors[key] = f"{path}:{line}: the id stands here again; keep one row"
            continue
        try:
            vectors[key] = np.array(words, float)
        except ValueError:  # decimal commas, perhaps
            try:
                vectors[key] = np.array(list(map(table.number, words)))
            except ValueError as error:
                vectors[key] = f"{path}:{line}: a value {error}; give a number, such as -1.5, for each dimension"
    return vectors
