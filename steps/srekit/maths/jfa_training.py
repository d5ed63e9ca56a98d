"""Estimating m, v, d, u and Σ by maximum likelihood and minimum divergence.

The exact posterior couples all of a speaker's recordings, at a cost cubic in their number. Training therefore keeps
the posteriors of z, y and each x apart (variational Bayes): given the other two, y and x each pose the problem that
subspace.py solves for i-vectors. No factor is reduced to a point estimate. Each E-step starts from the means that the
last one found, so the objective, a lower bound on the log-likelihood, cannot fall.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular

from srekit.arrays import Floats, Ints
from srekit.maths.jfa import Jfa
from srekit.maths.subspace import (
    add_product,
    posterior_means,
    posteriors,
    random_subspace,
    unpack,
    unpack_lower,
)

Free = Literal["loadings", "channel", "diagonal"]  # what an M-step estimates: m, v, u and Σ; u and Σ; or d

INITIAL_SCALE = 0.05  # of v and u
INITIAL_DIAGONAL = 0.25  # d for a relevance factor of 16
DAMPING_FRAMES = 5.0  # pseudo-frames at the present estimate: a Gaussian with little data stays near it
VARIANCE_FLOOR = 0.05  # of the UBM's


def initial_jfa(components: int, dim: int, speaker_factors: int, channel_factors: int, rng: np.random.Generator) -> Jfa:
    v, u = (random_subspace(components, dim, rank, INITIAL_SCALE, rng) for rank in (speaker_factors, channel_factors))
    ones = np.ones((components, dim))
    diagonal = 0 if speaker_factors else INITIAL_DIAGONAL  # z would take up what v has yet to learn
    return Jfa(0 * ones, v.loadings, diagonal * ones, u.loadings, ones)


@dataclass
class Factors:
    """Posterior means, carried from one iteration to the next."""

    speakers: Floats  # y: (S, speaker factors)
    recordings: Floats  # x: (U, channel factors)


@dataclass
class JfaStats:
    """Sums over recordings. F stands for the whitened statistics less N d E[z], and y⁺ for [y, 1]."""

    counts: Floats  # (C,)
    squares: Floats  # (C, D): the expected second-order statistics about m + d z
    first_y: Floats  # (CD, Rs + 1): F E[y⁺]'
    first_x: Floats  # (CD, Rc): F E[x]'
    weighted_y: Floats  # (C, Rs): N E[y]
    weighted_yy: Floats  # (C, packed Rs): N E[y y']
    weighted_xx: Floats  # (C, packed Rc): N E[x x']
    weighted_xy: Floats  # (C Rc, Rs + 1): N E[x] E[y⁺]'
    z_first: Floats  # (C, D): E[z] times the statistics less N (v E[y] + u E[x])
    weighted_zz: Floats  # (C, D): N E[z²]
    y: Floats  # (Rs,); this and the next three are unweighted, for minimum divergence
    yy: Floats  # (packed Rs,)
    xx: Floats  # (packed Rc,)
    zz: Floats  # (C, D)
    speakers: float = 0
    recordings: float = 0
    objective: float = 0  # the bound, less the log-likelihood's constant term

    @classmethod
    def zeros(cls, jfa: Jfa) -> "JfaStats":
        (c, d, rs), rc = jfa.speaker.shape, jfa.channel.shape[2]
        packed_y, packed_x = rs * (rs + 1) // 2, rc * (rc + 1) // 2
        products = [(c * d, rs + 1), (c * d, rc), (c, rs), (c, packed_y), (c, packed_x), (c * rc, rs + 1)]
        sums: list[Any] = [np.zeros(c), np.zeros((c, d)), *(np.zeros(shape, np.float32) for shape in products)]
        sums += [np.zeros(shape) for shape in [(c, d), (c, d), (rs,), (packed_y,), (packed_x,), (c, d)]]
        return cls(*sums)


def _sum(values: Floats) -> Floats:
    return values.sum(axis=0).astype(np.float64)


def accumulate(
    jfa: Jfa, counts: Floats, first: Floats, second: Floats, sizes: Ints, start: Factors | None, stats: JfaStats
) -> Factors:
    """E-step for a batch of speakers, whose recordings stand together in runs of `sizes`.

    `counts` is (U, C) and `first` (U, CD). `second`, (C, D), is summed over the batch. Return the new means.
    """
    runs = [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    shape = (len(sizes), *jfa.mean.shape)  # (S, C, D)
    white = jfa.whiten(counts, first)
    totals = np.array([counts[run].sum(axis=0) for run in runs])  # (S, C)
    pooled, weights = np.array([white[run].sum(axis=0) for run in runs]), totals[..., None]

    def flat(values: Floats) -> Floats:
        return values.reshape(len(values), -1)

    def weighted_channels(x: Floats) -> tuple[Floats, Floats]:
        """For each speaker, Σ N_h x_h (S, C, Rc) and Σ N_h u x_h (S, C, D)."""
        sums = np.array([counts[run].T @ x[run] for run in runs])
        return sums, (sums.transpose(1, 0, 2) @ jfa.u.loadings.transpose(0, 2, 1)).transpose(1, 0, 2)

    if start is None:
        y_means = posterior_means(jfa.v, totals, flat(pooled)).astype(np.float32)
        start = Factors(y_means, np.zeros((len(counts), jfa.u.rank), np.float32))
    unexplained = pooled - weighted_channels(start.recordings)[1]
    z_variance = 1 / (1 + weights * jfa.d**2)
    z = jfa.d * z_variance * (unexplained - weights * (start.speakers @ jfa.v.matrix.T).reshape(shape))
    dz = jfa.d * z
    weighted_dz = weights * dz
    y = posteriors(jfa.v, totals, flat(unexplained - weighted_dz))
    vy = (y.means @ jfa.v.matrix.T).reshape(shape)
    offsets = vy + dz  # E[s]
    for run, offset in zip(runs, offsets, strict=True):
        white[run] -= counts[run, :, None] * offset
    x = posteriors(jfa.u, counts, flat(white))

    weighted_x, channels = weighted_channels(x.means)
    y_plus = np.hstack([y.means, np.ones((len(sizes), 1), np.float32)])
    add_product(stats.first_y, flat(pooled - weighted_dz), y_plus)
    add_product(stats.first_x, flat(white), x.means)  # `white` has lost N v E[y] too, which the next line gives back
    stats.first_x += (vy.transpose(1, 2, 0) @ weighted_x.transpose(1, 0, 2)).reshape(stats.first_x.shape)
    add_product(stats.weighted_y, totals, y.means)
    add_product(stats.weighted_yy, totals, y.moments)
    add_product(stats.weighted_xx, counts, x.moments)
    add_product(stats.weighted_xy, flat(weighted_x), y_plus)

    frames, z_square = _sum(totals)[:, None], z**2 + z_variance
    weighted_zz, white_sum = _sum(weights * z_square), _sum(pooled)
    squares = (second - frames * jfa.mean**2) / jfa.variances - 2 * white_sum * jfa.mean * jfa.scale  # about m
    stats.counts += frames[:, 0]
    stats.squares += squares - 2 * _sum(pooled * dz) + jfa.d**2 * weighted_zz
    stats.z_first += _sum(z * (pooled - weights * vy - channels))
    stats.weighted_zz += weighted_zz
    stats.y += _sum(y.means)
    stats.yy += _sum(y.moments)
    stats.xx += _sum(x.moments)
    stats.zz += _sum(z_square)
    stats.speakers += len(sizes)
    stats.recordings += len(counts)
    fit = _sum(offsets * (pooled - 0.5 * weights * offsets)) - 0.5 * (squares + frames * np.log(jfa.variances))
    divergence = 0.5 * _sum(z**2 - np.log(z_variance)).sum() + 0.5 * _sum(y.means**2).sum() + y.log_determinant
    stats.objective += float(fit.sum() - divergence + x.explained - x.log_determinant)
    return Factors(y.means, x.means)


def _maximise_loadings(jfa: Jfa, stats: JfaStats, free: slice) -> Jfa:
    """Regress each Gaussian's statistics on [y, 1, x], changing only the `free` columns of [v, m, u]; then Σ."""
    (components, dim, rs), rc = jfa.speaker.shape, jfa.u.rank
    loadings = np.concatenate([jfa.v.loadings, np.zeros((components, dim, 1), np.float32), jfa.u.loadings], axis=2)
    cross = np.hstack([stats.first_y, stats.first_x]).reshape(loadings.shape)
    mixed = stats.weighted_xy.reshape(components, rc, rs + 1)
    moments, residuals = np.zeros((rs + 1 + rc,) * 2, order="F"), np.empty((components, dim))  # its lower triangle
    damping = np.asfortranarray(DAMPING_FRAMES * np.eye(len(moments))[free, free])
    for c, (rows, targets) in enumerate(zip(loadings, cross, strict=True)):
        moments[:rs, :rs] = unpack_lower(stats.weighted_yy[c], rs)
        moments[rs, :rs], moments[rs, rs] = stats.weighted_y[c], stats.counts[c]
        moments[rs + 1 :, : rs + 1], moments[rs + 1 :, rs + 1 :] = mixed[c], unpack_lower(stats.weighted_xx[c], rc)
        gradient = targets.T - blas.dsymm(1, moments, rows.T, lower=True)
        rows[:, free] += lapack.dposv(moments[free, free] + damping, gradient[free], lower=True)[1].T
        residuals[c] = stats.squares[c] - np.vecdot(rows, 2 * targets - blas.dsymm(1, moments, rows.T, lower=True).T)
    ratio = (residuals + DAMPING_FRAMES) / (stats.counts[:, None] + DAMPING_FRAMES)
    loadings /= jfa.scale[..., None]
    variances = np.maximum(jfa.variances * ratio, VARIANCE_FLOOR)
    return Jfa(jfa.mean + loadings[..., rs], loadings[..., :rs], jfa.diagonal, loadings[..., rs + 1 :], variances)


