#!/usr/bin/env python3
"""Score the trials with a system that was trained elsewhere: the one that 00_lists.py was given as --model."""

import use_venv

from srekit.pipeline.applying import apply_model
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    apply_model(Stage(__doc__, "scores"))


if __name__ == "__main__":
    run_step(main)
