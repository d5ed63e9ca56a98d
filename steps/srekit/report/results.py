"""The long table behind every report: a row for each trial list, group of its trials, and system.

A row maps the names of its columns to values, and lacks what could not be measured. The names are those of the CSV:

    table, condition, data    the number and name of the trial list, and what its trials are
    trials, system            the group of trials, such as pooled or female, and the system
    targets, nontargets       counts of trials; speakers counts those with target trials, if intervals were asked for
    runs, note                how many runs scored the trials, and why figures are absent, or "ok"
    eer, cllr, ...            each metric, and under its name with a suffix, _sd, _low, _high, _diff, _diff_margin, _p
    no_speech, unfamiliar     trials that were not really scored, and trials outside the calibration's domain

The pooled rows also have lists of notes: remarks, which every format shows, and details on how the runs went.
For measuring, a row keeps its group's place, members, bootstrap and evidence, and its own samples.
"""

import csv
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from srekit.arrays import Floats, Ints
from srekit.io.trials import NONTARGET, TARGET
from srekit.maths.metrics import Points, evaluate

Row = dict[str, Any]

OK, NOT_RUN, NOT_CALIBRATED = "ok", "not run", "not calibrated"  # how a row's note starts


def by_class(labels: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """Return the scores of the target trials, and those of the non-target trials."""
    return scores[labels == TARGET], scores[labels == NONTARGET]


def measure(targets: Floats, nontargets: Floats, calibrated: bool, points: Points = ()) -> Row:
    """Return the counts and the metrics, or the counts and a note on why there are no metrics."""
    counts = {"targets": len(targets), "nontargets": len(nontargets)}
    if len(targets) and len(nontargets):
        return counts | evaluate(targets, nontargets, points, calibrated)
    missing = "non-target trials" if len(targets) else "target trials" if len(nontargets) else "labels"
    return counts | {"note": f"no metrics: the list has no {missing}"}


def _field(row: Row, column: str) -> Any:
    value = row.get(column, "NA")
    if isinstance(value, float):
        return format(value, ".4g" if column.endswith("_p") else ".4f")
    # A spreadsheet would run such a name as a formula.
    return f"'{value}" if str(value).lstrip().startswith(tuple("=+-@")) else value


def write_rows(file: TextIO, rows: Iterable[Row], columns: Sequence[str], delimiter: str) -> None:
    lines = ([_field(row, column) for column in columns] for row in rows)
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([columns, *lines])
