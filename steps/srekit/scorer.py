"""A model loaded for one condition. It takes recordings through each member's chain, and calibrates their scores."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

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
from srekit.parts.recording import SECONDS, VECTOR, Quality, Recording
from srekit.recordings import AnyBand, Audio, as_audio, as_recordings, by_source, distinct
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
    conditions: Sequence[float] = ()  # the probability of each kind of condition, if the calibration knows any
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


class Extracted(NamedTuple):
    """What the members' chains of one gender make of a recording."""

    arrays: list[Floats]  # one for each member
    quality: Quality


class Voice(NamedTuple):
    warnings: list[str]  # how it is unlike the calibration audio, or why it has no score
    seconds: float | None = None  # of speech, if it is audio
    turns: Floats | None = None  # the (start, end) at which it talks, if the test has other voices


class ScoredTest(NamedTuple):
    values: Floats  # (speakers, voices) as the recipe gives them, not bounded
    voices: list[Voice]
    error: SrekitError | None = None  # if it has no speech or cannot be read, and so has one voice with NaN

    @property
    def fault(self) -> SrekitError | None:
        """Return the error, unless the test is whole and merely has no speech."""
        return None if isinstance(self.error, NoSpeech) else self.error


def one_of(ratios: Floats) -> Floats:
    """(speakers, voices) → (speakers,): the log of the mean ratio, which is that for "one of the voices is theirs"."""
    return logsumexp(ratios, axis=1) - np.log(ratios.shape[1])


def _about(name: str, warnings: Iterable[str]) -> list[str]:
    return [f"{name}: {warning}" for warning in warnings]


def _by_member(rows: Sequence[Sequence[Floats]], gender: str) -> list[Batch]:
    """Each row has one speaker's or one test's array for each member."""
    return [Batch.of(arrays, [gender] * len(rows)) for arrays in zip(*rows, strict=True)]


