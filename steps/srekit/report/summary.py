"""The table across conditions, as in the papers and in RESULTS.md: systems down, conditions across."""

from collections.abc import Iterable, Mapping, Sequence

from srekit.report.results import NOT_CALIBRATED, NOT_RUN, Row
from srekit.report.tables import Sheet, best_cells, format_metric, metric_title

UNFAMILIAR_NOTE = "they are counted, and familiarity/SYSTEM/unfamiliar/ has the reasons"


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def metric_cell(row: Row, metric: str) -> str:
    if not row.has_run:
        return NOT_RUN
    if row.note.startswith(NOT_CALIBRATED) and metric not in row.figures:
        return "uncal."
    deviation = f" ±{format_metric(metric, row.deviations[metric])}" if metric in row.deviations else ""
    return format_metric(metric, row.figures.get(metric)) + deviation + " †" * (metric in row.differs)


def _remarks(row: Row) -> list[str]:
    said = [f"mean ± standard deviation of {row.runs} runs"] if row.deviations else []
    if silent := row.figures.get("no_speech"):
        said.append(f"{silent} trial(s) have a side without speech; they score 0 and are counted")
    if unfamiliar := row.figures.get("unfamiliar"):
        said.append(f"{unfamiliar:,} trial(s) have a side unlike the calibration audio; {UNFAMILIAR_NOTE}")
    if "gender_eer" in row.figures:
        said.append(f"the gender classifier's EER is {row.figures['gender_eer']:.2f}%")
    return said


def _scope(concerned: Sequence[Row], rows: Sequence[Row]) -> list[str]:
    """The systems and then the conditions, each left out if it is all of them."""
    names = (
        [_distinct(getattr(row, key) for row in each) for each in (concerned, rows)] for key in ("system", "condition")
    )
    return [", ".join(some) for some, every in names if some != every]


def collect_notes(rows: Sequence[Row], system_notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, led by the systems and conditions that it concerns. All that did not run shares the last."""
    notes: dict[str, list[Row]] = {}
    reasons: dict[str, list[Row]] = {}
    for row in rows:
        if not row.has_run:
            reasons.setdefault(row.note.removeprefix(f"{NOT_RUN}: "), []).append(row)
        for note in filter(None, [row.note * row.has_run, *_remarks(row), *system_notes.get(row.system, [])]):
            notes.setdefault(note, []).append(row)
    shown = {row.system for row in rows if row.has_run}
    lines = [
        ": ".join([*_scope(concerned, [row for row in rows if row.system in shown]), note])
        for note, concerned in notes.items()
    ]
    absent = [f"{' on '.join(_scope(concerned, rows)) or 'all'} ({why})" for why, concerned in reasons.items()]
    return [*lines, *[f"{NOT_RUN}: {'; '.join(absent)}"] * bool(absent)]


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
    notes = [f"target / non-target trials: {sizes}", *collect_notes(rows, system_notes), *remarks]
    best = best_cells(cells, 1, range(1, len(cells)))
    return Sheet(title, data, cells, notes, best, left=1, headings=[condition for condition, _ in columns])
