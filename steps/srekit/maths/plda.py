"""Probabilistic LDA: w = μ + V y + U x + ε, with ε diagonal (McLaren, eqs. 3 and 4)."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.maths.wccn import class_sums

RESIDUAL_FLOOR = 0.01  # of the mean within-speaker variance


@dataclass(frozen=True)
class Plda:
    mean: Floats  # (R,)
    speaker: Floats  # V: (R, speaker rank)
    session: Floats  # U: (R, session rank)
    residual: Floats  # diagonal of Σ: (R,)

    @property
    def within(self) -> Floats:
        return self.session @ self.session.T + np.diag(self.residual)

    @cached_property
    def diagonalised(self) -> tuple[Floats, Floats]:
        """A (R, R) and ψ (R,), largest first: A (w − μ) has within-speaker covariance I and between-speaker diag ψ."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.within))
        axes, spreads, _ = np.linalg.svd(whitening @ self.speaker)
        return axes.T @ whitening, np.pad(spreads**2, (0, len(axes) - len(spreads)))


def log_marginals(plda: Plda, vectors: Floats, speakers: Sequence[Hashable]) -> Floats:
    """(S,): the log density of each speaker's vectors taken together."""
    transform, psi = plda.diagonalised
    white = (vectors - plda.mean) @ transform.T
    each = np.linalg.slogdet(transform)[1] - 0.5 * (len(psi) * np.log(2 * np.pi) + (white**2).sum(axis=1))
    sums, sizes = class_sums(white, speakers)
    spread = 1 + sizes[:, None] * psi
    return class_sums(each[:, None], speakers)[0][:, 0] + 0.5 * (psi / spread * sums**2 - np.log(spread)).sum(axis=1)


def _speaker_coordinates(plda: Plda, vectors: Floats) -> tuple[Floats, Floats]:
    """The vectors and ψ in the directions where speakers differ. The others cancel in eq. 4."""
    transform, psi = plda.diagonalised
    rank = plda.speaker.shape[1]
    return (vectors - plda.mean) @ transform[:rank].T, psi[:rank]


def model_terms(plda: Plda, vectors: Floats, models: Sequence[Hashable]) -> Floats:
    """A row for each model, whose product with a row of `test_terms` is log R of eq. 4.

    A model's vectors enter through their exact joint likelihood; they are not averaged.
    """
    white, psi = _speaker_coordinates(plda, vectors)
    sums, sizes = class_sums(white, models)
    uncertainty = psi / (1 + sizes[:, None] * psi)
    mean, variance = uncertainty * sums, 1 + uncertainty  # of a further vector from that speaker
    constant = -0.5 * (mean**2 / variance + np.log(variance / (1 + psi))).sum(axis=1, keepdims=True)
    return np.hstack([mean / variance, 0.5 / (1 + psi) - 0.5 / variance, constant])


def test_terms(plda: Plda, vectors: Floats) -> Floats:
    white, _ = _speaker_coordinates(plda, vectors)
    return np.hstack([white, white**2, np.ones((len(white), 1))])


def leading_factors(covariance: Floats, rank: int) -> Floats:
    values, axes = np.linalg.eigh(covariance)
    return (axes * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :rank]


