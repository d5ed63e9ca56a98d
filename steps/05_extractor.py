#!/usr/bin/env python3
"""Train the total variability subspace T of each UBM, by EM with minimum divergence (McLaren, §2.1)."""

import use_venv

from srekit.extractors.base import VECTORS
from srekit.pipeline.extractors import train_extractors
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "statistics", "extractor")
    train_extractors(stage, VECTORS)


if __name__ == "__main__":
    run_step(main)