def _maximise_diagonal(jfa: Jfa, stats: JfaStats, damping: float) -> Jfa:
    """Maximum likelihood sets the level of d, and minimum divergence moves each entry.

    With few speakers, how the entries differ is mostly noise. `damping` adds so many speakers for whom they do not.
    """
    level = abs((jfa.d * stats.z_first).sum()) / max((jfa.d**2 * stats.weighted_zz).sum(), 1e-30)
    second = stats.zz + damping * stats.zz.mean() / stats.speakers
    return replace(jfa, diagonal=jfa.diagonal * level * np.sqrt(second / (stats.speakers + damping)))


def _restandardise(loadings: Floats, means: Floats, moments: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """Minimum divergence: the change of basis that gives the factors unit covariance about `centre` again."""
    if not len(centre):
        return loadings, means
    basis = np.linalg.cholesky(unpack(moments, len(centre)) - np.outer(centre, centre))
    rotated = (loadings.reshape(-1, len(basis)) @ basis.astype(np.float32)).reshape(loadings.shape)
    return rotated, solve_triangular(basis, (means - centre).T, lower=True).T.astype(np.float32)


def maximise(
    jfa: Jfa, stats: JfaStats, factors: Factors, free: Free, diagonal_damping: float = 0
) -> tuple[Jfa, Factors]:
    """M-step: maximum likelihood, then minimum divergence. The factors' means move to the new basis."""
    rs, y = jfa.v.rank, factors.speakers
    if free == "diagonal":
        return _maximise_diagonal(jfa, stats, diagonal_damping), factors
    jfa = _maximise_loadings(jfa, stats, slice(0 if free == "loadings" else rs + 1, None))
    x_centre = factors.recordings.mean(axis=0) * (free == "loadings")  # it can move only into an m that is free
    channel, x = _restandardise(jfa.channel, factors.recordings, stats.xx / stats.recordings, x_centre)
    if free == "loadings":
        y_centre = (stats.y / stats.speakers).astype(np.float32)
        speaker, y = _restandardise(jfa.speaker, y, stats.yy / stats.speakers, y_centre)
        jfa = replace(jfa, mean=jfa.mean + jfa.speaker @ y_centre + jfa.channel @ x_centre, speaker=speaker)
    return replace(jfa, channel=channel), Factors(y, x)
