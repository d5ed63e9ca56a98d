#!/usr/bin/env python3
"""Follow the `step` lines of a run.sh, which utils/start_run.sh sends to standard input.

Each is answered on descriptor 3 when it is done. An empty line ends the run.
"""

import use_venv

import os
import sys
from pathlib import Path

from run_options import start_recipe

from srekit.step import run_script

ANSWERS = 3


def main() -> None:
    recipe = start_recipe(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
    os.write(ANSWERS, bytes(recipe.work) + b"\n")
    while line := sys.stdin.readline().rstrip("\n"):
        recipe.follow(*line.split("\t"))
        os.write(ANSWERS, b"done\n")


if __name__ == "__main__":
    run_script(main)
