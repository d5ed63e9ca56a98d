"""Comparisons as tables to read, with their titles and notes, or as CSV."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import TextIO

from srekit.maths.intervals import CONFIDENCE, MIN_SPEAKERS, min_nontargets
from srekit.maths.metrics import needs_calibration
from srekit.report.comparison import Comparison, Estimate, Group
from srekit.report.results import MISSING, NOT_CALIBRATED, Row, number_text, spreadsheet_text
from srekit.report.summary import collect_notes, metric_cell, summarise
from srekit.report.tables import Sheet, best_cells, format_metric, metric_title

CSV_SUFFIXES = ("", "_low", "_high", "_diff", "_diff_margin", "_p")
LEVEL = round(1 - CONFIDENCE, 6)  # of the tests that the summary marks
UNCORRECTED = "not corrected for the number of tests"


def _value_cell(group: Group, system: str, metric: str) -> str:
    cell, estimate = metric_cell(group.rows[system], metric), group.estimate(system, metric)
    if estimate and estimate.interval:
        return f"{cell} [{', '.join(format_metric(metric, end) for end in estimate.interval)}]"
    return cell


def _difference_cell(group: Group, system: str, metric: str, baseline: str) -> str:
    estimate = group.estimate(system, metric, baseline)
    if not estimate:
        return metric_cell(group.rows[system], metric)
    if not (test := estimate.difference):
        return "-"
    size, margin = (format_metric(metric, each) for each in (abs(test.value), test.margin))
    return f"{'-' if test.value < 0 else '+'}{size} ±{margin} " + ("p<0.001" if test.p < 0.001 else f"p={test.p:.3f}")


def _group_note(group: Group) -> str:
    counts = f"{group.name}: {group.counts['targets']:,} target and {group.counts['nontargets']:,} non-target trials"
    if group.speakers is None:
        return counts
    few = f"; intervals need {MIN_SPEAKERS}" if group.speakers < MIN_SPEAKERS else ""
    return f"{counts}, {group.speakers:,} target speaker(s){few}"


def _interval_notes(comparison: Comparison, metrics: Sequence[str]) -> list[str]:
    if not (evidence := [group.evidence for group in comparison.groups if group.evidence]):
        return []
    runs = ", and from the spread of the runs" * any(row.deviations for row in comparison.rows.values())
    notes = [
        f"[{CONFIDENCE:.0%} intervals] are from {comparison.method.replicates} bootstrap draws of the speakers{runs}"
    ]
    if short := [metric for metric in metrics if not all(each.suffices(metric) for each in evidence)]:
        needs = (f"{min_nontargets(metric):,} for {metric_title(metric)}" for metric in short)
        notes.append(f"intervals and tests need enough non-target trials: {', '.join(needs)}")
    return notes


def _single_run_notes(comparisons: Sequence[Comparison]) -> list[str]:
    rows = [row for comparison in comparisons for row in comparison.rows.values() if row.has_run]
    single = dict.fromkeys(row.system for row in rows if row.runs == 1)
    if single and any(row.runs > 1 for row in rows):
        return [f"{', '.join(single)}: one run only, so the tests leave out what another seed would change"]
    return []


def make_sheets(comparison: Comparison, metrics: Sequence[str]) -> list[Sheet]:
    """The metrics and, if there is a baseline, the paired tests. Systems that did not run stand only in a note."""
    header = ["trials", "system", *map(metric_title, metrics)]
    lines = [(group, system) for group in comparison.groups for system, row in group.rows.items() if row.has_run]
    values = [[group.name, system, *(_value_cell(group, system, each) for each in metrics)] for group, system in lines]
    best: set[tuple[int, int]] = set()
    for block in comparison.groups:
        best |= best_cells([header, *values], 2, [row for row, (group, _) in enumerate(lines, 1) if group is block])
    notes = [*map(_group_note, comparison.groups), *_interval_notes(comparison, metrics)]
    notes += [*collect_notes(list(comparison.rows.values()), comparison.system_notes), *comparison.notes]
    baseline, tests = comparison.baseline, []
    if baseline:
        tests = [
            [group.name, system, *(_difference_cell(group, system, each, baseline) for each in metrics)]
            for group, system in lines
            if group.bootstrap and system != baseline
        ]
        if not tests:
            notes.append(f"no paired tests: they need another system, and {MIN_SPEAKERS} target speakers")
    sheets = [Sheet(comparison.condition, comparison.data, [header, *values], notes, best)]
    if tests:
        runs = " and the spread of the runs" * any(row.deviations for row in comparison.rows.values())
        notes = [
            f"below 0 is better than {baseline}; ± is the {CONFIDENCE:.0%} margin",
            f"p is two-sided, from the same draws of the speakers for both{runs}, and {UNCORRECTED}",
            *_single_run_notes([comparison]),
        ]
        sheets.append(
            Sheet(f"{comparison.condition}: difference from {baseline}", comparison.data, [header, *tests], notes)
        )
    return sheets


def _summary_row(comparison: Comparison, group: Group, system: str, heading: str, metrics: Sequence[str]) -> Row:
    estimates = {each: group.estimate(system, each, comparison.baseline) for each in metrics if comparison.baseline}
    differs = [name for name, each in estimates.items() if each and each.difference and each.difference.p < LEVEL]
    row = replace(group.rows[system], condition=heading, differs=differs)
    is_idle = row.note.startswith(NOT_CALIBRATED) and not any(map(needs_calibration, metrics))
    return replace(row, note="") if is_idle else row


def make_summary(
    comparisons: Sequence[Comparison], metrics: Sequence[str], systems: Sequence[str], grouped: bool
) -> Sheet:
    """One table across the conditions and, if it is `grouped`, across their groups of trials."""
    rows, remarks, seen = [], dict[str, list[str]](), Counter[str]()
    system_notes: dict[str, list[str]] = {}
    for comparison in comparisons:
        seen[comparison.condition] += 1
        condition = comparison.condition + f" ({seen[comparison.condition]})" * (seen[comparison.condition] > 1)
        for group in comparison.groups if grouped else comparison.groups[:1]:
            heading = condition if group is comparison.groups[0] else f"{condition}: {group.name}"
            rows += [_summary_row(comparison, group, system, heading, metrics) for system in group.rows]
        for system, notes in comparison.system_notes.items():
            system_notes[system] = list(dict.fromkeys([*system_notes.get(system, []), *notes]))
        untested = [
            metric_title(each)
            for each in metrics
            if not all(
                group.evidence and group.evidence.suffices(each)
                for group in comparison.groups[: None if grouped else 1]
            )
        ]
        lacks = [f"too few speakers or trials to test {', '.join(untested)}"] * bool(comparison.baseline and untested)
        for note in [*lacks, *comparison.notes]:
            remarks.setdefault(note, []).append(condition)
    notes = [note if len(on) == len(comparisons) else f"{', '.join(on)}: {note}" for note, on in remarks.items()]
    if baselines := ", ".join(dict.fromkeys(each.baseline for each in comparisons if each.baseline)):
        key = "† marks" if any(row.differs for row in rows) else "no figure shows"
        notes[:0] = [
            f"{key} a difference from {baselines} at p < {LEVEL} (paired, {UNCORRECTED})",
            *_single_run_notes(comparisons),
        ]
    data = "; ".join(dict.fromkeys(each.data for each in comparisons))
    return summarise("Summary", data, metrics, systems, rows, system_notes, notes)


def _csv_figures(estimate: Estimate | None) -> list[str]:
    if not estimate:
        return [MISSING] * len(CSV_SUFFIXES)
    figures = [estimate.value, *(estimate.interval or [None] * 2)]
    figures += astuple(estimate.difference)[:2] if estimate.difference else [None] * 2
    return [*map(number_text, figures), f"{estimate.difference.p:.4g}" if estimate.difference else MISSING]


def write_csv(file: TextIO, comparisons: Sequence[Comparison], metrics: Sequence[str]) -> None:
    """Rows that share a `table` number were measured on identical trials."""
    writer = csv.writer(file, lineterminator="\n")
    header = ["table", "condition", "trials", "system", "targets", "nontargets", "speakers"]
    header += [*(metric + end for metric in metrics for end in CSV_SUFFIXES), "baseline", "note", "data"]
    writer.writerow([*header, "runs", *(f"{metric}_sd" for metric in metrics)])
    for number, comparison in enumerate(comparisons, 1):
        for group in comparison.groups:
            for system, row in group.rows.items():
                names = map(spreadsheet_text, [comparison.condition, group.name, system])
                counts = map(number_text, [group.counts["targets"], group.counts["nontargets"], group.speakers])
                estimates = (group.estimate(system, metric, comparison.baseline) for metric in metrics)
                figures = [text for estimate in estimates for text in _csv_figures(estimate)]
                texts = map(spreadsheet_text, [comparison.baseline or MISSING, row.note or "ok", comparison.data])
                spread = map(number_text, [row.runs if row.has_run else 0, *map(row.deviations.get, metrics)])
                writer.writerow([number, *names, *counts, *figures, *texts, *spread])
