"""Writing a table as text, Markdown or LaTeX. Whatever a cell holds stays text."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from tabulate import tabulate

from srekit.maths.metrics import point_of

METRIC_TITLES = {
    "eer": "EER %",
    "min_dcf06": "minDCF'06",
    "min_dcf10": "minDCF'10",
    "act_dcf06": "actDCF'06",
    "act_dcf10": "actDCF'10",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
}
LATEX_SYMBOLS = {symbol: "\\" + symbol for symbol in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "\n": " ",
}
# Widths are in characters. LaTeX's are at \scriptsize in its own two-column article; conference styles have more room.
TERMINAL_WIDTH, PAGE_WIDTH, COLUMN_WIDTH = 120, 108, 53
MARKDOWN_COLUMNS = 8  # of figures under headings


def metric_title(name: str) -> str:
    return METRIC_TITLES.get(name) or f"{name[:3]}DCF({point_of(name)})"


def format_metric(name: str, value: float | None, sign: str = "") -> str:
    return "-" if value is None else f"{value:{sign}.{2 if name == 'eer' else 3}f}"


def text_table(rows: Iterable[Sequence[str]], left: int = 1, style: str = "plain") -> str:
    """The first `left` columns are set flush left, and the rest flush right. A pipe table's first row is its header."""
    return tabulate(
        rows,
        "firstrow" if style == "pipe" else (),
        style,
        disable_numparse=True,
        preserve_whitespace=True,
        stralign="right",
        colalign=["left"] * left,
    )


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def latex_text(text: str) -> str:
    """Braces part what TeX would join into a dash or a quotation mark, or take as an option of the line before."""
    return re.sub(r"([-',])(?=\1)|^(?=[\[*])", r"\g<0>{}", text.translate(str.maketrans(LATEX_SYMBOLS)))


def _typeset_length(text: str) -> float:
    """Capitals count for more than a character, and spaces and punctuation for less."""
    return len(text) + sum(map(str.isupper, text)) / 3 - sum(map(text.count, " .,[]")) / 2


class Cell(NamedTuple):
    text: str  # a name, a figure, or why there is none
    rest: str = ""  # what follows a figure, such as its interval, with a space before it
    is_best: bool = False

    def written(self, escape: Callable[[str], str], mark: str) -> str:
        """`mark` has @ where a best figure goes."""
        return (mark if self.is_best else "@").replace("@", escape(self.text)) + escape(self.rest)


class Column(NamedTuple):
    heading: str  # if any, it stands over the title, and neighbours with the same one share it
    title: str
    cells: Sequence[Cell]

    def text(self) -> list[str]:
        """The cells are padded, so that their decimal points stand in line."""
        room = max((len(cell.rest) for cell in self.cells), default=0)
        return [self.title, *(cell.written(str, "*@") + " " * (room - len(cell.rest)) for cell in self.cells)]

    def latex(self) -> list[str]:
        """A dagger hangs in the padding."""
        cells = (cell.written(latex_text, r"\textbf{@}") for cell in self.cells)
        cells = (cell.replace(r" $\pm$", r"$\pm$").replace(r" $\dagger$", r"\rlap{$^\dagger$}") for cell in cells)
        return [latex_text(self.title), *(re.sub(r"^-(?=\d)", "$-$", cell) for cell in cells)]


def spans(columns: Iterable[Column]) -> list[list[Column]]:
    """Gather the columns under each heading. One without a heading stands alone."""
    return [list(span) for _, span in groupby(columns, lambda column: column.heading or column.title)]


