"""The models and trials of one trial set: those that can be scored, since both sides have speech."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, product
from statistics import median_low

import numpy as np

from srekit.arrays import Bools
from srekit.data.datadir import Utterance, with_several_voices
from srekit.data.derived_trials import Shape, Sources, TrialDeriver, find_crossing, split_excerpt
from srekit.data.folder import POOLED, Lists, Models
from srekit.data.splits import MICROPHONE, MIN_SPEAKERS, TELEPHONE, Splits, Subset, TrialSet
from srekit.io.trials import NONTARGET, TARGET, TrialRows, Trials, make_trials, read_trials

MIN_TARGETS, MIN_NONTARGETS = 30, 100
TRIALS = {TELEPHONE: "trials", MICROPHONE: "trials-mic"}  # in a protocol's folder

Frames = Mapping[str, Mapping[str, int]]  # part → utterance with speech → its frames
SourcePair = tuple[str, str]  # of a model and of a test, such as ("tel", "mic")
UNKNOWN_SOURCES = ("", "")


@dataclass
class Protocol:
    gender: str = POOLED
    calibration: str | None = None  # the set's name; None is the evaluation
    models: Models = field(default_factory=dict)  # their utterances may be excerpts
    tests: dict[str, str] = field(default_factory=dict)  # → their sources
    voices: dict[str, int] = field(default_factory=dict)  # of the tests that have several
    model_sources: dict[str, str] = field(default_factory=dict)
    speakers: dict[str, str] = field(default_factory=dict)  # of a calibration set's utterances
    channels: dict[str, str] = field(default_factory=dict)  # of each condition that has trials
    sources: dict[str, list[SourcePair]] = field(default_factory=dict)  # in each condition of the evaluation
    # A calibration condition's trials stand in groups, one for each pair of sources: their first row, and the end.
    groups: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)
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
            for own, other in product(np.unique(enrolled).tolist(), np.unique(tested).tolist())
        }
        return {pair: rows for pair, rows in groups.items() if rows.any()}


def trials_among(trials: Trials, models: Container[str], tests: Container[str]) -> Trials:
    """Return the trials of these models and tests. Their `lines` are their places in `trials`, from 0."""
    kept = np.array([name in models for name in trials.models], bool)[trials.model_index]
    kept &= np.array([name in tests for name in trials.tests], bool)[trials.test_index]
    return replace(trials.subset(kept), lines=np.flatnonzero(kept).astype(np.int32))


def _among(models: Models, utterances: Container[str]) -> Models:
    return {model: kept for model, keys in models.items() if (kept := [key for key in keys if key in utterances])}


def evaluation_protocol(
    lists: Lists, gender: str, conditions: Mapping[str, Trials], frames: Frames, on_microphones: Container[str]
) -> tuple[Protocol, dict[str, Trials]]:
    """Return the protocol of the models of one gender, and each condition's trials that have speech on both sides."""
    enroll = lists.parts["enroll"]
    spoken = {utterance.id for utterance in filter(Subset(gender).admits, enroll.values())} & frames["enroll"].keys()
    models = _among(lists.models_in("trials"), spoken)
    trials = {name: kept for name, whole in conditions.items() if (kept := trials_among(whole, models, frames["test"]))}
    protocol = Protocol(gender, voices=with_several_voices(lists.parts["test"]))
    for name, listed in trials.items():
        for model in listed.models:
            protocol.models[model] = models[model]
            protocol.model_sources[model] = "+".join(sorted({enroll[key].source or "" for key in models[model]}))
        protocol.tests |= {test: lists.parts["test"][test].source or "" for test in listed.tests}
        protocol.sources[name] = list(protocol.by_sources(listed))
        protocol.channels[name] = MICROPHONE if name in on_microphones else TELEPHONE
    return protocol, trials


def whole_utterance(data: Mapping[str, Utterance], name: str) -> Utterance:
    """Look up an utterance, or the one that an excerpt is cut from."""
    return data.get(name) or data[split_excerpt(name)[0]]


