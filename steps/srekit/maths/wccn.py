"""Within-class covariance normalisation over any labelling of sources, and length normalisation (McLaren, §2.2, §4).

With one source this is WCCN. With sources by channel, by gender or by both it is SN-, GN- or GSN-WCCN.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.errors import SrekitError

EIGENVALUE_FLOOR = 1e-6  # of the mean eigenvalue


def class_sums(vectors: Floats, labels: Sequence[Hashable]) -> tuple[Floats, Ints]:
    """The sum (S, R) and the size (S,) of each class, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    index = np.array([numbers.setdefault(label, len(numbers)) for label in labels], int)
    sums = np.zeros((len(numbers), vectors.shape[1]))
    np.add.at(sums, index, vectors)
    return sums, np.bincount(index, minlength=len(numbers))


def _scatter_of_means(vectors: Floats, labels: Sequence[Hashable]) -> Floats:
    sums, sizes = class_sums(vectors, labels)
    return sums.T @ (sums / sizes[:, None])  # Σ N μ μ'


def within_scatter(centred: Floats, speakers: Sequence[Hashable], sources: Sequence[Hashable]) -> Floats:
    """S_W of eq. 7, for vectors centred on their global mean. A speaker in two sources counts once in each."""
    classes = list(zip(speakers, sources, strict=True))
    between = _scatter_of_means(centred, classes) - _scatter_of_means(centred, sources)  # eq. 6, summed over sources
    return centred.T @ centred - between


@dataclass(frozen=True)
class Wccn:
    """The one chain of transforms for training, enrolment and test vectors."""

    mean: Floats  # (R,)
    projection: Floats  # (R, R): B, with B B' = W⁻¹; after LDA it has fewer columns
    length_normalise: bool = True

    def __call__(self, vectors: Floats) -> Floats:
        if vectors.shape[1] != len(self.mean):
            raise SrekitError(f"a vector has {vectors.shape[1]} dimensions; give {len(self.mean)}, as in training")
        projected = (vectors - self.mean) @ self.projection
        if not self.length_normalise:
            return projected
        return projected / np.maximum(np.linalg.norm(projected, axis=1, keepdims=True), 1e-300)


def train_wccn(
    vectors: Floats, speakers: Sequence[Hashable], sources: Sequence[Hashable], shrinkage: float = 0
) -> tuple[Wccn, list[str]]:
    """Return the transform, and notes on what had to be done about scarce data.

    `shrinkage` draws W towards a multiple of I; at 1, the vectors are only centred and length-normalised.
    """
    dim, mean = vectors.shape[1], vectors.mean(axis=0, dtype=np.float64)
    within = within_scatter(vectors - mean, speakers, sources) / len(set(speakers))  # eq. 2
    freedom = len(vectors) - len(set(zip(speakers, sources, strict=True)))
    # Where a speaker's vectors are copies, `within` is rounding error, and the overall variance must set the scale.
    level, notes = max(np.trace(within) / dim, EIGENVALUE_FLOOR * float(vectors.var(axis=0).mean()), 1e-30), []
    if (needed := 1 - freedom / (2 * dim)) > shrinkage:
        shrinkage = needed
        notes.append(f"WCCN shrunk by {shrinkage:.2f}: {freedom} repeat utterances are few for {dim} dimensions")
    within = (1 - shrinkage) * within + shrinkage * level * np.eye(dim)
    values, axes = np.linalg.eigh(within)
    if flat := int((values < EIGENVALUE_FLOOR * level).sum()):
        notes.append(f"WCCN floored {flat} direction(s) in which no speaker varies")
    inverse = (axes / np.maximum(values, EIGENVALUE_FLOOR * level)) @ axes.T
    return Wccn(mean, np.linalg.cholesky(inverse)), notes


def add_lda(wccn: Wccn, vectors: Floats, speakers: Sequence[Hashable], sources: Sequence[Hashable], dim: int) -> Wccn:
    """Keep the `dim` directions in which speakers differ most, for how much each varies.

    With several sources, S_B and S_W are those of eqs. 6 and 7, which makes this source-normalised LDA.
    """
    white = (vectors - wccn.mean) @ wccn.projection
    axes = np.linalg.eigh(white.T @ white - within_scatter(white, speakers, sources))[1]
    return Wccn(wccn.mean, wccn.projection @ axes[:, ::-1][:, :dim])
