"""The results of one run: results.tsv, RESULTS.md and report.html."""

from pathlib import Path

from srekit.io.text import replacing, write_lines
from srekit.maths.metrics import ACT_DCF, METRICS, MIN_DCF, all_metrics, cost_names
from srekit.report.comparison import Method
from srekit.report.gather import compare
from srekit.report.page import page
from srekit.report.pivots import summary_table
from srekit.report.results import write_rows
from srekit.report.runs import Run

REMARK = "For confidence intervals and paired tests, give this work folder to utils/compare.py."
COLUMNS = ["system", "condition", "targets", "nontargets", *METRICS]
COLUMNS += ["no_speech", "gender_eer", "note", "data", "unfamiliar"]


def write_run_results(run: Run, folder: Path) -> list[str]:
    """Write the three files into the folder, and return the lines for the terminal."""
    points = run.results.points
    comparisons = compare({"": [run]}, {system: system for system in run.systems}, Method(points))
    if absent := [name for name in run.results.conditions if name not in run.conditions]:
        for comparison in comparisons:
            comparison.remark([f"the lists have no trials for the paper's condition(s) {', '.join(absent)}"])
    rows = [row for comparison in comparisons for row in comparison.rows if row["trials"] == "pooled"]
    with replacing(folder / "results.tsv") as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        by_system = sorted(rows, key=lambda row: run.systems.index(row["system"]))
        write_rows(file, by_system, COLUMNS + cost_names(points), "\t")  # the further costs come last
    kinds = [MIN_DCF, ACT_DCF] if ACT_DCF in " ".join(run.results.metrics) else [MIN_DCF]
    metrics = [*run.results.metrics, *cost_names(points, kinds)]
    summary = summary_table(f"{run.recipe} results", rows, metrics, run.systems)
    write_lines(folder / "RESULTS.md", summary.markdown(level=1))
    html = page(summary, comparisons, {run.root.name: [run]}, all_metrics(points), REMARK)
    (folder / "report.html").write_bytes(html)
    return summary.text()
