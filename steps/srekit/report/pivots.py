"""Pivoting the long table into tables to read, with their notes."""

from collections.abc import Iterable, Iterator, Sequence

from srekit.data.folder import POOLED
from srekit.maths.intervals import CONFIDENCE, MIN_SPEAKERS, min_nontargets
from srekit.report.comparison import Comparison
from srekit.report.results import NOT_CALIBRATED, NOT_RUN, Row, by
from srekit.report.tables import Cell, Column, Table, format_metric, metric_title

LEVEL = 1 - CONFIDENCE  # of the tests that are marked
SPREAD = "with the spread of a system's runs if it has several"
UNCORRECTED = "not corrected for the number of tests"


def _ran(rows: Iterable[Row]) -> list[Row]:
    return [row for row in rows if row["runs"]]


def _cell(row: Row, metric: str) -> Cell:
    """In a row of the summary, which has a heading, a dagger takes the place of the interval."""
    if metric not in row:
        return Cell({NOT_RUN: NOT_RUN, NOT_CALIBRATED: "uncal."}.get(row["note"].partition(":")[0], "-"))
    value, deviation, low, high = (format_metric(metric, row.get(metric + end)) for end in ("", "_sd", "_low", "_high"))
    rest = f" ±{deviation}" if row["runs"] > 1 else ""
    if "heading" in row:
        rest += " †" if row.get(f"{metric}_p", 1) < LEVEL else ""
    elif f"{metric}_low" in row:
        rest += f" [{low}, {high}]"
    return Cell(value, rest)


def _difference(row: Row, metric: str) -> Cell:
    if (p := row.get(f"{metric}_p")) is None:
        return Cell("-") if metric in row else _cell(row, metric)
    test = f" ±{format_metric(metric, row[metric + '_diff_margin'])} p{'<0.001' if p < 0.001 else f'={p:.3f}'}"
    return Cell(format_metric(metric, row[f"{metric}_diff"], "+"), test)


def _column(heading: str, metric: str, rows: Sequence[Row]) -> Column:
    """Among the rows on the same trials, the lowest figure as it is shown is marked, unless none is worse."""
    cells = []
    for rivals in by(rows, "trials").values():
        own = [_cell(row, metric) for row in rivals]
        figures = {format_metric(metric, row[metric]) for row in rivals if metric in row}
        best = min(figures, key=float) if len(figures) > 1 else None
        cells += [cell._replace(is_best=cell.text == best) for cell in own]
    return Column(heading, metric_title(metric), cells)


def _stubs(rows: Sequence[Row]) -> list[Column]:
    return [Column("", name, [Cell(row[name]) for row in rows]) for name in ("trials", "system")]


def _scope(concerned: Sequence[Row], rows: Iterable[Row], column: str) -> str:
    """Name the systems or conditions that a note concerns, unless they are all that the table shows."""
    names = by(concerned, column)
    return "" if set() < by(_ran(rows), column).keys() <= names.keys() else f"{', '.join(names)}: "


def _notes(rows: Sequence[Row], kind: str) -> Iterator[str]:
    """Give each note once, led by the systems and conditions that it concerns."""
    pooled = [row for row in rows if kind in row]
    for note, own in by((row | {kind: note} for row in pooled for note in row[kind]), kind).items():
        beside = (row for row in pooled if row["table"] in by(own, "table"))
        yield _scope(own, beside, "system") + _scope(own, pooled, "condition") + note


def _too_few(rows: Sequence[Row], metrics: Sequence[str]) -> list[str]:
    needs = [f"{MIN_SPEAKERS} target speakers"] if any("bootstrap" not in row for row in rows) else []
    for metric in metrics:
        if any(row["nontargets"] < min_nontargets(metric) for row in rows):
            needs.append(f"{min_nontargets(metric):,} non-target trials for {metric_title(metric)}")
    return [f"intervals and tests need {', and '.join(needs)}"] if needs else []


def condition_tables(comparison: Comparison, metrics: Sequence[str]) -> list[Table]:
    """Give the metrics and, if there is a baseline, the paired tests. Systems that did not run stand in a note."""
    rows = _ran(comparison.rows)
    draws = comparison.method.replicates
    speakers = ", {speakers:,} target speaker(s)" if draws else ""
    sizes = "{trials}: {targets:,} target and {nontargets:,} non-target trials" + speakers
    remarks = list(map(sizes.format_map, comparison.groups))
    if draws:
        remarks.append(f"[{CONFIDENCE:.0%} intervals] are from {draws} bootstrap draws of the speakers, {SPREAD}")
        remarks += _too_few(rows, metrics)
    remarks += _notes(comparison.rows, "remarks")
    columns = [_column("", metric, rows) for metric in metrics]
    details = list(_notes(comparison.rows, "details"))
    tables = [Table(comparison.name, comparison.data, _stubs(rows), columns, remarks, details)]
    baseline = comparison.rows[0].get("baseline")
    if baseline and (tested := [row for row in rows if row["system"] != baseline and "bootstrap" in row]):
        columns = [Column("", metric_title(metric), [_difference(row, metric) for row in tested]) for metric in metrics]
        notes = [
            f"below 0 is better than {baseline}; ± is the {CONFIDENCE:.0%} margin",
            f"p is two-sided, from the same draws of the speakers for both, {SPREAD}; it is {UNCORRECTED}",
        ]
        title = f"{comparison.name}: difference from {baseline}"
        tables.append(Table(title, comparison.data, _stubs(tested), columns, notes, []))
    elif baseline:
        remarks.append(f"no paired tests: they need another system, and {MIN_SPEAKERS} target speakers")
    return tables


def summary_table(title: str, rows: Sequence[Row], metrics: Sequence[str], systems: Iterable[str]) -> Table:
    """Set the systems down, and the conditions and any groups of their trials across, as the papers do.

    A system that ran on no condition, and a condition on which none ran, stand only in a note.
    """
    tables: dict[str, int] = {}  # of trial lists with one name, all but the first also show their number
    found = {}
    for row in rows:
        name = row["condition"]
        name += "" if tables.setdefault(name, row["table"]) == row["table"] else f" ({row['table']})"
        heading = name if row["trials"] == POOLED else f"{name}: {row['trials']}"
        found[heading, row["system"]] = row | {"condition": name, "heading": heading, "trials": ""}
    rows = list(found.values())
    ran = _ran(rows)
    blanks = [{"trials": "", "system": system, "note": ""} for system in systems if system in by(ran, "system")]
    columns = [
        _column(heading, metric, [found.get((heading, blank["system"]), blank) for blank in blanks])
        for heading in by(ran, "heading")
        for metric in metrics
    ]
    sizes = "; ".join(dict.fromkeys(map("{heading} {targets:,} / {nontargets:,}".format_map, ran)))
    remarks = [f"target / non-target trials: {sizes}", *_notes(rows, "remarks")]
    if baselines := ", ".join(dict.fromkeys(row["baseline"] for row in rows if "baseline" in row)):
        remarks.append(f"† marks any difference from {baselines} at p < {LEVEL:g} (paired, {UNCORRECTED})")
        remarks += _too_few(ran, metrics)
    return Table(
        title, "; ".join(by(rows, "data")), _stubs(blanks)[1:], columns, remarks, list(_notes(rows, "details"))
    )
