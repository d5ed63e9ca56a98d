"""Joint factor analysis: s = m + v y + d z, and M = s + u x (Kenny, eqs. 1 and 2). Enrolment and scoring.

Models and speakers are stored in the units of the statistics, which the UBM has centred and whitened. The sums below
are taken after `Jfa.whiten` has centred them on m and whitened them by Σ as well.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from srekit.arrays import Floats
from srekit.maths.subspace import Subspace, unpack

BLOCK_ENTRIES = 1 << 17  # enrolment takes the loadings in blocks of this size, which stay in cache
MIN_BLOCK_ROWS = 256
MAX_JOINT_RECORDINGS = 16  # the cost is quadratic in these, so more are pooled with their neighbours


@dataclass(frozen=True)
class Jfa:
    mean: Floats  # m: (C, D)
    speaker: Floats  # v: (C, D, speaker factors), of which there may be none
    diagonal: Floats  # d: (C, D)
    channel: Floats  # u: (C, D, channel factors)
    variances: Floats  # Σ: (C, D)

    @cached_property
    def scale(self) -> Floats:
        return (1 / np.sqrt(self.variances)).astype(np.float32)

    @cached_property
    def v(self) -> Subspace:
        return Subspace((self.speaker * self.scale[..., None]).astype(np.float32, copy=False))

    @cached_property
    def u(self) -> Subspace:
        return Subspace((self.channel * self.scale[..., None]).astype(np.float32, copy=False))

    @cached_property
    def v_transposed(self) -> Floats:
        """(speaker factors, CD). Enrolment scales each row of v and u, which is quick along the last axis."""
        return np.ascontiguousarray(self.v.matrix.T)

    @cached_property
    def u_transposed(self) -> Floats:
        return np.ascontiguousarray(self.u.matrix.T)

    @cached_property
    def d(self) -> Floats:
        return (self.diagonal * self.scale).astype(np.float32)

    @cached_property
    def prior_energies(self) -> Floats:
        """(C,): the whitened variance of s before enrolment, summed over each Gaussian's dimensions."""
        return np.einsum("cdr,cdr->c", self.v.loadings, self.v.loadings) + np.vecdot(self.d, self.d)

    def whiten(self, counts: Floats, first: Floats) -> Floats:
        """N (U, C) and F (U, CD) → (U, C, D)."""
        centred = counts[..., None] * -self.mean.astype(np.float32)
        centred += first.reshape(centred.shape)
        centred *= self.scale
        return centred


@dataclass(frozen=True)
class Speaker:
    """The posterior of s − m, with the off-diagonal covariances dropped (§3.1)."""

    mean: Floats  # (C, D)
    variance: Floats  # (C, D)

    def to_matrix(self) -> Floats:
        return np.hstack([self.mean, self.variance], dtype=np.float32)

    @classmethod
    def from_matrix(cls, matrix: Floats) -> "Speaker":
        return cls(*np.hsplit(matrix, 2))


