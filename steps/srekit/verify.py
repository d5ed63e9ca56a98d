"""A trained system in Python: enrol speakers once, then verify or identify them.

verifier = Verifier("model.npz")  # or a work folder
anna = verifier.enrol(["a.wav", (samples, 16000)])
verifier.score(anna, "b.wav")
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import softmax

from srekit.arrays import Floats
from srekit.data.folder import POOLED
from srekit.errors import NoRatio, NoSpeech, SrekitError
from srekit.parts.calibration import Score
from srekit.parts.extractors import VECTORS
from srekit.recordings import Audio, as_list, as_recordings
from srekit.recordings import read_utterances as read_utterances
from srekit.scorer import ScoreMatrix, Scorer
from srekit.scorer import Speaker as Speaker
from srekit.stored import open_model

ADAPT = "To get ratios for such audio, fit the model to some of it with utils/adapt.py."

Enrolment = Speaker | Audio | Sequence[Audio]


def _several(given: Any) -> Iterable[Any]:
    """A path stands for itself, and not for its letters."""
    return [given] if isinstance(given, str | os.PathLike) else given


@dataclass(frozen=True)
class Identification:
    """One test against the enrolled speakers."""

    ranking: list[tuple[str, Score]]  # the most alike first; empty if the test has no speech
    posteriors: dict[str | None, float]  # None is "none of them"; empty where there are no ratios
    doubts: list[str]  # why there are none, if so

    @property
    def is_decided(self) -> bool:
        return bool(self.posteriors)

    @property
    def speaker(self) -> str | None:
        """The best one, if they are more probable than not. Otherwise None, as also where nothing `is_decided`."""
        return self.ranking[0][0] if self.is_decided and self.posteriors[self.ranking[0][0]] > 0.5 else None


class Verifier:
    """Audio is a file, or `(samples, rate)`: floats within ±1, or 16-bit integers. `side` is 0 for A and 1 for B.

    A system that `is_calibrated` gives natural-log likelihood ratios, bounded by what its calibration trials support,
    and none for audio unlike its calibration audio. With `raw=True` it gives the recipe's own score for any speech, as
    a raw score. Any other system gives raw scores.
    """

    def __init__(self, model: str | os.PathLike[str], system: str | None = None, condition: str | None = None) -> None:
        """`model` is a work folder or an exported file, and is read once, here.

        By default, the `system` is the first in the table, and the `condition` the first that it is calibrated for.
        """
        self.model = open_model(Path(model), system)
        self.scorer = Scorer(self.model, condition)
        self.condition = self.scorer.condition
        self.calibration = self.scorer.calibration

    @property
    def is_calibrated(self) -> bool:
        return not self.calibration.reason

    @property
    def calibrated_on(self) -> str | None:
        return self.model.calibration_data(self.condition) if self.is_calibrated else None

    def enrol(self, audio: Audio | Sequence[Audio], gender: str | None = None, side: int | None = None) -> Speaker:
        """From one recording or several. The `gender`, m or f, is by default judged from them."""
        if not (recordings := as_list(audio)):
            raise SrekitError("the enrolment is empty; give at least one recording")
        return self.scorer.enrol(recordings, gender, side)

    def _speaker(self, enrolment: Enrolment, gender: str | None = None, side: int | None = None) -> Speaker:
        return enrolment if isinstance(enrolment, Speaker) else self.enrol(enrolment, gender, side)

    def _labelled(self, speaker: Speaker, value: float, seconds: float, as_ratio: bool) -> Score:
        score = Score(self.calibration.bounded(speaker.gender, np.array(value)) if as_ratio else value)
        if as_ratio:
            score.calibrated_on, score.at_bound = self.calibrated_on, score != value
        score.gender = None if speaker.gender == POOLED else speaker.gender
        score.seconds = (speaker.seconds, seconds) if self.model.takes_audio else None
        return score

    def score(
        self, enrolment: Enrolment, test: Audio, gender: str | None = None, side: int | None = None, raw: bool = False
    ) -> Score:
        """How alike the speaker of `enrolment` is to that of `test`. Raises `NoRatio`, with the reasons."""
        speaker, as_ratio = self._speaker(enrolment, gender, side), self.is_calibrated and not raw
        matrix = self.scorer.score([speaker], [test], side)
        doubts = matrix.warnings[speaker.gender][0]
        if not matrix.seconds[0]:
            raise NoSpeech(doubts[0])
        if as_ratio and (doubts := list(dict.fromkeys(speaker.doubts + doubts))):
            reasons = "\n  ".join(["no likelihood ratio can be given:", *doubts])
            raise NoRatio(f"{reasons}\n{ADAPT} --raw gives a raw score.")
        return self._labelled(speaker, matrix.values.item(), matrix.seconds[0], as_ratio)

    def score_all(
        self, speakers: Sequence[Enrolment], tests: Iterable[Audio], side: int | None = None, raw: bool = False
    ) -> Floats:
        """(speakers, tests), with NaN where `score` would refuse a pair. Each file is read once."""
        enrolled = self.scorer.map(lambda each: self._speaker(each, side=side), _several(speakers))
        matrix = self.scorer.score(enrolled, _several(tests), side)
        if self.is_calibrated and not raw:
            for speaker, scores in zip(enrolled, matrix.values, strict=True):
                refused = [bool(speaker.doubts or doubts) for doubts in matrix.warnings[speaker.gender]]
                scores[:] = np.where(refused, np.nan, self.calibration.bounded(speaker.gender, scores))
        return matrix.values

    def _identify(
        self, speakers: Mapping[str, Speaker], matrix: ScoreMatrix, column: int, prior: float
    ) -> Identification:
        doubts = {name: each.doubts + matrix.warnings[each.gender][column] for name, each in speakers.items()}
        values, ranking = dict(zip(speakers, matrix.values[:, column].tolist(), strict=True)), []
        names = sorted(values, key=values.__getitem__, reverse=True)
        for name in names if matrix.seconds[column] else ():
            as_ratio = self.is_calibrated and not doubts[name]
            ranking.append((name, self._labelled(speakers[name], values[name], matrix.seconds[column], as_ratio)))
        reasons = doubts[names[0]] + ([] if self.is_calibrated else [f"not calibrated: {self.calibration.reason}"])
        return Identification(ranking, {} if reasons else _posteriors(ranking, prior), reasons)

    def identify_all(
        self, speakers: Mapping[str, Enrolment], tests: Iterable[Audio], side: int | None = None, prior: float = 0.5
    ) -> list[Identification]:
        """`prior` is the probability that a test is of any of the speakers, who share it equally.

        A speaker whose own recordings allow no ratio is ranked by a raw score, and counts among "none of them".
        """
        if not (speakers and 0 < prior < 1):
            raise SrekitError("identification needs at least one speaker, and a prior between 0 and 1")
        enrolled = self.scorer.map(lambda each: self._speaker(each, side=side), speakers.values())
        named = dict(zip(speakers, enrolled, strict=True))
        matrix = self.scorer.score(enrolled, _several(tests), side)
        return [self._identify(named, matrix, column, prior) for column in range(len(matrix.seconds))]

    def identify(
        self, speakers: Mapping[str, Enrolment], test: Audio, side: int | None = None, prior: float = 0.5
    ) -> Identification:
        return self.identify_all(speakers, [test], side, prior)[0]

    def embed(self, audio: Audio, gender: str | None = None, side: int | None = None) -> Floats:
        """The recording's vector, before any transform; of a fusion, that of its first member that has one."""
        members = list(self.model.members.values())
        number = next((row for row, member in enumerate(members) if member.backend.takes == VECTORS), None)
        if number is None:
            raise SrekitError(f"{self.model.name} has no vectors; choose a system on i-vectors or embeddings")
        (recording,) = as_recordings([audio], side)
        by_gender = members[number].policy.by_gender
        gender = self.scorer.choose_gender([recording], gender) if by_gender else [*self.scorer.genders, POOLED][0]
        return self.scorer.chains(gender)[number].extractor(recording)


def _posteriors(ranking: Sequence[tuple[str, Score]], prior: float) -> dict[str | None, float]:
    ratios = {name: score for name, score in ranking if score.is_calibrated}
    each = prior / len(ranking)
    log_odds = [*(llr + np.log(each) for llr in ratios.values()), np.log(1 - each * len(ratios))]
    return dict(zip([*ratios, None], softmax(log_odds).tolist(), strict=True))
