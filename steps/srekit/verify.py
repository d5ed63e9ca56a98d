"""A trained system in Python: enrol speakers once, then verify or identify them.

verifier = Verifier("model.npz")  # or a work folder
anna = verifier.enrol(["a.wav", (samples, 16000)])
verifier.score(anna, "b.wav")
"""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from srekit.arrays import Floats
from srekit.data.folder import POOLED
from srekit.errors import NoRatio, NoSpeech, SrekitError, some
from srekit.io.models import ParameterSet
from srekit.model import Model
from srekit.parts.calibration import Score
from srekit.parts.extractors import VECTORS
from srekit.recordings import Audio, as_audio, as_list, as_recordings, several
from srekit.recordings import Excerpt as Excerpt
from srekit.recordings import read_utterances as read_utterances
from srekit.scorer import ScoreMatrix, Scorer, one_of
from srekit.scorer import Speaker as Speaker
from srekit.stored import open_model

ADAPT = "To get ratios for such audio, fit the model to some of it with utils/adapt.py."

Enrolment = Speaker | Audio | Sequence[Audio]


def _test_ratios(values: Floats, ratios: Floats) -> Floats:
    """(speakers, voices) → (speakers,). The most alike voice must allow a ratio; another need not."""
    best = ratios[np.arange(len(values)), values.argmax(axis=1)]
    return one_of(np.where(np.isnan(ratios), np.minimum(best, 0)[:, None], ratios))


def _labelled(
    speaker: Speaker,
    values: Floats,
    ratios: Floats,
    seconds: list[float],
    turns: list[Floats | None],
    calibrated_on: str | None,
    takes_audio: bool,
) -> Score:
    """For each voice of a test, the `ratios` are the `values` within their bounds, or NaN where the score is raw."""
    best = values.argmax()
    ratio = _test_ratios(values[None], ratios[None]).item()
    score = Score(values[best] if np.isnan(ratio) else ratio)
    if not np.isnan(ratio):
        score.calibrated_on = calibrated_on
        score.at_bound = bool(ratios[best] != values[best])
    score.gender = None if speaker.gender == POOLED else speaker.gender
    score.seconds = (speaker.seconds, seconds[best]) if takes_audio else None
    score.voices = len(values)
    score.turns = turns[best]
    return score


def _posteriors(ratios: Floats, prior: float) -> Floats:
    """(speakers,) → (speakers + 1,), with "none of them" last. A speaker without a ratio counts among those."""
    share = prior / len(ratios)
    has_ratio = ~np.isnan(ratios)
    log_odds = np.append(np.where(has_ratio, ratios + np.log(share), -np.inf), np.log(1 - share * has_ratio.sum()))
    return softmax(log_odds)


def _decide(names: Sequence[str], values: Floats, ratios: Floats, prior: float) -> tuple[Floats, list[str]]:
    """Return the posteriors for one test, and why they decide nothing if they do not.

    A bound of b stands for about e^b non-target trials without a false alarm. All of the speakers but one are
    non-targets of this test too. So where the bound stands in the way, and none of them comes near the best, they are
    added to that count.
    """
    best = int(values.argmax())
    posteriors = _posteriors(ratios, prior)
    capped = values > ratios
    if posteriors[best] > 0.5 or (posteriors[-1] > 0.5 and not capped[best]):
        return posteriors, []
    rivals = [names[row] for row in np.flatnonzero(posteriors[:-1] > posteriors[best] / 2).tolist() if row != best]
    if rivals or not capped[best]:
        tie = f"{names[best]} ties with {some(rivals) or 'the other answers together'}"
        return posteriors, [f"{tie}; give more speech, and check that nobody is enrolled twice"]
    raised = _posteriors(np.where(capped, values.clip(max=np.log(np.exp(ratios) + len(names) - 1)), ratios), prior)
    if raised[best] > 0.5:
        return raised, []
    bound = f"a ratio bounded at {ratios[best]:.2f} cannot single {names[best]} out of {len(names):,} at this prior"
    return posteriors, [f"{bound}; calibrate on more speakers, or enrol fewer"]


