#!/usr/bin/env python3
"""Measure the scores, write results.tsv, RESULTS.md and report.html, and print the table.

The table has the chosen systems, and any others whose scores from an earlier run are still up to date.
"""

import use_venv

from functools import partial

from srekit.errors import SrekitError
from srekit.io.text import write_lines
from srekit.io.trials import read_trials
from srekit.maths.metrics import METRICS
from srekit.report.comparison import Comparison
from srekit.report.identity import FINGERPRINTS, write_fingerprints
from srekit.report.page import write_page
from srekit.report.results import write_tsv
from srekit.report.runs import Run
from srekit.report.summary import Summary
from srekit.runner.products import Product, common_descent
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.work import prepare_summaries
from srekit.systems import selected_systems

REMARK = "For confidence intervals and paired tests, give this work folder to utils/compare.py."


def find_scores(step: Step) -> dict[str, Product | str]:
    """Each system's scores, or why it has none."""
    chosen = {system.name: system.missing_data(step.lists) for system in selected_systems(step.config)}
    found: dict[str, Product | str] = {}
    for name in step.config["systems"]:
        if reason := chosen.get(name):
            found[name] = reason
        elif name in chosen or Product.find(step.args.scores / name):
            product = Product.open(step.args.scores / name)
            common_descent([step.lists_product, product])
            found[name] = product.not_run or product
    return found


def measure_condition(run: Run, condition: str) -> Comparison:
    trials = read_trials(run.conditions[condition])
    comparison = Comparison(condition, run.lists.description, trials, run.lists)
    for system in run.systems:
        comparison.add(system, run.scores(system, condition, trials))
    return comparison


def main() -> None:
    step = Step("results", step_parser(__doc__, scores="a folder of scores for each system", work="the output folder"))
    config, lists, work = step.config, step.lists, step.output
    prepare_summaries(work, step.lists_product, config)
    run = Run(work, config, lists, find_scores(step))
    notes = {system: found.notes for system, found in run.systems.items() if isinstance(found, Product)}
    if not notes:
        raise SrekitError("no system could run: " + "; ".join(f"{name}: {why}" for name, why in run.systems.items()))
    comparisons = [measure_condition(run, condition) for condition in run.conditions]
    rows = [comparison.rows[system] for system in run.systems for comparison in comparisons]

    if absent := [name for name in config["results.conditions"] if name not in lists.conditions]:
        said = f"the lists have no trials for the paper's condition(s) {', '.join(absent)}"
        notes = {system: [*notes.get(system, []), said] for system in run.systems}
    summary = Summary(f"{config['recipe']} results", lists.description, config["results.metrics"], rows, notes)
    step.make(FINGERPRINTS, partial(write_fingerprints, lists), [step.lists_product])
    write_tsv(work / "results.tsv", rows, lists.description)
    write_lines(work / "RESULTS.md", summary.markdown())
    write_page(work / "report.html", summary.title, comparisons, {work.resolve().name: run}, METRICS, [REMARK])
    print("\n".join(["", *summary.text(), "", f"Written to {work / 'RESULTS.md'}, results.tsv and report.html"]))


if __name__ == "__main__":
    run_step(main)
