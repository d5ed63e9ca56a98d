#!/usr/bin/env python3
"""Write hard decisions, `model test target|nontarget`: target where the log-likelihood ratio reaches 2.29 (Kenny, §4).

Scores that could not be calibrated get none.
"""

import use_venv

from srekit.pipeline.calibration import make_decisions
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "scores", "decisions")
    make_decisions(stage)


if __name__ == "__main__":
    run_step(main)
