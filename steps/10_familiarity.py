#!/usr/bin/env python3
"""Learn what each calibrated system's calibration audio is like, and list the evaluation's recordings that are not.

They are in SYSTEM/unfamiliar/CONDITION, with the reasons. Their scores stay as they are, but the trained model gives
no likelihood ratio for such audio. It needs familiarity.check.
"""

import use_venv

from srekit.pipeline.familiarity import check_familiarity
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "scores", "familiarity")
    check_familiarity(stage)


if __name__ == "__main__":
    run_step(main)
