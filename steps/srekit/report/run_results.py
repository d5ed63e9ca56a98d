"""The results of one run: results.tsv, RESULTS.md and report.html."""

from pathlib import Path

from srekit.io.text import write_lines
from srekit.maths.metrics import ACT_DCF, METRICS, MIN_DCF, all_metrics, cost_names
from srekit.report.comparison import Method
from srekit.report.gather import compare, run_systems
from srekit.report.page import page
from srekit.report.pivots import summary_table
from srekit.report.results import write_rows
from srekit.report.runs import Run

REMARK = "For confidence intervals and paired tests, give this work folder to utils/compare.py."
COLUMNS = ["system", "condition", "targets", "nontargets", *METRICS]
COLUMNS += ["no_speech", "gender_eer", "note", "data", "unfamiliar"]


def write_run_results(run: Run, folder: Path) -> list[str]:
    """Write the three files into the folder, and return the lines for the terminal."""
    results = run.config.results
    points = results.points
    runs = {run.root.name: [run]}
    comparisons = compare(runs, run_systems(runs), Method(points))
    if absent := [name for name in results.conditions if name not in run.conditions]:
        for comparison in comparisons:
            comparison.remark(f"the lists have no trials for the paper's condition(s) {', '.join(absent)}")
    rows = [comparison.systems[system][0] for system in run.systems for comparison in comparisons]
    with (folder / "results.tsv").open("w", encoding="utf-8", newline="") as file:
        write_rows(file, rows, COLUMNS + cost_names(points), "\t")  # the further costs come last
    kinds = [MIN_DCF, ACT_DCF] if ACT_DCF in " ".join(results.metrics) else [MIN_DCF]
    rows.sort(key=lambda row: row["table"])
    summary = summary_table(
        f"{run.config.recipe} results", rows, [*results.metrics, *cost_names(points, kinds)], run.systems
    )
    write_lines(folder / "RESULTS.md", summary.markdown(level=1))
    (folder / "report.html").write_bytes(page(summary, comparisons, runs, all_metrics(points), REMARK))
    return summary.text()
