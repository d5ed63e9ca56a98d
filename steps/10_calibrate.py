#!/usr/bin/env python3
"""Write each system's final scores. If it names calibration sets, they are log-likelihood ratios (Kenny, §4).

Logistic regression gives weights for each gender and condition: one for each member of a fusion, and the mean of those
from two calibration sets. Scores that cannot be calibrated stay raw, and the table says why.
"""

import use_venv

from srekit.pipeline.calibration import calibrate_scores
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "protocol", "normalised", "scores", options=("raw", "adapted"))
    calibrate_scores(stage)


if __name__ == "__main__":
    run_step(main)
