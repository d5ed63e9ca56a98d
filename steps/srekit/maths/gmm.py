"""Diagonal Gaussian mixtures: likelihoods, Baum-Welch statistics and EM."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from operator import add, iadd

import numpy as np
from scipy.sparse import csc_array

from srekit.arrays import Floats, Ints

BLOCK_FRAMES = 384  # whose densities stay in the cache
SPARSE_FRAMES = 2048  # whose posteriors are summed at once
CHUNK_FRAMES = 8192  # a thread's share; fixed, so that the thread count cannot change a sum
LOG_FLOOR = np.float32(-40)  # smaller posteriors are raised to this, since products with denormals are slow
BEAM = np.float32(10)  # statistics leave out posteriors this many nats under the best: about 1e-4 of a frame in all
SPARSE_FROM = 512  # Gaussians; of fewer, too large a share is within the beam for that to save time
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
    def packed(self) -> Floats:
        """(1 + 2D, C), such that [1, x, x²] @ packed is the log of each weighted density."""
        constant = np.log(self.weights) - 0.5 * (
            np.log(2 * np.pi * self.variances) + self.means**2 / self.variances
        ).sum(axis=1)
        rows = np.vstack([constant, (self.means / self.variances).T, -0.5 / self.variances.T])
        return np.ascontiguousarray(rows, np.float32)

    @cached_property
    def whitening(self) -> tuple[Floats, Floats]:
        """The means, and the inverse standard deviations, in float32."""
        return self.means.astype(np.float32), (self.variances**-0.5).astype(np.float32)


@dataclass(frozen=True)
class GmmStats:
    moments: Floats  # (C, 1 + 2D): sums of posterior × [1, x, x²]
    log_likelihood: float

    @property
    def frames(self) -> float:
        return float(self.moments[:, 0].sum())

    def __add__(self, other: "GmmStats") -> "GmmStats":
        return GmmStats(self.moments + other.moments, self.log_likelihood + other.log_likelihood)


def _pieces(rows: Floats, most: int) -> Iterator[Floats]:
    """Of about equal size, and at least one."""
    count = max(1, math.ceil(len(rows) / most))
    return (rows[len(rows) * piece // count : len(rows) * (piece + 1) // count] for piece in range(count))


def _powers(frames: Floats) -> Floats:
    """(T, D) → (T, 1 + 2D): [1, x, x²]."""
    return np.concatenate([np.ones((len(frames), 1)), frames, frames * frames], axis=1, dtype=np.float32)


def _weighted_densities(gmm: Gmm, powers: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each block: the log of each weighted density (T, C), and each frame's highest (T, 1).

    The blocks share one array, which so stays in the cache.
    """
    room = np.empty((min(len(powers), BLOCK_FRAMES), len(gmm.weights)), np.float32)
    for block in _pieces(powers, BLOCK_FRAMES):
        logs = np.matmul(block, gmm.packed, out=room[: len(block)])
        yield logs, logs[np.arange(len(logs)), logs.argmax(axis=1), None]  # a third of the time that `max` takes


def _all_posteriors(gmm: Gmm, powers: Floats) -> Iterator[tuple[Floats, Floats]]:
    """For each block: the posteriors (T, C), and the frames' log-likelihoods (T,)."""
    for logs, peak in _weighted_densities(gmm, powers):
        logs -= peak
        shares = np.exp(logs.clip(LOG_FLOOR, np.float32(0), out=logs), out=logs)
        total = np.einsum("tc->t", shares)[:, None]
        yield shares * (1 / total), (peak + np.log(total))[:, 0]


def _places_above(values: Floats, least: Floats) -> Ints:
    """`np.flatnonzero(values >= least)`, for few places. Looking at eight flags at a time halves its cost."""
    words = np.zeros(math.ceil(values.size / 8), np.uint64)
    np.greater_equal(values, least, out=words.view(bool)[: values.size].reshape(values.shape))
    marked = np.flatnonzero(words != 0)
    within = np.flatnonzero(words.take(marked).view(bool))
    return marked.take(within >> 3) << 3 | within & 7


def _main_posteriors(gmm: Gmm, powers: Floats) -> tuple[csc_array, Floats]:
    """Those within the beam as a sparse matrix (C, T), and the frames' log-likelihoods (T,).

    Only the search runs block by block, while the densities are in the cache. The rest is done once for all.
    """
    components, found, passed = len(gmm.weights), [], 0
    for logs, peak in _weighted_densities(gmm, powers):
        kept = _places_above(logs, peak - BEAM)
        found.append((passed + kept, logs.take(kept), peak[:, 0]))
        passed += logs.size
    places, logs, peak = map(np.concatenate, zip(*found, strict=True))
    frame, starts = places // components, np.searchsorted(places, components * np.arange(len(powers) + 1))
    shares = np.exp(logs - peak.take(frame))
    total = np.add.reduceat(shares, starts[:-1])
    shares /= total.take(frame)
    return csc_array((shares, places - components * frame, starts), (components, len(powers))), peak + np.log(total)


def log_likelihoods(gmm: Gmm, frames: Floats) -> Floats:
    """(T, D) → (T,)"""
    return np.concatenate([likelihoods for _, likelihoods in _all_posteriors(gmm, _powers(frames))])


def posteriors(gmm: Gmm, frames: Floats) -> Iterator[Floats]:
    """(T, D) → successive blocks of (T, C)."""
    return (shares for shares, _ in _all_posteriors(gmm, _powers(frames)))


def _moments(gmm: Gmm, frames: Floats, order: int) -> Iterator[tuple[Floats, Floats]]:
    """For each piece of the frames: sums of posterior × [1, x, x²] up to `order`, and the log-likelihoods."""
    width, sparse = 1 + order * frames.shape[1], len(gmm.weights) >= SPARSE_FROM
    for powers in map(_powers, _pieces(frames, SPARSE_FRAMES if sparse else BLOCK_FRAMES)):
        if sparse:
            shares, likelihoods = _main_posteriors(gmm, powers)
            yield shares @ powers[:, :width], likelihoods
        else:
            ((dense, likelihoods),) = _all_posteriors(gmm, powers)
            yield dense.T @ powers[:, :width], likelihoods


def accumulate(gmm: Gmm, frames: Floats) -> GmmStats:
    """E-step."""
    moments, log_likelihood = np.zeros(gmm.packed.shape[::-1]), 0.0
    for block, frame_likelihoods in _moments(gmm, frames, order=2):
        moments += block
        log_likelihood += float(frame_likelihoods.sum(dtype=np.float64))
    return GmmStats(moments, log_likelihood)


def baum_welch(gmm: Gmm, frames: Floats, order: int) -> Floats:
    """(C, 1 + order × D): N, then F and (for order 2) S, centred on the means and whitened by the variances.

    One utterance is few enough blocks to be summed in float32.
    """
    moments, dim = reduce(iadd, (block for block, _ in _moments(gmm, frames, order))), frames.shape[1]
    (counts, first, second), (means, scales) = np.hsplit(moments, [1, 1 + dim]), gmm.whitening
    centred = first - counts * means
    if order == 2:
        second[:] = (second - means * (first + centred)) * scales**2
    np.multiply(centred, scales, out=first)
    return moments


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
                chunks = np.split(sample, range(CHUNK_FRAMES, len(sample), CHUNK_FRAMES))
                stats = reduce(add, pool.map(partial(_accumulate_rows, gmm, frames), chunks))
                gmm = maximise(gmm, stats)
                if batch:
                    order = np.roll(order, -len(sample))
    return gmm
