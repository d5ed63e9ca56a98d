"""Fonts for names in any script."""

from collections.abc import Iterable
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from srekit.report.canvas import FONT, printable


def _installed_fonts() -> list[str]:
    """Their files. The regular ones come first, and of those the .ttf files, which embed best in a PDF."""
    ranks = {}
    for path in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):  # not a font that matplotlib reads
            if (font := FT2Font(path)).scalable:
                ranks[path] = font.style_name not in ("Regular", "Book"), not path.lower().endswith(".ttf"), path
    return sorted(ranks, key=ranks.__getitem__)


def _found(font: FT2Font, letters: set[str]) -> set[str]:
    return {each for each in letters if font.get_char_index(ord(each))}


def choose_fonts(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """The families of matplotlib's own font and of installed ones for the letters that it lacks; and those in none."""
    families, lacking = [FONT], {each for text in texts for each in printable(text)}
    lacking -= _found(font_manager.get_font(font_manager.findfont(FONT)), lacking)
    for path in _installed_fonts() if lacking else []:
        font = FT2Font(path)
        if found := _found(font, lacking):
            font_manager.fontManager.addfont(path)  # it may be newer than matplotlib's list of fonts
            families.append(font.family_name)
            lacking -= found
    return families, lacking
