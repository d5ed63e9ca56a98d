#!/usr/bin/env python3
"""Give each utterance its vector: an i-vector, or the embedding that the lists name."""

import use_venv

from srekit.extractors.base import VECTORS
from srekit.pipeline.extraction import extract
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "statistics", "extractor", "ivectors")
    extract(stage, VECTORS)


if __name__ == "__main__":
    run_step(main)
