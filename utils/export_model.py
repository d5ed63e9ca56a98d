#!/usr/bin/env python3
"""Write a trained system to one file, with all that scoring needs: models, cohorts and calibration.

utils/verify.py and srekit.verify.Verifier take the file in place of the work folder. Nothing in it is pickled.
"""

import use_venv

from pathlib import Path

from options import model_parser

from srekit.errors import SrekitError, run_main
from srekit.stored import open_model


def main() -> None:
    parser = model_parser(__doc__)
    parser.add_argument("file", type=Path, help="a new file, such as model.npz")
    args = parser.parse_args()
    if args.file.exists() or args.file.is_symlink():
        raise SrekitError(f"{args.file}: exists, and is never overwritten; name a new file")
    model = open_model(args.model, args.system)
    model.save(args.file)
    print(f"{args.file}: {model.name}, {args.file.stat().st_size / 1e6:.1f} MB")
    for name, condition in model.conditions.items():
        reason = condition.calibration.reason
        print(f"  {name}: " + (f"raw scores, not calibrated: {reason}" if reason else "log-likelihood ratios"))


if __name__ == "__main__":
    run_main(main)
