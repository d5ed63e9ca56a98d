"""Laying out tables. The first row is the header, and whatever a cell holds stays text."""

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby

from srekit.maths.metrics import point_of

Cells = Sequence[Sequence[str]]

METRIC_TITLES = {
    "eer": "EER %",
    "min_dcf06": "minDCF'06",
    "min_dcf10": "minDCF'10",
    "act_dcf06": "actDCF'06",
    "act_dcf10": "actDCF'10",
    "cllr": "Cllr",
    "min_cllr": "minCllr",
}
LATEX_SYMBOLS = {each: "\\" + each for each in "#$%&_{}"} | {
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
TERMINAL_WIDTH = 120  # characters
PAGE_WIDTH, COLUMN_WIDTH = 469, 229  # points, in LaTeX's own two-column article; conference styles have more
LETTER_WIDTHS = {r"[\d]": 4.0, r"[A-Zmw±%]": 5.8, r"[ilt.,:'()\[\] -]": 2.7, r"(?s).": 4.2}  # at \scriptsize, roughly
BOLD_WIDTH, CELL_PADDING = 2.5, 2.5  # what bold type adds to a figure; on either side of a cell
MARKDOWN_COLUMNS = 8  # of figures under headings
is_figure = re.compile(r"[-+*]?\d+\.\d+( |$)").match  # perhaps with its deviation or interval


def metric_title(name: str) -> str:
    return METRIC_TITLES.get(name) or f"{name[:3]}DCF({point_of(name)})"


def format_metric(name: str, value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}" if name == "eer" else f"{value:.3f}"


def best_cells(cells: Cells, left: int, rows: Sequence[int]) -> set[tuple[int, int]]:
    """(row, column) of the lowest figure of each column, as it is shown, unless none of these rows is worse."""
    best = set()
    for column in range(left, len(cells[0])):
        figures = {row: float(cells[row][column].split()[0]) for row in rows if is_figure(cells[row][column])}
        if len(set(figures.values())) > 1:
            best |= {(row, column) for row, figure in figures.items() if figure == min(figures.values())}
    return best


def _aligned(cells: Cells, left: int) -> list[list[str]]:
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    return [
        [cell.ljust(widths[column]) if column < left else cell.rjust(widths[column]) for column, cell in enumerate(row)]
        for row in cells
    ]


def _points_aligned(column: Sequence[str]) -> list[str]:
    """What follows each figure is padded to one width."""
    tails = [len(cell) - len(cell.split()[0]) if is_figure(cell) else None for cell in column]
    widest = max(tail or 0 for tail in tails)
    return [cell if tail is None else cell + " " * (widest - tail) for cell, tail in zip(column, tails, strict=True)]


def _text_lines(cells: Cells, left: int) -> list[str]:
    columns = [each if number < left else _points_aligned(each) for number, each in enumerate(zip(*cells, strict=True))]
    return ["  ".join(row) for row in _aligned(list(zip(*columns, strict=True)), left)]


def text_table(cells: Cells, left: int = 1) -> list[str]:
    """The first `left` columns are set flush left, and the rest flush right."""
    return [line.rstrip() for line in _text_lines(cells, left)]


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def _markdown_lines(escaped: Cells, left: int) -> list[str]:
    header, *body = _aligned(escaped, left)
    rule = ["-" * (len(cell) - 1) + ("-" if column < left else ":") for column, cell in enumerate(header)]
    return [f"| {' | '.join(row)} |" for row in [header, rule, *body]]


def markdown_table(cells: Cells, left: int = 1) -> list[str]:
    return _markdown_lines([list(map(markdown_text, row)) for row in cells], left)


def latex_text(text: str) -> str:
    """Braces part what TeX would join into a dash or a quotation mark, or take as an option of the line before."""
    return re.sub(r"([-',])(?=\1)|^(?=[\[*])", r"\g<0>{}", text.translate(str.maketrans(LATEX_SYMBOLS)))


def _points(text: str) -> float:
    return sum(next(width for kind, width in LETTER_WIDTHS.items() if re.match(kind, letter)) for letter in text)


def _compact(cell: str) -> str:
    """As LaTeX sets a figure: its dagger hangs in the padding."""
    return cell.replace(" ±", "±").removesuffix(" †") if is_figure(cell) else cell


def _latex_figure(cell: str) -> str:
    cell = cell.replace(r" $\pm$", r"$\pm$").replace(r" $\dagger$", r"\rlap{$^\dagger$}")
    return re.sub(r"^-(?=\d)", "$-$", cell)


@dataclass(frozen=True)
class Sheet:
    """A table that can stand alone. `left` columns name each row; of two, the first parts the rows into blocks."""

    title: str
    data: str  # what the figures were measured on
    cells: Cells
    notes: Sequence[str]
    best: Collection[tuple[int, int]] = ()  # the row and column of each cell to mark
    left: int = 2
    headings: Sequence[str] = ()  # if any, one over each column of figures; neighbours with the same one share it
    details: Sequence[str] = ()  # further notes, on how the runs went, which a paper would not print

    def starts_block(self, row: int) -> bool:
        return row == 1 or (row > 1 and self.left > 1 and self.cells[row][0] != self.cells[row - 1][0])

    @property
    def spans(self) -> list[tuple[str, list[int]]]:
        """Each heading, with its columns."""
        numbered = groupby(enumerate(self.headings, self.left), key=lambda pair: pair[1])
        return [(heading, [column for column, _ in pairs]) for heading, pairs in numbered]

    def with_columns(self, columns: Sequence[int]) -> "Sheet":
        """These of the columns of figures."""
        kept = [*range(self.left), *columns]
        return replace(
            self,
            cells=[[row[column] for column in kept] for row in self.cells],
            best={(row, kept.index(column)) for row, column in self.best if column in kept},
            headings=[self.headings[column - self.left] for column in columns],
        )

    def _text_width(self) -> float:
        return max(map(len, self._text_table()))

    def _latex_width(self) -> float:
        widths = [[_points(_compact(cell)) for cell in row] for row in self.cells]
        for row, column in self.best:
            widths[row][column] += BOLD_WIDTH
        columns = [max(column) + 2 * CELL_PADDING for column in zip(*widths, strict=True)]
        for heading, spanned in self.spans:
            columns.append(max(0, _points(heading) + 2 * CELL_PADDING - sum(columns[each] for each in spanned)))
        return sum(columns)

    def _parts(self, width: Callable[["Sheet"], float], limit: float) -> list["Sheet"]:
        """The headings dealt evenly among as few tables as fit the limit."""
        spans, parts = [columns for _, columns in self.spans], [self]
        for size in sorted({math.ceil(len(spans) / count) for count in range(1, len(spans) + 1)}, reverse=True):
            parts = [self.with_columns([*chain(*spans[at : at + size])]) for at in range(0, len(spans), size)]
            if max(map(width, parts)) <= limit:
                break
        return parts

    def _written(self, escape: Callable[[str], str], mark: str) -> list[list[str]]:
        """The cells in some language. `mark` has `@` where a best figure goes."""
        rows = [list(map(escape, row)) for row in self.cells]
        for row, column in self.best:
            figure, space, rest = rows[row][column].partition(" ")
            rows[row][column] = mark.replace("@", figure) + space + rest
        return rows

    def notes_with_key(self, mark: str = "bold") -> list[str]:
        among = " among the rows on the same trials" if self.left > 1 else ""
        return [*[f"{mark} marks the lowest figure of a column{among}"] * bool(self.best), *self.notes]

    def _text_table(self) -> list[str]:
        cells = self._written(str, "*@")
        if not self.headings:
            lines = enumerate(text_table(cells, self.left))
            return [each for row, line in lines for each in [*[""] * (row > 1 and self.starts_block(row)), line]]
        blocks = [_text_lines([[""] * self.left, *(row[: self.left] for row in cells)], self.left)]
        for heading, columns in self.spans:
            block = _text_lines([[row[column] for column in columns] for row in cells], 0)
            ruled = f" {heading} ".center(len(block[0]), "-") if len(heading) + 4 <= len(block[0]) else heading
            blocks.append([line.rjust(max(len(ruled), len(block[0]))) for line in [ruled, *block]])
        return ["   ".join(pieces).rstrip() for pieces in zip(*blocks, strict=True)]

    def text(self) -> list[str]:
        parts = self._parts(Sheet._text_width, TERMINAL_WIDTH)
        tables = [line for part in parts for line in ["", *part._text_table()]]
        notes = [f"- {note}" for note in (*self.notes_with_key("*"), *self.details)]
        return [self.title, f"Data: {self.data}", *tables, "", *notes]

    def _markdown_table(self, header: Sequence[str]) -> list[str]:
        body = self._written(markdown_text, "**@**")[1:]
        return [
            *_markdown_lines([list(map(markdown_text, [*self.cells[0][: self.left], *header])), *body], self.left),
            "",
        ]

    def markdown(self, level: int = 2) -> list[str]:
        """It has no spans. So with many headings, each metric gets a table."""
        lines = [f"{'#' * level} {markdown_text(self.title)}", "", f"Data: {markdown_text(self.data)}", ""]
        titles = self.cells[0][self.left :]
        if not self.headings:
            lines += self._markdown_table(titles)
        elif len(titles) <= MARKDOWN_COLUMNS:
            lines += self._markdown_table([f"{a} {b}" for a, b in zip(self.headings, titles, strict=True)])
        else:
            for title in dict.fromkeys(titles):
                part = self.with_columns([column for column, each in enumerate(titles, self.left) if each == title])
                lines += [f"{'#' * (level + 1)} {markdown_text(title)}", "", *part._markdown_table(part.headings)]
        return [*lines, *(f"- {markdown_text(note)}" for note in (*self.notes_with_key(), *self.details))]

    def _tabular(self) -> list[str]:
        lines = [rf"\begin{{tabular}}{{{'l' * self.left}{'r' * (len(self.cells[0]) - self.left)}}}", r"\hline"]
        if self.headings:
            spans = (rf"\multicolumn{{{len(columns)}}}{{c}}{{{latex_text(text)}}}" for text, columns in self.spans)
            lines.append(" & ".join([*[""] * self.left, *spans]) + r" \\")
        written = self._written(latex_text, r"\textbf{@}")
        for row, cells in enumerate(written):
            if self.left > 1 and row and not self.starts_block(row):
                cells[0] = ""
            cells[self.left :] = map(_latex_figure, cells[self.left :])
        for row, cells in enumerate(_aligned(written, self.left)):
            lines += [*[r"\hline"] * self.starts_block(row), " & ".join(cells) + r" \\"]
        return [*lines, r"\hline", r"\end{tabular}\par\smallskip"]

    def latex(self) -> list[str]:
        """Needs no package. It takes one column of a paper if that is enough."""
        parts, caption = self._parts(Sheet._latex_width, PAGE_WIDTH), latex_text(f"{self.title}. Data: {self.data}.")
        kind = "table" if max(map(Sheet._latex_width, parts)) <= COLUMN_WIDTH else "table*"
        lines = [rf"\begin{{{kind}}}", rf"\caption{{{caption}}}\smallskip"]
        lines.append(rf"\centering\scriptsize\setlength{{\tabcolsep}}{{{CELL_PADDING}pt}}")
        lines += [line for part in parts for line in part._tabular()]
        notes = [latex_text(note) + r"\par" for note in self.notes_with_key()]
        comments = [f"% {latex_text(' '.join(note.split()))}" for note in self.details]
        return [*lines, r"\raggedright", *notes, *comments, rf"\end{{{kind}}}"]
