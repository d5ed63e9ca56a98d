"""The report: one HTML file that needs no other, no network and no script. templates/report.html lays it out."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, cycle, pairwise
from pathlib import Path
from typing import Any

from srekit.errors import SrekitError
from srekit.io.text import write_lines
from srekit.report.comparison import Comparison
from srekit.report.curves import is_calibrated
from srekit.report.looks import Look, choose_looks, label_runs
from srekit.report.runs import Run
from srekit.report.sheets import make_sheets
from srekit.report.tables import Sheet

OPENING = '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="generator" content="srekit">'


def _swatch(look: Look) -> str:
    """A CSS background with the colour and dashes of a system's curves."""
    if not look.dashes:
        return look.colour
    spans = pairwise(accumulate(look.dashes, initial=0))
    stops = [f"{ink} {2 * start:g}px {2 * end:g}px" for (start, end), ink in zip(spans, cycle([look.colour, "#0000"]))]
    return f"repeating-linear-gradient(90deg, {', '.join(stops)})"


def _settings(tree: Mapping[str, Any], section: str = "") -> Iterator[tuple[str, str]]:
    """Each section, with its own settings."""
    own = [f"{key}={value}".replace("'", "") for key, value in tree.items() if not isinstance(value, dict)]
    if own or not tree:
        yield section.rstrip("."), ",  ".join(own)
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{section}{key}.")


def _about(run: Run) -> dict[str, Any]:
    return {
        "figure": base64.b64encode(run.figure.read_bytes()).decode() if run.figure else None,
        "seconds": run.stage_seconds(),
        "settings": list(_settings(run.settings)),
    }


def check_replaceable(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if file.read(len(OPENING)) not in (OPENING.encode(), b""):
                raise SrekitError(f"{path}: is not a report of srekit's and would be lost; name another file")


def write_page(
    path: Path,
    title: str,
    comparisons: Sequence[Comparison],
    runs: Mapping[str, Run],
    metrics: Sequence[str],
    remarks: Sequence[str] = (),
    summaries: Sequence[Sheet] = (),
) -> None:
    """`summaries` are tables across the conditions, with which the page opens."""
    import jinja2  # both are slow to import, and most users of this module write no page

    from srekit.report.figures import inline_plots

    conditions = [comparison.plotted for comparison in comparisons]
    looks = choose_looks(conditions)
    sections = [
        {
            "condition": condition,
            "sheets": make_sheets(comparison, metrics),
            "plots": inline_plots(condition, looks, salt=str(number)) if condition.systems else None,
        }
        for number, (comparison, condition) in enumerate(zip(comparisons, conditions, strict=True))
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("srekit.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(swatch=_swatch, label_runs=label_runs)
    environment.tests["calibrated"] = is_calibrated
    page = environment.get_template("report.html").render(
        title=title,
        remarks=remarks,
        summaries=summaries,
        sections=sections,
        looks=looks,
        runs={name: _about(run) for name, run in runs.items()},
    )
    write_lines(path, [OPENING, page])
