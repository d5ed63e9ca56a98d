"""Diagonal Gaussian mixtures: likelihoods, Baum-Welch statistics and EM."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add, iadd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from srekit.arrays import LANES, Floats, Ints
from srekit.errors import SrekitError

BLOCK_FRAMES = 2048  # whose posteriors are summed in float32
CHUNK_FRAMES = 8192  # a thread's share; fixed, so that the thread count cannot change a sum
BEAM = 10  # statistics leave out posteriors this many nats under the best: about 1e-4 of a frame in all
LARGE = 512  # Gaussians; fewer may have been trained on so little data that the least posteriors count
VARIANCE_FLOOR = 1e-3  # of the data's variance
MIN_OCCUPANCY = 3.0  # frames that a Gaussian needs to be re-estimated
SPLIT_OFFSET = 0.5  # standard deviations
SPLIT_ITERATIONS = 4


@dataclass(frozen=True)
class Gmm:
    weights: Floats  # (C,)
    means: Floats  # (C, D)
    variances: Floats  # (C, D)

    @cached_property
    def whitening(self) -> Floats:
        """(2, C, D): the scale and the offset that make each Gaussian standard."""
        scales = self.variances**-0.5
        return np.ascontiguousarray([scales, -self.means * scales], np.float32)

    @cached_property
    def heights(self) -> Floats:
        """(C,): the log of each weighted density at its mean."""
        return (np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances).sum(axis=1)).astype(np.float32)


@dataclass(frozen=True)
class GmmStats:
    moments: Floats  # (C, 1 + 2D): sums of posterior × [1, x, x²]
    log_likelihood: float

    @property
    def frames(self) -> float:
        return float(self.moments[:, 0].sum())

    def __add__(self, other: "GmmStats") -> "GmmStats":
        return GmmStats(self.moments + other.moments, self.log_likelihood + other.log_likelihood)


def weighted_sums(gmm: Gmm, frames: Floats, *values: Floats) -> tuple[Floats, Floats]:
    """Return each Gaussian's sums of posterior × [1, values], and the frames' log-likelihoods (T,)."""
    from srekit.kernels import align

    _, components, dim = gmm.whitening.shape
    if frames.shape[1] != dim:
        sizes = f"the features have {frames.shape[1]} dimensions with deltas, the UBM {dim}"
        raise SrekitError(f"{sizes}; give features like those that trained it, and the same features.delta_order")
    width = 1 + sum(columns.shape[1] for columns in values)
    rows = np.zeros((len(frames), width + -width % LANES), np.float32)
    np.concatenate([np.ones((len(frames), 1), np.float32), *values], axis=1, out=rows[:, :width])
    sums = np.zeros((components, rows.shape[1]), np.float32)
    likelihoods = np.empty(len(frames), np.float32)
    least = np.exp(-BEAM) if components >= LARGE else 0
    align(frames.astype(np.float32, copy=False), gmm.whitening, gmm.heights, least, rows, sums, likelihoods)
    return sums[:, :width], likelihoods


def _blocks(frames: NDArray[Any], size: int = BLOCK_FRAMES) -> list[NDArray[Any]]:
    return np.split(frames, range(size, len(frames), size))


def log_likelihoods(gmm: Gmm, frames: Floats) -> Floats:
    """(T, D) → (T,)"""
    return weighted_sums(gmm, frames)[1]


def posteriors(gmm: Gmm, frames: Floats) -> Iterator[Floats]:
    """(T, D) → successive blocks of (T, C). Each frame's posteriors are summed into a column of its own."""
    return (weighted_sums(gmm, block, np.eye(len(block)))[0][:, 1:].T for block in _blocks(frames, 63))


def accumulate(gmm: Gmm, frames: Floats) -> GmmStats:
    """E-step."""
    sums = (weighted_sums(gmm, block, block, block**2) for block in _blocks(frames))
    return reduce(add, (GmmStats(moments.astype(float), likelihoods.sum(dtype=float)) for moments, likelihoods in sums))


