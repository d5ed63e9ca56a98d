"""The models and trials of one trial set: those that can be scored, since both sides have speech."""

import random
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, product
from statistics import median_low

import numpy as np

from srekit.arrays import Bools, Ints
from srekit.data.datadir import Utterance, by_speaker, with_several_voices
from srekit.data.derived_trials import DerivedTrialSettings, Shape, Sources, TrialDeriver, find_crossing, split_excerpt
from srekit.data.folder import POOLED, Lists
from srekit.data.splits import MICROPHONE, MIN_SPEAKERS, TELEPHONE, Splits, Subset, TrialSet
from srekit.io.trials import NONTARGET, TARGET, Trials, make_trials, read_trials

MIN_TARGETS, MIN_NONTARGETS = 30, 100
TRIALS = {TELEPHONE: "trials", MICROPHONE: "trials-mic"}  # in a protocol's folder

Frames = Mapping[str, Mapping[str, int]]  # part → utterance with speech → its frames
SourcePair = tuple[str, str]  # of a model and of a test, such as ("tel", "mic")
UNKNOWN_SOURCES = ("", "")


@dataclass
class Protocol:
    gender: str = POOLED
    calibration: str | None = None  # the set's name; None is the evaluation
    models: dict[str, list[str]] = field(default_factory=dict)  # → their utterances, or excerpts of them
    tests: dict[str, str] = field(default_factory=dict)  # → their sources
    voices: dict[str, int] = field(default_factory=dict)  # of the tests that have several
    model_sources: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)  # of a calibration set's utterances
    channels: dict[str, str] = field(default_factory=dict)  # of each condition that has trials
    sources: dict[str, list[SourcePair]] = field(default_factory=dict)  # in each condition of the evaluation
    groups: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)  # see `CalibrationProtocol`
    missing: str | None = None  # why there is no such calibration set
    too_few: dict[str, str] = field(default_factory=dict)  # condition → why no weights may be fitted to its trials
    too_easy: dict[str, str] = field(default_factory=dict)  # condition → why its trials are unlike the evaluation's

    def by_sources(self, trials: Trials) -> dict[SourcePair, Bools]:
        """Return some of the evaluation's trials in groups. Where sources are not known, there is one group."""
        enrolled = np.array([self.model_sources[name] for name in trials.models])
        tested = np.array([self.tests[name] for name in trials.tests])
        if not (all(enrolled) and all(tested)):
            return {UNKNOWN_SOURCES: np.ones(len(trials), bool)}
        groups = {
            (own, other): (enrolled == own)[trials.model_index] & (tested == other)[trials.test_index]
            for own, other in product(sorted(set(enrolled.tolist())), sorted(set(tested.tolist())))
        }
        return {pair: rows for pair, rows in groups.items() if rows.any()}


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


def evaluation_protocol(
    lists: Lists, gender: str, conditions: Mapping[str, Trials], frames: Frames
) -> tuple[Protocol, dict[str, Trials]]:
    """Return the protocol of the models of one gender, and each condition's trials that have speech on both sides."""
    enroll = lists.parts["enroll"]
    groups = by_speaker(filter(Subset(gender).admits, enroll.values()))
    models = _with_speech({model: [entry.id for entry in group] for model, group in groups.items()}, frames["enroll"])
    trials = {
        name: among for name, whole in conditions.items() if len(among := trials_among(whole, models, frames["test"]))
    }
    protocol = Protocol(gender, voices=with_several_voices(lists.parts["test"]))
    for name, listed in trials.items():
        for model in listed.models:
            protocol.models[model] = models[model]
            protocol.model_sources[model] = "+".join(sorted({enroll[key].source or "" for key in models[model]}))
        protocol.tests |= {test: lists.parts["test"][test].source or "" for test in listed.tests}
        protocol.sources[name] = list(protocol.by_sources(listed))
    return protocol, trials


class CalibrationProtocol:
    """Trials among held-out speakers: those that the lists give, or else derived from the evaluation's shape.

    A condition's trials stand in groups, one for each pair of sources. `groups` has the first row of each, and the end.
    """

    def __init__(
        self, splits: Splits, trial_set: TrialSet, frames: Frames, seed: int, settings: DerivedTrialSettings
    ) -> None:
        self.lists = splits.lists
        self.trial_set = trial_set
        self.frames = frames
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
        return self.lists.parts["train"][split_excerpt(name)[0]]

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
        wanted: dict[str, Sources | None] = {}
        if self.by_source and UNKNOWN_SOURCES not in evaluation.sources[condition] and self.held_out[0].source:
            wanted = {f"{own}-{other}": (set(own.split("+")), {other}) for own, other in evaluation.sources[condition]}
        elif self.by_source:
            wanted = {"": None}
        else:
            enrolled = [[self.lists.parts["enroll"][key] for key in keys] for keys in enrolments]
            tested = [self.lists.parts["test"][key] for key in original.tests]
            wanted = {"": find_crossing(original, enrolled, tested)}
        rows: list[tuple[str, str, int]] = []
        for name, sources in wanted.items():
            start = len(rows)
            rows += self._on_telephones(condition, replace(shape, sources=sources))
            if name:
                self.groups.setdefault(condition, {})[name] = start, len(rows)
        self.trials[condition] = make_trials(rows)

    def finish(self) -> tuple[Protocol, dict[str, Trials]]:
        protocol = Protocol(
            self.trial_set.gender, self.trial_set.calibration, groups=self.groups, too_easy=self.too_easy
        )
        trials = {condition: listed for condition, listed in self.trials.items() if len(listed)}
        for condition, listed in trials.items():
            protocol.models |= {model: self.deriver.models[model] for model in listed.models}
            protocol.tests |= dict.fromkeys(listed.tests, "")
            if counts := self._shortfall(listed):
                protocol.too_few[condition] = f"{self.trial_set} has {counts}, too few to trust"
        protocol.speakers = {
            name: self._utterance(name).speaker for name in chain(*protocol.models.values(), protocol.tests)
        }
        return protocol, trials