class Table(NamedTuple):
    """A table that can stand alone."""

    title: str
    data: str  # what the figures were measured on
    stubs: Sequence[Column]  # these name the rows; of two, the first parts the rows into blocks
    columns: Sequence[Column]
    remarks: list[str]  # the notes that every format shows
    details: list[str]  # further notes, which a paper would not print

    @property
    def block_starts(self) -> list[int]:
        """The rows that open a further block, counted from 0."""
        pairs = enumerate(pairwise(self.stubs[0].cells), 1)
        return [row for row, (above, cell) in pairs if self.stubs[1:] and above != cell]

    def notes_with_key(self, mark: str = "bold") -> list[str]:
        is_marked = any(cell.is_best for column in self.columns for cell in column.cells)
        return [f"{mark} marks the lowest figure of a column, on the same trials"] * is_marked + self.remarks

    def _width(self, columns: Iterable[Column], length: Callable[[str], float]) -> float:
        return sum(
            max(length(span[0].heading) + 4, sum(max(map(length, column.text())) + 2 for column in span))
            for span in spans([*self.stubs, *columns])
        )

    def _parts(self, limit: float, length: Callable[[str], float]) -> list[list[Column]]:
        """Deal the headings evenly among as few tables as fit the limit."""
        whole, parts = spans(self.columns), []
        for count in range(1, len(whole) + 1):
            size = math.ceil(len(whole) / count)
            parts = [list(chain(*whole[start : start + size])) for start in range(0, len(whole), size)]
            if all(self._width(part, length) <= limit for part in parts):
                break
        return parts

    def text(self) -> list[str]:
        lines = [self.title, f"Data: {self.data}"]
        for part in self._parts(TERMINAL_WIDTH, len):
            blocks = []  # of lines, to stand side by side
            for span in spans([*self.stubs, *part]):
                block = text_table(zip(*map(Column.text, span), strict=True), span[0] in self.stubs).splitlines()
                blocks.append([span[0].heading and f" {span[0].heading} ".center(len(block[0]), "-"), *block])
            rows = text_table(zip(*blocks, strict=True), left=len(blocks)).split("\n")
            for row in reversed(self.block_starts):
                rows.insert(row + 2, "")
            lines += ["", *rows] if rows[0] else rows  # without headings, the first line is blank
        return [*lines, "", *(f"- {note}" for note in self.notes_with_key("*") + self.details)]

    def markdown(self, level: int = 2) -> list[str]:
        """Markdown has no spans, so where there are many headings, each metric gets a table."""
        lines = [f"{'#' * level} {markdown_text(self.title)}", "", f"Data: {markdown_text(self.data)}", ""]
        by_metric = len(self.columns) > MARKDOWN_COLUMNS and self.columns[0].heading
        for metric in dict.fromkeys(column.title for column in self.columns) if by_metric else [""]:
            columns = [
                [
                    markdown_text(f"{column.heading} {column.title.removeprefix(metric)}".strip()),
                    *(cell.written(markdown_text, "**@**") for cell in column.cells),
                ]
                for column in [*self.stubs, *(column for column in self.columns if metric in ("", column.title))]
            ]
            lines += [f"{'#' * level}# {markdown_text(metric)}", ""] if metric else []
            lines += [text_table(zip(*columns, strict=True), len(self.stubs), "pipe"), ""]
        return lines + [f"- {markdown_text(note)}" for note in self.notes_with_key() + self.details]

    def _tabular(self, part: Sequence[Column]) -> list[str]:
        rows = [" & ".join(row) + r" \\" for row in zip(*map(Column.latex, [*self.stubs, *part]), strict=True)]
        for row in reversed([0, *self.block_starts]):
            rows.insert(row + 1, r"\hline")
        if part[0].heading:
            headings = (
                rf" & \multicolumn{{{len(span)}}}{{c}}{{{latex_text(span[0].heading)}}}" for span in spans(part)
            )
            rows.insert(0, "".join(headings) + r" \\")
        opening = rf"\begin{{tabular}}{{{'l' * len(self.stubs)}{'r' * len(part)}}}"
        return [opening, r"\hline", *rows, r"\hline", r"\end{tabular}\par\smallskip"]

    def latex(self) -> list[str]:
        """It needs no package, and takes one column of a paper if that is enough."""
        kind = "table" if self._width(self.columns, _typeset_length) <= COLUMN_WIDTH else "table*"
        return [
            rf"\begin{{{kind}}}",
            rf"\caption{{{latex_text(self.title)}. Data: {latex_text(self.data)}.}}\smallskip",
            r"\centering\scriptsize\setlength{\tabcolsep}{2.5pt}",
            *chain(*map(self._tabular, self._parts(PAGE_WIDTH, _typeset_length))),
            r"\raggedright",
            *(latex_text(note) + r"\par" for note in self.notes_with_key()),
            *(f"% {latex_text(' '.join(note.split()))}" for note in self.details),
            rf"\end{{{kind}}}",
        ]
