"""Calibration of one system's scores, or fusion of several, by logistic regression (Kenny, §4)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.data.calibration import CALIBRATION_SETS
from srekit.errors import NotRun
from srekit.io.trials import TARGET, UNLABELLED
from srekit.maths.calibration import apply_calibration, fit_calibration
from srekit.settings import Settings, one_of

NO_CALIBRATION_SET = "the system names no calibration set"


class CalibrationSettings(Settings):
    calibration: tuple[Annotated[str, one_of(CALIBRATION_SETS)], ...] = ()  # the weights from several are averaged


def fit_weights(scores: Floats, labels: Ints) -> Floats:
    """Scores (trials, systems) → weights, offset last. NotRun if higher scores do not go with target trials."""
    labelled = labels != UNLABELLED
    weights = fit_calibration(scores[labelled], labels[labelled] == TARGET)
    if weights[:-1].max() <= 0:
        raise NotRun("the calibration scores are no better than chance")
    return weights


@dataclass(frozen=True)
class Calibration:
    """For one condition. Without weights, one system's scores pass through."""

    weights: Mapping[str, Sequence[float]]  # by the gender of the model
    lacking: str | None  # why the results are raw scores and not log-likelihood ratios, if they are

    def __call__(self, gender: str, scores: Floats) -> Floats:
        """(trials, systems) → (trials,)"""
        return apply_calibration(np.array(self.weights[gender]), scores) if self.weights else scores[:, 0]


class Score(float):
    """A number that knows its kind. It is a natural-log likelihood ratio only if `calibrated_on` names some data."""

    calibrated_on: str | None

    def __new__(cls, value: float, calibrated_on: str | None = None) -> "Score":
        score = super().__new__(cls, value)
        score.calibrated_on = calibrated_on
        return score

    @property
    def is_calibrated(self) -> bool:
        return self.calibrated_on is not None
