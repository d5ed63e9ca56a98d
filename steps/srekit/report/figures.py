"""Saving the plots: as PDF, SVG and PNG files for a paper, and as SVG inside the page."""

import io
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from srekit.errors import SrekitError
from srekit.report.plots import Strokes, Systems, draw_plots
from srekit.report.saving import save_files
from srekit.report.style import choose_fonts, choose_strokes, house_style

KINDS = {  # with how to read each
    "det": "DET curves. A curve crosses the diagonal at its EER. A mark on the frame lies beyond it.",
    "tippett": "Tippett plot. The heights at 0 are the shares of trials whose ratio points the wrong way.",
    "calibration": "The gap is lost to poor calibration. Above 1, deciding by the prior alone would cost less.",
    "scores": "Score distributions.",
}
METADATA: dict[str, dict[str, Any]] = {  # without dates, so that the same curves give the same file
    "pdf": {"CreationDate": None},
    "svg": {"Date": None},
    "png": {},
}
MAX_STEM_BYTES = 100


def _saved(figure: Figure, suffix: str) -> bytes:
    """In SVG, each group's id becomes its class, since it is not unique."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix, metadata=METADATA[suffix])
    return buffer.getvalue().replace(b'<g id="', b'<g class="')


def inline_plots(systems: Systems, strokes: Strokes) -> list[tuple[str, str, str]]:
    """Return each plot's kind, legend and SVG element. The browser finds the fonts, and unsalted ids are unique."""
    with house_style({"svg.fonttype": "none", "svg.hashsalt": None}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return [
            (kind, KINDS[kind], re.sub(r"(?s)^.*?(?=<svg)|<metadata>.*?</defs>", "", _saved(figure, "svg").decode()))
            for kind, figure in draw_plots(systems, strokes)
        ]


def file_stems(names: Sequence[str]) -> list[str]:
    """They are safe in a shell, in LaTeX and on any file system, and distinct even where case is ignored."""
    stems: list[str] = []
    for name in names:
        stem = re.sub(r"[^\w-]+", "-", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore").strip("-") or "trials"
        choices = [stem, *(f"{stem}-{number + 2}" for number in range(len(stems)))]
        stems.append(next(choice for choice in choices if choice.casefold() not in map(str.casefold, stems)))
    return stems


def write_figures(folder: Path, conditions: Sequence[tuple[str, str, Systems]]) -> None:
    """Write CONDITION-KIND.pdf, .svg and .png. The earlier figures of those conditions go to outdated/.

    A condition is the name of a trial list, what its trials are, and the curves on them. Data that is not real is
    named on the figure itself.
    """
    if not (conditions := [condition for condition in conditions if condition[2]]):
        raise SrekitError(f"{folder}: there is nothing to draw; figures need both target and non-target trials")
    if folder.is_file():
        raise SrekitError(f"{folder}: is a file; name a folder for the figures")
    names, descriptions, curves = zip(*conditions, strict=True)
    strokes = choose_strokes(name for systems in curves for name in systems)
    captions = [f"Data: {data}" if re.search("(?i)synthetic|simulated", data) else "" for data in descriptions]
    families, missing = choose_fonts([*strokes, *captions])
    if missing:
        hint = "install one that does, such as Noto Sans, or give another name"
        raise SrekitError(f"no installed font has {' '.join(sorted(missing))}, so the figures cannot show it; {hint}")
    with house_style({"font.family": families}):
        for stem, systems, caption in zip(file_stems(names), curves, captions, strict=True):
            plots = draw_plots(systems, strokes, caption)
            files = {f"{stem}-{kind}.{suffix}": _saved(plot, suffix) for kind, plot in plots for suffix in METADATA}
            save_files(folder, f"{stem}-figures", files, keep=True)