@dataclass(frozen=True, eq=False)
class Identification:
    """One test against the enrolled speakers. Its long lists are made only when they are asked for."""

    speakers: list[str]  # for each voice that has one, who is more probable than not; the most alike first
    doubts: list[str]  # why a voice is not decided, if so
    _names: Sequence[str] = field(repr=False)
    _values: Floats = field(repr=False)  # (speakers, voices); NaN if the test has no speech
    _ratios: Floats = field(repr=False)  # (speakers, voices); NaN where there is none
    _posteriors: Floats = field(repr=False)  # (speakers + 1,) for the most alike voice, or empty
    _speakers: Sequence[Speaker] = field(repr=False)
    _labelled: Callable[[Speaker, Floats, Floats], Score] = field(repr=False)

    @property
    def speaker(self) -> str | None:
        """None is for none of them, and for where nothing `is_decided`."""
        return next(iter(self.speakers), None)

    @property
    def is_decided(self) -> bool:
        return bool(self.speakers) or not self.doubts

    def top(self, count: int) -> list[tuple[str, Score]]:
        """Return the most alike first, then any other of the `speakers`; or nobody if the test has no speech."""
        order = np.argsort(-self._values.max(axis=1), kind="stable")[: count * np.isfinite(self._values).any()]
        rows = dict.fromkeys([*order, *map(self._names.index, self.speakers)])
        return [
            (self._names[row], self._labelled(self._speakers[row], self._values[row], self._ratios[row]))
            for row in rows
        ]

    @cached_property
    def ranking(self) -> list[tuple[str, Score]]:
        return self.top(len(self._names))

    @cached_property
    def posteriors(self) -> dict[str | None, float]:
        """None is "none of them". It is empty where there are no ratios."""
        ratios = self._ratios[:, self._values.max(axis=0).argmax()]
        rows = zip([*self._names, None], self._posteriors.tolist(), [*ratios, 0], strict=False)
        return {name: posterior for name, posterior, ratio in rows if not np.isnan(ratio)}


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

    def _speaker(self, enrolment: Enrolment, gender: str | None = None, side: int | None = None) -> Speaker:
        return enrolment if isinstance(enrolment, Speaker) else self.enrol(enrolment, gender, side)

    def _ratios(self, speakers: Sequence[Speaker], matrix: ScoreMatrix) -> Floats:
        """Return the scores within their bounds, with NaN where there is no ratio."""
        ratios = np.full_like(matrix.values, np.nan)
        for gender, doubts in matrix.warnings.items() if self.is_calibrated else ():
            rows = [speaker.gender == gender and not speaker.doubts for speaker in speakers]
            pairs = np.ix_(rows, [not reasons for reasons in doubts])
            ratios[pairs] = self.calibration.bounded(gender, matrix.values[pairs])
        return ratios

    def _labeller(self, matrix: ScoreMatrix, voices: slice) -> Callable[[Speaker, Floats, Floats], Score]:
        return partial(
            _labelled,
            seconds=matrix.seconds[voices],
            turns=matrix.turns[voices],
            calibrated_on=self.calibrated_on,
            takes_audio=self.model.takes_audio,
        )

    def score(
        self, enrolment: Enrolment, test: Audio, gender: str | None = None, side: int | None = None, raw: bool = False
    ) -> Score:
        """How alike the speaker of `enrolment` is to any voice in `test`. Raises `NoRatio`, with the reasons."""
        speaker, as_ratio = self._speaker(enrolment, gender, side), self.is_calibrated and not raw
        matrix = self.scorer.score([speaker], [test], side)
        doubts = matrix.warnings[speaker.gender][matrix.values.argmax()]
        if not matrix.seconds[0]:
            raise (SrekitError if matrix.errors else NoSpeech)(doubts[0])
        if as_ratio and (doubts := list(dict.fromkeys(speaker.doubts + doubts))):
            reasons = "\n  ".join(["no likelihood ratio can be given:", *doubts])
            raise NoRatio(f"{reasons}\n{ADAPT} --raw gives a raw score.")
        ratios = np.where(as_ratio, self._ratios([speaker], matrix), np.nan)
        return self._labeller(matrix, matrix.tests[0])(speaker, matrix.values[0], ratios[0])

    def score_all(
        self, speakers: Sequence[Enrolment], tests: Iterable[Audio], side: int | None = None, raw: bool = False
    ) -> Floats:
        """(speakers, tests), with NaN where `score` would refuse a pair. A test that cannot be read gives a warning."""
        enrolled = self.scorer.map(partial(self._speaker, side=side), several(speakers))
        matrix = self.scorer.score(enrolled, several(tests), side)
        for error in matrix.errors:
            warnings.warn(error, stacklevel=2)
        ratios = self._ratios(enrolled, matrix)
        scores = np.empty((len(enrolled), len(matrix.tests)))
        for test, voices in enumerate(matrix.tests):
            values = matrix.values[:, voices]
            scores[:, test] = (
                _test_ratios(values, ratios[:, voices]) if self.is_calibrated and not raw else values.max(axis=1)
            )
        return scores

    def _identify(
        self, speakers: Mapping[str, Enrolment], tests: Iterable[Audio], side: int | None, prior: float
    ) -> tuple[list[Identification], list[str]]:
        """Return the errors of the tests that could not be read, too."""
        if not (isinstance(speakers, Mapping) and speakers and 0 < prior < 1):
            raise SrekitError("identification needs a dict of at least one speaker, and a prior between 0 and 1")
        names = list(speakers)
        enrolled = self.scorer.map(partial(self._speaker, side=side), speakers.values())
        matrix = self.scorer.score(enrolled, tests, side)
        uncalibrated = [] if self.is_calibrated else [f"not calibrated: {self.calibration.reason}"]
        all_ratios = self._ratios(enrolled, matrix)
        results = []
        for voices in matrix.tests:
            values = matrix.values[:, voices]
            ratios = all_ratios[:, voices]
            found: dict[str, None] = {}
            reasons = []
            posteriors = []
            share = prior / values.shape[1]  # of each voice
            for voice in np.argsort(-values.max(axis=0)):
                best = values[:, voice].argmax()
                doubts = enrolled[best].doubts + matrix.warnings[enrolled[best].gender][voices][voice] + uncalibrated
                own, doubts = (
                    (np.zeros(0), doubts) if doubts else _decide(names, values[:, voice], ratios[:, voice], share)
                )
                if not doubts and own[best] > 0.5:
                    found[names[best]] = None
                reasons += doubts
                posteriors.append(own)
            labeller = self._labeller(matrix, voices)
            results.append(
                Identification(list(found), reasons, names, values, ratios, posteriors[0], enrolled, labeller)
            )
        return results, matrix.errors

    def identify_all(
        self, speakers: Mapping[str, Enrolment], tests: Iterable[Audio], side: int | None = None, prior: float = 0.5
    ) -> list[Identification]:
        """`prior` is the probability that a test is of any of the speakers, who share it equally.

        A speaker whose own recordings allow no ratio is ranked by a raw score, and counts among "none of them".
        A test that cannot be read is undecided, with the error as its doubt.
        """
        return self._identify(speakers, several(tests), side, prior)[0]

    def identify(
        self, speakers: Mapping[str, Enrolment], test: Audio, side: int | None = None, prior: float = 0.5
    ) -> Identification:
        results, errors = self._identify(speakers, [test], side, prior)
        if errors:
            raise SrekitError(errors[0])
        return results[0]

    def embed(self, audio: Audio, gender: str | None = None, side: int | None = None) -> Floats:
        """The recording's vector, before any transform; of a fusion, that of its first member that has one."""
        members = list(self.model.members.values())
        number = next((row for row, member in enumerate(members) if member.backend.takes == VECTORS), None)
        if number is None:
            raise SrekitError(f"{self.model.name} has no vectors; choose a system on i-vectors or embeddings")
        (recording,) = as_recordings([as_audio(audio)], side)
        by_gender = members[number].policy.by_gender
        gender = self.scorer.choose_gender([recording], gender) if by_gender else [*self.scorer.genders, POOLED][0]
        return self.scorer.chains(gender)[number].extractor(recording)
