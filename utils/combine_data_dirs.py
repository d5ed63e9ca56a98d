#!/usr/bin/env python3
"""Join Kaldi data directories in a new folder. Speakers with the same id are taken to be the same person."""

import use_venv

import argparse
from pathlib import Path

from srekit.data.editing import combine, read_directory
from srekit.errors import Problems, run_main
from srekit.io.text import check_new


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", help="data directories; they are not changed")
    parser.add_argument("output", type=Path, help="a new folder")
    args = parser.parse_args()
    check_new(args.output, *args.data)
    problems = Problems()
    directories = {folder: read_directory(folder, problems) for folder in args.data}
    problems.check()
    combine(directories).write(args.output)


if __name__ == "__main__":
    run_main(main)