def em_step(plda: Plda, scatter: Floats, sums: Floats, sizes: Ints | Floats, floor: float) -> Plda:
    """One step of EM with minimum divergence, from Σ w w' (R, R) and each speaker's sum (S, R) and size (S,).

    These may be weighted sums, if the weights have mean 1 and each multiplies its vector's within-speaker precision.
    """
    count, total, rank = sizes.sum(), sums.sum(axis=0), plda.speaker.shape[1]

    # y given a speaker's vectors, with x integrated out. One eigenbasis serves every size of speaker.
    gain = np.linalg.solve(plda.within, plda.speaker)
    values, axes = np.linalg.eigh(plda.speaker.T @ gain)
    variances = 1 / (1 + sizes[:, None] * values)  # (S, rank)
    y = ((sums - sizes[:, None] * plda.mean) @ gain @ axes * variances) @ axes.T
    y_weighted = (axes * (sizes @ variances)) @ axes.T + (y.T * sizes) @ y  # Σ over vectors of E[y y']

    # Sums over vectors of E[o o'] for o = [w, y, 1].
    y_total = sizes @ y
    known = np.block(
        [
            [scatter, sums.T @ y, total[:, None]],
            [y.T @ sums, y_weighted, y_total[:, None]],
            [total[None], y_total[None], np.array([[count]])],
        ]
    )
    # Given o, x has covariance J and mean J U' Σ⁻¹ (w − V y − μ), which is linear in o. So is z = [y, 1, x].
    scaled = plda.session.T / plda.residual
    x_covariance = np.linalg.inv(np.eye(len(scaled)) + scaled @ plda.session)
    dim = len(total)
    to_x = x_covariance @ scaled @ np.hstack([np.eye(dim), -plda.speaker, -plda.mean[:, None]])
    to_z = np.vstack([np.eye(len(known))[dim:], to_x])
    z_w, z_z = to_z @ known[:, :dim], to_z @ known @ to_z.T
    x_part = slice(rank + 1, None)
    z_z[x_part, x_part] += count * x_covariance

    loadings = np.linalg.solve(z_z, z_w).T  # [V, μ, U]
    residual = (scatter.diagonal() - (loadings * z_w.T).sum(axis=1)) / count
    speaker, y_mean = loadings[:, :rank], y.mean(axis=0)
    y_covariance = (axes * variances.mean(axis=0)) @ axes.T + (y - y_mean).T @ (y - y_mean) / len(y)
    return Plda(
        loadings[:, rank] + speaker @ y_mean,
        speaker @ np.linalg.cholesky(y_covariance),
        loadings[:, x_part] @ np.linalg.cholesky(z_z[x_part, x_part] / count),
        np.maximum(residual, floor),
    )


def train_plda(
    vectors: Floats, speakers: Sequence[Hashable], speaker_rank: int, session_rank: int, iterations: int
) -> tuple[Plda, list[str]]:
    """Return the model, and notes on ranks that the data could not support. Some speaker must have two vectors."""
    sums, sizes = class_sums(vectors, speakers)
    dim, freedom = vectors.shape[1], len(vectors) - len(sizes)
    ranks = min(speaker_rank, dim, len(sizes) - 1), min(session_rank, dim, freedom // 2)
    notes = []
    if ranks != (speaker_rank, session_rank):
        data = f"{len(sizes)} speakers, {len(vectors)} vectors and {dim} dimensions"
        notes.append(f"PLDA ranks lowered to {ranks[0]} + {ranks[1]} for {data}")

    scatter, means = vectors.T @ vectors, sums / sizes[:, None]
    within = (scatter - sums.T @ means) / freedom
    floor = RESIDUAL_FLOOR * max(np.trace(within), 1e-6 * np.trace(scatter) / len(vectors), 1e-12) / dim
    session = leading_factors(within / 2, ranks[1])
    residual = np.maximum(within.diagonal() - (session**2).sum(axis=1), floor)
    speaker = leading_factors(np.atleast_2d(np.cov(means.T, bias=True)), ranks[0])
    plda = Plda(means.mean(axis=0), speaker, session, residual)
    for _ in range(iterations):
        plda = em_step(plda, scatter, sums, sizes, floor)
    return plda, notes


def shrink(plda: Plda, share: float) -> Plda:
    """Draw both covariances towards multiples of I. With few training speakers, V V' misses most ways to differ."""
    dim, between = len(plda.mean), plda.speaker @ plda.speaker.T
    between = (1 - share) * between + share * np.trace(between) / dim * np.eye(dim)
    residual = (1 - share) * plda.residual + share * np.trace(plda.within) / dim
    return Plda(plda.mean, leading_factors(between, dim), np.sqrt(1 - share) * plda.session, residual)
