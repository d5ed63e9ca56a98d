"""A model loaded for one condition. It takes recordings through each member's chain, and calibrates their scores."""

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import logsumexp

from srekit.arrays import Floats
from srekit.chain import Batch, Chain
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES, TELEPHONE
from srekit.diariser import Diariser, describe_turns
from srekit.errors import NoRatio, NoSpeech, SrekitError, explain
from srekit.io.models import open_arrays, save_arrays
from srekit.model import ChainKey, Model
from srekit.parts.extractors import Extractor
from srekit.parts.moments import batches
from srekit.parts.recording import VECTOR, Quality, Recording, total_seconds
from srekit.recordings import Audio, as_audio, as_recordings, by_source, distinct
from srekit.run.machine import cores

MAX_THREADS = 8
TESTS_AT_ONCE = 128

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Speaker:
    """An enrolled speaker, for the one model that enrolled them."""

    model_id: str
    gender: str  # which chains and weights score them; POOLED if none depends on it
    models: list[Floats]  # one for each member
    seconds: float  # of speech
    doubts: list[str]  # how the recordings are unlike the calibration audio
    conditions: Sequence[float] = ()  # the seconds in each kind of condition, if the calibration knows any
    copies: int = 0  # how many recordings were left out as copies of others; this is not saved

    def save(self, path: str | os.PathLike[str]) -> None:
        if Path(path).exists():
            self.load(path)  # nothing but an earlier speaker is replaced
        facts = {name: value for name, value in vars(self).items() if name not in ("models", "copies")}
        save_arrays(Path(path), "Speaker", {str(row): model for row, model in enumerate(self.models)}, speaker=facts)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Speaker":
        with open_arrays(Path(path), "Speaker", "name a file from Speaker.save") as (header, arrays):
            return cls(models=[arrays[str(row)] for row in range(len(arrays) - 1)], **header["speaker"])


@dataclass(frozen=True)
class Extracted:
    """What the members' chains of one gender make of a recording."""

    name: str
    arrays: list[Floats]  # one for each member; none if it has no speech
    quality: Quality
    warnings: list[str]


class Voice(NamedTuple):
    turns: Floats | None  # None is the whole test
    by_gender: dict[str, Extracted]


@dataclass(frozen=True)
class ScoreMatrix:
    """A column is a voice. A test with one voice, or with no speech, has one column."""

    values: Floats  # (speakers, voices) as the recipe gives them, not bounded; NaN for a test without speech
    seconds: list[float]  # of each voice's speech
    turns: list[Floats | None]  # the (start, end) of each voice's turns, if its test has several voices
    tests: list[slice]  # the columns of each test
    warnings: dict[str, list[list[str]]]  # about each voice, for the speakers of each gender
    errors: list[str]  # of the tests that could not be read, which count as having no speech


def one_of(ratios: Floats) -> Floats:
    """(speakers, voices) → (speakers,): the log of the mean ratio, which is that for "one of the voices is theirs"."""
    return logsumexp(ratios, axis=1) - np.log(ratios.shape[1])


