"""A start for the EM of subspace.py: the principal axes of g = F / √(N + 1), by a randomised SVD.

The scaling is that of Travadi and Narayanan (2016). It gives g about the same noise everywhere, and the mean
N / √(N + 1) T w. A pass over the data multiplies a basis by Σ g g'. It inverts nothing, so it costs a quarter of an
iteration of EM, which from a random start does little more.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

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


def next_basis(basis: Subspace, sketch: Sketch) -> Subspace:
    """An orthonormal basis that is nearer to the principal axes.

    The unwanted axes have variances from zero to about the least of the wanted. Subtracting half of that centres them
    on zero, so that they fade sooner.
    """
    shift = np.float32(np.linalg.eigvalsh(sketch.second)[0] / 2)
    return orthonormal(Subspace(sketch.cross.reshape(basis.loadings.shape) - shift * basis.loadings))


def orthonormal(subspace: Subspace) -> Subspace:
    axes = qr(subspace.matrix, mode="economic", check_finite=False)[0]
    return Subspace(np.ascontiguousarray(axes).reshape(subspace.loadings.shape))


def loadings(sketch: Sketch) -> Subspace:
    """T from the last pass: Nyström's factor of the covariance of g, over each Gaussian's mean gain."""
    variances, axes = np.linalg.eigh(sketch.second)
    factor = sketch.cross @ (axes / np.sqrt(np.maximum(variances, LEAST_VARIANCE * variances[-1]))).astype(np.float32)
    gains = np.sqrt(np.maximum(sketch.gains, LEAST_GAIN)).astype(np.float32)
    return Subspace(factor.reshape(len(gains), -1, len(axes)) / gains[:, None, None])
