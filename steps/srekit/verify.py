"""A trained system in Python: enrol speakers once, then verify or identify them.

verifier = Verifier("model.npz")  # or a work folder
anna = verifier.enrol(["a.wav", (samples, 16000)])
verifier.score(anna, "b.wav")
"""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from srekit.arrays import Floats
from srekit.data.folder import POOLED
from srekit.errors import NoRatio, SrekitError, some
from srekit.io.models import ParameterSet
from srekit.model import Model
from srekit.parts.calibration import Score
from srekit.parts.extractors import VECTORS
from srekit.recordings import Audio, as_audio, as_list, as_recordings, several
from srekit.recordings import Excerpt as Excerpt
from srekit.recordings import read_utterances as read_utterances
from srekit.scorer import ScoredTest, Scorer, one_of
from srekit.scorer import Speaker as Speaker
from srekit.stored import open_model

ADAPT = "To get ratios for such audio, fit the model to some of it with utils/adapt.py."

Enrolment = Speaker | Audio | Sequence[Audio]


class Match(NamedTuple):
    """One test against some speakers."""

    speakers: Sequence[Speaker]
    test: ScoredTest
    ratios: Floats  # (speakers, voices): the test's values within their bounds, or NaN where they are raw scores
    calibrated_on: str | None

    def doubts(self, row: int, voice: int) -> list[str]:
        return list(dict.fromkeys(self.speakers[row].doubts + self.test.voices[voice].warnings))

    def overall_ratios(self) -> Floats:
        """(speakers,). The most alike voice must allow a ratio; another need not."""
        best = np.take_along_axis(self.ratios, self.test.values.argmax(axis=1, keepdims=True), 1)
        return one_of(np.where(np.isnan(self.ratios), best.clip(max=0), self.ratios))

    def scores(self, rows: Iterable[int]) -> Iterator[Score]:
        ratios = self.overall_ratios()
        for row in rows:
            speaker = self.speakers[row]
            values = self.test.values[row]
            voice = self.test.voices[best := values.argmax()]
            if np.isnan(ratios[row]):
                score = Score(values[best])
            else:
                score = Score(ratios[row])
                score.calibrated_on = self.calibrated_on
                score.at_bound = bool(self.ratios[row, best] != values[best])
            score.gender = None if speaker.gender == POOLED else speaker.gender
            score.seconds = (speaker.seconds, voice.seconds) if voice.seconds else None
            score.voices = len(values)
            score.turns = voice.turns
            yield score


def _posteriors(ratios: Floats, prior: float) -> Floats:
    """(speakers,) → (speakers + 1,), with "none of them" last. A speaker without a ratio counts there, and has NaN."""
    share = prior / len(ratios)
    log_odds = np.append(ratios + np.log(share), np.log(1 - share * np.isfinite(ratios).sum()))
    odds = np.exp(log_odds - np.nanmax(log_odds))
    return odds / np.nansum(odds)


def _decide(names: Sequence[str], values: Floats, ratios: Floats, prior: float) -> tuple[Floats, list[str]]:
    """Return the posteriors for one voice, and why they decide nothing if they do not.

    A bound of b stands for about e^b non-target trials without a false alarm. All of the speakers but one are
    non-targets of this test too. So where the bound stands in the way, and none of them comes near the best, they are
    added to that count. Nor is the answer "nobody" while someone has a strong ratio and a fair probability.
    """
    best = int(values.argmax())
    posteriors = _posteriors(ratios, prior)
    capped = values > ratios
    is_suspect = capped[best] or (ratios[best] > np.log(10) and posteriors[best] > 0.1)
    if posteriors[best] > 0.5 or (posteriors[-1] > 0.5 and not is_suspect):
        return posteriors, []
    rivals = [names[row] for row in np.flatnonzero(posteriors[:-1] > posteriors[best] / 2).tolist() if row != best]
    if not (rivals or capped[best]) and posteriors[-1] > 0.5:
        weak = f"a ratio of {ratios[best]:.2f} cannot single {names[best]} out of {len(names):,} at this prior"
        return posteriors, [f"{weak}; give more speech, or enrol fewer"]
    if rivals or not capped[best]:
        tie = f"{names[best]} ties with {some(rivals) or 'the other answers together'}"
        return posteriors, [f"{tie}; give more speech, and check that nobody is enrolled twice"]
    raised = _posteriors(np.where(capped, values.clip(max=np.log(np.exp(ratios) + len(names) - 1)), ratios), prior)
    if raised[best] > 0.5:
        return raised, []
    bound = f"a ratio bounded at {ratios[best]:.2f} cannot single {names[best]} out of {len(names):,} at this prior"
    return posteriors, [f"{bound}; calibrate on more speakers, or enrol fewer"]


