"""How a table of text is laid out, judged from its first lines: what parts the cells, and where the rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

SPACES, JSON = " ", "{"
DELIMITERS = ("\t", ";", "|", ",", SPACES)  # of two that suit a file equally, the earlier is taken
COMMENT_MARKS = "#;"
PUNCTUATED = re.compile(r"[^\s,;|]+([,;|] [^\s,;|]+)+[,;|]?")  # in `a, b, target`, no comma is part of an id
SURE_HEADINGS = 3  # a line with this many is a header, whatever else it holds

Cells = list[str]
Line = tuple[int, str]  # its number and its text


@dataclass(frozen=True)
class Kind:
    """What a reader knows about its kind of table."""

    # For each field, its headings as `spelling` gives them. Those after a / count only if none before it is there.
    headings: Mapping[str, str]
    # Whether these cells are data: one of them is a label, a score, or whatever each row of this kind holds.
    is_row: Callable[[Cells], bool]
    # Whether srekit could have written this line. A file of such lines is taken as it stands, whatever its ids.
    is_native: Callable[[str], object] = lambda line: False


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    start: int = 1  # the first line below the titles and the header
    header: Sequence[str] = ()
    native: bool = False


def spelling(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def split(line: str, delimiter: str) -> Cells:
    if delimiter == SPACES:
        return line.split()
    cells = line.split(delimiter)
    if '"' in line:
        with suppress(csv.Error):  # transcripts hold stray quotes, which are then part of the text
            cells = next(csv.reader([line.rstrip(" \n")], delimiter=delimiter, skipinitialspace=True, strict=True))
    return [cell.strip() for cell in cells]


def is_comment(line: str, delimiter: str, kind: Kind) -> bool:
    """An id may start with a comment's mark too."""
    mark, after = line.lstrip()[:1], line.lstrip()[1:2]
    if not mark or mark not in COMMENT_MARKS or mark == delimiter:
        return False
    return after.isspace() or not kind.is_row(split(line, delimiter))


def _commonest(widths: Iterable[int]) -> tuple[int, int]:
    """The commonest width, and how many have it."""
    return max(Counter(widths).items(), key=lambda item: item[::-1], default=(0, 0))


class _Reading:
    """The first lines of a file, as one delimiter would part them."""

    def __init__(self, head: Sequence[Line], delimiter: str, kind: Kind, headings: set[str]) -> None:
        self.delimiter, self.kind, self.headings, self.lines = delimiter, kind, headings, dict(head)
        self.comments = {number for number, line in head if is_comment(line, delimiter, kind)}
        self.cells = {
            number: split(line.lstrip(f" {COMMENT_MARKS}") if number in self.comments else line, delimiter)
            for number, line in head
        }
        text = {number: cells for number, cells in self.cells.items() if number not in self.comments}
        self.rows = [number for number, cells in text.items() if self._is_row(cells)]
        widths = [len(text[number]) for number in self.rows or text]
        self.width, self.regular = _commonest(width for width in widths if width > 1)
        self.header = self._find_header()

    def _known(self, cells: Cells) -> Cells:
        return [cell for cell in cells if spelling(cell) in self.headings]

    def _is_row(self, cells: Cells) -> bool:
        """In `model,test,target` the last word is a heading, and not a label."""
        return self.kind.is_row(cells) and len(self._known(cells)) < SURE_HEADINGS

    def _find_header(self) -> int:
        """The line above the rows that holds the most headings, or 0."""
        header, most = 0, 0 if self.rows else 1
        for number, cells in self.cells.items():
            if number in self.rows:
                if len(cells) == self.width:
                    break
                continue
            known = len(self._known(cells))
            is_prose = len(cells) != self.width or (number in self.comments and known < min(len(cells), SURE_HEADINGS))
            if len(cells) > 1 and known > most and not (self.delimiter == SPACES and is_prose):
                header, most = number, known
        return header

    def _is_title(self, number: int) -> bool:
        """Without a header, a line that could be a faulty row is no title: it is reported."""
        cells = self.cells[number]
        if self.delimiter != SPACES:
            return number not in self.rows and not any(cells[1:]) and len(self.lines[number].split()) != self.width
        stands_apart = number + 1 not in self.lines and number not in self.rows
        return stands_apart and len(cells) != self.width and not self.kind.is_native(self.lines[number])

    def merit(self) -> tuple[int, int]:
        """The lines that make sense, and then those of one width. Under a header, rows may end early."""
        return len(self.rows) + bool(self.header), len(self.lines) if self.header else self.regular

    def layout(self) -> Layout:
        if self.header:
            header = self.cells[self.header]
            return Layout(self.delimiter, len(header), self.header + 1, header)
        body = [number for number in self.lines if number not in self.comments and not self._is_title(number)]
        return Layout(self.delimiter, self.width, body[0] if body and self.rows else 1)


def find_layout(head: Sequence[Line], kind: Kind, headings: set[str]) -> Layout:
    """`head` is the first lines that are not blank, and `headings` are all that mean something."""
    is_punctuated = 2 * sum(bool(PUNCTUATED.fullmatch(line)) for _, line in head) > len(head)
    if not is_punctuated and all(kind.is_native(line) for _, line in head):
        return Layout(SPACES, max((len(line.split()) for _, line in head), default=0), native=True)
    objects = sum(line.lstrip().startswith(('{"', '{ "')) for _, line in head)
    if 2 * objects >= len(head) or re.match(r'\s*(\[\s*)?(\{\s*"|[\[{]\s*$)', head[0][1]):
        return Layout(JSON, 0)
    readings = [_Reading(head, delimiter, kind, headings) for delimiter in DELIMITERS]
    best = max(readings, key=_Reading.merit)
    return best.layout() if best.width or best.header else Layout(SPACES, 1)
