"""The long table behind every report: a row for each trial list, group of its trials, and system.

A row maps the names of its columns to values, and lacks what could not be measured. The names are those of the CSV:

    table, condition, data    the number and name of the trial list, and what its trials are
    trials, system            the group of trials, such as pooled or female, and the system
    targets, nontargets       counts of trials; speakers counts those with target trials, if intervals were asked for
    runs, note                how many runs scored the trials, and why figures are absent, or "ok"
    eer, cllr, ...            each metric, and under its name with a suffix, _sd, _low, _high, _diff, _diff_margin, _p
    no_speech, unfamiliar     trials that were not really scored, and trials outside the calibration's domain

The pooled rows also have lists of notes: remarks, which every format shows, and details on how the runs went.
For measuring, a row keeps its group's members and bootstrap, and each metric's _sample.
"""

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TextIO

from srekit.arrays import Floats, Ints
from srekit.io.trials import NONTARGET, TARGET

Row = dict[str, Any]

OK, NOT_RUN, NOT_CALIBRATED = "ok", "not run", "not calibrated"  # how a row's note starts


class Scores(NamedTuple):
    """What one run of a system has for one trial list."""

    values: Floats | None
    note: str = OK  # if they are log-likelihood ratios; or else why they are raw or absent
    details: Sequence[str] = ()
    source: object = None  # the work folder or the file
    seed: int | None = None
    figures: Mapping[str, float] = {}  # further columns of results.tsv


def by(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Gather the rows under each value of a column."""
    found: dict[Any, list[Row]] = {}
    for row in rows:
        found.setdefault(row[column], []).append(row)
    return found


def by_class(labels: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """Return the scores of the target trials, and those of the non-target trials."""
    return scores[labels == TARGET], scores[labels == NONTARGET]


def no_metrics(targets: int, nontargets: int) -> str | None:
    """Say why so many trials of each class cannot be measured, if they cannot."""
    missing = "non-target trials" if targets else "target trials" if nontargets else "labels"
    return None if targets and nontargets else f"no metrics: the list has no {missing}"


def _field(row: Row, column: str) -> Any:
    value = row.get(column, "NA")
    if isinstance(value, float):
        return format(value, ".4g" if column.endswith("_p") else ".4f")
    # A spreadsheet would run such a name as a formula.
    return f"'{value}" if str(value).lstrip().startswith(tuple("=+-@")) else value


def write_rows(file: TextIO, rows: Iterable[Row], columns: Sequence[str], delimiter: str) -> None:
    lines = ([_field(row, column) for column in columns] for row in rows)
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows([columns, *lines])
