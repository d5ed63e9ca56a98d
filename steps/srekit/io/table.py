"""Tables of text as users hold them: delimited or JSON lines, gzipped or not, with or without a header.

A field's column is the one that the user names, or else the one with its heading. Where that leaves two columns that
could hold a field, the reader stops and asks.
"""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

from srekit.errors import Problems, SrekitError
from srekit.io.text import read_blocks

HEAD_LINES = 200  # from which the form of a table is judged
SPACES, JSON = " ", "{"
DELIMITERS = "\t;|, "  # of two that suit a file equally, the earlier is taken
SURE_HEADINGS = 3  # a line with this many is a header, whatever else it holds
NUMBER = r"[-+\N{MINUS SIGN}]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)"

Cells = list[str]
Line = tuple[int, str]  # its number and its text
Row = tuple[int, Cells]

is_number = re.compile(NUMBER, re.IGNORECASE).fullmatch


@dataclass(frozen=True)
class Kind:
    """What a reader knows about its kind of table."""

    # For each field, its headings as `spelling` gives them. Those after a / count only if none before it is there.
    headings: Mapping[str, str]
    # Whether these cells are data, as opposed to a title or a header.
    is_row: Callable[[Cells], bool]
    # The lines that srekit itself writes. A file of such lines is taken as it stands, whatever its ids.
    native: str = ""


