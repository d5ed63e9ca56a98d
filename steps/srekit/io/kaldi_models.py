"""Our models as Kaldi's objects. They are written as text, which all of Kaldi's programs read."""

from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.io.text import write_lines
from srekit.maths.gmm import Gmm
from srekit.maths.plda import Plda
from srekit.maths.wccn import Wccn


def _write(path: Path, *items: str | Floats) -> None:
    """Write a sequence of tokens, vectors and matrices."""
    lines = []
    for item in items:
        if isinstance(item, str):
            lines.append(item)
        else:
            rows = [" ".join(map(repr, row)) for row in np.atleast_2d(item).tolist()]
            lines += [f"[ {rows[0]} ]"] if item.ndim == 1 else ["[", *rows, "]"]
    write_lines(path, lines)


def write_gmm(path: Path, gmm: Gmm) -> None:
    """Kaldi works out the constants itself when it reads the model."""
    moments = "<MEANS_INVVARS>", gmm.means / gmm.variances, "<INV_VARS>", 1 / gmm.variances
    _write(path, "<DiagGMM>", "<WEIGHTS>", gmm.weights, *moments, "</DiagGMM>")


def write_wccn(mean_path: Path, transform_path: Path, wccn: Wccn) -> None:
    """For `ivector-subtract-global-mean` and `transform-vec`, which multiplies a column vector."""
    _write(mean_path, wccn.mean)
    _write(transform_path, wccn.projection.T)


def write_plda(path: Path, plda: Plda) -> None:
    """Our vectors have length 1 and those of `ivector-normalize-length` √R, so the model is stretched to match."""
    (transform, psi), stretch = plda.diagonalised, np.sqrt(len(plda.mean))
    _write(path, "<Plda>", plda.mean * stretch, transform / stretch, psi, "</Plda>")
