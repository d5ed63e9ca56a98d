"""Comparisons as tables to read, with their titles and notes, or as CSV."""

import csv
from collections.abc import Sequence
from dataclasses import astuple
from typing import TextIO

from srekit.maths.intervals import CONFIDENCE, MIN_SPEAKERS, min_nontargets
from srekit.report.comparison import Comparison, Estimate, Group
from srekit.report.notes import UNCORRECTED, row_notes, run_details, single_run_notes
from srekit.report.results import MISSING, metric_cell, number_text, spreadsheet_text
from srekit.report.tables import Sheet, best_cells, format_metric, metric_title

CSV_SUFFIXES = ("", "_low", "_high", "_diff", "_diff_margin", "_p")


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


def make_sheets(comparison: Comparison, metrics: Sequence[str]) -> list[Sheet]:
    """The metrics and, if there is a baseline, the paired tests. Systems that did not run stand only in a note."""
    header = ["trials", "system", *map(metric_title, metrics)]
    lines = [(group, system) for group in comparison.groups for system, row in group.rows.items() if row.has_run]
    values = [[group.name, system, *(_value_cell(group, system, each) for each in metrics)] for group, system in lines]
    best: set[tuple[int, int]] = set()
    for block in comparison.groups:
        best |= best_cells([header, *values], 2, [row for row, (group, _) in enumerate(lines, 1) if group is block])
    notes = [*map(_group_note, comparison.groups), *_interval_notes(comparison, metrics)]
    rows = list(comparison.rows.values())
    notes += [*row_notes(rows), *comparison.notes]
    baseline, tests = comparison.baseline, []
    if baseline:
        tests = [
            [group.name, system, *(_difference_cell(group, system, each, baseline) for each in metrics)]
            for group, system in lines
            if group.bootstrap and system != baseline
        ]
        if not tests:
            notes.append(f"no paired tests: they need another system, and {MIN_SPEAKERS} target speakers")
    details = run_details(rows, comparison.system_notes)
    sheets = [Sheet(comparison.condition, comparison.data, [header, *values], notes, best, details=details)]
    if tests:
        runs = " and the spread of the runs" * any(row.deviations for row in rows)
        notes = [
            f"below 0 is better than {baseline}; ± is the {CONFIDENCE:.0%} margin",
            f"p is two-sided, from the same draws of the speakers for both{runs}, and {UNCORRECTED}",
            *single_run_notes(rows),
        ]
        sheets.append(
            Sheet(f"{comparison.condition}: difference from {baseline}", comparison.data, [header, *tests], notes)
        )
    return sheets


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
