"""McLaren's Figure 1: i-vectors in their first two principal components, by gender and source."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from srekit.arrays import Floats
from srekit.report.style import COLOURS, choose_fonts, house_style, wrapped

MAX_POINTS = 3000


def draw_scatter(path: Path, panels: Mapping[str, Floats], groups: Sequence[str], title: str) -> None:
    """Each panel shows the same utterances (U, R) after another transform; `groups` labels them."""
    shown = np.random.default_rng(0).permutation(len(groups))[:MAX_POINTS]
    labels = np.array(groups)[shown]
    names = sorted(set(groups))
    families, _ = choose_fonts([*panels, *names, title])  # a missing letter is no reason to fail a run
    with house_style({"font.family": families, "axes.titlesize": 10, "axes.axisbelow": True}):
        figure = Figure((1.3 + 3.2 * len(panels), 3.6), layout="constrained")
        row = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (name, vectors) in zip(row, panels.items(), strict=True):
            centred = vectors - vectors.mean(axis=0)
            points = centred[shown] @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
            handles = [
                axes.scatter(*points[labels == group].T, s=5, alpha=0.6, lw=0, c=colour, marker=marker)
                for group, colour, marker in zip(names, cycle(COLOURS), cycle("o^sv"))
            ]
            axes.set(title=name, xlabel="first principal component")
        row[0].set_ylabel("second principal component")
        figure.legend(handles, names, loc="outside right upper", markerscale=2, borderaxespad=0.8)
        figure.supxlabel(wrapped(title, 20 + 55 * len(panels)), size="medium")
        figure.savefig(path, dpi=150)
