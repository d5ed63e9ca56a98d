"""Heavy-tailed PLDA: w = μ + V y + (U x + ε) / √λ, with a λ ~ Gamma(ν / 2, ν / 2) for each recording.

Speakers are Gaussian, and what varies within one is Student's t with ν degrees of freedom. This is the model of
Brümmer, Silnova, Burget and Stafylakis (2018); that of Kenny (2010) also gives y heavy tails. It is meant for vectors
that keep their length (`length_normalise: false`), and as ν grows it becomes Gaussian PLDA.

Scores are their closed form. The K directions in which speakers do not differ show how noisy a recording is. Given
those, the noise in the others is Student's t with ν + K degrees of freedom, and the one approximation is to take it as
Gaussian. That is close when K is some tens or more. Training is variational EM, which takes y and λ as independent.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import gammaln

from srekit.arrays import Floats, Ints
from srekit.maths.plda import RESIDUAL_FLOOR, Plda, em_step, train_plda
from srekit.maths.wccn import class_sums
from srekit.parts.backend import VectorBackend, stack_groups, training_vectors
from srekit.parts.plda import PldaSettings
from srekit.parts.training import Trainer, TrainingData
from srekit.settings import AUTO, Auto

CANDIDATE_FREEDOMS = np.geomspace(1, 1000, 181)
OUTLIER_LENGTH = 3  # times the median
LEAST_DISTANCE = 0.1  # of the median
FEW_DIRECTIONS = 10
BLOCK_ENTRIES = 1 << 15  # trials × speaker rank: a block stays in the level-2 cache


@dataclass(frozen=True)
class HeavyTailedPlda(Plda):
    degrees_of_freedom: float  # ν


@dataclass(frozen=True)
class Evidence:
    """What each of some groups of vectors says of its speaker's y, in the basis of `Plda.diagonalised`."""

    first: Floats  # (S, speaker rank): Σ λ √ψ w
    weight: Floats  # (S,): Σ λ. The precision of y is 1 + ψ Σ λ.
    log_gain: Floats  # (S,): see `log_gains`


def log_gains(psi: Floats, first: Floats, weight: Floats) -> Floats:
    """How much likelier each group is with y drawn from its prior than with y = 0, in logs."""
    precision = 1 + weight[:, None] * psi
    return 0.5 * (np.vecdot(first, first / precision) - np.log(precision).sum(axis=1))


def log_student(distances: Floats, dim: int, freedom: float) -> Floats:
    """The log density of standard Student's t in `dim` dimensions, at these squared distances from its centre."""
    constant = gammaln((freedom + dim) / 2) - gammaln(freedom / 2) - dim / 2 * np.log(freedom * np.pi)
    return constant - (freedom + dim) / 2 * np.log1p(distances / freedom)


def expected_weights(distances: Floats, dim: int, freedom: float) -> Floats:
    """E[λ], given noise of these squared lengths in `dim` dimensions."""
    return (freedom + dim) / (freedom + distances)


def _psi(plda: Plda) -> Floats:
    return plda.diagonalised[1][: plda.speaker.shape[1]]


def _split(plda: Plda, vectors: Floats) -> tuple[Floats, Floats]:
    """The whitened vectors in the directions where speakers differ, and their squared lengths in the K others."""
    voiced, rest = np.hsplit((vectors - plda.mean) @ plda.diagonalised[0].T, [plda.speaker.shape[1]])
    return voiced, np.vecdot(rest, rest)


def _weighted_sums(vectors: Floats, weights: Floats, groups: Sequence[Hashable]) -> tuple[Floats, Floats]:
    return class_sums(weights[:, None] * vectors, groups)[0], class_sums(weights[:, None], groups)[0][:, 0]


def _noise_distances(plda: Plda, vectors: Floats, weights: Floats, speakers: list[int]) -> Floats:
    """The expected squared length of each vector's whitened noise, under the posterior of y that the weights give."""
    (voiced, distances), psi = _split(plda, vectors), _psi(plda)
    sums, sizes = _weighted_sums(voiced, weights, speakers)
    variances = psi / (1 + sizes[:, None] * psi)  # of √ψ y
    return distances + ((voiced - (variances * sums)[speakers]) ** 2 + variances[speakers]).sum(axis=1)


def _without_outliers(vectors: Floats) -> Floats:
    """Far vectors are drawn in. One of them could otherwise set the start of EM, and its floor on the variances."""
    centre = np.median(vectors, axis=0)
    lengths = np.linalg.norm(vectors - centre, axis=1, keepdims=True)
    shares = np.minimum(1, OUTLIER_LENGTH * np.median(lengths) / np.maximum(lengths, 1e-100))
    return centre + shares * (vectors - centre)


