#!/usr/bin/env python3
"""Check a lists folder as stages 0 and 1 do, and report every problem at once, with file and line."""

import use_venv

import argparse
from pathlib import Path

from srekit.data.datadir import report_faults
from srekit.data.duplicates import read_fingerprints
from srekit.data.overview import overview
from srekit.data.validate import DEFAULT_RATE, check_duplicates, read_valid_lists
from srekit.errors import Problems, run_main
from srekit.run.convention import positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", type=Path, help="a folder with train/, enroll/, test/ and trials/")
    parser.add_argument("--rate", type=positive, default=DEFAULT_RATE, help="the recipe's, in Hz (default: 8000)")
    parser.add_argument("--quick", action="store_true", help="decode no audio and run no command, as in stage 0")
    args = parser.parse_args()
    lists, trials = read_valid_lists(args.lists, args.rate)
    if not args.quick:
        problems = Problems()
        fingerprints = {}
        for part, data in lists.parts.items():
            fingerprints[part], faults = read_fingerprints(data, args.rate)
            report_faults(args.lists / part / "wav.scp", faults, problems)
        check_duplicates(args.lists, lists, trials, fingerprints, problems)
        problems.check()
    print(*overview(lists, trials), f"{args.lists}: no problems", sep="\n")


if __name__ == "__main__":
    run_main(main)
