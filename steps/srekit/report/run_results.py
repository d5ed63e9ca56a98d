"""The results of one run: results.tsv, RESULTS.md and report.html."""

from pathlib import Path

from srekit.io.text import write_lines
from srekit.io.trials import read_trials
from srekit.maths.metrics import ACT_DCF, METRICS, MIN_DCF, cost_names
from srekit.report.comparison import Comparison, Method
from srekit.report.page import write_page
from srekit.report.results import write_tsv
from srekit.report.runs import Run
from srekit.report.summary import summarise

REMARK = "For confidence intervals and paired tests, give this work folder to utils/compare.py."


def _measure(run: Run, condition: str, method: Method) -> Comparison:
    trials = read_trials(run.conditions[condition])
    comparison = Comparison(condition, run.lists.description, trials, run.lists, method)
    for system in run.systems:
        comparison.add(system, run.scores(system, condition, trials))
    return comparison


def write_run_results(run: Run, folder: Path) -> list[str]:
    """Return the table for the terminal."""
    lists = run.lists
    points = run.results.points
    comparisons = [_measure(run, condition, Method(points)) for condition in run.conditions]
    rows = [comparison.rows[system] for system in run.systems for comparison in comparisons]

    notes = {name: run.notes(name) for name in run.systems if name not in run.not_run}
    remarks = [f"{each.condition}: {note}" for each in comparisons for note in each.notes]
    if absent := [name for name in run.results.conditions if name not in lists.conditions]:
        remarks.append(f"the lists have no trials for the paper's condition(s) {', '.join(absent)}")
    kinds = [MIN_DCF, *[ACT_DCF] * any(name.startswith(ACT_DCF) for name in run.results.metrics)]
    shown = [*run.results.metrics, *cost_names(points, kinds)]
    summary = summarise(f"{run.recipe} results", lists.description, shown, run.systems, rows, notes, remarks)
    write_tsv(folder / "results.tsv", rows, lists.description, points)
    write_lines(folder / "RESULTS.md", summary.markdown(level=1))
    metrics = [*METRICS, *cost_names(points)]
    write_page(folder / "report.html", summary.title, comparisons, {run.root.name: run}, metrics, [REMARK], [summary])
    return summary.text()
