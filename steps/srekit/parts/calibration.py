"""Calibration of one system's scores, or fusion of several, by logistic regression (Kenny, §4)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.data.folder import CALIBRATION_SETS, POOLED
from srekit.errors import NotRun
from srekit.io.trials import TARGET, UNLABELLED
from srekit.maths.bounds import empirical_bounds
from srekit.maths.calibration import apply_calibration, fit_calibration
from srekit.parts.conditions import Conditions, both_degraded, condition_terms
from srekit.parts.recording import Quality, total_seconds
from srekit.settings import Settings, one_of

SATURATED = 8  # the highest plain log ratio of a degraded pair, before the correction for its conditions
NO_CALIBRATION_SET = "the system names no calibration set"


class CalibrationSettings(Settings):
    calibration: tuple[Annotated[str, one_of(CALIBRATION_SETS)], ...] = ()  # the weights from several are averaged
    calibrate_durations: bool = False  # whether the seconds of speech on each side get weights too
    calibrate_by_gender: bool = True  # or one set of weights for both, which needs no gender to score a pair
    choose_members: bool = False  # whether a fusion drops those that its calibration trials weigh negatively
    calibrate_conditions: bool = False  # whether simulated copies of the calibration audio correct the ratios


def fit_weights(columns: Floats, labels: Ints, chains: int | None = None, choose: bool = False) -> Floats:
    """(trials, columns) → weights, offset last. NotRun if higher scores do not go with target trials.

    The first `chains` columns are scores; by default all are. A column that never varies gets no weight.
    To `choose` among them, the score with the most negative weight is dropped, until none is negative.
    """
    labelled = labels != UNLABELLED
    weights = np.zeros(columns.shape[1] + 1)
    varied = np.ptp(columns[labelled], axis=0) > 0
    weights[np.append(varied, True)] = fit_calibration(columns[labelled][:, varied], labels[labelled] == TARGET)
    if weights[:-1][:chains].max() <= 0:
        raise NotRun("the calibration scores are no better than chance")
    shares = (weights[:-1] * columns.std(axis=0))[:chains]
    if choose and shares.min() < 0:
        return fit_weights(columns * (np.arange(columns.shape[1]) != shares.argmin()), labels, chains, choose)
    return weights


def fit_bounds(weights: Floats, columns: Floats, labels: Ints) -> tuple[float, float]:
    labelled = labels != UNLABELLED
    return empirical_bounds(apply_calibration(weights, columns[labelled]), labels[labelled] == TARGET)


@dataclass(frozen=True)
class Calibration:
    """For one kind of trial, by the model's gender or POOLED. Without weights, one system's scores pass through."""

    weights: Mapping[str, Sequence[float]]  # for each chain, for both durations if they count, and the offset
    reason: str | None  # why the results are raw scores and not log-likelihood ratios, if they are
    bounds: Mapping[str, Sequence[float]] = field(default_factory=dict)  # of the ratios that its trials support
    seconds: Sequence[Sequence[float]] = ()  # the least and the most speech in those trials, (2, sides)
    conditions: Conditions | None = None
    corrections: Sequence[float] = ()  # the weights of the conditions' terms

    def serves(self, gender: str) -> bool:
        return not self.weights or not self.weights.keys().isdisjoint([gender, POOLED])

    def side(self, recordings: Sequence[Quality]) -> Floats:
        """Return one side of a trial: its seconds of speech, and then the probability of each degraded kind."""
        return np.append(total_seconds(recordings), self.conditions.posteriors(recordings) if self.conditions else [])

    def __call__(self, gender: str, scores: Floats, enrolled: Floats, tested: Floats) -> Floats:
        """(trials, chains), and each `side`, (trials, ...) → (trials,), not yet bounded."""
        if not self.weights:
            return scores[:, 0]
        weights = np.array(self.weights.get(gender) or self.weights[POOLED])
        if len(weights) > scores.shape[1] + 1:
            longest = self.seconds[1] if self.conditions else np.inf  # a duration's weight holds no further
            scores = np.c_[scores, np.log(np.c_[enrolled[:, 0], tested[:, 0]].clip(max=longest))]
        llrs = apply_calibration(weights, scores)
        # What two degraded recordings share can raise a score without limit, and no weight could undo that.
        llrs[(both_degraded(enrolled, tested) > 0) & (llrs > SATURATED)] = SATURATED
        if self.corrections:
            llrs += condition_terms(llrs, self.seconds, enrolled, tested) @ self.corrections
        return llrs

    def bounded(self, gender: str, llrs: Floats) -> Floats:
        lowest, highest = self.bounds.get(gender, self.bounds.get(POOLED, (-np.inf, np.inf)))
        return np.clip(llrs, lowest, highest)


class Score(float):
    """A number that knows its kind: a natural-log likelihood ratio if `calibrated_on` names some data, or else raw."""

    calibrated_on: str | None = None
    at_bound: bool = False  # the calibration trials support no stronger ratio
    gender: str | None = None  # that was assumed of both speakers, if any was
    seconds: tuple[float, float] | None = None  # of speech in the enrolment and in the test, if they are audio
    voices: int = 1  # in the test; the ratio is for "one of them is the speaker"
    turns: Floats | None = None  # the (start, end) in seconds at which the most alike of several voices talks

    @property
    def is_calibrated(self) -> bool:
        return self.calibrated_on is not None

    @property
    def log10(self) -> float:
        return self / math.log(10)
