"""How all plots look: a column's width, the fonts, each system's line, and keys that cover no curve."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any

import matplotlib.style
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

Stroke = dict[str, Any]  # matplotlib's arguments for a line
Key = list[tuple[str, Any]]  # each meaning, and its drawing

WIDTH = 80 / 25.4  # inches: a column at Interspeech, and a little less than one at the IEEE
MARGIN = 0.14  # beside axes, for half a tick label; and above them, for a line of text
CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # no font draws them, and XML forbids them
# Six dark and six light colours, from Okabe and Ito's palette and Paul Tol's, which suit the colour-blind.
DARK = ("#005A9C", "#A84000", "#000000", "#117733", "#882255", "#332288")
COLOURS = (*DARK, "#E69F00", "#56B4E9", "#DD8FBB", "#A6A6A6", "#AAAA00", "#44BB99")
DASHES = ("-", "--", ":", "-.", (0, (9, 2)), (0, (3, 1.2, 1, 1.2, 1, 1.2)))  # on and off, in line widths


def house_style(changes: dict[str, Any]) -> AbstractContextManager[None]:
    """Draw and save within this. The user's matplotlibrc has no say, since it may send names through TeX."""
    return matplotlib.style.context(["default", "srekit.report.house", changes])


def choose_strokes(systems: Iterable[str]) -> dict[str, Stroke]:
    """The first twelve differ in dashes or in lightness, and so also in grey. The page hides curves by their gid."""
    return {
        system: {"color": COLOURS[n % 12], "linestyle": DASHES[(n + n // 12) % 6], "gid": f"system{n}"}
        for n, system in enumerate(dict.fromkeys(systems))
    }


def wrapped(text: str, letters: int) -> str:
    return textwrap.fill(CONTROLS.sub(" ", text), letters)


def _font_files() -> Iterator[str]:
    """After matplotlib's own come the .ttf files, which embed best in a PDF, and of those the regular weights."""
    yield font_manager.findfont("DejaVu Sans")
    yield from sorted(
        font_manager.findSystemFonts(), key=lambda path: (".ttf" not in path, "Regular" not in path, path)
    )


def choose_fonts(texts: Sequence[str]) -> tuple[list[str], set[str]]:
    """Return the families that are needed for the texts and for numbers, and the letters that no font has."""
    families, missing = [], set(CONTROLS.sub(" ", "0".join(["", *texts])))
    for path in _font_files():
        with suppress(OSError, RuntimeError):  # not a font that matplotlib reads
            font = font_manager.get_font(path)
            if font.scalable and (found := missing.intersection(map(chr, font.get_charmap()))):
                font_manager.fontManager.addfont(path)  # it may be newer than matplotlib's list of fonts
                families.append(font.family_name)
                missing -= found
        if not missing:
            break
    return families, missing


def add_key(figure: Figure, key: Key, title: str = "", **options: Any) -> None:
    """Set a key above all that the figure holds, in two columns if they fit, and make the figure taller by as much."""
    height = figure.get_figheight()
    options |= {"loc": "lower center", "bbox_to_anchor": (WIDTH / 2, height), "bbox_transform": figure.dpi_scale_trans}
    drawings = [drawing for _, drawing in key]
    for columns, letters in (2, 44), (1, 44), (1, 26):
        labels = [wrapped(meaning, letters) for meaning, _ in key]
        legend = figure.legend(drawings, labels, title=wrapped(title, letters), ncols=columns, **options)
        box = legend.get_window_extent()
        if box.width <= figure.bbox.width or letters == 26:
            break
        legend.remove()
    figure.set_figheight(height + box.height / figure.dpi)


def add_axes(figure: Figure, height: float, left: float = 0.47, below: float = 0.38, **options: Any) -> Axes:
    """Set axes above all that the figure holds. The lengths are in inches, since a layout engine would draw twice."""
    box = Bbox.from_bounds(left, figure.get_figheight() + below, WIDTH - left - MARGIN, height)
    figure.set_figheight(box.y1 + MARGIN)
    return figure.add_subplot(axes_locator=lambda *_: Bbox(box.get_points() / figure.get_size_inches()), **options)
