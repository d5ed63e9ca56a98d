"""Sliding-window normalisation of cepstra, and their deltas."""

from functools import lru_cache, reduce
from operator import iadd

import numpy as np
from scipy.special import ndtri

from srekit.arrays import Floats


@lru_cache(maxsize=1024)
def _normal_scores(count: int) -> Floats:
    return ndtri((np.arange(count) + 0.5) / count).astype(np.float32)


def warp(features: Floats, window: int) -> Floats:
    """Feature warping (Pelecanos and Sridharan): each value becomes the normal quantile of its rank in the window.

    The window holds window // 2 frames on either side, and stops sliding at the ends of the utterance.
    """
    from srekit import kernels

    warped = np.empty(features.shape, np.float32)
    scores = _normal_scores(min(window // 2 * 2 + 1, len(features)))
    kernels.warp(features.astype(np.float32, copy=False), scores, warped)
    return warped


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
