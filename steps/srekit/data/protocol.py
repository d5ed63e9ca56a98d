"""The models and trials of one trial set: those that can be scored, since both sides have speech."""

import random
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from statistics import median_low

import numpy as np
from pydantic import Field

from srekit.arrays import Bools, Ints
from srekit.data.datadir import Utterance, by_speaker
from srekit.data.derived_trials import DerivedTrialSettings, Shape, Sources, TrialDeriver, find_crossing
from srekit.data.folder import Lists
from srekit.data.splits import MIN_SPEAKERS, Splits, TrialSet
from srekit.io.trials import NONTARGET, TARGET, Trials, make_trials, read_trials
from srekit.settings import Settings

MIN_TARGETS, MIN_NONTARGETS = 30, 100
ANY_SOURCE = ""  # names the group of trials that serves whatever the sources are

Frames = Mapping[str, Mapping[str, int]]  # part → utterance with speech → its frames
Spoken = Mapping[str, tuple[Utterance, int]]  # the same, for one part or for excerpts


class ProtocolSettings(Settings):
    calibration_trials: DerivedTrialSettings = Field(default_factory=DerivedTrialSettings)


@dataclass
class Protocol:
    models: dict[str, list[str]] = field(default_factory=dict)  # → their utterances, or excerpts of them
    model_genders: dict[str, str | None] = field(default_factory=dict)
    test_genders: dict[str, str | None] = field(default_factory=dict)
    excerpts: dict[str, tuple[str, int]] = field(default_factory=dict)  # → an utterance of train/, and frames to keep
    model_frames: dict[str, int] = field(default_factory=dict)  # of speech
    test_frames: dict[str, int] = field(default_factory=dict)
    groups: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)  # see `CalibrationProtocol`
    too_few: dict[str, str] = field(default_factory=dict)  # condition → why no weights may be fitted to its trials
    too_easy: dict[str, str] = field(default_factory=dict)  # condition → why its trials are unlike the evaluation's

    def origin(self, name: str) -> str:
        """The utterance that a name stands for, or is an excerpt of."""
        return self.excerpts[name][0] if name in self.excerpts else name


def _renumbered(names: Sequence[str], index: Ints) -> tuple[list[str], Ints]:
    """The names that are used, in order of first use."""
    first = np.full(len(names), len(index))
    first[index[::-1]] = np.arange(len(index))[::-1]
    order = np.argsort(first)
    return [names[row] for row in order if first[row] < len(index)], np.argsort(order).astype(np.int32)[index]


def trials_among(trials: Trials, models: Container[str], tests: Container[str]) -> Trials:
    """The trials of these models and tests, in the same order. Their `lines` are their places in `trials`, from 0."""
    kept = np.array([name in models for name in trials.models], bool)[trials.model_index]
    kept &= np.array([name in tests for name in trials.tests], bool)[trials.test_index]
    model_names, model_index = _renumbered(trials.models, trials.model_index[kept])
    test_names, test_index = _renumbered(trials.tests, trials.test_index[kept])
    places = np.flatnonzero(kept).astype(np.int32)
    return Trials(model_names, test_names, model_index, test_index, trials.labels[kept], places)


def _with_speech(models: Mapping[str, list[str]], spoken: Container[str]) -> dict[str, list[str]]:
    kept = {model: [key for key in keys if key in spoken] for model, keys in models.items()}
    return {model: keys for model, keys in kept.items() if keys}


def _protocol(
    models: Mapping[str, list[str]], trials: Mapping[str, Trials], enrolled: Spoken, tested: Spoken
) -> Protocol:
    used = {model: models[model] for each in trials.values() for model in each.models}
    tests = [test for each in trials.values() for test in each.tests]
    return Protocol(
        models=used,
        model_genders={model: enrolled[keys[0]][0].gender for model, keys in used.items()},
        test_genders={test: tested[test][0].gender for test in tests},
        model_frames={model: sum(enrolled[key][1] for key in keys) for model, keys in used.items()},
        test_frames={test: tested[test][1] for test in tests},
    )


def by_sources(lists: Lists, evaluation: Protocol, trials: Trials) -> dict[str, tuple[Sources | None, Bools]]:
    """The evaluation's trials in groups, named such as `tel-mic`. Where sources are not known, there is one group."""
    enroll, test = lists.parts["enroll"], lists.parts["test"]
    enrolled = [
        "+".join(sorted({enroll[key].source or "" for key in evaluation.models[name]})) for name in trials.models
    ]
    tested = [test[name].source or "" for name in trials.tests]
    if not (all(enrolled) and all(tested) and next(iter(lists.parts["train"].values())).source):
        return {ANY_SOURCE: (None, np.ones(len(trials), bool))}
    groups: dict[str, tuple[Sources | None, Bools]] = {}
    for own, other in product(sorted(set(enrolled)), sorted(set(tested))):
        chosen = (np.array(enrolled) == own)[trials.model_index] & (np.array(tested) == other)[trials.test_index]
        if chosen.any():
            groups[f"{own}-{other}"] = (set(own.split("+")), {other}), chosen
    return groups


