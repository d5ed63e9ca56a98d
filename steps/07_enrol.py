#!/usr/bin/env python3
"""Enrol the target speakers, and draw the cohorts that score normalisation needs (Kenny, §3.1 and §4)."""

import use_venv

from srekit.pipeline.enrolment import enrol_speakers
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "protocol", "backend", "enrolment", options=("statistics", "ivectors"))
    enrol_speakers(stage)


if __name__ == "__main__":
    run_step(main)
