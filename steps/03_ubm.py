#!/usr/bin/env python3
"""Train diagonal UBMs: pooled, for each gender, and without each calibration set, as the chosen systems need."""

import use_venv

from srekit.extractors.base import STATISTICS
from srekit.pipeline.extractors import train_extractors
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "features", "ubm")
    train_extractors(stage, STATISTICS)


if __name__ == "__main__":
    run_step(main)
