"""The results of one run: results.tsv, RESULTS.md and report.html."""

from pathlib import Path

from srekit.io.text import write_lines
from srekit.maths.metrics import ACT_DCF, METRICS, MIN_DCF, cost_names
from srekit.report.comparison import Comparison, Method
from srekit.report.page import write_page
from srekit.report.results import write_tsv
from srekit.report.runs import Run
from srekit.report.summary import summarise

REMARK = "For confidence intervals and paired tests, give this work folder to utils/compare.py."


def _measure(run: Run, condition: str, method: Method) -> Comparison:
    trials = run.work.trials(condition)
    comparison = Comparison(condition, run.work.lists.description, trials, run.work.lists, method)
    for system in run.systems:
        comparison.add(system, run.scores(system, condition, trials))
    return comparison


def write_run_results(run: Run, folder: Path) -> list[str]:
    """Return the table for the terminal."""
    config, lists = run.work.config, run.work.lists
    points = config.results.points
    comparisons = [_measure(run, condition, Method(points)) for condition in run.conditions]
    rows = [comparison.rows[system] for system in run.systems for comparison in comparisons]

    notes = {name: output.notes for name, output in run.outputs.items() if name not in run.not_run}
    remarks = [f"{each.condition}: {note}" for each in comparisons for note in each.notes]
    if absent := [name for name in config.results.conditions if name not in lists.conditions]:
        remarks.append(f"the lists have no trials for the paper's condition(s) {', '.join(absent)}")
    kinds = [MIN_DCF, *[ACT_DCF] * any(name.startswith(ACT_DCF) for name in config.results.metrics)]
    shown = [*config.results.metrics, *cost_names(points, kinds)]
    summary = summarise(f"{config.recipe} results", lists.description, shown, run.systems, rows, notes, remarks)
    write_tsv(folder / "results.tsv", rows, lists.description, points)
    write_lines(folder / "RESULTS.md", summary.markdown(level=1))
    metrics = [*METRICS, *cost_names(points)]
    write_page(folder / "report.html", summary.title, comparisons, {folder.name: run}, metrics, [REMARK], [summary])
    return summary.text()