class Scorer:
    def __init__(self, model: Model, condition: str | None = None, as_trained: bool = False) -> None:
        """All that the condition needs is read here. Other sounds are dropped, unless it is used `as_trained`."""
        if not as_trained:
            changes = {"features": model.features.but(vad=model.features.vad.but(drop_other_sounds=True))}
            members = {name: member.model_copy(update=changes) for name, member in model.members.items()}
            model = model.model_copy(update={"members": members})
        self.model = model
        self.condition = model.choose_condition(condition)
        chosen = model.conditions[self.condition]
        self.channel = chosen.channel
        self.calibration = chosen.calibration
        self.domains = chosen.domains
        self.reader = AnyBand if self.calibration.conditions else Recording  # the copies include a narrow band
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
        self.any_chains = self.chains([*self.genders, POOLED][0])  # for where the gender is not known
        self.diariser = Diariser(self.any_chains)

    def chains(self, gender: str, channel: str = TELEPHONE) -> list[Chain]:
        """Return each member's. Speakers are always enrolled by the telephone's."""
        return [self._chains[self.model.chain_key(member, gender, channel)] for member in self.model.members]

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Use all the cores. Decoding and matrix products let other threads run.

        BLAS's own threads are the program's to set, since a limit holds for all of it. One is quickest here.
        """
        with ThreadPoolExecutor(min(cores(), MAX_THREADS)) as pool:
            return list(pool.map(function, items))

    def map_recordings(
        self, function: Callable[[Recording], Result], audios: Sequence[Audio], side: int | None = None
    ) -> list[Result | SrekitError]:
        """The segments of one file go to one thread, which decodes it once. A bad file gives its error, and no more."""
        results: list[Any] = [None] * len(audios)

        def map_source(places: list[int]) -> None:
            recordings = as_recordings([audios[place] for place in places], side, self.reader)
            for place in places:
                try:
                    results[place] = function(next(recordings))
                except (SrekitError, OSError) as error:  # its traceback would keep the samples in memory
                    results[place] = (NoSpeech if isinstance(error, NoSpeech) else SrekitError)(explain(error))

        self.map(map_source, by_source(audios))
        return results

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
                fits = ([extractor.log_likelihood(recording) for extractor in extractors] for recording in recordings)
                return self.genders[np.argmax(sum(map(np.array, fits)))]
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
        return Extracted([arrays[chain.extractor] for chain in chains], quality)

    def enrol(
        self, audios: Sequence[Audio], gender: str | None = None, side: int | None = None, trust: bool = False
    ) -> Speaker:
        """A repeated recording counts once. Without `trust`, the recordings must sound like one person."""
        recordings: Iterable[Recording] = distinct(
            as_recordings(audios, side, self.reader), self.model.features.sample_rate
        )
        if self.genders and not gender:  # only then must all the samples stay in memory
            recordings = list(recordings)
        gender = self.choose_gender(recordings, gender)
        names, extracted, files, warnings = [], [], [], []
        for recording in recordings:
            names.append(recording.name)
            extracted.append(self.extract(recording, gender))
            warnings += _about(recording.name, self.domains[0].of_recording(extracted[-1].quality))
            if self.diariser.can_count and not trust:
                files.append(self.diariser.prepare(recording))
        self.diariser.check_enrolment(files)
        arrays, qualities = zip(*extracted, strict=True)
        models = list(map(Chain.enrol, self.chains(gender), zip(*arrays, strict=True)))
        warnings += _about(f"the enrolment, {' + '.join(names)}", self.domains[0].of_side(qualities))
        seconds, *conditions = self.calibration.side(qualities).tolist()
        return Speaker(self.model.id, gender, models, seconds, warnings, conditions, len(audios) - len(names))

    def _extract_voices(self, genders: Iterable[str], test: Recording) -> list[tuple[Voice, dict[str, Extracted]]]:
        """Each of several voices is cut out, and is then a test like any other."""

        def extract(recording: Recording, turns: Floats | None) -> tuple[Voice, dict[str, Extracted]]:
            by_gender = {gender: self.extract(recording, gender, is_test=True) for gender in genders}
            quality = next((own.quality for own in by_gender.values()), recording.quality(self.model.features))
            warnings = self.domains[1].of_recording(quality) + self.domains[1].of_side([quality])
            return Voice(_about(recording.name, warnings), quality.get(SECONDS), turns), by_gender

        found = self.diariser(test) if self.model.takes_audio else []
        voices = []
        for turns in found if len(found) > 1 else ():
            with suppress(NoSpeech):
                voices.append(extract(test.cut(f"{test.name} at {describe_turns(turns)}", turns - test.start), turns))
        return voices or [extract(test, None)]

    def _against(self, gender: str, speakers: Sequence[Speaker]) -> Callable[[Sequence[Extracted]], Floats]:
        """Return the function from tests to their scores against those of the speakers who have this gender."""
        speakers = [speaker for speaker in speakers if speaker.gender == gender]
        chains = self.chains(gender, self.channel)
        models = _by_member([speaker.models for speaker in speakers], gender)
        z_norms = list(map(Chain.z_norm, chains, models))
        enrolled = np.array([[speaker.seconds, *speaker.conditions] for speaker in speakers])

        def score(tests: Sequence[Extracted]) -> Floats:
            rows, columns = np.indices((len(speakers), len(tests))).reshape(2, -1)
            members = zip(chains, models, _by_member([test.arrays for test in tests], gender), z_norms, strict=True)
            scores = [chain.score(own, tested, rows, columns, z_norm) for chain, own, tested, z_norm in members]
            sides = np.array([self.calibration.side([test.quality]) for test in tests])
            calibrated = self.calibration(gender, np.column_stack(scores), enrolled[rows], sides[columns])
            return calibrated.reshape(len(speakers), -1)

        return score

    def score(
        self, speakers: Sequence[Speaker], tests: Iterable[Audio], side: int | None = None
    ) -> Iterator[ScoredTest]:
        """Each test is read once, and only a few are in memory at a time."""
        if any(speaker.model_id != self.model.id for speaker in speakers):
            raise SrekitError("a speaker was enrolled with another model; enrol them again with this one")
        genders = [speaker.gender for speaker in speakers]
        scorers = {gender: self._against(gender, speakers) for gender in set(genders)}
        for batch in batches(map(as_audio, tests), TESTS_AT_ONCE):
            found = self.map_recordings(partial(self._extract_voices, scorers), batch, side)
            extracted = [by_gender for test in found if isinstance(test, list) for _, by_gender in test]
            values = np.empty((len(speakers), len(extracted)))
            for gender, score in scorers.items() if extracted else ():
                values[np.equal(genders, gender)] = score([by_gender[gender] for by_gender in extracted])
            for test in found:
                if isinstance(test, list):
                    own, values = np.hsplit(values, [len(test)])
                    yield ScoredTest(own, [voice for voice, _ in test])
                else:
                    yield ScoredTest(np.full((len(speakers), 1), np.nan), [Voice([str(test)])], test)
