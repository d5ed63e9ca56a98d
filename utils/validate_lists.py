#!/usr/bin/env python3
"""Check a lists folder as stage 0 does, and report every problem at once, with file and line."""

import use_venv

import argparse
from pathlib import Path

from srekit.data.overview import overview
from srekit.data.validate import DEFAULT_RATE, read_valid_lists
from srekit.errors import run_main
from srekit.runner.convention import positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", type=Path, help="a folder with train/, enroll/, test/ and trials/")
    parser.add_argument("--rate", type=positive, default=DEFAULT_RATE, help="the recipe's, in Hz (default: 8000)")
    args = parser.parse_args()
    print(*overview(*read_valid_lists(args.lists, args.rate)), f"{args.lists}: no problems", sep="\n")


if __name__ == "__main__":
    run_main(main)
