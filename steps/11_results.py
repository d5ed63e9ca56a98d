#!/usr/bin/env python3
"""Measure the scores, write results.tsv, RESULTS.md and report.html, and print the table.

The table has the chosen systems, and any others whose scores from an earlier run are still up to date.
"""

import use_venv

from srekit.pipeline.stage import Stage
from srekit.report.stage import write_results
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "scores", "work")
    write_results(stage)


if __name__ == "__main__":
    run_step(main)
