"""A model at work: enrolling speakers and scoring recordings, with the same parts as the stages."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from srekit.arrays import Floats
from srekit.backends.scorer import Side
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES
from srekit.errors import NoRatio, NoSpeech, SrekitError
from srekit.extractors.base import SECONDS, Extractor, Recording, Traits
from srekit.extractors.moments import batches
from srekit.io.models import Store, open_arrays, save_arrays
from srekit.model import Model
from srekit.scoring.familiarity import ENROLMENT_SECONDS, REFERENCE, TEST_SECONDS, durations_name, load_reference
from srekit.scoring.normalisation import normalise
from srekit.system import MICROPHONE, TELEPHONE, System

MAX_THREADS = 8
TESTS_AT_ONCE = 128

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Speaker:
    """An enrolled speaker, for the one model that enrolled them."""

    model_id: str
    gender: str  # which chains and weights score them; POOLED if none depends on it
    models: list[Floats]  # one for each chain
    seconds: float  # of speech
    doubts: list[str]  # how the recordings are unlike the calibration audio

    def save(self, path: str | os.PathLike[str]) -> None:
        if Path(path).exists():
            self.load(path)  # nothing but an earlier speaker is replaced
        facts = {"model_id": self.model_id, "gender": self.gender, "seconds": self.seconds, "doubts": self.doubts}
        save_arrays(Path(path), "Speaker", {str(row): each for row, each in enumerate(self.models)}, speaker=facts)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Speaker":
        with open_arrays(Path(path), "Speaker", "name a file from Speaker.save") as (header, arrays):
            return cls(models=[arrays[str(row)] for row in range(len(arrays) - 1)], **header["speaker"])


@dataclass(frozen=True)
class Heard:
    """What the chains of one gender make of a recording."""

    arrays: list[Floats]  # one for each chain; none if it has no speech
    seconds: float
    doubts: list[str]


@dataclass(frozen=True)
class Grid:
    """Some speakers against some tests."""

    values: Floats  # (speakers, tests) as the recipe gives them, not bounded; NaN for a test without speech
    seconds: list[float]  # of speech in each test
    doubts: dict[str, list[list[str]]]  # about each test, for speakers of each gender


class Chain:
    """One member of a model, from what its extractor gives to a normalised score."""

    def __init__(self, system: System, extractor: Extractor, telephone: Store, tested: Store, condition: str) -> None:
        """Enrolment is always with the telephone's parameters."""
        self.system, self.extractor = system, extractor
        self.normaliser = system.load_normaliser(tested)
        self.enroller = self.normaliser.scorer if tested is telephone else system.load_scorer(telephone)
        self.enrolled, self.tested = load_reference(telephone, REFERENCE), load_reference(tested, REFERENCE)
        self.durations = load_reference(tested, durations_name(condition))

    def traits(self, recording: Recording, array: Floats) -> Traits:
        """Of a recording, and of what the extractor made of it. `Reference.fit` takes these."""
        seconds = self.extractor.speech_seconds(recording)
        return {SECONDS: seconds, **self.extractor.audio_traits(recording), **self.extractor.traits(array)}

    def doubts(self, recording: Recording, array: Floats, is_test: bool) -> list[str]:
        """How it is unlike the calibration audio. An enrolment's duration is that of all its recordings."""
        traits = self.traits(recording, array)
        if not is_test:
            return self.enrolled.doubts(traits)
        return self.tested.doubts(traits) + self.durations.doubts({TEST_SECONDS: traits[SECONDS]})

    def scorer(self, models: Side) -> Callable[[Side], Floats]:
        """From tests to their scores against these models, (models, tests). The models are prepared once."""
        normaliser, scorer = self.normaliser, self.normaliser.scorer
        enrolled = scorer.prepare_models(models)
        by_model = normaliser.of_prepared_models(enrolled)

        def score(tests: Side) -> Floats:
            tested = scorer.prepare_tests(tests)
            grid, by_test = scorer.grid(enrolled, tested), normaliser.of_prepared_tests(tested)
            return normalise(normaliser.settings, grid, by_model, by_test, *np.indices(grid.shape))

        return score


