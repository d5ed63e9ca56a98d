"""Moving a model towards another kind of audio, from few speakers and without their labels."""

from collections.abc import Hashable, Sequence

import numpy as np
import scipy.linalg

from srekit.arrays import Floats
from srekit.maths.plda import Plda, leading_factors
from srekit.maths.wccn import class_sums

RELEVANCE = 16  # frames' worth of belief that a Gaussian has not moved
WITHIN_SHARE = 0.75  # of new variance, that which is put down to sessions, as in Kaldi's sre16 recipe


def common_shift(parts: Floats) -> Floats:
    """The sum of each speaker's part (S, R) of a mean, less what is only those speakers' own voices.

    It is shrunk by the share of its energy on which different speakers agree, which is James and Stein's rule.
    """
    shift, count = parts.sum(axis=0), len(parts)
    energy = float(shift @ shift)
    if count < 2 or not energy:
        return np.zeros_like(shift)
    agreed = (energy - np.vdot(parts, parts)) * count / (count - 1)
    return shift * max(agreed / energy, 0)


def vector_shift(centred: Floats, speakers: Sequence[Hashable]) -> Floats:
    """(R,): how far vectors (U, R) of this kind lie from zero. Each speaker counts once."""
    sums, sizes = class_sums(centred, speakers)
    return common_shift(sums / sizes[:, None] / len(sizes))


def supervector_shift(counts: Floats, centred: Floats, speakers: Sequence[Hashable]) -> Floats:
    """(C, D): the same from statistics, N (U, C) and F (U, C, D)."""
    sums = class_sums(centred.reshape(len(centred), -1), speakers)[0].reshape(-1, *centred.shape[1:])
    parts = sums / (counts.sum(axis=0) + RELEVANCE)[:, None]
    return common_shift(parts.reshape(len(parts), -1)).reshape(centred.shape[1:])


def adapt_plda(plda: Plda, vectors: Floats, speakers: Sequence[Hashable]) -> Plda:
    """Where the vectors vary more than the model expects, the excess is shared between its two covariances.

    A few speakers always seem to vary much in a few directions, so the excess counts by S / (S + R).
    """
    mean, between = plda.mean + vector_shift(vectors - plda.mean, speakers), plda.speaker @ plda.speaker.T
    total, centred = between + plda.within, vectors - mean
    ratios, axes = scipy.linalg.eigh(centred.T @ centred / len(vectors), total)  # axes' total axes = I
    trust = len(set(speakers)) / (len(set(speakers)) + len(mean))
    factors = total @ axes * np.sqrt(trust * np.maximum(ratios - 1, 0))
    excess = factors @ factors.T
    speaker = leading_factors(between + (1 - WITHIN_SHARE) * excess, len(mean))
    session = leading_factors(plda.session @ plda.session.T + WITHIN_SHARE * excess, len(mean))
    return Plda(mean, speaker, session, plda.residual)
