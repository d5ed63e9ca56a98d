#!/usr/bin/env python3
"""Turn any toolkit's scores into log-likelihood ratios, or fuse several systems' scores into one.

  calibrate.py dev.key a.dev b.dev --out fused.dev                         cross-validated by speaker
  calibrate.py dev.key a.dev b.dev --apply a.eval b.eval --out fused.eval  fitted on dev, applied to eval

Either way, the figures printed are cross-validated. docs/calibration.md has the method.
"""

import use_venv

import argparse
import sys
from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.errors import Problems, SrekitError, run_main
from srekit.io.text import read_pairs
from srekit.io.trials import Trials, check_repeats, read_score_file, read_trials, write_scores
from srekit.parts.cross_validation import calibrate, cross_validate
from srekit.report.outside_scores import vetted
from srekit.report.results import measure
from srekit.report.speakers import find_speakers, lists_around
from srekit.report.tables import METRIC_TITLES, format_metric, text_table


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("trials", type=Path, help="the key")
    add("scores", type=Path, nargs="+", help="a score file for each system")
    add("--out", type=Path, required=True, metavar="FILE", help="a new file, of `model test ratio` lines")
    add("--apply", type=Path, nargs="+", metavar="FILE", help="the same systems' scores for other trials, in order")
    add("--speakers", type=Path, metavar="FILE", help="`id speaker` for models and tests (default: found from the key)")
    add("--columns", metavar="FIELDS", help="of the score files, by heading or number: model=1,test=2,score=LLR")
    add("--key-columns", metavar="FIELDS", help="of the key, likewise")
    add("--negate", action="store_true", help="the scores are distances: targets score lower")
    args = parser.parse_args()
    if args.apply and len(args.apply) != len(args.scores):
        parser.error(f"--apply needs {len(args.scores)} file(s): one for each system")
    return args


def read_columns(files: list[Path], trials: Trials, args: argparse.Namespace) -> Floats:
    """(trials, systems)"""
    columns = []
    for file in files:
        scores, notes = vetted(
            read_score_file(file, args.columns, "--columns").matched(trials), args.negate, "--negate"
        )
        columns.append(scores)
        for note in notes:
            print(f"note: {file}: {note}", file=sys.stderr)
    return np.column_stack(columns)


def read_speakers(key: Trials, args: argparse.Namespace) -> tuple[Ints, Ints]:
    if not args.speakers:
        return find_speakers(key, lists_around(args.trials))
    speaker_of, names = read_pairs(args.speakers), [*key.models, *key.tests]
    if unknown := next((name for name in names if not speaker_of.get(name)), None):
        raise SrekitError(f"{args.speakers}: has no line for {unknown}; write `id speaker` for every model and test")
    numbers = np.unique([speaker_of[name] for name in names], return_inverse=True)[1]
    return numbers[key.model_index], numbers[len(key.models) + key.test_index]


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        raise SrekitError(f"{args.out}: exists, and is never overwritten; name a new file")
    key = read_trials(args.trials, columns=args.key_columns, option="--key-columns")
    columns, (enrolled, tested) = read_columns(args.scores, key, args), read_speakers(key, args)
    trials, llrs = key, cross_validate(columns, key.labels, enrolled, tested)

    rows = {
        str(file): measure(key.labels, column, False)[0] for file, column in zip(args.scores, columns.T, strict=True)
    }
    rows["cross-validated"] = measure(key.labels, llrs, True)[0]
    cells = [
        [name, *(format_metric(each, figures.get(each)) for each in METRIC_TITLES)] for name, figures in rows.items()
    ]
    if args.apply:
        trials, problems = read_score_file(args.apply[0], args.columns, "--columns").trials, Problems()
        check_repeats(args.apply[0], trials, problems)
        problems.check()
        llrs = calibrate(columns, key.labels, read_columns(args.apply, trials, args))
    write_scores(args.out, trials, llrs)
    print(*text_table([["scores", *METRIC_TITLES.values()], *cells]), sep="\n")
    print(f"{args.out}: {len(llrs):,} log-likelihood ratios, from {llrs.min():.2f} to {llrs.max():.2f}")


if __name__ == "__main__":
    run_main(main)
