"""Rows of results, and results.tsv."""

import csv
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from srekit.arrays import Floats, Ints
from srekit.io.text import replacing
from srekit.io.trials import NONTARGET, TARGET
from srekit.maths.metrics import METRICS, Points, cost_names, evaluate
from srekit.report.tables import format_metric

MISSING = "NA"
NOT_RUN, NOT_CALIBRATED = "not run", "not calibrated"  # how such a row's note starts
COLUMNS = (
    "system",
    "condition",
    "targets",
    "nontargets",
    *METRICS,
    "no_speech",
    "gender_eer",
    "note",
    "data",
    "unfamiliar",
)


@dataclass(frozen=True)
class Row:
    system: str
    condition: str
    figures: dict[str, float] = field(default_factory=dict)  # by column; what cannot be measured is absent
    note: str = ""  # why, if so
    deviations: dict[str, float] = field(default_factory=dict)  # by metric, where `figures` are means over runs
    runs: int = 1
    differs: Collection[str] = ()  # the metrics in which a paired test tells it from the baseline

    @property
    def has_run(self) -> bool:
        return not self.note.startswith(NOT_RUN)


def metric_cell(row: Row, metric: str) -> str:
    if not row.has_run:
        return NOT_RUN
    if row.note.startswith(NOT_CALIBRATED) and metric not in row.figures:
        return "uncal."
    deviation = f" ±{format_metric(metric, row.deviations[metric])}" if metric in row.deviations else ""
    return format_metric(metric, row.figures.get(metric)) + deviation + " †" * (metric in row.differs)


def count_trials(labels: Ints) -> dict[str, float]:
    return {"targets": int((labels == TARGET).sum()), "nontargets": int((labels == NONTARGET).sum())}


def measure(labels: Ints, scores: Floats, calibrated: bool, points: Points = ()) -> tuple[dict[str, float], str]:
    """The counts and metrics of the labelled trials, or the counts and why there are no metrics."""
    targets, nontargets = scores[labels == TARGET], scores[labels == NONTARGET]
    counts: dict[str, float] = {"targets": len(targets), "nontargets": len(nontargets)}
    if len(targets) and len(nontargets):
        return counts | evaluate(targets, nontargets, points, calibrated), ""
    lacking = "non-target trials" if len(targets) else "target trials" if len(nontargets) else "labels"
    return counts, f"no metrics: the list has no {lacking}"


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) else text


def number_text(value: float | None) -> str:
    return MISSING if value is None else str(value) if type(value) is int else f"{value:.4f}"


def write_tsv(path: Path, rows: Sequence[Row], data: str, points: Points = ()) -> None:
    """The costs at further operating points come last, so that the other columns keep their places."""
    columns = [*COLUMNS, *cost_names(points)]
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, columns, restval=MISSING, delimiter="\t", lineterminator="\n")
        writer.writeheader()
        for row in rows:
            texts = {"system": row.system, "condition": row.condition, "note": row.note or "ok", "data": data}
            figures = {name: number_text(value) for name, value in row.figures.items()}
            writer.writerow(figures | {name: spreadsheet_text(text) for name, text in texts.items()})
