#!/usr/bin/env python3
"""Draw McLaren's Figure 1 as figure1.png: the training i-vectors after WCCN and after GSN-WCCN.

The panels are the least and the most normalised gender-independent systems among those that the table shows:
the chosen ones, and any others whose scores from an earlier run are still up to date.
"""

import use_venv

from srekit.pipeline.stage import Stage
from srekit.report.stage import draw_figure
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "ivectors", "backend", "work")
    draw_figure(stage)


if __name__ == "__main__":
    run_step(main)
