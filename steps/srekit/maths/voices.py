"""Telling the voices of a recording apart, from a vector for each window of its speech and from its cepstra.

Windows are clustered into 2, 3, ... voices. Each proposal is resegmented frame by frame, and holds if its voices are
unlike each other. Their similarity is the mean cosine between two voices' windows, over that within each. A window's
noise cancels in this ratio, so one limit serves i-vectors and networks alike.

scipy.cluster and scipy.ndimage are not used, since importing them would be a tenth of the time of verify.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srekit.arrays import Floats, Ints

WINDOW = 150  # frames; each window shares about half of them with the next
MOST_CLUSTERED = 1500  # windows, since Ward's method is quadratic; resegmentation places the others
ITERATIONS = 4
PRIOR_FRAMES = 200  # that draw a voice's covariance towards the recording's
MOST_EVIDENCE = 4  # the log-likelihood that one frame may hold against a voice
SMOOTHING = 60  # frames
VECTOR_WEIGHT = 8  # of a window's cosine, against a frame's log-likelihood
PURITY = 0.8  # a window stands for a voice that has this share of its frames
LEAST_WINDOWS = 3  # of a voice that is found untold
MARGIN = 0.2  # over the smaller voice's windows: it is added to the cosine between two, which clustering chose low
# Over their number, this is added to a similarity: a short vector says more of the words than the voice.
FEW_DIMENSIONS = 6
PATIENCE = 2  # how many more voices are tried after the last proposal that held
LEAST_FRAMES = LEAST_WINDOWS * WINDOW  # fewer cannot hold two such voices
TINY = 1e-3


def unit(vectors: Sequence[Floats]) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), TINY**4)


def windows_of(frames: int) -> list[slice]:
    """Return evenly spaced windows, and at least one."""
    last = max(frames - WINDOW, 0)
    starts = np.linspace(0, last, round(2 * last / WINDOW) + 1, dtype=int)
    return [slice(start, min(start + WINDOW, frames)) for start in starts]


def moving_mean(values: Floats, size: int, ends: Any = "symmetric") -> Floats:
    """Average (rows, columns) over the rows around each. Beyond the `ends`, they are padded as NumPy does it."""
    sums = np.pad(values, [(size // 2 + 1, (size - 1) // 2), (0, 0)], ends).cumsum(axis=0, dtype=float)
    return (sums[size:] - sums[:-size]) / size


def ward(points: Floats, count: int) -> Ints:
    """Return each point's cluster by Ward's method.

    Two clusters that are each other's nearest are sure to merge at some time. So a round merges all such pairs but the
    count - 1 dearest, which may be those that the method stops short of.
    """
    labels = np.arange(len(points))
    while len(sizes := np.bincount(labels)) > count:
        means = (np.bincount(labels, axis) / sizes for axis in points.T)
        costs = sum((axis - axis[:, None]) ** 2 for axis in means) / np.add.outer(1 / sizes, 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        clusters = np.arange(len(sizes))
        nearest = costs.argmin(axis=1)
        mutual = clusters[(nearest[nearest] == clusters) & (nearest < clusters)]
        merging = mutual[costs.min(axis=1)[mutual].argsort()[: max(1, len(mutual) - count + 1)]]
        clusters[merging] = nearest[merging]
        labels = np.unique(clusters, return_inverse=True)[1][labels]
    return labels


def _apart(values: Floats) -> Floats:
    """Return, for each window, the sum over all the windows that do not overlap it."""
    return values.sum(axis=0) - 3 * moving_mean(values, 3, "constant")


@dataclass(frozen=True)
class Speech:
    vectors: Floats  # (windows, R), of unit length
    centres: Ints  # (windows,) the middle frame of each
    cepstra: Floats  # (frames, D), not normalised, since a voice's spectrum and channel both tell it from another

    @classmethod
    def joined(cls, parts: Sequence["Speech"]) -> "Speech":
        starts = np.cumsum([0, *(len(part.cepstra) for part in parts)])
        centres = np.concatenate([part.centres + start for part, start in zip(parts, starts, strict=False)])
        return cls(np.vstack([part.vectors for part in parts]), centres, np.vstack([part.cepstra for part in parts]))

    def cosines(self, members: Floats) -> tuple[Floats, Floats]:
        """(windows, K) of 0 or 1 → the mean cosine of each window with each voice, and of each voice with each."""
        sums = np.column_stack([np.vecdot(self.vectors, _apart(self.vectors * own[:, None])) for own in members.T])
        counts = _apart(members)
        return sums / np.maximum(counts, 1), members.T @ sums / np.maximum(members.T @ counts, 1)

    def _log_likelihoods(self, own: Floats, overall: Floats) -> Floats:
        """Return that of every frame, under a full Gaussian that is fitted to one voice's cepstra."""
        mean = own.sum(axis=0) / max(len(own), 1)
        covariance = ((own - mean).T @ (own - mean) + PRIOR_FRAMES * overall) / (len(own) + PRIOR_FRAMES)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).astype(np.float32)
        white = (self.cepstra - mean) @ whitening.T
        return np.log(whitening.diagonal()).sum() - np.vecdot(white, white) / 2

    def split(self, count: int) -> tuple[Ints, Floats]:
        """Return the voice of each frame, and which windows stand for each of the voices, (windows, count)."""
        step = 1 + len(self.vectors) // MOST_CLUSTERED
        centred = self.vectors - self.vectors.mean(axis=0)
        axes = np.linalg.svd(centred[::step], full_matrices=False)[2][: count - 1]
        points = centred @ axes.T
        points += 3 * moving_mean(points, 3)  # a window counts twice as much as each neighbour
        members: Floats = np.zeros((len(self.vectors), count))
        members[::step] = np.eye(count)[ward(points[::step], count)]

        frames = np.arange(len(self.cepstra))
        overall = np.cov(self.cepstra.T) + TINY * np.eye(self.cepstra.shape[1])
        for iteration in range(ITERATIONS):
            to_voices, between = self.cosines(members)
            to_voices -= between.diagonal() / 2  # so the greatest is that of the nearest mean
            nearness = np.array([np.interp(frames, self.centres, own) for own in to_voices.T])  # (count, frames)
            if iteration == 0:
                labels = nearness.argmax(axis=0)
            fits = np.array([self._log_likelihoods(self.cepstra[labels == voice], overall) for voice in range(count)])
            fits = np.maximum(fits - fits.max(axis=0), -MOST_EVIDENCE)
            fits = moving_mean(moving_mean(fits.T, SMOOTHING), SMOOTHING).T
            labels = (VECTOR_WEIGHT * nearness + fits).argmax(axis=0)
            members = 1.0 * (moving_mean(np.eye(count)[labels], WINDOW)[self.centres] > PURITY)
        return labels, members

    def similarity(self, members: Floats) -> float:
        """Return that of the two voices which are most alike: near 1 if they are one, and near 0 if unrelated."""
        sizes = members.sum(axis=0)
        between = self.cosines(members)[1]
        if sizes.min() < LEAST_WINDOWS or between.diagonal().min() < TINY:
            return np.inf
        lengths = np.sqrt(between.diagonal())
        ratios = (between + MARGIN / np.minimum.outer(sizes, sizes)) / np.outer(lengths, lengths)
        return ratios[np.triu_indices(len(sizes), 1)].max() + FEW_DIMENSIONS / self.vectors.shape[1]

    def find_voices(self, limit: float) -> Ints:
        """Return the voice of each frame, for the most voices whose similarity is under the limit."""
        labels = np.zeros(len(self.cepstra), int)
        count = 2
        while count <= min(labels.max() + 1 + PATIENCE, len(self.vectors) / LEAST_WINDOWS):
            proposed, members = self.split(count)
            if self.similarity(members) < limit:
                labels = proposed
            count += 1
        return labels
