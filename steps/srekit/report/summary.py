"""The table across conditions, as in the papers and in RESULTS.md: systems down, conditions across."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from srekit.maths.intervals import CONFIDENCE
from srekit.maths.metrics import needs_calibration
from srekit.report.comparison import Comparison, Group
from srekit.report.notes import UNCORRECTED, row_notes, run_details, single_run_notes
from srekit.report.results import NOT_CALIBRATED, Row, metric_cell
from srekit.report.tables import Sheet, best_cells, metric_title

LEVEL = round(1 - CONFIDENCE, 6)  # of the tests that are marked


def summarise(
    title: str,
    data: str,
    metrics: Sequence[str],
    systems: Sequence[str],
    rows: Sequence[Row],
    system_notes: Mapping[str, Sequence[str]],
    remarks: Sequence[str] = (),
) -> Sheet:
    """A system that ran on no condition, and a condition on which none ran, stand only in a note."""
    ran = [row for row in rows if row.has_run]
    systems = [name for name in systems if any(row.system == name for row in ran)]
    counts = {row.condition: row.figures for row in rows if any(row.condition == each.condition for each in ran)}
    columns = [(condition, metric) for condition in counts for metric in metrics]
    found = {(row.system, row.condition): row for row in rows}
    cells = [["system", *(metric_title(metric) for _, metric in columns)]]
    for system in systems:
        figures = (metric_cell(found[system, on], metric) if (system, on) in found else "-" for on, metric in columns)
        cells.append([system, *figures])
    sizes = "; ".join(f"{name} {each['targets']:,} / {each['nontargets']:,}" for name, each in counts.items())
    notes = [f"target / non-target trials: {sizes}", *row_notes(rows), *remarks]
    best = best_cells(cells, 1, range(1, len(cells)))
    headings = [condition for condition, _ in columns]
    return Sheet(title, data, cells, notes, best, left=1, headings=headings, details=run_details(rows, system_notes))


def _distinct_names(comparisons: Sequence[Comparison]) -> Iterator[str]:
    seen = Counter[str]()
    for name in (comparison.condition for comparison in comparisons):
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


def _tested_rows(group: Group, heading: str, metrics: Sequence[str], baseline: str | None) -> Iterator[Row]:
    for system, row in group.rows.items():
        estimates = {metric: group.estimate(system, metric, baseline) for metric in metrics if baseline}
        differs = [name for name, each in estimates.items() if each and each.difference and each.difference.p < LEVEL]
        is_idle = row.note.startswith(NOT_CALIBRATED) and not any(map(needs_calibration, metrics))
        yield replace(row, condition=heading, differs=differs, note="" if is_idle else row.note)


def _untested_notes(groups: Sequence[Group], metrics: Sequence[str]) -> list[str]:
    untested = [name for name in metrics if not all(each.evidence and each.evidence.suffices(name) for each in groups)]
    return [f"too few speakers or trials to test {', '.join(map(metric_title, untested))}"] if untested else []


def make_summary(
    comparisons: Sequence[Comparison], metrics: Sequence[str], systems: Sequence[str], grouped: bool
) -> Sheet:
    """One table across the comparisons and, if it is `grouped`, across their groups of trials."""
    rows: list[Row] = []
    scopes: dict[str, list[str]] = {}  # note → the conditions that it concerns
    system_notes: dict[str, list[str]] = {}
    for condition, comparison in zip(_distinct_names(comparisons), comparisons, strict=True):
        groups = comparison.groups if grouped else comparison.groups[:1]
        for group in groups:
            heading = condition if group is groups[0] else f"{condition}: {group.name}"
            rows += _tested_rows(group, heading, metrics, comparison.baseline)
        for system, own in comparison.system_notes.items():
            system_notes[system] = list(dict.fromkeys([*system_notes.get(system, []), *own]))
        for note in [*(_untested_notes(groups, metrics) if comparison.baseline else []), *comparison.notes]:
            scopes.setdefault(note, []).append(condition)

    notes = []
    if baselines := ", ".join(dict.fromkeys(each.baseline for each in comparisons if each.baseline)):
        key = "† marks" if any(row.differs for row in rows) else "no figure shows"
        notes += [
            f"{key} a difference from {baselines} at p < {LEVEL} (paired, {UNCORRECTED})",
            *single_run_notes(rows),
        ]
    notes += [note if len(on) == len(comparisons) else f"{', '.join(on)}: {note}" for note, on in scopes.items()]
    data = "; ".join(dict.fromkeys(each.data for each in comparisons))
    return summarise("Summary", data, metrics, systems, rows, system_notes, notes)