class Identification:
    """One test against the enrolled speakers. Its long lists are made only when they are asked for."""

    def __init__(self, names: Sequence[str], match: Match, prior: float, uncalibrated: str | None) -> None:
        """Each voice is decided by itself, with an equal share of the prior."""
        self._names = names
        self._match = match
        self._posteriors = []  # of each voice, the most alike first
        self.speakers: list[str] = []  # for each voice that has one, who is more probable than not
        self.doubts: list[str] = []  # why a voice is not decided, if so
        values = match.test.values
        for voice in np.argsort(-values.max(axis=0)).tolist():
            best = int(values[:, voice].argmax())
            posteriors: Floats = np.zeros(0)
            doubts = match.doubts(best, voice) + ([f"not calibrated: {uncalibrated}"] if uncalibrated else [])
            if not doubts:
                posteriors, doubts = _decide(names, values[:, voice], match.ratios[:, voice], prior / values.shape[1])
            if not doubts and posteriors[best] > 0.5 and names[best] not in self.speakers:
                self.speakers.append(names[best])
            self.doubts += doubts
            self._posteriors.append(posteriors)

    def __repr__(self) -> str:
        return f"Identification(speakers={self.speakers}, doubts={self.doubts})"

    @property
    def speaker(self) -> str | None:
        """None is for none of them, and for where nothing `is_decided`."""
        return next(iter(self.speakers), None)

    @property
    def is_decided(self) -> bool:
        return bool(self.speakers) or not self.doubts

    def top(self, count: int) -> list[tuple[str, Score]]:
        """Return the most alike first, then any other of the `speakers`; or nobody if the test has no speech."""
        test = self._match.test
        order = np.argsort(-test.values.max(axis=1), kind="stable")[: 0 if test.error else count]
        names = {row: self._names[row] for row in [*order, *map(self._names.index, self.speakers)]}
        return list(zip(names.values(), self._match.scores(names), strict=True))

    @cached_property
    def ranking(self) -> list[tuple[str, Score]]:
        return self.top(len(self._names))

    @cached_property
    def posteriors(self) -> dict[str | None, float]:
        """None is "none of them". It is empty where there are no ratios."""
        answers = zip([*self._names, None], self._posteriors[0].tolist(), strict=False)
        return {name: posterior for name, posterior in answers if not np.isnan(posterior)}


