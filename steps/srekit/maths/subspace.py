"""Factor analysis of Baum-Welch statistics: a supervector is m + T w, with w standard normal (McLaren, eq. 1).

Statistics are centred on m and whitened, so the posterior of w has precision L = I + Σ_c N_c T_c' T_c and mean
L⁻¹ T' F. Symmetric matrices are kept as packed triangles, which halves the large products, and those are taken
in float32 over a batch of utterances. So is the E-step's inverse of L. The other factorisations are in float64.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from srekit.arrays import Floats

RIDGE = 1e-6  # keeps the M-step solvable for a Gaussian that drew no frames


def pack(symmetric: Floats) -> Floats:
    """(R, R) → (R (R + 1) / 2,): the lower triangle, column by column."""
    return (lapack.strttp if symmetric.dtype == np.float32 else lapack.dtrttp)(symmetric, uplo="L")[0]


def unpack_lower(packed: Floats, rank: int) -> Floats:
    return lapack.dtpttr(rank, packed, uplo="L")[0] if rank else np.zeros((0, 0))


def unpack(packed: Floats, rank: int) -> Floats:
    lower = unpack_lower(packed, rank)
    return lower + np.tril(lower, -1).T


def invert_lower(factor: Floats) -> Floats:
    """Invert a float32 lower triangle, overwriting it. Halving turns most of the work into products."""
    if (half := len(factor) // 2) <= 32:
        return lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    top, bottom = invert_lower(factor[:half, :half]), invert_lower(factor[half:, half:])
    corner = blas.strmm(1, top, factor[half:, :half], side=1, lower=True)
    factor[:half, :half], factor[half:, half:] = top, bottom
    factor[half:, :half] = blas.strmm(-1, bottom, corner, lower=True, overwrite_b=True)
    return factor


def add_product(total: Floats, left: Floats, right: Floats) -> None:
    """total += left' right in float32, with no temporary the size of `total`."""
    if total.size:
        blas.sgemm(1, right.T, left.T, beta=1, c=total.T, trans_b=True, overwrite_c=True)


@dataclass(frozen=True)
class Subspace:
    loadings: Floats  # (C, D, R) float32

    @property
    def rank(self) -> int:
        return self.loadings.shape[2]

    @property
    def matrix(self) -> Floats:
        """(CD, R)"""
        components, dim, rank = self.loadings.shape
        return self.loadings.reshape(components * dim, rank)

    @cached_property
    def grams(self) -> Floats:
        """(C, packed R): each T_c' T_c."""
        grams = np.empty((len(self.loadings), self.rank * (self.rank + 1) // 2), np.float32)
        if self.rank:  # JFA may have no speaker factors, and LAPACK takes no empty matrix
            for gram, block in zip(grams, self.loadings, strict=True):
                gram[:] = pack(blas.ssyrk(1, block.T, lower=True))
        return grams

    def factorise(self, packed: Floats) -> Floats:
        """The lower Cholesky factor of L, from one row of `counts @ grams`."""
        precision = unpack_lower(packed, self.rank)
        precision.T.flat[:: self.rank + 1] += 1
        return lapack.dpotrf(precision, lower=True, overwrite_a=True, clean=False)[0]


def random_subspace(components: int, dim: int, rank: int, scale: float, rng: np.random.Generator) -> Subspace:
    """A start for EM, under which each whitened mean has standard deviation `scale`."""
    return Subspace(
        rng.standard_normal((components, dim, rank), np.float32) * np.float32(scale / np.sqrt(max(rank, 1)))
    )


def posterior_means(subspace: Subspace, counts: Floats, first: Floats) -> Floats:
    """N (U, C) and F (U, CD) → E[w] (U, R): the i-vectors."""
    means = (first @ subspace.matrix).astype(np.float64)
    if not subspace.rank:
        return means
    for mean, packed in zip(means, counts @ subspace.grams, strict=True):
        mean[:] = lapack.dpotrs(subspace.factorise(packed), mean, lower=True)[0]
    return means


@dataclass(frozen=True)
class Posteriors:
    means: Floats  # (U, R) float32
    moments: Floats  # (U, packed R) float32: E[w w']
    explained: float  # Σ ½ E[w]' L E[w]
    log_determinant: float  # Σ ½ log |L|


def posteriors(subspace: Subspace, counts: Floats, first: Floats) -> Posteriors:
    means = first @ subspace.matrix  # each row turns from T' F into E[w],
    moments = counts @ subspace.grams  # and each of these from L − I into E[w w']
    explained = log_determinant = 0.0
    if not subspace.rank:
        return Posteriors(means, moments, explained, log_determinant)
    for row, packed in zip(means, moments, strict=True):
        precision = lapack.stpttr(subspace.rank, packed, uplo="L")[0]
        precision.T.flat[:: subspace.rank + 1] += 1
        factor = lapack.spotrf(precision, lower=True, overwrite_a=True, clean=False)[0]
        mean = lapack.spotrs(factor, row, lower=True)[0]
        explained += 0.5 * float(row.astype(np.float64) @ mean)
        log_determinant += float(np.log(factor.diagonal(), dtype=np.float64).sum())
        row[:] = mean
        covariance = lapack.slauum(invert_lower(factor), lower=True, overwrite_c=True)[0]
        packed[:] = pack(blas.ssyr(1, row, a=covariance, lower=True, overwrite_a=True))
    return Posteriors(means, moments, explained, log_determinant)


@dataclass
class SubspaceStats:
    """What the M-step needs. The two large sums gain one float32 term a batch, not one an utterance."""

    weighted: Floats  # (C, packed R): Σ N_c E[w w']
    cross: Floats  # (CD, R): Σ F E[w]'
    second: Floats  # (packed R,): Σ E[w w']
    utterances: float
    frames: float
    log_likelihood: float  # over its value at T = 0

    @classmethod
    def zeros(cls, subspace: Subspace) -> "SubspaceStats":
        packed = subspace.rank * (subspace.rank + 1) // 2
        weighted = np.zeros((len(subspace.loadings), packed), np.float32)
        return cls(weighted, np.zeros(subspace.matrix.shape, np.float32), np.zeros(packed), 0, 0, 0)


def accumulate(subspace: Subspace, counts: Floats, first: Floats, stats: SubspaceStats) -> None:
    """E-step: add a batch of N (U, C) and F (U, CD) to `stats`."""
    factors = posteriors(subspace, counts, first)
    add_product(stats.weighted, counts, factors.moments)
    add_product(stats.cross, first, factors.means)
    stats.second += factors.moments.sum(axis=0, dtype=np.float64)
    stats.utterances += len(counts)
    stats.frames += float(counts.sum(dtype=np.float64))
    stats.log_likelihood += factors.explained - factors.log_determinant


def maximise(stats: SubspaceStats, minimum_divergence: bool = True) -> Subspace:
    """M-step: maximum likelihood, then the change of basis that makes the factors' second moment I again."""
    rank = stats.cross.shape[1]
    cross = stats.cross.reshape(len(stats.weighted), -1, rank)
    loadings = np.empty_like(cross)
    for component, packed in enumerate(stats.weighted):
        weighted = unpack_lower(packed, rank)
        weighted.T.flat[:: rank + 1] += RIDGE * (1 + weighted.diagonal().mean())
        loadings[component] = lapack.dposv(weighted, cross[component].T, lower=True, overwrite_a=True)[1].T
    if minimum_divergence:
        basis = np.linalg.cholesky(unpack(stats.second / stats.utterances, rank)).astype(np.float32)
        loadings = (loadings.reshape(-1, rank) @ basis).reshape(loadings.shape)
    return Subspace(loadings)
