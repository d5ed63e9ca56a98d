"""What all plots share: a column's width, the style, and a key and caption that stand below the axes."""

import textwrap
import unicodedata
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Affine2DBase, Bbox, ScaledTranslation, TransformedBbox

Key = Sequence[tuple[str, Artist]]  # each meaning, and its drawing

# Lengths are in inches.
WIDTH = 80 / 25.4  # a column at Interspeech, and a little less than one at the IEEE
GAP = 0.04
LETTER = 0.064  # a generous mean width in the small type
LINE = 0.125  # the height of a line of it
FONT = "DejaVu Sans"  # matplotlib brings it
SMALL = 7  # points
GREY = "#555555"

STYLE = {
    "font.family": "sans-serif",
    "font.sans-serif": [FONT, "Verdana"],  # a browser may lack the first
    "font.size": 8,
    "text.parse_math": False,  # a $ in a name is a dollar
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # or else matplotlib searches for a place, which is slow
    "grid.color": "#DDDDDD",
    "grid.linewidth": 0.4,
    "lines.linewidth": 1.1,
    "lines.markeredgewidth": 0.8,
    "xtick.labelsize": SMALL,
    "ytick.labelsize": SMALL,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 5,  # which parts the two labels in the corner
    "legend.fontsize": SMALL,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "legend.labelspacing": 0.3,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "pdf.fonttype": 42,  # TrueType; publishers refuse Type 3
    "svg.hashsalt": "srekit",  # so that the same curves give the same file
}


def house_style(changes: dict[str, Any] | None = None) -> AbstractContextManager[None]:
    """Around drawing and saving. The user's matplotlibrc has no say, since it may send names through TeX."""
    style: dict[Any, Any] = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    style.update(STYLE | (changes or {}))
    return matplotlib.rc_context(style)


def printable(text: str) -> str:
    """Without the control characters, which no font draws and XML forbids."""
    return "".join(" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in text)


def text_width(text: str) -> float:
    """Of its longest line in the small type, roughly: measuring is slow, and a browser may use another font."""

    def letters(line: str) -> float:
        wide = sum(unicodedata.east_asian_width(each) in "WF" or each in "MWmw%@" for each in line)
        return len(line) + 0.6 * wide + 0.15 * sum(map(str.isupper, line))

    return LETTER * max(map(letters, text.split("\n")))


def wrapped(text: str, width: float) -> str:
    text = printable(text)
    for letters in range(len(text), 1, -1):
        if text_width(lines := textwrap.fill(text, letters)) <= width:
            return lines
    return text


class Canvas:
    """A figure of column width. It grows downwards for each key or caption, so that nothing covers a curve."""

    def __init__(self, height: float, margins: tuple[float, float, float, float]) -> None:
        """`height` is that of the axes. The margins around them are left, bottom, right and top."""
        left, bottom, right, top = margins
        self.figure = Figure(figsize=(WIDTH, top + height + bottom))
        FigureCanvasAgg(self.figure)  # which measures the keys
        # Inches from the top left corner, which stay right as the figure grows.
        corner = ScaledTranslation(0, 1, cast(Affine2DBase, self.figure.transFigure))
        self._from_top = self.figure.dpi_scale_trans + corner
        box = TransformedBbox(Bbox.from_extents(left, -top - height, WIDTH - right, -top), self._from_top)
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axes_locator(lambda *_: box.transformed(self.figure.transFigure.inverted()))

    def _append(self, artist: Artist) -> None:
        height = artist.get_window_extent().height / self.figure.dpi
        self.figure.set_figheight(self.figure.get_figheight() + height + GAP)

    def add_key(self, key: Key, handle: float = 0.12, most_columns: int = 4) -> None:
        """In as many columns as fit. `handle` is the length of the drawings."""
        if not key:
            return
        around = handle + 0.14
        labels = [wrapped(meaning, WIDTH - around) for meaning, _ in key]
        widths = np.array([around + text_width(label) for label in labels])
        counts = range(1, min(len(key), most_columns) + 1)
        fitting = [count for count in counts if sum(map(max, np.array_split(widths, count))) <= WIDTH]
        legend = self.figure.legend(
            [drawing for _, drawing in key],
            labels,
            ncols=max(fitting, default=1),
            handlelength=handle * 72 / SMALL,
            loc="upper center",
            bbox_to_anchor=(WIDTH / 2, -self.figure.get_figheight()),
            bbox_transform=self._from_top,
        )
        self._append(legend)

    def add_caption(self, text: str) -> None:
        place = WIDTH / 2, -self.figure.get_figheight()
        looks: dict[str, Any] = {"size": SMALL, "color": GREY, "ha": "center", "va": "top"}
        self._append(self.figure.text(*place, wrapped(text, WIDTH), transform=self._from_top, **looks))