def evaluation_protocol(
    splits: Splits, trial_set: TrialSet, conditions: Mapping[str, Trials], frames: Frames
) -> tuple[Protocol, dict[str, Trials]]:
    enroll, test = splits.lists.parts["enroll"], splits.lists.parts["test"]
    groups = by_speaker(filter(trial_set.subset.admits, enroll.values()))
    models = _with_speech({model: [each.id for each in group] for model, group in groups.items()}, frames["enroll"])
    trials = {name: trials_among(whole, models, frames["test"]) for name, whole in conditions.items()}
    enrolled = {key: (enroll[key], count) for key, count in frames["enroll"].items()}
    return _protocol(
        models, trials, enrolled, {key: (test[key], count) for key, count in frames["test"].items()}
    ), trials


class CalibrationProtocol:
    """Trials among held-out speakers: those that the lists give, or else derived from the evaluation's shape.

    A condition's trials stand in groups, one for each pair of sources. `groups` has the first row of each, and the end.
    """

    def __init__(
        self, splits: Splits, trial_set: TrialSet, frames: Frames, seed: int, settings: DerivedTrialSettings
    ) -> None:
        self.lists, self.trial_set, self.frames = splits.lists, trial_set, frames
        self.held_out = splits.held_out(trial_set.subset)
        self.given = self.lists.calibration.get(str(trial_set.calibration))
        self.spoken = {each.id for each in self.held_out if each.id in frames["train"]}
        models = _with_speech(self.given.models, self.spoken) if self.given else {}
        self.deriver = TrialDeriver(frames["train"], random.Random(seed), models, settings=settings)
        self.trials: dict[str, Trials] = {}
        self.by_source = settings.by_source
        self.groups: dict[str, dict[str, tuple[int, int]]] = {}
        self.too_easy: dict[str, str] = {}

    def _utterance(self, name: str) -> Utterance:
        return self.lists.parts["train"][self.deriver.origin(name)]

    def _shortfall(self, trials: Trials) -> str | None:
        """What the trials amount to, if that is too little."""
        tests = set(trials.test_index[trials.labels == TARGET])
        speakers = len({self._utterance(trials.tests[test]).speaker for test in tests})
        targets, nontargets = (int((trials.labels == label).sum()) for label in (TARGET, NONTARGET))
        if speakers < MIN_SPEAKERS or targets < MIN_TARGETS or nontargets < MIN_NONTARGETS:
            return f"{targets} target trials of {speakers} speakers and {nontargets} non-target trials"
        return None

    def _on_telephones(self, condition: str, shape: Shape) -> list[tuple[str, str, int]]:
        """If too few trials can have the condition's sources, give others, and record what is lacking."""
        calls = [each for each in self.held_out if each.id not in self.lists.stereo]
        rows = self.deriver.trials(shape, calls, calls, cut_tests=True)
        if not (shape.sources and self._shortfall(make_trials(rows))):
            return rows
        enrolled, tested = ("/".join(sorted(side)) for side in shape.sources)
        self.too_easy[condition] = f"{self.trial_set} has too few target trials from {enrolled} to {tested}"
        return self._on_telephones(condition, replace(shape, sources=None))

    def _on_microphones(self, shape: Shape) -> Trials:
        recordings = [each for each in self.held_out if each.id in self.lists.stereo]
        twins = {self.lists.stereo[each.id] for each in recordings}
        calls = [each for each in self.held_out if each.id in twins]
        return make_trials(self.deriver.trials(shape, calls, recordings, cut_tests=False))

    def add(self, condition: str, evaluation: Protocol, original: Trials, on_microphone: bool) -> None:
        if self.given and condition in self.given.conditions:
            tests = self.spoken & self.lists.stereo.keys() if on_microphone else self.spoken
            given = read_trials(self.given.conditions[condition])
            self.trials[condition] = trials_among(given, self.deriver.models, tests)
            return
        enrolments = [evaluation.models[model] for model in original.models]
        shape = Shape(
            median_low(map(len, enrolments)),
            [self.frames["enroll"][key] for key in chain(*enrolments)],
            [self.frames["test"][key] for key in original.tests],
        )
        if on_microphone:
            self.trials[condition] = self._on_microphones(shape)
            return
        if self.by_source:
            wanted = {name: sources for name, (sources, _) in by_sources(self.lists, evaluation, original).items()}
        else:
            enrolled = [[self.lists.parts["enroll"][key] for key in keys] for keys in enrolments]
            tested = [self.lists.parts["test"][key] for key in original.tests]
            wanted = {ANY_SOURCE: find_crossing(original, enrolled, tested)}
        rows: list[tuple[str, str, int]] = []
        for name, sources in wanted.items():
            start = len(rows)
            rows += self._on_telephones(condition, replace(shape, sources=sources))
            if name != ANY_SOURCE:
                self.groups.setdefault(condition, {})[name] = start, len(rows)
        self.trials[condition] = make_trials(rows)

    def _frames(self, name: str) -> int:
        return self.deriver.excerpts[name][1] if name in self.deriver.excerpts else self.frames["train"][name]

    def finish(self) -> tuple[Protocol, dict[str, Trials]]:
        used = set(chain(*self.deriver.models.values(), *(each.tests for each in self.trials.values())))
        utterances = {name: (self._utterance(name), self._frames(name)) for name in used}
        protocol = _protocol(self.deriver.models, self.trials, utterances, utterances)
        protocol.excerpts = {name: excerpt for name, excerpt in sorted(self.deriver.excerpts.items()) if name in used}
        protocol.groups, protocol.too_easy = self.groups, self.too_easy
        for condition, trials in self.trials.items():
            if len(trials) and (counts := self._shortfall(trials)):
                protocol.too_few[condition] = f"{self.trial_set} has {counts}, too few to trust"
        return protocol, self.trials
