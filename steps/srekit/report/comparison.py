"""Measuring systems side by side on one trial list, which gives that list's rows of the long table."""

from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srekit.arrays import Bools, Ints
from srekit.data.folder import POOLED
from srekit.errors import SrekitError
from srekit.io.trials import TARGET, UNLABELLED
from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.intervals import MIN_SPEAKERS, Sample
from srekit.maths.metrics import Points, all_metrics, evaluate
from srekit.report.curves import Curves
from srekit.report.results import NOT_CALIBRATED, OK, Row, Scores, by, by_class, no_metrics

COUNTS = {  # that a run brings along, each with its remark
    "no_speech": "{:,} trial(s) have a side without speech; they were not scored, and count as a score of 0",
    "unfamiliar": "{:,} trial(s) have a side unlike the calibration audio; they are counted, and "
    "familiarity/SYSTEM/unfamiliar/ has the reasons",
}


class Method(NamedTuple):
    points: Points = ()  # beyond NIST's
    replicates: int = 0  # of the bootstrap
    seed: int = 0  # of its draws
    speakers: Path | None = None  # a file that names them
    by: Sequence[str] = ()  # the labels that part the trials, if not the gender


def _annotate(row: Row, runs: Sequence[Scores], scored: Sequence[Scores]) -> None:
    """Give a pooled row its notes, and the largest of each further figure that its runs bring along."""
    for name in {name for run in scored for name in run.figures}:
        row[name] = max(run.figures.get(name, 0) for run in scored)
    details = row["details"] = [note for run in runs for note in run.details]
    remarks = row["remarks"] = [f"one run is left out, as {run.note}" for run in runs if scored and run.values is None]
    if row["note"] != OK:
        (details if row["note"].startswith(NOT_CALIBRATED) else remarks).insert(0, row["note"])
    if len(scored) > 1:
        remarks.append(f"mean ± standard deviation of {len(scored)} runs")
    remarks += [note.format(row[name]) for name, note in COUNTS.items() if row.get(name)]
    if "gender_eer" in row:
        details.append(f"the gender classifier's EER is {row['gender_eer']:.2f}%")


class Comparison:
    """One trial list, with the rows and the curves of the systems that have been added."""

    def __init__(
        self, columns: Row, labels: Ints, groups: Mapping[str, Bools], speakers: Sequence[Ints], method: Method
    ) -> None:
        """All rows share the `columns`. `speakers` numbers both sides of the trials, if there is to be a bootstrap."""
        self.name = columns["condition"]
        self.data = columns["data"]
        self.labels = labels
        self.method = method
        self.curves: dict[str, Curves] = {}
        self.systems: dict[str, list[Row]] = {}  # each has a row for each group, with the pooled one first
        self.groups: list[Row] = []  # what the rows of each group of trials share
        labelled = labels != UNLABELLED
        for name, chosen in {POOLED: labelled, **groups}.items():
            members = chosen & labelled
            is_target = labels[members] == TARGET
            group: Row = columns | {"trials": name, "members": members}
            group |= {"targets": is_target.sum(), "nontargets": np.sum(~is_target)}
            if speakers:
                enrolled, tested = (side[members] for side in speakers)
                group["speakers"] = len(np.unique(enrolled[is_target]))
                if group["speakers"] >= MIN_SPEAKERS and group["nontargets"]:
                    group["bootstrap"] = SpeakerBootstrap(enrolled, tested, is_target, method.replicates, method.seed)
            self.groups.append(group)

    @property
    def rows(self) -> list[Row]:
        """They stand by group, and then by system."""
        return list(chain(*zip(*self.systems.values(), strict=True)))

    def _measure(self, row: Row, runs: Sequence[Any]) -> None:
        """Put into the row the mean of each metric that every run has."""
        points = self.method.points
        figures, draws = [], []
        for run in runs:
            scores = run.values[row["members"]]
            figures.append(evaluate(*by_class(self.labels[row["members"]], scores), points, run.note == OK))
            if "bootstrap" in row:
                draws.append(row["bootstrap"].measure(scores, points))
        for metric in set.intersection(*map(set, figures)):
            values = np.array([measured[metric] for measured in figures])
            row[metric] = values.mean()
            if len(runs) > 1:
                row[f"{metric}_sd"] = values.std(ddof=1)
            if draws:
                replicates = np.mean([drawn[metric] for drawn in draws], axis=0)
                sample = row[f"{metric}_sample"] = Sample(values, replicates, [run.seed for run in runs])
                if interval := row["bootstrap"].evidence.interval(metric, sample):
                    row[f"{metric}_low"], row[f"{metric}_high"] = interval

    def add(self, system: str, runs: Sequence[Scores]) -> None:
        """Measure a system over its runs, of which there is at least one. The scores are not kept."""
        scored: list[Any] = sorted((run for run in runs if run.values is not None), key=lambda run: run.seed or 0)
        for first, second in combinations(scored, 2):  # a run that is given twice would shrink the deviation
            if first.seed == second.seed and np.all(first.values == second.values):
                fault = f"{first.source} and {second.source}: are one run of {system}, with the same scores"
                raise SrekitError(f"{fault}; give runs with different seeds, or name them apart, as NAME=PATH")
        note = next((run.note for run in scored or runs if run.note != OK), OK)
        own: Row = {"system": system, "runs": len(scored), "note": note}
        rows = self.systems[system] = [group | own for group in self.groups]
        for row in rows if scored else ():
            if reason := no_metrics(row["targets"], row["nontargets"]):
                row["note"] = reason
            else:
                self._measure(row, scored)
        _annotate(pooled := rows[0], runs, scored)
        if "eer" in pooled:
            classes = [by_class(self.labels, run.values) for run in scored]
            self.curves[system] = Curves(classes, "cllr" in pooled, self.method.points)

    def remark(self, *notes: str) -> None:
        """Say something about the trials, once the systems are added."""
        for pooled, *_ in self.systems.values():
            pooled["remarks"] += notes

    def test_against(self, baseline: str) -> None:
        for system, rows in self.systems.items():
            if rows[0]["runs"] == 1 < max(by(self.rows, "runs")):
                rows[0]["remarks"].append("one run only, so the tests leave out what another seed would change")
            for row, base in zip(rows, self.systems[baseline], strict=True):
                row["baseline"] = baseline
                for metric in all_metrics(self.method.points) if system != baseline else ():
                    samples = row.get(f"{metric}_sample"), base.get(f"{metric}_sample")
                    if all(samples) and (test := row["bootstrap"].evidence.difference(metric, *samples)):
                        row[f"{metric}_diff"], row[f"{metric}_diff_margin"], row[f"{metric}_p"] = test
