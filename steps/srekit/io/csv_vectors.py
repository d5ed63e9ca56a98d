"""Vectors in a table of text: on each row an id, and either a column for each dimension or one cell `[1.5, -2]`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.table import HEAD_LINES, Row, Table
from srekit.io.table_layout import Cells, Kind

ID_HEADINGS = "utt uttid utterance utteranceid / id key / name file filename segment segmentid"
HEADER_CURE = "write a header such as `id,speaker,x1,x2,...`, in which only the dimensions are numbered"
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_BRACKETED = re.compile(r"\[.*\]", re.DOTALL)


def _counts(cells: Cells) -> bool:
    return cells == [str(number) for number in range(len(cells))]


def _is_row(cells: Cells) -> bool:
    """pandas heads the dimensions 0, 1, 2 and so on, which are numbers too."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    if len(numbers) > 2 and (_counts(numbers) or _counts(["0", *numbers])):
        return False
    return any(map(_BRACKETED.fullmatch, cells)) or 3 * len(numbers) >= len(cells) > 0


VECTOR_TABLE = Kind({"id": ID_HEADINGS}, _is_row)


class _VectorTable:
    def __init__(self, path: Path) -> None:
        self.path, self.table = path, Table(path, VECTOR_TABLE)
        rows = self.table.rows()
        self.sample, self.header = list(islice(rows, HEAD_LINES)), list(self.table.layout.header)
        if self.sample and not self.header and not _is_row(self.sample[0][1]):  # no heading is a known one
            self.header = self.sample.pop(0)[1]
        self.rows = chain(self.sample, rows)
        self.width = len(self.header) or self.table.layout.width
        self.id_column, self.columns = self._find_columns() if self.sample else (0, [])

    def _cells(self, column: int) -> Cells:
        return [cells[column] for _, cells in self.sample if column < len(cells) and cells[column]]

    def _holding(self, pattern: re.Pattern[str]) -> list[int]:
        """A faulty cell does not hide its column."""
        columns = {column: self._cells(column) for column in range(self.width)}
        matches = {column: sum(map(bool, map(pattern.fullmatch, cells))) for column, cells in columns.items()}
        return [column for column, cells in columns.items() if cells and 2 * matches[column] >= len(cells)]

    def _rank(self, column: int) -> list[int]:
        """x2 comes before x10, however the columns are sorted."""
        return [int(digits) for digits in re.findall(r"\d{1,9}", self.header[column])]

    def _find_columns(self) -> tuple[int, list[int]]:
        """Of the id, and of the vector. A speaker's number or a row's must not pass for a dimension."""
        numeric, bracketed = self._holding(_NUMBER), self._holding(_BRACKETED)
        filled = [column for column in range(self.width) if self._cells(column)]
        whole = [column for column in numeric if all(map(str.isdecimal, self._cells(column)))]
        naming = [column for column in filled if column in whole or column not in {*numeric, *bracketed}]
        if len(naming) > 1 and naming[1] not in whole and _counts(self._cells(naming[0])):
            del naming[0]  # pandas' row numbers
        id_column = self.table.places.get("id", (naming or filled)[0])
        if len(bracketed) == 1:
            return id_column, bracketed
        others = [column for column in filled if column != id_column]
        if self.header:
            stems = {column: re.sub(r"\d+", "0", self.header[column]) for column in others}
            for stem, count in Counter(stems.values()).most_common(1):
                if count > 1:
                    return id_column, sorted((column for column in others if stems[column] == stem), key=self._rank)
        numeric = [column for column in numeric if column != id_column]
        if not numeric:
            raise SrekitError(f"{self.path}: has no columns of numbers; write an id and its vector on each row")
        for column in sorted({numeric[0], numeric[-1]}):
            if column in whole and 2 * len(whole) < len(numeric) and set(self._cells(column)) != {"0"}:
                raise SrekitError(f"{self.path}: column {column + 1} could be a label or a dimension; {HEADER_CURE}")
        return id_column, [column for column in others if numeric[0] <= column <= numeric[-1]]

    def id_of(self, row: Row) -> str:
        line, cells = row
        key = cells[self.id_column] if self.id_column < len(cells) else ""
        if key.split() != [key]:
            raise SrekitError(f"{self.path}:{line}: the id is {key[:60]!r}; give each row one without white space")
        return key

    def vector_of(self, cells: Cells) -> Floats:
        """Raises ValueError with the fault."""
        if len(cells) <= self.columns[-1] or any(cells[self.width :]):
            raise ValueError(f"its row has {len(cells)} cells, and the table has {self.width}")
        words = [cells[column] for column in self.columns]
        if words[0].startswith("["):
            words = words[0].strip("[]").replace(",", " ").split()
        try:
            return np.array(words, float)
        except ValueError:  # decimal commas, perhaps
            pass
        try:
            return np.array([self.table.number(word) for word in words])
        except ValueError as error:
            raise ValueError(f"a value {error}") from None


def csv_ids(path: Path) -> Iterator[tuple[int, str]]:
    """(line number, id) for each row."""
    table = _VectorTable(path)
    return ((row[0], table.id_of(row)) for row in table.rows)


def read_csv_vectors(path: Path) -> dict[str, Floats | str]:
    """Each id's vector, or the fault of its row."""
    table = _VectorTable(path)
    vectors: dict[str, Floats | str] = {}
    for line, cells in table.rows:
        key = table.id_of((line, cells))
        if key in vectors:
            vectors[key] = f"{path}:{line}: the id stands here again; keep one row"
            continue
        try:
            vectors[key] = table.vector_of(cells)
        except ValueError as error:
            vectors[key] = f"{path}:{line}: {error}; give a number, such as -1.5, for each dimension"
    return vectors
