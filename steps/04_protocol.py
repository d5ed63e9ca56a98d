#!/usr/bin/env python3
"""Lay out the models and trials of the evaluation, and of each calibration set.

Where the lists give no calibration trials for a condition, they are derived from held-out training speakers.
"""

import use_venv

from srekit.pipeline.protocols import lay_out_trials
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "features", "protocol")
    lay_out_trials(stage)


if __name__ == "__main__":
    run_step(main)
