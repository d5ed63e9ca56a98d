"""Systems measured side by side on one trial list, pooled and in groups of trials, each over one run or several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from srekit.arrays import Bools, Floats
from srekit.data.folder import POOLED, Lists
from srekit.data.sessions import session_note
from srekit.io.trials import NONTARGET, TARGET, UNLABELLED, Trials
from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.intervals import MIN_SPEAKERS, Difference, Evidence, Sample
from srekit.maths.metrics import Points
from srekit.report.curves import Condition, Curves, marked, trace
from srekit.report.groups import by_gender
from srekit.report.results import Row, count_trials, measure
from srekit.report.runs import Scores
from srekit.report.speakers import find_speakers

COUNTS = ("targets", "nontargets", "no_speech", "unfamiliar")  # of the figures; over runs, these give their largest


@dataclass(frozen=True)
class Method:
    points: Points = ()  # beyond NIST's
    replicates: int = 0  # of the bootstrap
    seed: int = 0  # of its draws


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None
    difference: Difference | None = None  # from the baseline


@dataclass(frozen=True)
class Measurement:
    """Of one run of a system."""

    seed: int | None
    figures: dict[str, float]
    note: str  # why some are absent
    replicates: dict[str, Floats]


@dataclass
class Group:
    """The labelled trials, or some of them."""

    name: str
    members: Bools  # (trials,)
    counts: dict[str, float]
    speakers: int | None = None  # with target trials
    bootstrap: SpeakerBootstrap | None = None
    rows: dict[str, Row] = field(default_factory=dict)  # by system
    runs: dict[str, list[Measurement]] = field(default_factory=dict)  # by system, in the order of their seeds

    @property
    def evidence(self) -> Evidence | None:
        return Evidence(self.bootstrap.target_teams, int(self.counts["nontargets"])) if self.bootstrap else None

    def _sample(self, system: str, metric: str) -> Sample:
        runs = self.runs[system]
        replicates = np.mean([run.replicates[metric] for run in runs], axis=0)
        return Sample(np.array([run.figures[metric] for run in runs]), replicates, tuple(run.seed for run in runs))

    def estimate(self, system: str, metric: str, baseline: str | None = None) -> Estimate | None:
        if (value := self.rows[system].figures.get(metric)) is None:
            return None
        if not (evidence := self.evidence):
            return Estimate(value)
        sample, difference = self._sample(system, metric), None
        if baseline and baseline != system and metric in self.rows[baseline].figures:
            difference = evidence.difference(metric, sample, self._sample(baseline, metric))
        return Estimate(value, evidence.interval(metric, sample), difference)


def _mean_row(system: str, condition: str, runs: Sequence[Measurement]) -> Row:
    """With the figures that every run has."""
    figures, deviations = {}, {}
    for name in (name for name in runs[0].figures if all(name in run.figures for run in runs)):
        values = [run.figures[name] for run in runs]
        figures[name] = max(values) if name in COUNTS else float(np.mean(values))
        if len(runs) > 1 and name not in COUNTS:
            deviations[name] = float(np.std(values, ddof=1))
    return Row(system, condition, figures, next((run.note for run in runs if run.note), ""), deviations, len(runs))


class Comparison:
    def __init__(
        self,
        condition: str,
        data: str,
        trials: Trials,
        lists: Lists | None,
        method: Method,
        groups: Mapping[str, Bools] | None = None,
    ) -> None:
        """`data` says what the trials are. The lists, if any, tell the speakers. The usual groups are genders."""
        self.condition, self.data, self.labels, self.method = condition, data, trials.labels, method
        self.baseline: str | None = None
        self.curves: dict[str, list[Curves]] = {}  # of each run
        self.system_notes: dict[str, list[str]] = {}
        self._lacks: dict[str, str | None] = {}  # why a run of a system has no scores
        sessions = session_note(lists, trials) if lists else None
        self.notes = [sessions] if sessions else []
        labelled = trials.labels != UNLABELLED
        groups = by_gender(trials, lists) if groups is None else groups
        members = {POOLED: labelled} | {name: labelled & chosen for name, chosen in groups.items()}
        self.groups = [Group(name, chosen, count_trials(self.labels[chosen])) for name, chosen in members.items()]
        if method.replicates:
            enrolled, tested = find_speakers(trials, lists)
            for group in self.groups:
                sides, is_target = (
                    (enrolled[group.members], tested[group.members]),
                    self.labels[group.members] == TARGET,
                )
                group.speakers = len(np.unique(sides[0][is_target]))
                if group.speakers >= MIN_SPEAKERS and group.counts["nontargets"]:
                    group.bootstrap = SpeakerBootstrap(*sides, is_target, method.replicates, method.seed)

    @property
    def rows(self) -> Mapping[str, Row]:
        """Each system on all the trials."""
        return self.groups[0].rows

    @property
    def plotted(self) -> Condition:
        return Condition(self.condition, self.data, self.curves)

    def _measure(self, group: Group, scores: Scores, values: Floats) -> Measurement:
        figures, lack = measure(self.labels[group.members], values, scores.is_calibrated, self.method.points)
        replicates = group.bootstrap.measure(values, self.method.points) if group.bootstrap else {}
        figures |= scores.figures if group.name == POOLED else {}
        return Measurement(scores.seed, figures, lack or scores.status, replicates)

    def _add_run(self, system: str, scores: Scores, values: Floats) -> None:
        for group in self.groups:
            runs = group.runs.setdefault(system, [])
            runs.append(self._measure(group, scores, values[group.members]))
            runs.sort(key=lambda each: each.seed or 0)
            group.rows[system] = _mean_row(system, self.condition, runs)
        if "eer" in self.rows[system].figures:
            targets, nontargets = (values[self.labels == label] for label in (TARGET, NONTARGET))
            curves = trace(targets, nontargets, scores.is_calibrated, marked(self.method.points))
            self.curves.setdefault(system, []).append(curves)

    def add(self, system: str, scores: Scores) -> None:
        """Measure a system, or a further run of it. Its scores are not kept."""
        if scores.values is None:
            self._lacks[system] = scores.lacking
            for group in self.groups:
                group.rows.setdefault(system, Row(system, self.condition, group.counts, scores.status))
        else:
            self._add_run(system, scores, scores.values)
        notes = [*self.system_notes.get(system, []), *scores.notes]
        if system in self._lacks and self.rows[system].has_run:
            notes.append(f"not every run counts: {self._lacks[system]}")
        self.system_notes[system] = list(dict.fromkeys(notes))
