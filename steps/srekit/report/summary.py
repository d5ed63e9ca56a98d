"""RESULTS.md and its twin on the terminal: systems down, conditions across, as in the papers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from srekit.report.results import NOT_CALIBRATED, NOT_RUN, Row
from srekit.report.tables import METRIC_TITLES, format_metric, markdown_table, markdown_text, text_table

TERMINAL_WIDTH = 120  # conditions that would pass it go in a further table
MARKDOWN_COLUMNS = 8  # of figures; with more, each metric gets a table
UNFAMILIAR_NOTE = "they are counted, and familiarity/SYSTEM/unfamiliar/ has the reasons"


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def metric_cell(row: Row, metric: str) -> str:
    if row.note.startswith(NOT_RUN):
        return NOT_RUN
    if row.note.startswith(NOT_CALIBRATED) and metric not in row.figures:
        return "uncal."
    return format_metric(metric, row.figures.get(metric))


def collect_notes(rows: Sequence[Row], system_notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, led by the systems and conditions that it concerns unless that is all of them."""
    scopes: dict[str, list[Row]] = {}
    for row in rows:
        said = [row.note, *system_notes.get(row.system, [])]
        if silent := row.figures.get("no_speech"):
            said.append(f"{silent} trial(s) have a side without speech; they score 0 and are counted")
        if unfamiliar := row.figures.get("unfamiliar"):
            said.append(f"{unfamiliar:,} trial(s) have a side unlike the calibration audio; {UNFAMILIAR_NOTE}")
        if "gender_eer" in row.figures:
            said.append(f"the gender classifier's EER is {row.figures['gender_eer']:.2f}%")
        for note in filter(None, said):
            scopes.setdefault(note, []).append(row)
    lines = []
    for note, concerned in scopes.items():
        lead = []
        for column in ("system", "condition"):
            some, every = (_distinct(getattr(row, column) for row in each) for each in (concerned, rows))
            if some != every:
                lead.append(", ".join(some))
        lines.append(": ".join([*lead, note]))
    return lines


@dataclass(frozen=True)
class Summary:
    title: str
    data: str  # what the figures were measured on
    metrics: Sequence[str]
    rows: Sequence[Row]
    system_notes: Mapping[str, Sequence[str]]
    remarks: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        return [*collect_notes(self.rows, self.system_notes), *self.remarks]

    @property
    def systems(self) -> list[str]:
        return _distinct(row.system for row in self.rows)

    @property
    def conditions(self) -> list[str]:
        return _distinct(row.condition for row in self.rows)

    def _cells(self, columns: Mapping[str, tuple[str, str]]) -> list[list[str]]:
        """A header, and a row for each system. `columns` has each title's condition and metric."""
        rows = {(row.system, row.condition): row for row in self.rows}
        body = [
            [metric_cell(rows[system, condition], metric) for condition, metric in columns.values()]
            for system in self.systems
        ]
        return [list(columns), *body]

    def _trial_counts(self) -> str:
        counts = {row.condition: row.figures for row in self.rows}
        listed = (f"{name} {each['targets']:,} / {each['nontargets']:,}" for name, each in counts.items())
        return f"Target / non-target trials: {'; '.join(listed)}."

    def _text_block(self, condition: str) -> list[str]:
        """The condition's name over its metrics, in lines of one width."""
        lines = text_table(self._cells({METRIC_TITLES[each]: (condition, each) for each in self.metrics}), left=0)
        heading = f" {condition} ".center(len(lines[0]), "-").strip()
        return [line.rjust(max(len(heading), len(lines[0]))) for line in [heading, *lines]]

    def text(self) -> list[str]:
        names = ["", "system", *self.systems]
        names = [name.ljust(max(map(len, names))) for name in names]
        tables = [names]
        for block in map(self._text_block, self.conditions):
            if tables[-1] is not names and len(f"{tables[-1][0]}   {block[0]}") > TERMINAL_WIDTH:
                tables.append(names)
            tables[-1] = [f"{left}   {right}" for left, right in zip(tables[-1], block, strict=True)]
        notes = [f"- {note}" for note in self.notes]
        lines = [line for table in tables for line in ["", *table]]
        return [self.title, self.data, *lines, "", self._trial_counts(), *notes]

    def _markdown_table(self, columns: Mapping[str, tuple[str, str]]) -> list[str]:
        rows = zip(["system", *self.systems], self._cells(columns), strict=True)
        return [*markdown_table([[name, *cells] for name, cells in rows]), ""]

    def markdown(self) -> list[str]:
        lines = [f"# {markdown_text(self.title)}", "", f"Data: {markdown_text(self.data)}", ""]
        pairs = [(condition, metric) for condition in self.conditions for metric in self.metrics]
        if len(pairs) <= MARKDOWN_COLUMNS:
            lines += self._markdown_table({f"{pair[0]} {METRIC_TITLES[pair[1]]}": pair for pair in pairs})
        else:
            for metric in self.metrics:
                table = self._markdown_table({condition: (condition, metric) for condition in self.conditions})
                lines += [f"## {METRIC_TITLES[metric]}", "", *table]
        notes = [f"- {markdown_text(note)}" for note in self.notes]
        return [*lines, markdown_text(self._trial_counts()), "", *notes]
