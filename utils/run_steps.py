#!/usr/bin/env python3
"""Run steps one after another in this one Python, since starting it takes longer than many a step does.

run_steps.py SCRIPT ARGUMENT... [-- SCRIPT ARGUMENT...]...
"""

import use_venv

import gc
import runpy
import sys
from itertools import groupby
from pathlib import Path

from srekit.errors import run_main
from srekit.runner.build import say

SEPARATOR = "--"


def main() -> None:
    commands = [list(words) for is_separator, words in groupby(sys.argv[1:], SEPARATOR.__eq__) if not is_separator]
    for command in commands:
        sys.argv, script = command, Path(command[0]).name
        say(f"stage {int(script.partition('_')[0])}: {script}")
        try:
            runpy.run_path(command[0], run_name="__main__")
        except SystemExit as ending:
            if ending.code:
                raise
        gc.collect()
        gc.freeze()  # what is left is mostly modules, which need not be searched again after each step


if __name__ == "__main__":
    run_main(main)
