"""Saving the plots: as PDF, SVG and PNG files for a paper, and as SVG inside the page."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

from matplotlib import rc_context

from srekit.errors import SrekitError
from srekit.io.text import replacing
from srekit.report.canvas import Canvas, house_style
from srekit.report.curves import Condition
from srekit.report.fonts import choose_fonts
from srekit.report.looks import choose_looks
from srekit.report.plots import (
    Looks,
    Systems,
    calibrated_only,
    calibration_plot,
    det_plot,
    scores_plot,
    system_key,
    tippett_plot,
)

KINDS = ("det", "scores", "tippett", "calibration")
MAKER = "srekit figure"  # in each file's metadata, by which an earlier figure is known
METADATA: dict[str, dict[str, Any]] = {  # without dates, so that the same curves give the same file
    "pdf": {"Creator": MAKER, "CreationDate": None},
    "svg": {"Creator": MAKER, "Date": None},
    "png": {"Software": MAKER},
}
PNG_DPI = 400
NOT_REAL = re.compile("synthetic|simulated", re.IGNORECASE)  # such data is named on the figure itself
PANELS_ACROSS = 3  # among which the page shares out the histograms
MAX_STEM_BYTES = 100


@dataclass(frozen=True)
class InlinePlots:
    """One condition's plots as SVG elements. Raw scores have no Tippett or calibration plot."""

    det: str
    scores: Sequence[str]
    tippett: str | None
    calibration: str | None


def _svg(canvas: Canvas) -> str:
    """Each group's id, which is not unique, becomes its class."""
    buffer = io.StringIO()
    canvas.figure.savefig(buffer, format="svg", metadata=METADATA["svg"])
    return buffer.getvalue().replace('<g id="', '<g class="')


def _inline(canvas: Canvas, salt: str) -> str:
    """The salt keeps the ids of clipping paths and markers apart from those of the page's other plots."""
    with rc_context({"svg.hashsalt": salt}):
        svg = _svg(canvas)
    svg = re.sub(r"<metadata>.*?</defs>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)  # and a global style
    return re.sub(r"\s*\n\s*", " ", svg)


def inline_plots(condition: Condition, looks: Looks, salt: str) -> InlinePlots:
    """The page has its own key to the systems, and the browser finds the fonts."""
    systems, calibrated = condition.systems, calibrated_only(condition.systems)
    rows = list(systems.items())
    size = ceil(len(rows) / PANELS_ACROSS)
    panels = [dict(rows[start : start + size]) for start in range(0, len(rows), size)]
    with house_style({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return InlinePlots(
            _inline(det_plot(systems, looks), f"{salt} det"),
            [_inline(scores_plot(panel), f"{salt} {number}") for number, panel in enumerate(panels)],
            _inline(tippett_plot(calibrated, looks), f"{salt} tippett") if calibrated else None,
            _inline(calibration_plot(calibrated, looks), f"{salt} calibration") if calibrated else None,
        )


def _caption(condition: Condition) -> str:
    return f"Data: {condition.data}" if NOT_REAL.search(condition.data) else ""


def standalone_plots(condition: Condition, looks: Looks) -> dict[str, Canvas]:
    """Those of KINDS that the scores allow, each with its own key to the systems."""

    def keyed(draw: Callable[[Systems, Looks], Canvas], systems: Systems) -> Canvas:
        canvas = draw(systems, looks)
        canvas.add_key(system_key(systems, looks), handle=0.32)
        return canvas

    plots = {"det": keyed(det_plot, condition.systems), "scores": scores_plot(condition.systems)}
    if calibrated := calibrated_only(condition.systems):
        plots |= {"tippett": keyed(tippett_plot, calibrated), "calibration": keyed(calibration_plot, calibrated)}
    if caption := _caption(condition):
        for canvas in plots.values():
            canvas.add_caption(caption)
    return plots


def _font_families(texts: Sequence[str]) -> list[str]:
    families, lacking = choose_fonts(texts)
    for text in texts:
        if letters := " ".join(sorted(lacking & set(text))):
            fault = f"no installed font has {letters}, so the figures cannot show it"
            raise SrekitError(f"{text}: {fault}; install one that does, such as Noto Sans, or give another name")
    return families


def file_stems(names: Sequence[str]) -> list[str]:
    """Safe in a shell, in LaTeX and on any file system, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w-]+", "-", name).encode()[:MAX_STEM_BYTES].decode(errors="ignore").strip("-") or "trials"
        unique, number = stem, 1
        while unique.casefold() in stems:
            number += 1
            unique = f"{stem}-{number}"
        stems[unique.casefold()] = unique
    return list(stems.values())


def write_figures(folder: Path, conditions: Sequence[Condition]) -> None:
    """Write CONDITION-KIND.pdf, .svg and .png. They replace all earlier figures of those conditions."""
    conditions = [each for each in conditions if each.systems]
    if not conditions:
        raise SrekitError(f"{folder}: there is nothing to draw; figures need both target and non-target trials")
    if folder.exists() and not folder.is_dir():
        raise SrekitError(f"{folder}: is a file; name a folder for the figures")
    stems, looks = file_stems([each.name for each in conditions]), choose_looks(conditions)
    paths = (folder / f"{stem}-{kind}.{suffix}" for stem in stems for kind in KINDS for suffix in METADATA)
    earlier = [path for path in paths if path.exists()]
    for path in earlier:
        if not (path.is_file() and MAKER.encode() in path.read_bytes()):
            raise SrekitError(f"{path}: is not a figure of srekit's and would be lost; name another folder")
    with house_style({"font.family": _font_families([*looks, *map(_caption, conditions)])}):
        for path in earlier:
            path.unlink()
        for stem, condition in zip(stems, conditions, strict=True):
            for kind, canvas in standalone_plots(condition, looks).items():
                for suffix, metadata in METADATA.items():
                    with replacing(folder / f"{stem}-{kind}.{suffix}") as temporary:
                        if suffix == "svg":
                            temporary.write_text(_svg(canvas), encoding="utf-8")
                        else:
                            canvas.figure.savefig(temporary, dpi=PNG_DPI, metadata=metadata)