def baum_welch(gmm: Gmm, frames: Floats, order: int) -> Floats:
    """(C, 1 + order × D): N, then F and (for order 2) S, centred on the means and whitened by the variances.

    One utterance is few enough blocks to be summed in float32.
    """
    sums = (weighted_sums(gmm, block, *[block, block**2][:order])[0] for block in _blocks(frames))
    counts, first, second = np.hsplit(reduce(iadd, sums), [1, 1 + frames.shape[1]])
    scales, offsets = gmm.whitening
    first = first * scales
    white = first + counts * offsets
    return np.hstack([counts, white, second * scales**2 + offsets * (first + white) if order == 2 else second])


def _variance_floor(variance: Floats) -> Floats:
    return VARIANCE_FLOOR * np.maximum(variance, 1e-3 * variance.mean() + 1e-9)  # a dimension may be constant


def maximise(gmm: Gmm, stats: GmmStats) -> Gmm:
    """M-step. A Gaussian that drew almost no frames keeps its mean and variance."""
    counts = np.maximum(stats.moments[:, :1], 1e-10)
    means, squares = np.hsplit(stats.moments[:, 1:] / counts, 2)
    overall_mean, overall_square = np.split(stats.moments[:, 1:].sum(axis=0) / counts.sum(), 2)
    variances = np.maximum(squares - means**2, _variance_floor(overall_square - overall_mean**2))
    fed = counts >= MIN_OCCUPANCY
    return Gmm(counts[:, 0] / counts.sum(), np.where(fed, means, gmm.means), np.where(fed, variances, gmm.variances))


def split(gmm: Gmm, components: int, rng: np.random.Generator) -> Gmm:
    """Reach `components` by halving the heaviest Gaussians, each along a random direction."""
    heaviest = np.argsort(-gmm.weights, kind="stable")[: components - len(gmm.weights)]
    dim = gmm.means.shape[1]
    offsets = SPLIT_OFFSET * np.sqrt(gmm.variances[heaviest]) * rng.standard_normal((len(heaviest), dim)) / dim**0.25
    weights, means = gmm.weights.copy(), gmm.means.copy()
    weights[heaviest] /= 2
    means[heaviest] -= offsets
    return Gmm(
        np.concatenate([weights, weights[heaviest]]),
        np.vstack([means, gmm.means[heaviest] + offsets]),
        np.vstack([gmm.variances, gmm.variances[heaviest]]),
    )


def _accumulate_rows(gmm: Gmm, frames: Floats, rows: Ints) -> GmmStats:
    return accumulate(gmm, frames.take(rows, axis=0))


def grow(
    frames: Floats, components: int, iterations: int, rng: np.random.Generator, threads: int = 1, batch: int = 0
) -> Gmm:
    """Train from one Gaussian by splitting, with `iterations` of EM at the full size.

    An iteration sees all the frames or, with a `batch`, the next so many of them. EM soon overfits frames that it sees
    again and again, so batches reach a better mixture for the same work. A smaller mixture sees a smaller sample.
    """
    order, full = rng.permutation(len(frames)), batch or len(frames)
    variance = frames[order[:full]].var(axis=0, dtype=np.float64)
    gmm = Gmm(np.ones(1), frames.mean(axis=0, dtype=np.float64)[None], (variance + _variance_floor(variance))[None])
    with ThreadPoolExecutor(threads) as pool:
        while (size := min(2 * len(gmm.weights), components)) > len(gmm.weights):
            gmm = split(gmm, size, rng)
            for _ in range(iterations if size == components else SPLIT_ITERATIONS):
                sample = order[: max(2 * CHUNK_FRAMES, full * size // components)]
                chunks = _blocks(sample, CHUNK_FRAMES)
                stats = reduce(add, pool.map(partial(_accumulate_rows, gmm, frames), chunks))
                gmm = maximise(gmm, stats)
                if batch:
                    order = np.roll(order, -len(sample))
    return gmm
