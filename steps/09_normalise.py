#!/usr/bin/env python3
"""Apply z-, t- or zt-norm (Kenny, §4), s-norm or adaptive s-norm to the raw scores."""

import use_venv

from srekit.pipeline.scores import normalise_scores
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "protocol", "enrolment", "raw", "normalised")
    normalise_scores(stage)


if __name__ == "__main__":
    run_step(main)
