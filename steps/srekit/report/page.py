"""The report: one HTML file that needs no other, no network and no script. templates/report.html lays it out."""

import base64
from collections.abc import Sequence

import yaml

from srekit.report.comparison import Comparison
from srekit.report.gather import Runs
from srekit.report.pivots import condition_tables
from srekit.report.tables import Table, spans


def page(
    summary: Table, comparisons: Sequence[Comparison], runs: Runs, metrics: Sequence[str], remark: str = ""
) -> bytes:
    """The page takes the summary's title, and opens with its table if there are several trial lists."""
    import jinja2  # these are slow to import, and most users of this module write no page

    from srekit.report.figures import inline_plots
    from srekit.report.style import choose_strokes

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("srekit.report"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    strokes = choose_strokes(system for comparison in comparisons for system in comparison.curves)
    text = environment.get_template("report.html").render(
        summary=summary,
        remark=remark,
        spans=spans,
        comparisons=comparisons,
        runs=runs,
        strokes=strokes,
        tables=lambda comparison: condition_tables(comparison, metrics),
        plots=inline_plots,
        base64=lambda image: base64.b64encode(image.read_bytes()).decode(),
        yaml=lambda tree: yaml.safe_dump(tree, default_flow_style=None, sort_keys=False, allow_unicode=True),
    )
    return text.encode()