def _joint_posterior(jfa: Jfa, rank: int, d: Floats, counts: Floats, first: Floats) -> tuple[Floats, Floats]:
    """E[s] and diag Cov(s), given N (H, C) and F (H, C, D) of H recordings that each have their own x.

    The prior of s has the diagonal `d`, and the first `rank` columns of v. z is integrated out first, which leaves
    w = [y, x_1, ..., x_H]. The pooled statistics see w through W = [v, (N_1 / N) u, ..., (N_H / N) u], with their
    weight cut by a = 1 / (1 + N d²). How the recordings differ from one another tells of the x alone.
    """
    (v_rows, u_rows), u, recordings = (jfa.v_transposed[:rank], jfa.u_transposed), jfa.u, len(counts)
    width, total, pooled = rank + recordings * u.rank, counts.sum(axis=0), first.sum(axis=0)
    shares = counts / np.maximum(total, np.float32(1e-30))  # (H, C)
    a = 1 / (1 + total[:, None] * d**2)
    step = max(BLOCK_ENTRIES // width, MIN_BLOCK_ROWS)

    def scaled_blocks(on_v: Floats, on_u: Floats) -> Iterator[tuple[slice, Floats]]:
        """Blocks of W's rows, each row of v and of u scaled by its own (C, D) weight."""
        on_v, on_each_u = on_v.ravel(), (on_u * shares[..., None]).reshape(recordings, 1, -1)
        for start in range(0, d.size, step):
            rows = slice(start, start + step)
            block = np.empty((width, len(on_v[rows])), np.float32)
            np.multiply(v_rows[:, rows], on_v[rows], out=block[:rank])
            np.multiply(u_rows[:, rows], on_each_u[..., rows], out=block[rank:].reshape(recordings, u.rank, -1))
            yield rows, block.T

    precision, root = np.eye(width), np.sqrt(total[:, None] * a)
    by_gaussian = recordings > 1 and not rank  # W is then multiples of u, and one product serves all their pairs
    pairs = shares[:, None] * shares  # (H, H, C)
    if by_gaussian:
        weighted = root[..., None] ** 2 * u.loadings
        precision += np.tensordot(pairs, weighted.mT @ u.loadings, 1).swapaxes(1, 2).reshape(width, width)
    else:
        for _, block in scaled_blocks(root, root):
            precision += blas.ssyrk(1, block, trans=True, lower=True)  # L = I + W' diag(N a) W
    if recordings > 1:
        for h in range(recordings):
            differences = (np.eye(recordings, dtype=np.float32)[: h + 1, h, None] - shares[: h + 1]) * counts[h]
            for k, packed in enumerate(differences @ u.grams):
                precision[rank + h * u.rank :, rank + k * u.rank :][: u.rank, : u.rank] += unpack(packed, u.rank)
    without_z = first - shares[..., None] * ((1 - a) * pooled)  # F_h − N_h d² a F
    linear = [v_rows @ (a * pooled).ravel(), (without_z.reshape(recordings, -1) @ u_rows.T).ravel()]
    factor = lapack.dpotrf(precision, lower=True)[0]
    w = lapack.dpotrs(factor, np.concatenate(linear), lower=True)[0].astype(np.float32)

    # s = A w + d² a F + noise of variance d² a, where A = [v 0] − diag(N d² a) W.
    variance = np.ascontiguousarray(d**2 * a)
    mean = np.ascontiguousarray(variance * pooled)
    whitener = np.asfortranarray(lapack.dtrtri(factor, lower=True)[0], np.float32)
    if by_gaussian:
        covariances = np.tensordot(pairs, (whitener.T @ whitener).reshape(2 * (recordings, u.rank)), ((0, 1), (0, 2)))
        mean += (a - 1) * np.vecdot(u.loadings, shares.T[:, None] @ w.reshape(recordings, -1))
        return mean, variance + (a - 1) ** 2 * np.vecdot(u.loadings @ covariances, u.loadings)
    for rows, block in scaled_blocks(a, a - 1):
        mean.ravel()[rows] += block @ w
        spread = blas.strmm(1, whitener, block, side=1, lower=True, trans_a=True, overwrite_b=True)
        variance.ravel()[rows] += np.einsum("rw,rw->r", spread, spread)
    return mean, variance


def enrol(jfa: Jfa, counts: Floats, first: Floats) -> Speaker:
    """From the joint posterior of x, y and z, given N (H, C) and F (H, CD) of the speaker's recordings."""
    if len(counts) > MAX_JOINT_RECORDINGS:
        starts = np.arange(MAX_JOINT_RECORDINGS) * len(counts) // MAX_JOINT_RECORDINGS
        counts, first = np.add.reduceat(counts, starts), np.add.reduceat(first, starts)
    mean, variance = _joint_posterior(jfa, jfa.v.rank, jfa.d, counts, jfa.whiten(counts, first))
    return Speaker(mean / jfa.scale, variance / jfa.scale**2)


def update(jfa: Jfa, prior: Speaker, counts: Floats, white: Floats) -> Speaker:
    """One step of the recursion of §3.1: the diagonal posterior is the prior for one more recording.

    `counts` is (1, C), and `white` the recording's F after `jfa.whiten`.
    """
    centred = white.reshape(1, *prior.mean.shape) - counts[..., None] * (prior.mean * jfa.scale)
    mean, variance = _joint_posterior(jfa, 0, np.sqrt(prior.variance) * jfa.scale, counts, centred)
    return Speaker(prior.mean + mean / jfa.scale, variance / jfa.scale**2)


def enrol_recursively(jfa: Jfa, counts: Floats, first: Floats) -> Speaker:
    speaker = enrol(jfa, counts[:1], first[:1])
    for row in range(1, len(counts)):
        one = slice(row, row + 1)
        speaker = update(jfa, speaker, counts[one], jfa.whiten(counts[one], first[one]))
    return speaker


@dataclass(frozen=True)
class ModelTerms:
    """What the likelihood needs of K speakers, computed once for all tests."""

    means: Floats  # (K, CD): E[s]
    energies: Floats  # (K, C): E[s]² + diag Cov(s), summed over each Gaussian's dimensions
    projected: Floats  # (C, K × channel factors): each u_c' E[s_c]


def model_terms(jfa: Jfa, speakers: Sequence[Speaker], uncertainty: bool = True, relative: bool = False) -> ModelTerms:
    """`uncertainty` is the correction for short enrolment (§3.2). Without it, E[s] is taken to be exact.

    If it is `relative`, the likelihood at s = m is corrected likewise, for the variance of the prior.
    """
    means = np.array([speaker.mean * jfa.scale for speaker in speakers], np.float32)  # (K, C, D)
    energies = np.einsum("kcd,kcd->kc", means, means)
    if uncertainty:
        energies += [np.einsum("cd,cd->c", speaker.variance, jfa.scale**2) for speaker in speakers]
        energies -= jfa.prior_energies if relative else 0
    projected = means.transpose(1, 0, 2) @ jfa.u.loadings
    return ModelTerms(means.reshape(len(means), -1), energies, projected.reshape(len(projected), -1))


@dataclass(frozen=True)
class UtteranceTerms:
    """What the likelihood needs of U tests, computed once for all speakers."""

    counts: Floats  # (U, C)
    first: Floats  # (U, CD), whitened
    whiteners: Floats  # (U, channel factors, channel factors): l^(−½)', where l = I + u' N u
    evidence: Floats  # (U, 1, channel factors): l^(−½) u' F
    frames: Floats  # (U, 1)


def utterance_terms(jfa: Jfa, counts: Floats, first: Floats) -> UtteranceTerms:
    white = jfa.whiten(counts, first).reshape(len(counts), -1)
    inverses = [lapack.dtrtri(jfa.u.factorise(packed), lower=True)[0].T for packed in counts @ jfa.u.grams]
    whiteners = np.array(inverses, np.float32)
    evidence = (white @ jfa.u.matrix)[:, None] @ whiteners
    return UtteranceTerms(counts, white, whiteners, evidence, counts.sum(axis=1, keepdims=True))


def score(tests: UtteranceTerms, models: ModelTerms) -> Floats:
    """(U, K): the log-likelihood with x integrated out, less its value at s = m, for each frame (§3.2).

    F·E[s] − ½ N·(E[s]² + diag Cov(s)) + ½ |l^(−½) u' (F − N E[s])|² − ½ |l^(−½) u' F|²
    """
    shifts = (tests.counts @ models.projected).reshape(len(tests.counts), len(models.means), -1) @ tests.whiteners
    channel = np.vecdot(shifts, 0.5 * shifts - tests.evidence)
    return (tests.first @ models.means.T - 0.5 * (tests.counts @ models.energies.T) + channel) / tests.frames
