"""Stage 11: the tables, the page and McLaren's Figure 1.

What is up to date is left alone, and the libraries that measure and draw are then not even imported.
"""

import sys

import numpy as np

from srekit.data.splits import GENDER_NAMES, TrialSet
from srekit.errors import SrekitError
from srekit.io.checksum import file_digest
from srekit.io.models import Store
from srekit.io.text import read_text, write_lines
from srekit.pipeline.fingerprints import take_fingerprints
from srekit.pipeline.layout import FIGURE, TABLES, Task, model_files
from srekit.pipeline.stage import Stage
from srekit.pipeline.upkeep import is_written, prepare_summaries, rewriting
from srekit.report.runs import Run

PRINTED = ".results.txt"  # the table as the terminal showed it
RESULTS = (*TABLES, PRINTED)


def write_results(stage: Stage) -> None:
    prepare_summaries(stage)
    run, folder, figure = Run(stage.work), stage.output, stage.work.root / FIGURE
    if len(run.not_run) == len(run.systems):
        raise SrekitError("no system could run: " + "; ".join(f"{name}: {why}" for name, why in run.not_run.items()))
    take_fingerprints(stage)
    source = f"{run.version} {folder.name} {file_digest(figure) if figure.is_file() else ''}"
    if not is_written(stage, *RESULTS, source=source):
        from srekit.report.run_results import write_run_results

        with rewriting(stage, *RESULTS, source=source):
            write_lines(folder / PRINTED, write_run_results(run, folder))
    print(f"\n{read_text(folder / PRINTED)}\nWritten to {folder / 'RESULTS.md'}, results.tsv and report.html")


def draw_figure(stage: Stage) -> None:
    """The panels are the least and the most normalised of the systems that have one WCCN and one back end."""
    prepare_summaries(stage)
    work, run = stage.work, Run(stage.work)
    if is_written(stage, FIGURE, source=run.version):
        print(f"  {FIGURE}: up to date", file=sys.stderr)
        return
    systems = [work.systems[name] for name in run.systems if not (name in run.not_run or work.config.model)]
    systems = [each for each in systems if each.chain.type == "gi" and "wccn" in each.transforms]
    if not systems:
        print("  no figure: no gender-independent system ran", file=sys.stderr)
        return
    from srekit.report.scatter import draw_scatter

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
    with rewriting(stage, FIGURE, source=run.version):
        draw_scatter(stage.output / FIGURE, panels, groups, f"Training i-vectors. Data: {work.lists.description}")
    print(f"  drew {stage.output / FIGURE}", file=sys.stderr)
