"""McLaren's Figure 1: i-vectors in their first two principal components, by gender and source."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from srekit.arrays import Floats
from srekit.io.text import replacing
from srekit.report.canvas import SMALL, house_style
from srekit.report.fonts import choose_fonts

MAX_POINTS = 3000
COLOURS = ("#D55E00", "#E69F00", "#0072B2", "#56B4E9", "#009E73", "#CC79A7", "#000000")  # safe for the colour-blind
MARKERS = "o^sv"


def principal_plane(vectors: Floats) -> Floats:
    centred = vectors - vectors.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]


def _scatter(panels: Mapping[str, Floats], groups: Sequence[str], caption: str) -> Figure:
    figure = Figure(figsize=(1.3 + 3.2 * len(panels), 3.6), layout="constrained")
    shown = np.random.default_rng(0).permutation(len(groups))[:MAX_POINTS]
    labels, names = np.array(groups)[shown], sorted(set(groups))
    row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, vectors) in zip(row, panels.items(), strict=True):
        points = principal_plane(vectors)[shown]
        handles = [
            axes.scatter(*points[labels == name].T, s=5, alpha=0.6, lw=0, c=COLOURS[n % 7], marker=MARKERS[n % 4])
            for n, name in enumerate(names)
        ]
        axes.set(title=title, xlabel="first principal component")
    row[0].set_ylabel("second principal component")
    figure.legend(handles, names, loc="outside right upper", markerscale=2, borderaxespad=0.8)
    figure.supxlabel(textwrap.fill(caption, 20 + 55 * len(panels)), fontsize=SMALL)
    return figure


def draw_scatter(path: Path, panels: Mapping[str, Floats], groups: Sequence[str], caption: str) -> None:
    """Each panel shows the same utterances (U, R) after another transform; `groups` labels them."""
    families, _ = choose_fonts({*panels, *groups, caption})  # a missing letter is no reason to fail a run
    with house_style({"font.family": families}), replacing(path) as temporary:
        _scatter(panels, groups, caption).savefig(temporary, dpi=150)
