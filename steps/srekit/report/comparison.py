"""Systems measured side by side on one trial list: pooled and by gender, with their bootstrap replicates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from srekit.arrays import Bools, Floats
from srekit.data.folder import POOLED, Lists
from srekit.data.sessions import session_note
from srekit.data.splits import GENDER_NAMES
from srekit.io.trials import TARGET, UNLABELLED, Trials
from srekit.maths.bootstrap import Difference, SpeakerBootstrap
from srekit.report.curves import Condition, Curves, trace
from srekit.report.results import Row, count_trials, measure
from srekit.report.runs import Scores
from srekit.report.speakers import find_speakers

MIN_SPEAKERS = 5  # with target trials, for an interval


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None = None
    difference: Difference | None = None  # from the baseline


@dataclass
class Group:
    """The labelled trials, or those whose models have one gender."""

    name: str
    members: Bools  # (trials,)
    counts: dict[str, float]
    speakers: int | None = None  # with target trials
    bootstrap: SpeakerBootstrap | None = None
    rows: dict[str, Row] = field(default_factory=dict)  # by system
    replicates: dict[str, dict[str, Floats]] = field(default_factory=dict)  # by system and metric

    def estimate(self, system: str, metric: str, baseline: str | None = None) -> Estimate | None:
        if (value := self.rows[system].figures.get(metric)) is None:
            return None
        if not self.bootstrap:
            return Estimate(value)
        replicates, difference = self.replicates[system][metric], None
        if baseline and baseline != system and (base := self.rows[baseline].figures.get(metric)) is not None:
            difference = self.bootstrap.difference(value - base, replicates - self.replicates[baseline][metric])
        return Estimate(value, self.bootstrap.interval(metric, value, replicates), difference)


class Comparison:
    def __init__(
        self, condition: str, data: str, trials: Trials, lists: Lists | None, replicates: int = 0, seed: int = 0
    ) -> None:
        """`data` says what the trials are. The lists, if any, tell the speakers and their genders."""
        self.condition, self.data, self.labels, self.replicates = condition, data, trials.labels, replicates
        self.baseline: str | None = None
        self.curves: dict[str, Curves] = {}
        self.system_notes: dict[str, Sequence[str]] = {}
        sessions = session_note(lists, trials) if lists else None
        self.notes = [sessions] if sessions else []
        labelled = trials.labels != UNLABELLED
        members = {POOLED: labelled}
        known = lists.model_genders() if lists else {}
        genders = [known.get(model) for model in trials.models]
        if set(genders) >= GENDER_NAMES.keys():
            for gender, name in GENDER_NAMES.items():
                members[name] = labelled & np.array([each == gender for each in genders])[trials.model_index]
        self.groups = [Group(name, chosen, count_trials(self.labels[chosen])) for name, chosen in members.items()]
        if replicates:
            enrolled, tested = find_speakers(trials, lists)
            for group in self.groups:
                chosen, is_target = group.members, self.labels[group.members] == TARGET
                group.speakers = len(np.unique(enrolled[chosen][is_target]))
                if group.speakers >= MIN_SPEAKERS and group.counts["nontargets"]:
                    group.bootstrap = SpeakerBootstrap(enrolled[chosen], tested[chosen], is_target, replicates, seed)

    @property
    def rows(self) -> Mapping[str, Row]:
        """Each system on all the trials."""
        return self.groups[0].rows

    @property
    def plotted(self) -> Condition:
        return Condition(self.condition, self.data, {system: [curves] for system, curves in self.curves.items()})

    def add(self, system: str, scores: Scores) -> None:
        """Measure a system. Its scores are not kept."""
        self.system_notes[system] = scores.notes
        for group in self.groups:
            if scores.values is None:
                group.rows[system] = Row(system, self.condition, group.counts, scores.status)
                continue
            labels, values = self.labels[group.members], scores.values[group.members]
            figures, lack = measure(labels, values, scores.is_calibrated)
            if group.bootstrap:
                group.replicates[system] = group.bootstrap.measure(values)
            if group.name == POOLED:
                figures |= scores.figures
                if not lack:
                    self.curves[system] = trace(
                        values[labels == TARGET], values[labels != TARGET], scores.is_calibrated
                    )
            group.rows[system] = Row(system, self.condition, figures, lack or scores.status)
