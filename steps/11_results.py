#!/usr/bin/env python3
"""Measure a work folder's scores, write results.tsv, RESULTS.md and report.html, and print the table.

The table has the chosen systems, and any others whose scores from an earlier run are still up to date.
"""

import use_venv

from pathlib import Path
from typing import Any

from srekit import inputs
from srekit.config import Config
from srekit.run.build import Build
from srekit.run.checksums import Checksums
from srekit.step import Input, Step
from srekit.stored import open_work
from srekit.work import CONFIG, FIGURE, RESULTS_STAMP


def content(checksums: Checksums, root: Path) -> dict[str, Any]:
    work = open_work(root)
    stamps = [(name, scores.not_run, scores.notes, scores.facts) for name, scores in work.scores.items()]
    files = inputs.files(CONFIG, FIGURE, "scores/[!.]*/[!.]*")(checksums, root)
    return {
        "files": files,
        "lists": inputs.LISTS(checksums, root / "lists"),
        "stamps": stamps,
        "unfamiliar": work.unfamiliar,
    }


def write_results(build: Build, config: Config, work: Path) -> None:
    from srekit.report.run_results import write_run_results  # the libraries that draw are slow to import
    from srekit.report.runs import Run

    build.facts["printed"] = "\n".join(["", *write_run_results(Run(work), build.folder), ""])


STEP = Step(
    __doc__,
    write_results,
    Input("work", content, "a recipe's work folder"),
    output="out",
    keep=True,
    stamp=RESULTS_STAMP,
    has_settings=False,  # it reads the work folder's
)

if __name__ == "__main__":
    STEP.main()
