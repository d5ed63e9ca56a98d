#!/usr/bin/env python3
"""Score the adaptive systems: each model meets its tests in list order and adapts to those it accepts (Kenny, §3.1).

No label of the evaluation is read. With `adaptation_threshold: auto`, a calibration set tries a few thresholds on
the z-normed score, and the one with the lowest minimum DCF there is used for the evaluation.
"""

import use_venv

from srekit.pipeline.adaptation import adapt_models
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "statistics", "protocol", "backend", "enrolment", "normalised", "adapted")
    adapt_models(stage)


if __name__ == "__main__":
    run_step(main)