def _shortfall(trials: Trials, train: Mapping[str, Utterance]) -> str | None:
    """Say what the trials amount to, if that is too little."""
    targets = trials.subset(trials.labels == TARGET)
    speakers = len({whole_utterance(train, test).speaker for test in targets.tests})
    nontargets = np.sum(trials.labels == NONTARGET)
    if speakers < MIN_SPEAKERS or len(targets) < MIN_TARGETS or nontargets < MIN_NONTARGETS:
        return f"{len(targets)} target trials of {speakers} speakers and {nontargets} non-target trials"
    return None


def calibration_protocol(
    splits: Splits,
    calibration: str,
    evaluation: Protocol,
    conditions: Mapping[str, Trials],
    frames: Frames,
    deriver: TrialDeriver,
) -> tuple[Protocol, dict[str, Trials]]:
    """Lay out trials among held-out speakers: those that the lists give, or else ones of the evaluation's shape."""
    lists = splits.lists
    train = lists.parts["train"]
    trial_set = TrialSet(evaluation.gender, calibration)
    protocol = Protocol(evaluation.gender, calibration, missing=splits.missing_speakers(trial_set))
    held_out = splits.held_out(trial_set.subset)
    calls = [utterance for utterance in held_out if utterance.id not in lists.stereo]
    recordings = [utterance for utterance in held_out if utterance.id in lists.stereo]
    spoken = {utterance.id for utterance in held_out} & frames["train"].keys()
    deriver.models |= _among(lists.calibration.get(calibration, {}), spoken)

    def derive(condition: str, original: Trials) -> TrialRows:
        enrolments = [evaluation.models[model] for model in original.models]
        shape = Shape(
            median_low(map(len, enrolments)),
            [frames["enroll"][key] for key in chain(*enrolments)],
            [frames["test"][key] // evaluation.voices.get(key, 1) for key in original.tests],  # each is scored alone
        )
        if evaluation.channels[condition] == MICROPHONE:
            twins = {lists.stereo[utterance.id] for utterance in recordings}
            return deriver.trials(shape, [call for call in calls if call.id in twins], recordings, cut_tests=False)
        wanted: dict[str, Sources | None] = {"": None}
        if not deriver.settings.by_source:
            enrolled = [evaluation.model_sources[model] for model in original.models]
            wanted[""] = find_crossing(original, enrolled, [evaluation.tests[test] for test in original.tests])
        elif UNKNOWN_SOURCES not in evaluation.sources[condition] and held_out[0].source:
            wanted = {f"{own}-{other}": (set(own.split("+")), {other}) for own, other in evaluation.sources[condition]}
        rows: TrialRows = []
        for name, sources in wanted.items():
            group = deriver.trials(replace(shape, sources=sources), calls, calls)
            if sources and _shortfall(make_trials(group), train):
                crossing = " to ".join("/".join(sorted(side)) for side in sources)
                protocol.too_easy[condition] = f"{trial_set} has too few target trials from {crossing}"
                group = deriver.trials(shape, calls, calls)
            if name:
                protocol.groups.setdefault(condition, {})[name] = len(rows), len(rows) + len(group)
            rows += group
        return rows

    trials = {}
    # Conditions with several voices in a test draw last, so that adding one changes no other's trials.
    for condition in sorted(conditions, key=lambda name: bool(evaluation.voices.keys() & conditions[name].tests)):
        channel = evaluation.channels[condition]
        if protocol.missing or channel not in splits.channels(TrialSet(evaluation.gender)):
            continue
        if given := lists.trials_in(calibration).get(condition):
            tests = spoken & lists.stereo.keys() if channel == MICROPHONE else spoken
            listed = trials_among(read_trials(given), deriver.models, tests)
        else:
            listed = make_trials(derive(condition, conditions[condition]))
        if not listed:
            continue
        trials[condition] = listed
        protocol.models |= {model: deriver.models[model] for model in listed.models}
        protocol.tests |= dict.fromkeys(listed.tests, "")
        if counts := _shortfall(listed, train):
            protocol.too_few[condition] = f"{trial_set} has {counts}, too few to trust"
        if channel in splits.channels(trial_set):
            protocol.channels[condition] = channel
    for name in chain(*protocol.models.values(), protocol.tests):
        protocol.speakers[name] = whole_utterance(train, name).speaker
    return protocol, trials
