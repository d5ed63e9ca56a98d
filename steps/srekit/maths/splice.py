"""Mapping microphone features to the telephone domain, and telling which microphone they came from (Kenny, §2)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srekit.arrays import Floats
from srekit.maths.gmm import Gmm, log_likelihoods, posteriors

PRIOR_FRAMES = 1.0  # a Gaussian that drew no frames corrects nothing


@dataclass(frozen=True)
class Splice:
    """A GMM of one microphone's features y, and for each Gaussian a correction r: x̂ = y + Σ_k p(k | y) r_k."""

    weights: Floats  # (C,)
    means: Floats  # (C, D)
    variances: Floats  # (C, D)
    corrections: Floats  # (C, D)

    @cached_property
    def gmm(self) -> Gmm:
        return Gmm(self.weights, self.means, self.variances)

    def __call__(self, frames: Floats) -> Floats:
        corrections = self.corrections.astype(np.float32)
        return frames + np.vstack([block @ corrections for block in posteriors(self.gmm, frames)])


def train_splice(gmm: Gmm, microphone: Floats, telephone: Floats) -> Splice:
    """From simultaneous frames (T, D). `gmm` models the microphone's."""
    differences, done = np.column_stack([np.ones(len(microphone)), telephone - microphone]), 0
    sums = np.zeros((len(gmm.weights), differences.shape[1]))
    for block in posteriors(gmm, microphone):
        sums += block.T @ differences[done : done + len(block)]
        done += len(block)
    return Splice(gmm.weights, gmm.means, gmm.variances, sums[:, 1:] / (sums[:, :1] + PRIOR_FRAMES))


def identification_features(cepstra: Floats) -> Floats:
    """Unwarped cepstra, with the first, the log energy, normalised over the utterance."""
    features = cepstra.copy()
    features[:, 0] -= features[:, 0].mean()
    return features


def identify(models: Sequence[Gmm], cepstra: Floats) -> int:
    features = identification_features(cepstra)
    return int(np.argmax([log_likelihoods(model, features).sum(dtype=np.float64) for model in models]))