class Verifier:
    """Audio is a path, a file's bytes, an open file, or `(samples, rate)`. `side` is 0 for A and 1 for B.

    A system that `is_calibrated` gives natural-log likelihood ratios, bounded by what its calibration trials support,
    and none for audio unlike its calibration audio. With `raw=True` it gives the recipe's own score for any speech, as
    a raw score. Any other system gives raw scores.
    """

    def __init__(
        self, model: str | os.PathLike[str] | Model, system: str | None = None, condition: str | None = None
    ) -> None:
        """`model` is a work folder or an exported file, and is read once, here.

        By default, the `system` is the first in the table, and the `condition` the first that it is calibrated for.
        """
        self.model = model if isinstance(model, Model) else open_model(Path(model), system)
        self.scorer = Scorer(self.model, condition)
        self.condition = self.scorer.condition
        self.calibration = self.scorer.calibration

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the parameters themselves, so the process that loads it needs no file."""
        parameters = {
            key: ParameterSet({name: partial(dict, read()) for name, read in parts.items()})
            for key, parts in self.model.parameters.items()
        }
        return Verifier, (self.model.model_copy(update={"parameters": parameters}), None, self.condition)

    @property
    def is_calibrated(self) -> bool:
        return not self.calibration.reason

    @property
    def tells_voices_apart(self) -> bool:
        """Without vectors from audio, a model takes each recording for one voice, unless it is told their number."""
        return self.scorer.diariser.can_count

    @property
    def calibrated_on(self) -> str | None:
        return self.model.calibration_data(self.condition) if self.is_calibrated else None

    def enrol(
        self, audio: Audio | Sequence[Audio], gender: str | None = None, side: int | None = None, trust: bool = False
    ) -> Speaker:
        """From one recording or several. The `gender`, m or f, is by default judged from them.

        It raises `SeveralVoices` if they do not sound like one person, unless it is to `trust` that they are.
        """
        if not (recordings := as_list(audio)):
            raise SrekitError("the enrolment is empty; give at least one recording")
        return self.scorer.enrol(recordings, gender, side, trust)

    def _match(
        self, speakers: Iterable[Enrolment], tests: Iterable[Audio], side: int | None, raw: bool = False
    ) -> Iterator[Match]:
        enrolled = self.scorer.map(
            lambda given: given if isinstance(given, Speaker) else self.enrol(given, side=side), speakers
        )
        genders = [speaker.gender for speaker in enrolled]
        trusted = np.array([self.is_calibrated and not (raw or speaker.doubts) for speaker in enrolled])
        rows = {gender: trusted & np.equal(genders, gender) for gender in set(genders)}
        for test in self.scorer.score(enrolled, tests, side):
            ratios = np.full_like(test.values, np.nan)
            for gender, own in rows.items():
                pairs = np.ix_(own, [not voice.warnings for voice in test.voices])
                ratios[pairs] = self.calibration.bounded(gender, test.values[pairs])
            yield Match(enrolled, test, ratios, self.calibrated_on)

    def score(
        self, enrolment: Enrolment, test: Audio, gender: str | None = None, side: int | None = None, raw: bool = False
    ) -> Score:
        """How alike the speaker of `enrolment` is to any voice in `test`. Raises `NoRatio`, with the reasons."""
        speaker = enrolment if isinstance(enrolment, Speaker) else self.enrol(enrolment, gender, side)
        (match,) = self._match([speaker], [test], side, raw)
        if match.test.error:
            raise match.test.error
        if self.is_calibrated and not raw and (doubts := match.doubts(0, int(match.test.values.argmax()))):
            reasons = "\n  ".join(["no likelihood ratio can be given:", *doubts])
            raise NoRatio(f"{reasons}\n{ADAPT} --raw gives a raw score.")
        return next(match.scores([0]))

    def score_all(
        self, speakers: Sequence[Enrolment], tests: Iterable[Audio], side: int | None = None, raw: bool = False
    ) -> Floats:
        """(speakers, tests), with NaN where `score` would refuse a pair. A test that cannot be read gives a warning."""
        speakers = list(several(speakers))
        columns: list[Floats] = [np.zeros((len(speakers), 0))]
        for match in self._match(speakers, several(tests), side, raw):
            if match.test.fault:
                warnings.warn(str(match.test.fault), stacklevel=2)
            columns.append(match.overall_ratios() if self.is_calibrated and not raw else match.test.values.max(axis=1))
        return np.column_stack(columns)

    def identify_in_turn(
        self, speakers: Mapping[str, Enrolment], tests: Iterable[Audio], side: int | None, prior: float
    ) -> Iterator[Identification]:
        """Do as `identify_all` does, without keeping the results, each of which ranks every speaker."""
        if not (isinstance(speakers, Mapping) and speakers and 0 < prior < 1):
            raise SrekitError("identification needs a dict of at least one speaker, and a prior between 0 and 1")
        names = list(speakers)
        for match in self._match(speakers.values(), several(tests), side):
            yield Identification(names, match, prior, self.calibration.reason)

    def identify_all(
        self, speakers: Mapping[str, Enrolment], tests: Iterable[Audio], side: int | None = None, prior: float = 0.5
    ) -> list[Identification]:
        """`prior` is the probability that a test is of any of the speakers, who share it equally.

        A speaker whose own recordings allow no ratio is ranked by a raw score, and counts among "none of them".
        A test that cannot be read is undecided, with the error as its doubt.
        """
        return list(self.identify_in_turn(speakers, tests, side, prior))

    def identify(
        self, speakers: Mapping[str, Enrolment], test: Audio, side: int | None = None, prior: float = 0.5
    ) -> Identification:
        (result,) = self.identify_in_turn(speakers, [test], side, prior)
        if error := result._match.test.fault:
            raise error
        return result

    def embed(self, audio: Audio, gender: str | None = None, side: int | None = None) -> Floats:
        """The recording's vector, before any transform; of a fusion, that of its first member that has one."""
        for number, chain in enumerate(self.scorer.any_chains):
            if chain.backend.takes == VECTORS:
                (recording,) = as_recordings([as_audio(audio)], side)
                if chain.policy.by_gender:
                    chain = self.scorer.chains(self.scorer.choose_gender([recording], gender))[number]
                return chain.extractor(recording)
        raise SrekitError(f"{self.model.name} has no vectors; choose a system on i-vectors or embeddings")
