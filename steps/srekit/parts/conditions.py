"""Calibration that depends on the conditions of the two recordings, as learnt from simulated copies.

Whatever two recordings share that the training data lacked reads as "same speaker". So a linear discriminant gives the
probability that a recording is in each kind of condition, and those move the scale and the offset of a ratio.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy.special import softmax

from srekit.arrays import Bools, Floats, Ints
from srekit.frontend.channels import KINDS
from srekit.frontend.quality import PEAKS, PROFILE
from srekit.maths.calibration import fit_logistic
from srekit.parts.recording import SECONDS, VECTOR, Quality, total_seconds

TEMPERATURE = 3  # the measures are not Gaussian, and their posteriors would be too sure
TONAL_SPREADS = 2  # peaks start to count as music so far over their mean, and do so wholly 1 dB higher
DOUBT = 0.4  # a side that is no more probably degraded than this counts as clean
PENALTY = 1e-3  # on the squared corrections
CAUTION = 0.7  # off the log ratio of two degraded sides: a condition that no copy has is worse than the nearest copy


def descriptor(quality: Quality) -> Floats:
    """Return the recording's profile, and the direction of its vector if it has one."""
    vector = np.array(quality.get(VECTOR, []))
    return np.append(quality[PROFILE], vector / np.linalg.norm(vector))


@dataclass(frozen=True)
class Conditions:
    discriminant: Sequence[Sequence[float]]  # (1 + descriptor, kinds), with the offsets first
    tonal: float  # dB of peaks, from which a recording counts as music

    @classmethod
    def fit(cls, qualities: Sequence[Quality], kinds: Ints, chosen: Bools) -> "Conditions | None":
        """Fit it to the `chosen` recordings, if they have copies. The correlations within a kind are halved."""
        qualities = list(compress(qualities, chosen))
        if not (kinds := kinds[chosen]).any():
            return None
        descriptors = np.array(list(map(descriptor, qualities)))
        belongs = np.eye(len(KINDS))[kinds]
        means = belongs.T @ descriptors / belongs.sum(axis=0).clip(1)[:, None]
        within = np.cov(descriptors - means[kinds], rowvar=False)
        slopes = np.linalg.solve((within + np.diag(within.diagonal() + 1e-9)) / 2, means.T) / TEMPERATURE
        offsets = -np.diag(means @ slopes) / 2
        peaks = [quality[PEAKS] for quality in compress(qualities, kinds == 0)]
        return cls(np.vstack([offsets, slopes]).tolist(), np.mean(peaks) + TONAL_SPREADS * np.std(peaks))

    def posteriors(self, recordings: Sequence[Quality]) -> Floats:
        """Return the probability of each kind but the first, for one side of a trial. Music is the last.

        Any tone counts as music, since strangers who share one score as high.
        """
        shares = np.array([own[SECONDS] for own in recordings]) / total_seconds(recordings)
        evidence = np.r_[1, shares @ list(map(descriptor, recordings))] @ self.discriminant
        degraded = softmax(evidence * len(recordings) ** 0.5)[1:]  # one speaker's recordings are not independent
        music = shares @ np.clip([own[PEAKS] - self.tonal for own in recordings], 0, 1)
        degraded *= 1 - music
        degraded[-1] += music
        return degraded * (1 - DOUBT / max(degraded.sum(), DOUBT)) / (1 - DOUBT)


def both_degraded(enrolled: Floats, tested: Floats) -> Floats:
    """Both sides (trials, kinds) → (trials,), as a probability."""
    return enrolled[:, 1:].sum(axis=1) * tested[:, 1:].sum(axis=1)


def condition_terms(llrs: Floats, usual: Sequence[Sequence[float]], enrolled: Floats, tested: Floats) -> Floats:
    """(trials,), and both sides (trials, kinds) → (trials, terms).

    `usual` are the least and the most seconds that set the plain weights, (2, sides).
    """
    seconds = np.c_[enrolled[:, 0], tested[:, 0]]
    both = both_degraded(enrolled, tested)
    general = np.c_[
        both,
        both * (np.sum(seconds**-0.5, axis=1) - 1),  # what two share shows more in longer speech
        1 - np.sqrt(seconds / usual[0]).clip(max=1),
        1 - np.min(usual[1] / seconds, axis=1).clip(max=1),  # enrolments of several files stand in for long tests
    ]
    return np.c_[general, general * llrs[:, None], np.sqrt(enrolled * tested)[:, 1:]]


def fit_corrections(terms: Floats, is_target: Bools, llrs: Floats) -> list[float]:
    """Return the weight of each term. One that rests on a few trials would be wild, so it gets none."""
    weights = fit_logistic(terms * (np.mean(np.abs(terms) > 0.3, axis=0) > 0.005), is_target, llrs, PENALTY)
    weights[0] -= CAUTION
    return weights.tolist()
