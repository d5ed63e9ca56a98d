"""Stage 11: the tables, the page and McLaren's Figure 1."""

import sys

import numpy as np

from srekit.data.splits import GENDER_NAMES, TrialSet
from srekit.errors import SrekitError
from srekit.io.models import Store
from srekit.io.text import write_lines
from srekit.maths.metrics import METRICS
from srekit.pipeline.fingerprints import take_fingerprints
from srekit.pipeline.layout import Task, model_files
from srekit.pipeline.stage import Stage
from srekit.pipeline.upkeep import prepare_summaries, rewriting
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


def write_results(stage: Stage) -> None:
    prepare_summaries(stage)
    run, config, lists, folder = Run(stage.work), stage.work.config, stage.work.lists, stage.output
    if len(run.not_run) == len(run.systems):
        raise SrekitError("no system could run: " + "; ".join(f"{name}: {why}" for name, why in run.not_run.items()))
    comparisons = [_measure(run, condition) for condition in run.conditions]
    rows = [comparison.rows[system] for system in run.systems for comparison in comparisons]

    notes = {name: output.notes for name, output in run.outputs.items() if name not in run.not_run}
    remarks = [f"{each.condition}: {note}" for each in comparisons for note in each.notes]
    if absent := [name for name in config.results.conditions if name not in lists.conditions]:
        remarks.append(f"the lists have no trials for the paper's condition(s) {', '.join(absent)}")
    summary = Summary(f"{config.recipe} results", lists.description, config.results.metrics, rows, notes, remarks)
    take_fingerprints(stage)
    with rewriting(stage, "results.tsv", "RESULTS.md", "report.html"):
        write_tsv(folder / "results.tsv", rows, lists.description)
        write_lines(folder / "RESULTS.md", summary.markdown())
        write_page(folder / "report.html", summary.title, comparisons, {folder.name: run}, METRICS, [REMARK])
    print("\n".join(["", *summary.text(), "", f"Written to {folder / 'RESULTS.md'}, results.tsv and report.html"]))


def draw_figure(stage: Stage) -> None:
    """The panels are the least and the most normalised of the systems that have one WCCN and one back end."""
    from srekit.report.scatter import draw_scatter  # matplotlib is slow to import

    prepare_summaries(stage)
    work, run = stage.work, Run(stage.work)
    systems = [work.systems[name] for name in run.systems if not (name in run.not_run or work.config.model)]
    systems = [each for each in systems if each.chain.type == "gi" and "wccn" in each.settings]
    if not systems:
        print("  no figure: no gender-independent system ran", file=sys.stderr)
        return
    systems.sort(key=lambda system: len(system.values.get("normalise", ())))
    panels = {}
    for task in (Task(system, TrialSet()) for system in (systems[0], systems[-1])):
        table = work.table(task, [task.training])
        utterances = [each for each in work.lists.role("backend") if each.id in table]
        scorer = task.system.load_scorer(Store.of_files(*model_files(work.backend_models(task))))
        vectors = scorer.transform([table[each.id] for each in utterances])
        panels[f"after {task.system.name.removesuffix('-gi').upper()}"] = np.array(vectors)
    groups = [
        ", ".join(filter(None, [GENDER_NAMES.get(str(each.gender)), each.source])) or "all" for each in utterances
    ]
    with rewriting(stage, "figure1.png"):
        draw_scatter(
            stage.output / "figure1.png", panels, groups, f"Training i-vectors. Data: {work.lists.description}"
        )
    print(f"  drew {stage.output / 'figure1.png'}", file=sys.stderr)