def spelling(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _split(line: str, delimiter: str) -> Cells:
    if delimiter == SPACES:
        return line.split()
    cells = line.split(delimiter)
    if '"' in line:
        with suppress(csv.Error):  # transcripts hold stray quotes, which are then part of the text
            cells = next(csv.reader([line.rstrip(" ")], delimiter=delimiter, skipinitialspace=True, strict=True))
    return [cell.strip() for cell in cells]


def numbered_lines(blocks: Iterable[Line]) -> Iterator[Line]:
    """Yield the lines that are not blank."""
    for first, block in blocks:
        yield from (line for line in enumerate(block.split("\n"), first) if line[1].strip())


class Table:
    """`columns` is what the user gave with `option`: `field=heading`, `field=number`, or fields in their order."""

    delimiter = SPACES
    header: Sequence[str] = ()
    start = 1  # the first line below the titles and the header

    def __init__(self, path: Path, kind: Kind, columns: str | None = None, option: str = "") -> None:
        self.path, self.kind, self.option = path, kind, option
        self._piped = None if path.is_file() else list(read_blocks(path))  # a pipe can be read only once
        self.chosen = self._parse_choice(columns or "")
        self._headings = {*" ".join(kind.headings.values()).split(), *map(spelling, self.chosen.values())}
        head = dict(islice(numbered_lines(self.blocks()), HEAD_LINES))
        self.native = all(re.fullmatch(kind.native, line) for line in head.values())
        if self.native:
            self.width = 3
        elif re.search(r'(?m)^[\s\[]*\{\s*"\w', "\n".join(head.values())):
            self.delimiter = JSON
            self.header = list(
                {key: None for _, record in self._records(numbered_lines(self.blocks())) for key in record}
            )
            self.width = len(self.header)
        else:
            self._adopt(head, max(DELIMITERS, key=lambda delimiter: self._adopt(head, delimiter)))
        self.sample = [cells for _, cells in islice(self.rows(), HEAD_LINES)]
        self.places: dict[str, int] = {}  # field → its column, from 0
        for field, name in self.chosen.items():
            if name.isdecimal():
                self.place(field, [column for column in self.free() if column + 1 == int(name)])
            elif name != "none":
                self.place(field, self.headed(spelling(name)))
        for field, headings in kind.headings.items():
            for tier in headings.split("/"):
                if self.lacks(field) and self.headed(tier):
                    self.place(field, self.headed(tier))

    # Finding the delimiter and the header

    def _is_comment(self, line: str) -> bool:
        """An id may start with a comment's mark too."""
        text = line.lstrip()
        if text[0] not in "#;" or text[0] == self.delimiter or (self.native and re.fullmatch(self.kind.native, line)):
            return False
        return text[1:2].isspace() or not self.kind.is_row(_split(line, self.delimiter))

    def _known(self, cells: Cells) -> int:
        return sum(not cell.isdecimal() and spelling(cell) in self._headings for cell in cells)

    def _adopt(self, head: Mapping[int, str], delimiter: str) -> tuple[int, int, int]:
        """Read the first lines with this delimiter, and return how much sense they then make."""
        self.delimiter = delimiter
        text = {number: _split(line, delimiter) for number, line in head.items() if not self._is_comment(line)}
        rows = [
            number for number, cells in text.items() if self.kind.is_row(cells) and self._known(cells) < SURE_HEADINGS
        ]
        widths = Counter(len(text[number]) for number in rows or text if len(text[number]) > 1)
        self.width, regular = (widths or Counter([1])).most_common()[0]
        self.header = []
        self.start = 1
        for number in takewhile(lambda number: number not in rows or len(text[number]) != self.width, head):
            cells = text.get(number) or _split(head[number].lstrip(" #;"), delimiter)
            fewest = 1 if rows and number in text else 2  # a comment, or a line among ids, needs more than one heading
            is_prose = number in rows or len(cells) < 2 or (delimiter == SPACES and len(cells) != self.width)
            stands_apart = not any(cells[1:]) or (number + 1 not in head and len(cells) != self.width)
            if not is_prose and self._known(cells) >= max(fewest, self._known(self.header) + 1):
                self.header = cells
                self.start = number + 1
            elif rows and not self.header and stands_apart and not self.kind.is_row(head[number].split()):
                self.start = number + 1  # a title; a line that could be a faulty row is left to be reported
        self.width = len(self.header) or self.width
        return len(rows) + bool(self.header), self._known(self.header), regular if widths and not self.header else 0

    # Finding the columns

    def _parse_choice(self, columns: str) -> dict[str, str]:
        chosen: dict[str, str] = {}
        for number, item in enumerate(columns.split(","), 1):
            field, _, column = map(str.strip, item.partition("="))
            if field in self.kind.headings and field not in chosen:
                chosen[field] = column or str(number)
            elif field.strip("-"):
                cure = f"write FIELD=HEADING or FIELD=NUMBER, once each, for any of {', '.join(self.kind.headings)}"
                raise SrekitError(f"{self.option} {columns}: cannot use {item!r}; {cure}")
        return chosen

    def lacks(self, field: str) -> bool:
        """Tell whether its column is still to be found."""
        return field not in self.places and field not in self.chosen

    def free(self) -> list[int]:
        """List the columns that no field has taken."""
        return [column for column in range(self.width) if column not in self.places.values()]

    def headed(self, headings: str) -> list[int]:
        return [column for column in self.free() if self.header and spelling(self.header[column]) in headings.split()]

    def cells(self, column: int) -> Cells:
        """List the first cells of a column that are not blank."""
        return [cells[column] for cells in self.sample if cells[column]]

    def holding(self, test: Callable[[str], object]) -> list[int]:
        """List the free columns in which most cells pass the test, so that a faulty cell does not hide its column."""
        samples = {column: self.cells(column) for column in self.free()}
        return [column for column, cells in samples.items() if 2 * len(list(filter(test, cells))) > len(cells)]

    def place(self, field: str, candidates: Sequence[int]) -> None:
        """Give a field the one column that could hold it."""
        if len(candidates) != 1:
            raise self.unclear(field, candidates)
        self.places[field] = candidates[0]

    def unclear(self, field: str, candidates: Sequence[int] = ()) -> SrekitError:
        fault = f"found no {field} among {', '.join(map(self.describe, range(self.width)))}"
        if candidates:
            fault = f"{' or '.join(map(self.describe, candidates))} could be the {field}"
        cure = f"give the right column, and no other, the heading `{field}`"
        if self.option:
            cure += f", or name it with {self.option} {field}=NUMBER, counting from 1"
        return SrekitError(f"{self.path}:{max(self.start - bool(self.header), 1)}: {fault}; {cure}")

    def describe(self, column: int) -> str:
        if self.header and self.header[column]:
            return self.header[column][:40]
        return f"column {column + 1} ({''.join(self.cells(column)[:1])[:40]!r})"

    # Reading the rows

    def blocks(self) -> Iterable[Line]:
        """Give the text, about a megabyte at a time, with the number of each block's first line."""
        return self._piped or read_blocks(self.path)

    def _records(self, lines: Iterable[Line]) -> Iterator[tuple[int, dict[str, str]]]:
        for number, line in lines:
            if not line.lstrip().startswith(("#", "//")):
                try:
                    record = json.loads(line, parse_int=str, parse_float=str, parse_constant=str)
                    # JSON can spell half a character, which no file or table can hold.
                    cells = {
                        key: str(value).encode(errors="replace").decode().strip()
                        for key, value in record.items()
                        if value is not None
                    }
                except (ValueError, RecursionError, AttributeError):
                    raise SrekitError(
                        f"{self.path}:{number}: not a JSON object; put one whole object on each line"
                    ) from None
                yield number, cells

    def _csv_rows(self, lines: Iterable[Line]) -> Iterator[Row]:
        """A quoted cell may run over several lines."""
        taken: list[int] = []

        def texts() -> Iterator[str]:
            for number, line in lines:
                taken.append(number)
                yield line.rstrip(" ") + "\n"

        try:
            for cells in csv.reader(texts(), delimiter=self.delimiter, skipinitialspace=True, strict=True):
                yield taken[0], [cell.strip() for cell in cells]
                taken.clear()
        except csv.Error as error:
            cure = f"close each quote just before the next `{self.delimiter}`"
            raise SrekitError(f"{self.path}:{taken[0]}: {error}; {cure}") from None

    def rows(self, problems: Problems | None = None, blocks: Iterable[Line] | None = None) -> Iterator[Row]:
        """Yield the rows, with short ones filled up. A long one goes to `problems`, as its cells may have shifted."""
        lines = numbered_lines(blocks or self.blocks())
        lines = (line for line in lines if line[0] >= self.start and not self._is_comment(line[1]))
        rows: Iterable[Row]
        if self.delimiter == JSON:
            rows = ((number, [record.get(key, "") for key in self.header]) for number, record in self._records(lines))
        elif self.delimiter in ",;":
            rows = self._csv_rows(lines)
        else:  # as in Kaldi's tables, spaces may stand in for the tabs
            rows = (
                (number, _split(line, self.delimiter if self.delimiter in line else SPACES)) for number, line in lines
            )
        for number, cells in rows:
            if problems is not None and any(cells[self.width :]):
                cure = "part all cells in one way, and put quotes round one that holds the separator"
                problems.add(self.path, f"has more cells than the table's {self.width}", cure, number)
            elif any(cells) and cells != self.header:  # joined files repeat their header
                yield number, cells + [""] * (self.width - len(cells))

    def number(self, text: str) -> float:
        """Return a finite number, or raise ValueError with the fault.

        Semicolons are what spreadsheets use where the comma is the decimal mark. Elsewhere 1,500 could be either.
        """
        if "," in text and self.delimiter != ";" and re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
            raise ValueError(f"{text} is ambiguous")
        with suppress(ValueError):
            if math.isfinite(value := float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
                return value
        raise ValueError(f"is {text[:40]!r}")
