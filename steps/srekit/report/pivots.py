"""Pivoting the long table into tables to read, with their notes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from srekit.data.folder import POOLED
from srekit.maths.intervals import CONFIDENCE, MIN_SPEAKERS, min_nontargets
from srekit.maths.metrics import needs_calibration
from srekit.report.comparison import Comparison
from srekit.report.results import NOT_CALIBRATED, NOT_RUN, OK, Row
from srekit.report.tables import Cell, Column, Table, format_metric, metric_title

LEVEL = 1 - CONFIDENCE  # of the tests that are marked
SPREAD = "with the spread of a system's runs if it has several"
UNCORRECTED = "not corrected for the number of tests"


def distinct(rows: Iterable[Row], column: str) -> list[str]:
    return list(dict.fromkeys(row[column] for row in rows if column in row))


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
    cells, rivals = [], defaultdict(list)
    for row in rows:
        cells.append(_cell(row, metric))
        if metric in row:
            rivals[row["trials"]].append(cells[-1])
    for group in rivals.values():
        figures = [float(cell.text) for cell in group]
        for cell in group:
            cell.is_best = float(cell.text) == min(figures) < max(figures)
    return Column(heading, metric_title(metric), cells)


def _stubs(rows: Sequence[Row], *names: str) -> list[Column]:
    return [Column("", name, [Cell(row[name]) for row in rows]) for name in names]


def _scope(concerned: Sequence[Row], rows: Iterable[Row], column: str) -> str:
    """Name the systems or conditions that a note concerns, unless they are all that the table shows."""
    names = distinct(concerned, column)
    return "" if set() < set(distinct(_ran(rows), column)) <= set(names) else f"{', '.join(names)}: "


def _add_notes(table: Table, rows: Sequence[Row], metrics: Sequence[str]) -> None:
    """Give each note once, led by the systems and conditions that it concerns."""
    concerned = defaultdict(list)
    pooled = [row for row in rows if row["trials"] == POOLED]
    for row in pooled:
        is_minor = row["note"].startswith(NOT_CALIBRATED) and not any(map(needs_calibration, metrics))
        for note in row["note"], *row["remarks"], *row["details"]:
            concerned[note, note in row["details"] or (is_minor and note == row["note"])].append(row)
    for (note, is_detail), own in concerned.items():
        if note != OK:
            tables = distinct(own, "table")
            systems = _scope(own, (row for row in pooled if row["table"] in tables), "system")
            (table.details if is_detail else table.remarks).append(systems + _scope(own, pooled, "condition") + note)


def _too_few(rows: Sequence[Row], metrics: Sequence[str]) -> list[str]:
    needs = [f"{MIN_SPEAKERS} target speakers"] if any("evidence" not in row for row in rows) else []
    for metric in metrics:
        if any(row["nontargets"] < min_nontargets(metric) for row in rows):
            needs.append(f"{min_nontargets(metric):,} non-target trials for {metric_title(metric)}")
    return [f"intervals and tests need {', and '.join(needs)}"] if needs else []


def condition_tables(comparison: Comparison, metrics: Sequence[str]) -> list[Table]:
    """Give the metrics and, if there is a baseline, the paired tests. Systems that did not run stand in a note."""
    rows = _ran(comparison.rows)
    draws = comparison.method.replicates
    sizes = "{trials}: {targets:,} target and {nontargets:,} non-target trials" + (
        ", {speakers:,} target speaker(s)" if draws else ""
    )
    notes = list(dict.fromkeys(map(sizes.format_map, comparison.rows)))
    if draws:
        notes.append(f"[{CONFIDENCE:.0%} intervals] are from {draws} bootstrap draws of the speakers, {SPREAD}")
        notes += _too_few(rows, metrics)
    columns = [_column("", metric, rows) for metric in metrics]
    table = Table(comparison.name, comparison.data, _stubs(rows, "trials", "system"), columns, notes)
    _add_notes(table, comparison.rows, metrics)
    for baseline in distinct(rows, "baseline"):
        if tested := [row for row in rows if row["system"] != baseline and "evidence" in row]:
            columns = [
                Column("", metric_title(metric), [_difference(row, metric) for row in tested]) for metric in metrics
            ]
            notes = [
                f"below 0 is better than {baseline}; ± is the {CONFIDENCE:.0%} margin",
                f"p is two-sided, from the same draws of the speakers for both, {SPREAD}; it is {UNCORRECTED}",
            ]
            title = f"{table.title}: difference from {baseline}"
            return [table, Table(title, table.data, _stubs(tested, "trials", "system"), columns, notes)]
        table.remarks.append(f"no paired tests: they need another system, and {MIN_SPEAKERS} target speakers")
    return [table]


def summary_table(title: str, rows: Sequence[Row], metrics: Sequence[str], systems: Sequence[str]) -> Table:
    """Set the systems down, and the conditions and any groups of their trials across, as the papers do.

    A system that ran on no condition, and a condition on which none ran, stand only in a note.
    """
    tables: dict[str, int] = {}  # of trial lists with one name, all but the first also show their number
    found = {}
    for row in rows:
        name = row["condition"]
        name += "" if tables.setdefault(name, row["table"]) == row["table"] else f" ({row['table']})"
        heading = name if row["trials"] == POOLED else f"{name}: {row['trials']}"
        found[heading, row["system"]] = row | {"condition": name, "heading": heading}
    rows = list(found.values())
    ran = _ran(rows)
    shown = [{"system": system, "note": ""} for system in systems if system in distinct(ran, "system")]
    columns = [
        _column(heading, metric, [found.get((heading, blank["system"]), blank) for blank in shown])
        for heading in distinct(ran, "heading")
        for metric in metrics
    ]
    sizes = "; ".join(dict.fromkeys(map("{heading} {targets:,} / {nontargets:,}".format_map, ran)))
    table = Table(
        title,
        "; ".join(distinct(rows, "data")),
        _stubs(shown, "system"),
        columns,
        [f"target / non-target trials: {sizes}"],
    )
    _add_notes(table, rows, metrics)
    if baselines := ", ".join(distinct(rows, "baseline")):
        table.remarks.append(f"† marks any difference from {baselines} at p < {LEVEL:g} (paired, {UNCORRECTED})")
        table.remarks += _too_few(ran, metrics)
    return table
