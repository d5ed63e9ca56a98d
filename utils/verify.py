#!/usr/bin/env python3
"""Print a trained system's score that the same person speaks in the enrolment and in the test.

If the system is calibrated, that is the natural log of a likelihood ratio. Standard error says whether it is.
"""

import use_venv

import argparse
import sys
from pathlib import Path

from srekit.errors import run_main
from srekit.verify import Verifier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a work folder, or a file from export_model.py")
    parser.add_argument("enrolment", type=Path, nargs="+", help="audio of the known speaker")
    parser.add_argument("test", type=Path, help="audio to test")
    parser.add_argument("--system", help="default: the first in the table")
    parser.add_argument("--condition", help="whose calibration to use (default: the first that is calibrated)")
    parser.add_argument("--gender", choices=["m", "f"], help="of the known speaker (default: judged from the audio)")
    parser.add_argument("--side", choices=["A", "B"], help="of two-channel audio")
    args = parser.parse_args()
    verifier = Verifier(args.model, args.system, args.condition)
    score = verifier.score(args.enrolment, args.test, args.gender, args.side and "AB".index(args.side))
    if score.is_calibrated:
        kind = f"a log-likelihood ratio, calibrated for {score.calibrated_on}"
    else:
        kind = f"a raw score, not calibrated: {verifier.model.calibration.lacking}"
    print(f"{verifier.system.name}: {kind}", file=sys.stderr)
    print(f"{score:.6f}")


if __name__ == "__main__":
    run_main(main)
