"""Sliding-window normalisation of cepstra, and their deltas."""

from functools import lru_cache, reduce
from operator import iadd

import numpy as np
from scipy.special import ndtri

from srekit.arrays import Floats, Ints
from srekit.frontend.windows import windows

BLOCK_FRAMES = 1024
BYTE = 255  # comparisons that can be counted in a uint8


@lru_cache(maxsize=1024)
def _normal_scores(count: int) -> Floats:
    return ndtri((np.arange(count) + 0.5) / count).astype(np.float32)


def _ranks(window: Floats) -> Ints:
    """(T, D) → the rank of each value in its column; of equal values the earlier ranks lower."""
    # Sorting floats stably is slow. Map each to an integer of the same order, with its position in the low bits.
    bits = (window.T + np.float32(0)).view(np.int32)  # adding 0 turns -0 into 0
    keys = np.ascontiguousarray(bits ^ ((bits >> 31) & 0x7FFFFFFF), np.int64) << 32 | np.arange(len(window))
    keys.sort()
    ranks = np.empty(window.size, np.uint16)
    ranks[(keys & 0xFFFFFFFF) * len(keys) + np.arange(len(keys))[:, None]] = np.arange(len(window), dtype=np.uint16)
    return ranks.reshape(window.shape)


def _centre_ranks(features: Floats, half: int) -> Ints:
    """(T, D) → (T − 2 half, D): the rank of each frame among the `half` before it and the `half` after.

    Each pair of frames is compared once. Where the later is lower, the earlier gains a rank and the later loses one.
    """
    dim, count = features.shape[1], len(features) - 2 * half
    ranks = np.full((count, dim), half, np.uint16)
    for start in range(0, count, BLOCK_FRAMES):
        block, flat = ranks[start : start + BLOCK_FRAMES].reshape(-1), features[start:].reshape(-1)
        for first in range(1, half + 1, BYTE):
            last = min(first + BYTE - 1, half)  # lags
            earlier, width = flat[(half - last) * dim :], last * dim + len(block)
            later = windows(earlier[first * dim :], width, dim)[: last - first + 1]  # a row for each lag
            falls = np.less(later, earlier[:width]).view(np.uint8)
            block += falls[:, last * dim :].sum(axis=0, dtype=np.uint8)
            skewed = windows(falls.reshape(-1)[(last - first) * dim :], len(block), width - dim)  # by the later frame
            block -= skewed[: len(falls)].sum(axis=0, dtype=np.uint8)
    return ranks


def warp(features: Floats, window: int) -> Floats:
    """Feature warping (Pelecanos and Sridharan): each value becomes the normal quantile of its rank in the window.

    The window holds window // 2 frames on either side, and stops sliding at the ends of the utterance.
    """
    features, half = np.ascontiguousarray(features, np.float32), window // 2
    width = 2 * half + 1
    if len(features) <= width:
        return _normal_scores(len(features))[_ranks(features)]
    first, last = _ranks(features[:width])[:half], _ranks(features[-width:])[half + 1 :]
    return _normal_scores(width).take(np.concatenate([first, _centre_ranks(features, half), last]))


def subtract_sliding_mean(features: Floats, window: int) -> Floats:
    """Kaldi's `apply-cmvn-sliding --center=true`."""
    width = min(window, len(features))
    sums = np.concatenate([np.zeros((1, features.shape[1])), np.cumsum(features, axis=0, dtype=np.float64)])
    starts = np.clip(np.arange(len(features)) - window // 2, 0, len(features) - width)
    return (features - (sums[starts + width] - sums[starts]) / width).astype(np.float32)


def append_deltas(features: Floats, order: int, window: int) -> Floats:
    """(T, D) → (T, D × (order + 1)): regression slopes over `window` frames, as in Kaldi's `add-deltas`."""
    half, frames, lags = window // 2, len(features), range(1, window // 2 + 1)
    scale = np.float32(2 * sum(lag**2 for lag in lags))
    level = features.take(np.arange(-half * order, frames + half * order), axis=0, mode="clip")
    columns = [features]
    for margin in range(half * (order - 1), -1, -half):
        length = frames + 2 * margin
        terms = (lag / scale * (level[half + lag :][:length] - level[half - lag :][:length]) for lag in lags)
        level = reduce(iadd, terms)
        columns.append(level[margin : margin + frames])
    return np.hstack(columns)
