#!/usr/bin/env python3
"""Collect each utterance's Baum-Welch statistics under each UBM.

An entry of stats.scp has a row for each Gaussian: the count, then the moments, centred and whitened by the UBM.
"""

import use_venv

from srekit.extractors.base import STATISTICS
from srekit.pipeline.extraction import extract
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "features", "ubm", "statistics", options=("splice", "protocol"))
    extract(stage, STATISTICS)


if __name__ == "__main__":
    run_step(main)