def train_heavy_tails(
    start: Plda, vectors: Floats, speakers: Sequence[Hashable], freedom: float | Auto, iterations: int
) -> HeavyTailedPlda:
    """Each step weighs every vector by its E[λ], and then is a step of Gaussian PLDA. At `auto`, ν is fitted too."""
    numbers = {speaker: number for number, speaker in enumerate(dict.fromkeys(speakers))}
    index, dim = [numbers[speaker] for speaker in speakers], vectors.shape[1]
    candidates = CANDIDATE_FREEDOMS if freedom == AUTO else [freedom]
    plda, fitted = start, max(candidates)
    weights: Floats = np.ones(len(vectors))
    floor = RESIDUAL_FLOOR * np.trace(start.within) / dim
    for _ in range(iterations):
        distances = _noise_distances(plda, vectors, weights, index)
        # With few speakers, V can pass right through some vectors, whose weights would then grow without bound.
        distances = np.maximum(distances, LEAST_DISTANCE * np.median(distances))
        fitted = candidates[np.argmax([log_student(distances, dim, each).sum() for each in candidates])]
        weights = expected_weights(distances, dim, fitted)
        weights /= weights.mean()  # minimum divergence for λ, whose prior has mean 1
        plda = em_step(plda, (vectors.T * weights) @ vectors, *_weighted_sums(vectors, weights, index), floor)
    return HeavyTailedPlda(plda.mean, plda.speaker, plda.session, plda.residual, float(fitted))


class HeavyTailedSettings(PldaSettings):
    degrees_of_freedom: Annotated[float, Field(ge=1, le=1_000_000)] | Auto = AUTO  # ν; auto fits it to train/


class HeavyTailedBackend(VectorBackend):
    Parameters, Training = HeavyTailedPlda, HeavyTailedSettings
    parameters: HeavyTailedPlda

    @classmethod
    def fault(cls, settings: HeavyTailedSettings) -> str | None:
        if settings.plda_shrinkage:
            return "heavy-tailed PLDA needs directions in which speakers do not differ: set plda_shrinkage to 0"
        return None

    @classmethod
    def train(cls, settings: HeavyTailedSettings, data: TrainingData, trainer: Trainer) -> HeavyTailedPlda:
        vectors = training_vectors(data)
        ranks = settings.ranks(vectors.shape[1])
        start, notes = train_plda(_without_outliers(vectors), data.speakers, *ranks, iterations=0)
        if (spare := vectors.shape[1] - start.speaker.shape[1]) < FEW_DIRECTIONS:
            notes.append(f"heavy-tailed PLDA judges noise from only {spare} dimension(s) beyond speaker_rank")
        trainer.note(*(f"{note} ({data.name})" for note in notes))
        model = train_heavy_tails(start, vectors, data.speakers, settings.degrees_of_freedom, settings.iterations)
        trainer.say(f"{model.degrees_of_freedom:.3g} degrees of freedom")
        return model

    def _weigh(self, vectors: Floats, groups: Sequence[int]) -> tuple[Evidence, Floats]:
        """Each group's evidence, and each vector's log density if y were 0."""
        model, psi = self.parameters, _psi(self.parameters)
        (voiced, distances), spare = _split(model, vectors), len(model.mean) - len(psi)
        weights = expected_weights(distances, spare, model.degrees_of_freedom)
        first, weight = _weighted_sums(np.sqrt(psi) * voiced, weights, groups)
        at_zero = np.linalg.slogdet(model.diagonalised[0])[1] + log_student(distances, spare, model.degrees_of_freedom)
        at_zero += 0.5 * (len(psi) * np.log(weights / (2 * np.pi)) - weights * np.vecdot(voiced, voiced))
        return Evidence(first, weight, log_gains(psi, first, weight)), at_zero

    def prepare_models(self, models: Sequence[Floats]) -> Evidence:
        return self._weigh(*stack_groups(models))[0]

    def prepare_tests(self, recordings: Sequence[Floats]) -> Evidence:
        return self._weigh(np.asarray(recordings), range(len(recordings)))[0]

    def score(self, models: Evidence, tests: Evidence, model_rows: Ints, test_rows: Ints) -> Floats:
        psi, together = _psi(self.parameters), np.empty(len(model_rows))
        size = BLOCK_ENTRIES // len(psi) + 1
        for start in range(0, len(together), size):
            enrolled, tested = model_rows[start : start + size], test_rows[start : start + size]
            first, weight = models.first[enrolled] + tests.first[tested], models.weight[enrolled] + tests.weight[tested]
            together[start : start + size] = log_gains(psi, first, weight)
        return together - models.log_gain[model_rows] - tests.log_gain[test_rows]

    def log_densities(self, groups: Sequence[Floats]) -> Floats:
        vectors, numbers = stack_groups(groups)
        evidence, at_zero = self._weigh(vectors, numbers)
        return np.bincount(numbers, at_zero) + evidence.log_gain
