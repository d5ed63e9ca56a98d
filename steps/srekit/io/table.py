"""Tables of text as users hold them: delimited or JSON lines, gzipped or not, with or without a header.

A field's column is the one that the user names, or else the one with its heading. The reader of each kind of table
finds the others by their content.
"""

import csv
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Ints
from srekit.errors import Problems, SrekitError
from srekit.io.columns import Column, split_columns
from srekit.io.table_layout import (
    COMMENT_MARKS,
    JSON,
    SPACES,
    Cells,
    Kind,
    Line,
    find_layout,
    is_comment,
    spelling,
    split,
)
from srekit.io.text import read_blocks

HEAD_LINES = 200  # from which the layout and the content of the columns are judged
NO_COLUMN = "none"
DELIMITER_NAMES = {"\t": "tabs", ";": "semicolons", "|": "|", ",": "commas", SPACES: "spaces or tabs"}

Row = tuple[int, Cells]  # its line and its cells


@dataclass(frozen=True)
class Block:
    """About a megabyte of a table, by column."""

    fields: dict[str, Column]
    lines: Ints  # (rows,)


class Table:
    """`columns` is what the user gave with `option`: `field=heading`, `field=number`, or fields in their order."""

    def __init__(self, path: Path, kind: Kind, columns: str | None = None, option: str = "") -> None:
        self.path, self.kind, self.option = path, kind, option
        self._piped = None if path.is_file() else list(read_blocks(path))  # a pipe can be read only once
        self.chosen = self._parse_choice(columns or "")
        headings = {word for words in kind.headings.values() for word in words.split()}
        headings |= {spelling(column) for column in self.chosen.values() if not column.isdecimal()} - {NO_COLUMN}
        head = list(islice(((number, line) for number, line in self._lines() if line.strip()), HEAD_LINES))
        self.layout = find_layout(head, kind, headings)
        if self.layout.delimiter == JSON:
            keys = list({key: None for _, record in self._records(self._lines()) for key in record})
            self.layout = replace(self.layout, header=keys, width=len(keys))
        self.places: dict[str, int] = {}  # field → its column, from 0
        self._place_chosen()
        self._place_by_heading()

    # Finding the columns

    def _parse_choice(self, columns: str) -> dict[str, str]:
        chosen: dict[str, str] = {}
        for number, item in enumerate(columns.split(","), 1):
            field, _, column = (part.strip() for part in item.partition("="))
            if field in ("", "-"):
                continue
            if field not in self.kind.headings or field in chosen:
                cure = f"write FIELD=HEADING or FIELD=NUMBER, once each, for any of {', '.join(self.kind.headings)}"
                raise SrekitError(f"{self.option} {columns}: cannot use {item!r}; {cure}")
            chosen[field] = column or str(number)
        return chosen

    def _place_chosen(self) -> None:
        for field, name in self.chosen.items():
            if name == NO_COLUMN:
                continue
            if name.isdecimal():
                found = [column for column in self.free() if column + 1 == int(name)]
            else:
                found = self._headed([spelling(name)])
            if not found:
                left = ", ".join(map(self.describe, self.free())) or "none"
                raise SrekitError(f"{self.path}: {self.option} {field}={name} names no free column; there are {left}")
            self.place(field, found)

    def _place_by_heading(self) -> None:
        for field, headings in self.kind.headings.items():
            for tier in headings.split("/"):
                if self.lacks(field) and (found := self._headed(tier.split())):
                    self.place(field, found)

    def _headed(self, headings: Sequence[str]) -> list[int]:
        header = self.layout.header
        return [column for column in self.free() if header and spelling(header[column]) in headings]

    def lacks(self, field: str) -> bool:
        """Whether its column is still to be found."""
        return field not in self.places and field not in self.chosen

    def free(self) -> list[int]:
        """The columns that no field has taken."""
        return [column for column in range(self.layout.width) if column not in self.places.values()]

    @cached_property
    def _sample(self) -> list[Row]:
        return list(islice(self.rows(), HEAD_LINES))

    def is_empty(self) -> bool:
        return not self._sample

    def sample(self, column: int) -> Cells:
        """The first cells of a column that are not blank."""
        return [cells[column] for _, cells in self._sample if column < len(cells) and cells[column]]

    def holding(self, test: Callable[[str], object]) -> list[int]:
        """The free columns in which most cells pass the test, so that a faulty cell does not hide its column."""
        samples = {column: self.sample(column) for column in self.free()}
        return [column for column, cells in samples.items() if 2 * sum(bool(test(c)) for c in cells) > len(cells)]

    def place(self, field: str, candidates: Sequence[int]) -> None:
        """Give a field the one column that could hold it."""
        if len(candidates) != 1:
            raise self.unclear(field, candidates)
        self.places[field] = candidates[0]

    def unclear(self, field: str, candidates: Sequence[int]) -> SrekitError:
        if candidates:
            fault = f"{' and '.join(map(self.describe, candidates))} could each be the {field}"
        else:
            fault = f"found no {field} among {', '.join(map(self.describe, range(self.layout.width))) or 'no rows'}"
        cure = f"give the right column{', and no other,' * bool(candidates)} the heading `{field}`"
        if self.option:
            cure += f", or name it with {self.option} {field}={candidates[0] + 1 if candidates else 'NUMBER'}"
        line = self.layout.start - bool(self.layout.header)
        return SrekitError(f"{self.path}:{max(line, 1)}: {fault}; {cure}")

    def describe(self, column: int) -> str:
        if self.layout.header and self.layout.header[column]:
            return self.layout.header[column][:40]
        return f"column {column + 1} ({''.join(self.sample(column)[:1])[:40]!r})"

    # Reading the rows

    def _text(self) -> Iterable[tuple[int, str]]:
        return read_blocks(self.path) if self._piped is None else self._piped

    def _lines(self) -> Iterator[Line]:
        for first, block in self._text():
            yield from enumerate(block.split("\n")[:-1], first)

    def _records(self, lines: Iterable[Line]) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in lines:
            if line.strip() and not line.startswith("#"):
                try:
                    record = json.loads(line, parse_int=str, parse_float=str, parse_constant=str)
                except (ValueError, RecursionError):
                    record = None
                if not isinstance(record, dict):
                    raise SrekitError(f"{self.path}:{number}: not a JSON object; put one whole object on each line")
                yield number, record

    def _csv_rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        """A quoted cell may run over several lines."""
        taken: list[int] = []

        def texts() -> Iterator[str]:
            for number, line in lines:
                taken.append(number)
                yield line.rstrip(" ") + "\n"

        delimiter = self.layout.delimiter
        try:
            for cells in csv.reader(texts(), delimiter=delimiter, skipinitialspace=True, strict=True):
                yield taken[0], [cell.strip() for cell in cells]
                taken.clear()
        except csv.Error as error:
            cure = f"close each quote just before the next `{delimiter}`"
            raise SrekitError(f"{self.path}:{taken[0]}: {error}; {cure}") from None

    def _is_data(self, number: int, line: str) -> bool:
        if self.layout.native and self.kind.is_native(line):
            return True
        return number >= self.layout.start and not is_comment(line, self.layout.delimiter, self.kind)

    def _parse(self, lines: Iterable[Line]) -> Iterator[Row]:
        delimiter, header = self.layout.delimiter, self.layout.header
        lines = (line for line in lines if self._is_data(*line))
        rows: Iterable[Row]
        if delimiter == JSON:
            rows = ((number, [_as_cell(record.get(key)) for key in header]) for number, record in self._records(lines))
        elif delimiter in ",;":
            rows = self._csv_rows(lines)
        elif delimiter == "\t" and not header:  # as in Kaldi's tables, spaces may stand in for the tabs
            rows = ((number, split(line, "\t" if "\t" in line else SPACES)) for number, line in lines)
        else:
            rows = ((number, split(line, delimiter)) for number, line in lines)
        return (row for row in rows if any(row[1]) and row[1] != header)  # joined files repeat their header

    def rows(self) -> Iterator[Row]:
        """The rows that are not blank, each with as many cells as it has."""
        return self._parse(self._lines())

    def fit(self, rows: Iterable[Row], problems: Problems) -> Iterator[Row]:
        """Short rows are filled with blanks. A long one is a problem, since its cells may have shifted."""
        width, delimiter = self.layout.width, self.layout.delimiter
        for line, cells in rows:
            if any(cells[width:]):
                cure = f"part them by {DELIMITER_NAMES[delimiter]}, and by nothing else"
                if delimiter != SPACES:
                    cure = f"put quotes round a cell that holds {DELIMITER_NAMES[delimiter]}"
                problems.add(self.path, f"has more cells than the table's {width}", cure, line)
            else:
                yield line, cells + [""] * (width - len(cells))

    def _tidy_fields(self, block: str) -> dict[str, Column] | None:
        """A block whose lines all have the same number of cells needs no loop over them."""
        delimiter, header = self.layout.delimiter, self.layout.header
        marks = [mark for mark in COMMENT_MARKS if mark != delimiter and mark in block]
        if delimiter == JSON or any(block.startswith(mark) or f"\n{mark}" in block for mark in marks):
            return None
        columns = split_columns(block, None if delimiter == SPACES else delimiter)
        if not (columns and 1 < len(columns) <= self.layout.width):
            return None
        if not columns[0].lengths.all():  # perhaps a blank row
            return None
        if header and header[0] in block and header[0] in columns[0]:
            return None
        blank = replace(columns[0], lengths=np.zeros_like(columns[0].lengths))
        return {field: columns[place] if place < len(columns) else blank for field, place in self.places.items()}

    def blocks(self, problems: Problems) -> Iterator[Block]:
        """The blocks that hold rows, in constant memory."""
        for first, text in self._text():
            above = max(self.layout.start - first, 0)
            start, text = first + above, text.split("\n", above)[-1]
            if text and (fields := self._tidy_fields(text)):
                yield Block(fields, start + np.arange(len(next(iter(fields.values()))), dtype=np.int32))
            elif rows := list(self.fit(self._parse(enumerate(text.split("\n")[:-1], start)), problems)):
                fields = {field: Column.of([row[place] for _, row in rows]) for field, place in self.places.items()}
                yield Block(fields, np.array([line for line, _ in rows], np.int32))

    def number(self, text: str) -> float:
        """A finite number, or ValueError with the fault.

        Semicolons are what spreadsheets use where the comma is the decimal mark. Elsewhere 1,500 could be either.
        """
        if self.layout.delimiter != ";" and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"{text} is ambiguous")
        with suppress(ValueError):
            if math.isfinite(value := float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
                return value
        raise ValueError(f"is {text[:40]!r}")


def _as_cell(value: object) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else json.dumps(value)
