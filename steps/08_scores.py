#!/usr/bin/env python3
"""Score the trials of the evaluation and of each calibration set with each system's back end."""

import use_venv

from srekit.pipeline.scores import score_trials
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "protocol", "backend", "enrolment", "raw", options=("statistics", "ivectors"))
    score_trials(stage)


if __name__ == "__main__":
    run_step(main)