class Scorer:
    def __init__(self, model: Model, condition: str | None = None, as_trained: bool = False) -> None:
        """All that the condition needs is read here. Other sounds are dropped, unless it is used `as_trained`."""
        features = (
            model.features if as_trained else model.features.but(vad=model.features.vad.but(drop_other_sounds=True))
        )
        members = {name: member.model_copy(update={"features": features}) for name, member in model.members.items()}
        self.model = model = model.model_copy(update={"members": members})
        self.condition = model.choose_condition(condition)
        self.channel = model.conditions[self.condition].channel
        self.calibration = model.conditions[self.condition].calibration
        self.domains = model.conditions[self.condition].domains
        self.genders = model.genders(self.condition)
        self._chains: dict[ChainKey, Chain] = {}
        extractors: dict[object, Extractor] = {}  # members share them
        for key, parameters in model.parameters.items():
            if key.channel in (TELEPHONE, self.channel) and key.gender in (POOLED, *self.genders):
                member = model.members[key.member]
                chain = self._chains[key] = Chain(member, parameters)
                kind = (member.input, member.front_end, key.gender, member.splice and key.channel)
                chain.extractor = extractors[kind] = extractors.get(kind) or chain.extractor
                if key.channel == self.channel:
                    chain.cohorts  # noqa: B018  which reads them
        self.diariser = Diariser(self.chains([*self.genders, POOLED][0]))

    def chains(self, gender: str, channel: str = TELEPHONE) -> list[Chain]:
        """Return each member's. Speakers are always enrolled by the telephone's."""
        return [self._chains[self.model.chain_key(member, gender, channel)] for member in self.model.members]

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Use all the cores. Decoding and matrix products let other threads run.

        BLAS's own threads are the program's to set, since a limit holds for all of it. One is quickest here.
        """
        with ThreadPoolExecutor(min(cores(), MAX_THREADS)) as pool:
            return list(pool.map(function, items))

    def choose_gender(self, recordings: Iterable[Recording], given: str | None = None) -> str:
        """Return the gender that is given, or else the one whose UBM fits the recordings better."""
        if given not in (None, *GENDER_NAMES):
            raise SrekitError(f"the gender is {given!r}; give m or f")
        if not self.genders:
            return POOLED
        if given and given not in self.genders:
            raise NoRatio(f"{self.model.name} was not trained or not calibrated on {GENDER_NAMES[given]} speakers")
        if given or len(self.genders) == 1:
            return given or self.genders[0]
        for number, member in enumerate(self.model.members.values()):
            extractors = [self.chains(gender)[number].extractor for gender in self.genders]
            if member.policy.by_gender and extractors[0].learns:
                fits = [[extractor.log_likelihood(recording) for extractor in extractors] for recording in recordings]
                return self.genders[np.reshape(np.array(fits), (-1, len(extractors))).sum(axis=0).argmax()]
        raise SrekitError(
            f"{self.model.name} needs the enrolment's gender; give m or f, with --gender or in spk2gender"
        )

    def extract(self, recording: Recording, gender: str, is_test: bool = False) -> Extracted:
        chains = self.chains(gender, self.channel if is_test else TELEPHONE)
        arrays = {extractor: extractor(recording) for extractor in dict.fromkeys(chain.extractor for chain in chains)}
        quality = dict(recording.quality(self.model.features))
        for array in arrays.values():
            if array.ndim == 1:
                quality.setdefault(VECTOR, array)
        domain = self.domains[is_test]
        warnings = domain.of_recording(quality) + (domain.of_side([quality]) if is_test else [])
        named = [f"{recording.name}: {warning}" for warning in warnings]
        return Extracted(recording.name, [arrays[chain.extractor] for chain in chains], quality, named)

    def enrol(
        self, audios: Sequence[Audio], gender: str | None = None, side: int | None = None, trust: bool = False
    ) -> Speaker:
        """A repeated recording counts once. Without `trust`, the recordings must sound like one person."""
        rate = self.model.features.sample_rate
        gender = self.choose_gender(distinct(as_recordings(audios, side), rate), gender)
        recordings = []
        files = []
        for recording in distinct(as_recordings(audios, side), rate):
            recordings.append(self.extract(recording, gender))
            if self.diariser.can_count and not trust:
                files.append(self.diariser.prepare(recording))
        if files:
            self.diariser.check_enrolment(files)
        chains = enumerate(self.chains(gender))
        models = [chain.enrol([recording.arrays[number] for recording in recordings]) for number, chain in chains]
        qualities = [recording.quality for recording in recordings]
        names = " + ".join(recording.name for recording in recordings)
        warnings = [warning for recording in recordings for warning in recording.warnings]
        warnings += [f"the enrolment, {names}: {warning}" for warning in self.domains[0].of_side(qualities)]
        seconds, *conditions = self.calibration.side(qualities).tolist()
        return Speaker(self.model.id, gender, models, seconds, warnings, conditions, len(audios) - len(recordings))

    def _extract_test(self, recording: Recording, genders: Iterable[str]) -> dict[str, Extracted]:
        return {gender: self.extract(recording, gender, is_test=True) for gender in genders}

    def _extract_voices(self, recording: Recording, genders: Iterable[str]) -> list[Voice]:
        """Each of several voices is cut out, and is then a test like any other."""
        found = self.diariser(recording) if self.model.takes_audio else []
        voices = []
        for turns in found if len(found) > 1 else ():
            alone = recording.cut(f"{recording.name} at {describe_turns(recording.start + turns)}", turns)
            with suppress(NoSpeech):
                voices.append(Voice(recording.start + turns, self._extract_test(alone, genders)))
        return voices or [Voice(None, self._extract_test(recording, genders))]

    def _extract_tests(
        self, audios: Sequence[Audio], genders: Iterable[str], side: int | None, errors: list[str]
    ) -> list[list[Voice]]:
        """The segments of one file go to one thread, which decodes it once. One bad file spoils no other."""
        found: list[list[Voice]] = [[] for _ in audios]

        def extract_group(places: list[int]) -> None:
            recordings = as_recordings([audios[place] for place in places], side)
            for place in places:
                try:
                    found[place] = self._extract_voices(next(recordings), genders)
                except (SrekitError, OSError) as error:
                    found[place] = [Voice(None, dict.fromkeys(genders, Extracted("", [], {}, [explain(error)])))]
                    if not isinstance(error, NoSpeech):
                        errors.append(explain(error))

        self.map(extract_group, by_source(audios))
        return found

    def _against(self, speakers: Sequence[Speaker]) -> Callable[[Sequence[Extracted]], Floats]:
        """Return the function from tests with speech to their scores against speakers of one gender."""
        gender = speakers[0].gender
        chains = self.chains(gender, self.channel)
        models = [
            Batch.of([speaker.models[number] for speaker in speakers], [gender] * len(speakers))
            for number in range(len(chains))
        ]
        z_norms = list(map(Chain.z_norm, chains, models))
        enrolled = np.array([[speaker.seconds, *speaker.conditions] for speaker in speakers])

        def score(tests: Sequence[Extracted]) -> Floats:
            rows, columns = np.indices((len(speakers), len(tests))).reshape(2, -1)
            scores = []
            for number, chain in enumerate(chains):
                tested = Batch.of([test.arrays[number] for test in tests], [gender] * len(tests))
                scores.append(chain.score(models[number], tested, rows, columns, z_norms[number]))
            sides = np.array([self.calibration.side([test.quality]) for test in tests])
            calibrated = self.calibration(gender, np.column_stack(scores), enrolled[rows], sides[columns])
            return calibrated.reshape(len(speakers), len(tests))

        return score

    def score(self, speakers: Sequence[Speaker], tests: Iterable[Audio], side: int | None = None) -> ScoreMatrix:
        """Each test is read once, and only a few are in memory at a time."""
        if any(speaker.model_id != self.model.id for speaker in speakers):
            raise SrekitError("a speaker was enrolled with another model; enrol them again with this one")
        rows: dict[str, list[int]] = {}
        for row, speaker in enumerate(speakers):
            rows.setdefault(speaker.gender, []).append(row)
        scorers = {gender: self._against([speakers[row] for row in own]) for gender, own in rows.items()}
        blocks = [np.zeros((len(speakers), 0))]
        seconds: list[float] = []
        warnings: dict[str, list[list[str]]] = {gender: [] for gender in rows}
        errors: list[str] = []
        turns: list[Floats | None] = []
        columns = []
        for batch in batches(map(as_audio, tests), TESTS_AT_ONCE):
            extracted = []
            for voices in self._extract_tests(batch, rows, side, errors):
                columns.append(slice(len(turns), len(turns) + len(voices)))
                turns += [voice.turns for voice in voices]
                extracted += [voice.by_gender for voice in voices]
            blocks.append(np.full((len(speakers), len(extracted)), np.nan))
            seconds += [
                max((total_seconds([test.quality]) for test in found.values() if test.arrays), default=0)
                for found in extracted
            ]
            for gender, own in rows.items():
                warnings[gender] += [found[gender].warnings for found in extracted]
                if spoken := [column for column, found in enumerate(extracted) if found[gender].arrays]:
                    blocks[-1][np.ix_(own, spoken)] = scorers[gender]([extracted[column][gender] for column in spoken])
        return ScoreMatrix(np.hstack(blocks), seconds, turns, columns, warnings, errors)
