"""The results of one run: results.tsv, RESULTS.md and report.html."""

from pathlib import Path

from srekit.io.text import write_lines
from srekit.maths.metrics import METRICS
from srekit.report.comparison import Comparison
from srekit.report.page import write_page
from srekit.report.results import write_tsv
from srekit.report.runs import Run
from srekit.report.summary import Summary

REMARK = "For confidence intervals and paired tests, give this work folder to utils/compare.py."


def _measure(run: Run, condition: str) -> Comparison:
    trials = run.work.trials(condition)
    comparison = Comparison(condition, run.work.lists.description, trials, run.work.lists)
    for system in run.systems:
        comparison.add(system, run.scores(system, condition, trials))
    return comparison


def write_run_results(run: Run, folder: Path) -> list[str]:
    """Return the table for the terminal."""
    config, lists = run.work.config, run.work.lists
    comparisons = [_measure(run, condition) for condition in run.conditions]
    rows = [comparison.rows[system] for system in run.systems for comparison in comparisons]

    notes = {name: output.notes for name, output in run.outputs.items() if name not in run.not_run}
    remarks = [f"{each.condition}: {note}" for each in comparisons for note in each.notes]
    if absent := [name for name in config.results.conditions if name not in lists.conditions]:
        remarks.append(f"the lists have no trials for the paper's condition(s) {', '.join(absent)}")
    summary = Summary(f"{config.recipe} results", lists.description, config.results.metrics, rows, notes, remarks)
    write_tsv(folder / "results.tsv", rows, lists.description)
    write_lines(folder / "RESULTS.md", summary.markdown())
    write_page(folder / "report.html", summary.title, comparisons, {folder.name: run}, METRICS, [REMARK])
    return summary.text()
