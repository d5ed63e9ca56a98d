"""Calibration that depends on the conditions of the two recordings, as learnt from simulated copies.

Whatever two recordings share that the training data lacked reads as "same speaker". So a linear discriminant gives the
probability that a recording is in each kind of condition, and those move the scale and the offset of a ratio. A pair
of the usual durations that is plainly like the calibration audio keeps its ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from srekit.arrays import Floats, Ints
from srekit.frontend.channels import KINDS
from srekit.frontend.quality import PROFILE
from srekit.parts.recording import VECTOR, Quality

TEMPERATURE = 3  # the measures are not Gaussian, and their posteriors would be too sure
AS_RECORDED_ODDS = 2  # the prior of that kind, against any one other


def descriptor(quality: Quality) -> Floats:
    """Return the recording's profile, and the direction of its vector if it has one."""
    vector = np.array(quality.get(VECTOR, []))
    return np.append(quality[PROFILE], vector / np.linalg.norm(vector))


@dataclass(frozen=True)
class Conditions:
    """A `side` of a trial is its seconds of speech, and then those that are taken to be in each degraded kind."""

    discriminant: Sequence[Sequence[float]]  # (1 + descriptor, kinds), with the offsets first
    usual: Sequence[Sequence[float]] = ()  # the least and the most seconds that set the plain weights, (2, sides)
    weights: Sequence[float] = ()  # of the terms

    @classmethod
    def fit(cls, descriptors: Floats, kinds: Ints) -> "Conditions":
        """Fit the discriminant, with the correlations within a kind halved."""
        belongs = np.eye(len(KINDS))[kinds]
        means = belongs.T @ descriptors / belongs.sum(axis=0).clip(1)[:, None]
        within = np.cov(descriptors - means[kinds], rowvar=False)
        slopes = np.linalg.solve((within + np.diag(within.diagonal() + 1e-9)) / 2, means.T) / TEMPERATURE
        offsets = -np.diag(means @ slopes) / 2
        offsets[0] += np.log(AS_RECORDED_ODDS)
        return cls(np.vstack([offsets, slopes]).tolist())

    def posteriors(self, quality: Quality) -> Floats:
        """Return the probability of each kind but the first, shrunk to 0 as that one becomes as probable as not."""
        degraded = softmax(np.r_[1, descriptor(quality)] @ self.discriminant)[1:]
        return degraded * (2 - 1 / max(degraded.sum(), 0.5))

    def terms(self, llrs: Floats, enrolled: Floats, tested: Floats) -> Floats:
        """(trials,), and both sides (trials, kinds) → (trials, terms), which are 0 for a usual pair."""
        seconds = np.c_[enrolled[:, 0], tested[:, 0]]
        least, most = self.usual
        one, other = (side[:, 1:] / side[:, :1] for side in (enrolled, tested))
        alike = np.sum(one * other, axis=1)
        general = np.c_[
            1 - np.sqrt(seconds / least).clip(max=1),
            1 - np.min(most / seconds, axis=1).clip(max=1),  # enrolments of several files stand in for long tests
            np.sum(one + other, axis=1),
            one.sum(axis=1) * other.sum(axis=1),
            alike,
            alike * (np.sum(seconds**-0.5, axis=1) - 1),  # what two share shows more in longer speech
        ]
        return np.c_[general, general * llrs[:, None], one + other, one * other]
