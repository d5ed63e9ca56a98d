"""A start for the EM of subspace.py: the principal subspace of g = F / √(N + 1), by a randomised SVD.

The scaling is that of Travadi and Narayanan (2016). It gives g about the same noise everywhere, and the mean
N / √(N + 1) T w. A pass over the data multiplies a basis by Σ g g'. It inverts nothing, so it costs a quarter of an
iteration of EM, which from a random start does little more.

The columns of T span the principal axes, but must not lie along them. The offset between two sources is such an axis.
Given a coordinate of its own, PLDA's diagonal residual learns that no speaker varies in it, and so magnifies again what
source normalisation has shrunk. The basis therefore keeps the random orientation that it starts with.
"""

from dataclasses import dataclass

import numpy as np

from srekit.arrays import Floats
from srekit.maths.subspace import Subspace, add_product

LEAST_GAIN = 1e-6  # of a Gaussian that drew no frames
LEAST_VARIANCE = 1e-6  # along an axis, of the greatest; float32 cannot tell less from none


@dataclass
class Sketch:
    """Sums over utterances, in which z is g along the basis."""

    cross: Floats  # (CD, R): g z'
    second: Floats  # (R, R): z z'
    gains: Floats  # (C,): N² / (N + 1)
    utterances: float

    @classmethod
    def zeros(cls, basis: Subspace) -> "Sketch":
        cross = np.zeros(basis.matrix.shape, np.float32)
        return cls(cross, np.zeros((basis.rank, basis.rank)), np.zeros(len(basis.loadings)), 0)


def accumulate(basis: Subspace, counts: Floats, first: Floats, sketch: Sketch) -> None:
    """Add a batch of N (U, C) and F (U, CD) to `sketch`."""
    scaled = (first.reshape(*counts.shape, -1) / np.sqrt(counts + 1)[:, :, None]).reshape(first.shape)
    along = scaled @ basis.matrix
    add_product(sketch.cross, scaled, along)
    sketch.second += along.T @ along
    sketch.gains += (counts**2 / (counts + 1)).sum(axis=0)
    sketch.utterances += len(counts)


def whitened(matrix: Floats, gram: Floats) -> Floats:
    """Multiply `matrix` (CD, R) by the symmetric inverse root of `gram` (R, R), which does not turn its columns."""
    variances, axes = np.linalg.eigh(gram.astype(np.float64))
    root = axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE * variances[-1])) @ axes.T
    return matrix @ root.astype(np.float32)


def next_basis(basis: Subspace, sketch: Sketch) -> Subspace:
    """Return a basis whose span is nearer to that of the principal axes than the orthonormal `basis` is.

    The unwanted axes have variances from zero to about the least of the wanted. Subtracting half of that centres them
    on zero, so that they fade sooner.
    """
    shift = np.float32(np.linalg.eigvalsh(sketch.second)[0] / 2)
    return Subspace(sketch.cross.reshape(basis.loadings.shape) - shift * basis.loadings)


def orthonormal(basis: Subspace) -> Subspace:
    return Subspace(whitened(basis.matrix, basis.matrix.T @ basis.matrix).reshape(basis.loadings.shape))


def loadings(sketch: Sketch) -> Subspace:
    """Return T from the last pass: Nyström's factor of the covariance of g, over each Gaussian's mean gain."""
    gains = np.sqrt(np.maximum(sketch.gains, LEAST_GAIN)).astype(np.float32)
    factor = whitened(sketch.cross, sketch.second)
    return Subspace(factor.reshape(len(gains), -1, len(sketch.second)) / gains[:, None, None])
