"""Measuring systems side by side on one trial list, which gives that list's rows of the long table."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srekit.arrays import Bools, Ints
from srekit.data.folder import POOLED
from srekit.io.trials import TARGET, UNLABELLED
from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.intervals import MIN_SPEAKERS, Evidence, Sample
from srekit.maths.metrics import Points, all_metrics
from srekit.report.curves import Curves
from srekit.report.results import OK, Row, by_class, measure
from srekit.report.runs import Scores

# The figures that a run brings along, each with its kind of note. Of several runs, the largest is given.
RUN_FIGURES = {
    "no_speech": (
        "remarks",
        "{:,} trial(s) have a side without speech; they were not scored, and count as a score of 0",
    ),
    "unfamiliar": (
        "remarks",
        "{:,} trial(s) have a side unlike the calibration audio; they are counted, and "
        "familiarity/SYSTEM/unfamiliar/ has the reasons",
    ),
    "gender_eer": ("details", "the gender classifier's EER is {:.2f}%"),
}


class Method(NamedTuple):
    points: Points = ()  # beyond NIST's
    replicates: int = 0  # of the bootstrap
    seed: int = 0  # of its draws
    speakers: Path | None = None  # a file that names them
    by: Sequence[str] = ()  # the labels that part the trials, if not the gender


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
        self.rows: list[Row] = []  # by group, and then by system
        self.curves: dict[str, Curves] = {}
        self.groups: list[Row] = []  # what the rows of each group of trials share
        labelled = labels != UNLABELLED
        for name, chosen in {POOLED: labelled, **groups}.items():
            members = chosen & labelled
            is_target = labels[members] == TARGET
            group: Row = columns | {"trials": name, "place": len(self.groups), "members": members}
            group |= {"targets": is_target.sum(), "nontargets": np.sum(~is_target)}
            if speakers:
                enrolled, tested = (side[members] for side in speakers)
                group["speakers"] = len(np.unique(enrolled[is_target]))
                if group["speakers"] >= MIN_SPEAKERS and group["nontargets"]:
                    group["bootstrap"] = SpeakerBootstrap(enrolled, tested, is_target, method.replicates, method.seed)
                    group["evidence"] = Evidence(group["bootstrap"].target_teams, group["nontargets"])
            self.groups.append(group)

    def _measure(self, row: Row, runs: Sequence[Any]) -> None:
        """Put into the row the mean of each metric that every run has."""
        points = self.method.points
        figures, draws = [], []
        for run in runs:
            scores = run.values[row["members"]]
            figures.append(measure(*by_class(self.labels[row["members"]], scores), run.is_calibrated, points))
            if "bootstrap" in row:
                draws.append(row["bootstrap"].measure(scores, points))
        row["note"] = figures[0].get("note", row["note"])
        for metric in set(all_metrics(points)).intersection(*figures):
            values = np.array([measured[metric] for measured in figures])
            row[metric] = values.mean()
            if len(runs) > 1:
                row[f"{metric}_sd"] = values.std(ddof=1)
            if draws:
                replicates = np.mean([drawn[metric] for drawn in draws], axis=0)
                sample = row["samples"][metric] = Sample(values, replicates, [run.seed for run in runs])
                if interval := row["evidence"].interval(metric, sample):
                    row[f"{metric}_low"], row[f"{metric}_high"] = interval

    def add(self, system: str, runs: Sequence[Scores]) -> None:
        """Measure a system over its runs, of which there is at least one. The scores are not kept."""
        scored: list[Any] = sorted((run for run in runs if run.values is not None), key=lambda run: run.seed or 0)
        note = next((run.status for run in scored or runs if run.status), OK)
        rows: list[Row] = [
            group | {"system": system, "runs": len(scored), "note": note, "samples": {}, "remarks": []}
            for group in self.groups
        ]
        for row in rows if scored else ():
            self._measure(row, scored)
        self.rows = sorted(self.rows + rows, key=lambda row: row["place"])
        row = rows[0]  # the pooled one
        row["details"] = [note for run in runs for note in run.notes]
        row["remarks"] = [f"not every run counts: {run.lacking}" for run in runs if scored and run.values is None]
        if len(scored) > 1:
            row["remarks"].append(f"mean ± standard deviation of {len(scored)} runs")
        for name, (kind, note) in RUN_FIGURES.items():
            if values := [run.figures[name] for run in scored if name in run.figures]:
                row[name] = max(values)
                if row[name] or kind == "details":
                    row[kind].append(note.format(row[name]))
        if "eer" in row:
            classes = [by_class(self.labels, run.values) for run in scored]
            self.curves[system] = Curves(classes, "cllr" in row, self.method.points)

    def remark(self, notes: Sequence[str]) -> None:
        """Say something about the trials, once the systems are added."""
        for row in self.rows:
            row["remarks"] += notes

    def test_against(self, baseline: str) -> None:
        bases = [row["samples"] for row in self.rows if row["system"] == baseline]
        most_runs = max(row["runs"] for row in self.rows)
        for row in self.rows:
            row["baseline"] = baseline
            if row["runs"] == 1 < most_runs:
                row["remarks"].append("one run only, so the tests leave out what another seed would change")
            base = bases[row["place"]]
            for metric in row["samples"].keys() & base if row["system"] != baseline else ():
                if test := row["evidence"].difference(metric, row["samples"][metric], base[metric]):
                    row[f"{metric}_diff"], row[f"{metric}_diff_margin"], row[f"{metric}_p"] = test