class Matcher:
    """A model for one condition, with all that it needs in memory."""

    def __init__(self, model: Model, condition: str | None = None, threads: int | None = None) -> None:
        """By default, the first condition that is calibrated, or else the first; and a thread for each core."""
        self.model, self.system, self.condition = model, model.system, model.choose_condition(condition)
        self.channel = model.conditions[self.condition].channel
        self.calibration = model.conditions[self.condition].calibration
        self.threads = threads or min(os.cpu_count() or 1, MAX_THREADS)
        members = {each.name: each for each in self.system.chains}
        extractors: dict[tuple[object, ...], Extractor] = {}  # members share them
        self._chains: dict[tuple[str, str], Chain] = {}
        weighted = self.calibration.weights.keys() - {POOLED}
        for (name, gender, channel), store in model.stores.items():
            if channel == self.channel and (not weighted or gender in (POOLED, *weighted)):
                member = members[name]
                if (key := (member.chain.input, member.chain.front_end, gender, member.splices)) not in extractors:
                    extractors[key] = member.extractor(member.values, store)
                self._chains[name, gender] = Chain(
                    member, extractors[key], model.stores[name, gender, TELEPHONE], store, self.condition
                )

    def chain(self, member: System, gender: str) -> Chain:
        return self._chains[member.name, gender if member.policy.by_gender else POOLED]

    def chains(self, gender: str) -> list[Chain]:
        return [self.chain(member, gender) for member in self.system.chains]

    @property
    def genders(self) -> list[str]:
        """Those that a speaker must have one of. None, if the scores do not depend on it."""
        trained = {gender for _, gender in self._chains}
        if any(each.policy.reads_labels for each in self.system.chains):
            trained = set(GENDER_NAMES)
        weighted = self.calibration.weights.keys() - {POOLED}
        return [gender for gender in GENDER_NAMES if gender in (weighted or trained)]

    def choose_gender(self, recordings: Sequence[Recording], given: str | None = None) -> str:
        """Unless given, it is the one whose UBM fits the recordings better."""
        if given not in (None, *GENDER_NAMES):
            raise SrekitError(f"the gender is {given!r}; give m or f")
        genders = self.genders
        if given in genders or not genders:
            return str(given) if genders else POOLED
        if given:
            raise NoRatio(f"{self.system.name} was not trained or not calibrated on {GENDER_NAMES[given]} speakers")
        if len(genders) == 1:
            return genders[0]
        judge = next((each.name for each in self.system.chains if each.policy.by_gender), None)
        if judge:
            fits = {gender: list(map(self._chains[judge, gender].extractor.fit, recordings)) for gender in genders}
            if None not in fits[genders[0]]:
                return max(genders, key=lambda gender: np.sum(np.array(fits[gender])))
        raise SrekitError(f"{self.system.name} needs the enrolment's gender; give one of {', '.join(genders)}")

    def hear(self, recording: Recording, gender: str, is_test: bool) -> Heard:
        chains, arrays, doubts = self.chains(gender), [], []
        for chain in chains:
            spliced = is_test and self.channel == MICROPHONE and chain.system.splices
            arrays.append(recording.extracted(chain.extractor, spliced))
            doubts += [f"{recording.name}: {doubt}" for doubt in chain.doubts(recording, arrays[-1], is_test)]
        return Heard(arrays, chains[0].extractor.speech_seconds(recording), list(dict.fromkeys(doubts)))

    def enrol(self, recordings: Sequence[Recording], gender: str | None = None) -> Speaker:
        if not recordings:
            raise NoSpeech("the enrolment has no recording with speech")
        gender = self.choose_gender(recordings, gender)
        heard = [self.hear(each, gender, is_test=False) for each in recordings]
        chains = enumerate(self.chains(gender))
        models = [chain.enroller.enrol([each.arrays[number] for each in heard]) for number, chain in chains]
        doubts = [doubt for each in heard for doubt in each.doubts]
        seconds, names = sum(each.seconds for each in heard), " + ".join(each.name for each in recordings)
        too_brief_or_long = self.chains(gender)[0].durations.doubts({ENROLMENT_SECONDS: seconds})
        doubts += [f"the enrolment, {names}: {doubt}" for doubt in too_brief_or_long]
        return Speaker(self.model.id, gender, models, seconds, doubts)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """On all the cores. Decoding and matrix products let other threads run."""
        with threadpool_limits(1), ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(function, items))

    def has_speech(self, recording: Recording) -> bool:
        try:
            return bool(next(iter(self._chains.values())).extractor.speech_seconds(recording))
        except NoSpeech:
            return False

    def _hear_test(self, recording: Recording, genders: Iterable[str]) -> dict[str, Heard]:
        """A test need not have the speaker's gender, so it is familiar if it is so to the chains of either."""
        try:
            heard = {gender: self.hear(recording, gender, is_test=True) for gender in genders}
            doubts = (self.hear(recording, gender, is_test=True).doubts for gender in self.genders)
            if any(each.doubts for each in heard.values()) and not all(doubts):
                return {gender: replace(each, doubts=[]) for gender, each in heard.items()}
            return heard
        except NoSpeech as silence:
            return dict.fromkeys(genders, Heard([], 0, [str(silence)]))

    def _scorer(self, speakers: Sequence[Speaker]) -> Callable[[Sequence[Heard]], Floats]:
        """From tests with speech to their scores against speakers of one gender, (speakers, tests)."""
        gender, enrolled = speakers[0].gender, np.array([each.seconds for each in speakers])
        scorers = [
            chain.scorer(Side.of([each.models[number] for each in speakers], [gender] * len(speakers)))
            for number, chain in enumerate(self.chains(gender))
        ]

        def score(tests: Sequence[Heard]) -> Floats:
            columns = [
                scorer(Side.of([each.arrays[number] for each in tests], [gender] * len(tests))).ravel()
                for number, scorer in enumerate(scorers)
            ]
            seconds = enrolled.repeat(len(tests)), np.tile([each.seconds for each in tests], len(speakers))
            return self.calibration(gender, np.column_stack(columns), *seconds).reshape(len(speakers), len(tests))

        return score

    def score(self, speakers: Sequence[Speaker], tests: Iterable[Recording]) -> Grid:
        """Each test is read once, and only a few are in memory at a time."""
        if any(each.model_id != self.model.id for each in speakers):
            raise SrekitError("a speaker was enrolled with another model; enrol them again with this one")
        rows: dict[str, list[int]] = {}
        for row, speaker in enumerate(speakers):
            rows.setdefault(speaker.gender, []).append(row)
        scorers = {gender: self._scorer([speakers[row] for row in own]) for gender, own in rows.items()}
        blocks, seconds = [np.zeros((len(speakers), 0))], list[float]()
        doubts: dict[str, list[list[str]]] = {gender: [] for gender in rows}
        for batch in batches(tests, TESTS_AT_ONCE):
            heard = self.map(lambda recording: self._hear_test(recording, rows), batch)
            blocks.append(np.full((len(speakers), len(batch)), np.nan))
            seconds += [max((one.seconds for one in each.values()), default=0) for each in heard]
            for gender, own in rows.items():
                doubts[gender] += [each[gender].doubts for each in heard]
                if spoken := [column for column, each in enumerate(heard) if each[gender].arrays]:
                    blocks[-1][np.ix_(own, spoken)] = scorers[gender]([heard[column][gender] for column in spoken])
        return Grid(np.hstack(blocks), seconds, doubts)
