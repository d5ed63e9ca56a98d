"""The report: one HTML file that needs no other, no network and no script."""

import base64
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

from srekit.errors import SrekitError
from srekit.io.text import read_text, write_lines
from srekit.report.comparison import Comparison
from srekit.report.plots import calibration_figures, det_figure, det_switches, distribution_figures
from srekit.report.runs import Run
from srekit.report.sheets import make_sheets
from srekit.report.tables import Sheet

OPENING = '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="generator" content="srekit">'


def _tag(name: str, text: str, classes: str = "") -> str:
    return f'<{name} class="{classes}">{escape(text)}</{name}>' if classes else f"<{name}>{escape(text)}</{name}>"


def _table(rows: Iterable[str], classes: str) -> str:
    return f'<div class="scroll" tabindex="0"><table class="{classes}">{"".join(rows)}</table></div>'


def _data_label(data: str) -> str:
    return _tag("p", f"Data: {data}", "data")


def _figure_cell(text: str) -> str:
    """A figure stands over its interval."""
    if not text.lstrip("+-")[:1].isdigit():
        return _tag("td", text, "absent")
    value, _, rest = text.replace("-", "−").partition(" ")
    return f"<td>{escape(value)} {_tag('small', rest) if rest else ''}</td>"


def _sheet(sheet: Sheet) -> str:
    rows = [f"<tr>{''.join(_tag('th', title) for title in sheet.cells[0][1:])}</tr>"]
    for row, (block, system, *cells) in enumerate(sheet.cells[1:], 1):
        if sheet.starts_block(row):
            rows.append(f'<tr class="block">{_tag("th", block)}<td colspan="{len(cells)}"></td></tr>')
        rows.append(f"<tr>{_tag('th', system)}{''.join(map(_figure_cell, cells))}</tr>")
    notes = f'<ul class="notes">{"".join(_tag("li", note) for note in sheet.notes)}</ul>'
    return _data_label(sheet.data) + _table(rows, "metrics") + notes


def _comparison(comparison: Comparison, metrics: Sequence[str]) -> Iterator[str]:
    values, *tests = make_sheets(comparison, metrics)
    yield _sheet(values)
    yield from (_tag("h3", sheet.title) + _sheet(sheet) for sheet in tests)
    if curves := comparison.curves:
        yield _tag("h3", "DET curves") + _data_label(comparison.data)
        yield det_figure(curves, **comparison.groups[0].counts)
        for title, draw in (("Score distributions", distribution_figures), ("Calibration", calibration_figures)):
            yield f"<details open><summary>{_tag('h3', title)}</summary>{draw(curves)}</details>"


def _settings(tree: Mapping[str, Any], section: str = "") -> Iterator[tuple[str, str]]:
    """Each section, with its own settings."""
    own = [f"{key}={value}".replace("'", "") for key, value in tree.items() if not isinstance(value, dict)]
    if own or not tree:
        yield section.rstrip("."), ",  ".join(own)
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _settings(value, f"{section}{key}.")


def _run(run: Run) -> Iterator[str]:
    if (figure := run.work.root / "figure1.png").is_file():
        source = f"data:image/png;base64,{base64.b64encode(figure.read_bytes()).decode()}"
        image = f'<img src="{source}" alt="Training i-vectors by gender and source, in two principal components">'
        yield f'{_tag("h3", "Figure 1")}<div class="scroll" tabindex="0">{image}</div>'
    seconds = run.stage_seconds()
    longest = max(seconds.values()) or 1
    rows = [
        f'<tr>{_tag("th", stage)}<td>{taken:,.1f} s</td><td><div style="width:{taken / longest:.1%}"></div></td></tr>'
        for stage, taken in seconds.items()
    ]
    rows.append(f'<tr class="block"><th>all</th><td>{sum(seconds.values()):,.1f} s</td><td></td></tr>')
    yield _tag("h3", "Time of each stage") + _table(rows, "times")
    yield _tag("p", "Wall-clock time when each result was last made, without the start-up of the steps.")
    rows = [
        f"<tr>{_tag('th', section)}{_tag('td', values)}</tr>" for section, values in _settings(run.work.config.tree)
    ]
    yield _tag("h3", "Settings") + _table(rows, "settings")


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
) -> None:
    sections = [(each.condition, _comparison(each, metrics)) for each in comparisons]
    sections += [(f"Run: {name}", _run(run)) for name, run in runs.items()]
    style = read_text(Path(__file__).with_name("report.css"))
    style += det_switches(max(1, *(len(each.curves) for each in comparisons)))
    links = (f'<a href="#part{number}">{escape(heading)}</a>' for number, (heading, _) in enumerate(sections))
    lines = [
        OPENING,
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"{_tag('title', title)}<style>{style}</style></head><body>",
        f"<header>{_tag('h1', title)}{''.join(_tag('p', remark) for remark in remarks)}</header>",
        f"<nav>{''.join(links)}</nav><main>",
    ]
    for number, (heading, parts) in enumerate(sections):
        lines += [f'<section id="part{number}">{_tag("h2", heading)}', *parts, "</section>"]
    write_lines(path, [*lines, "</main></body></html>"])
