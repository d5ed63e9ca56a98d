#!/usr/bin/env python3
"""Turn any toolkit's scores into log-likelihood ratios, or fuse several systems' scores into one.

  calibrate.py dev.key a.dev b.dev --out fused.dev                         cross-validated by speaker
  calibrate.py dev.key a.dev b.dev --apply a.eval b.eval --out fused.eval  fitted on dev, applied to eval

Either way, the figures printed are cross-validated. docs/scores.md has the method.
"""

import use_venv

import argparse
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from options import script_parser

from srekit.arrays import Floats, Ints
from srekit.data.folder import read_lists
from srekit.errors import SrekitError, run_main
from srekit.io.trials import ScoreFile, Trials, write_scores
from srekit.maths.metrics import evaluate
from srekit.parts.cross_validation import calibrate, cross_validate
from srekit.report.labels import Key, lists_folders
from srekit.report.outside import Outside
from srekit.report.results import by_class
from srekit.report.speakers import find_speakers
from srekit.report.tables import METRIC_TITLES, format_metric, text_table
from srekit.run.convention import say

MARGIN = 0.25  # of the fitted range, on either side; a new score may well pass the highest so far
MOST_OUTSIDE = 0.25  # the share of new scores that may lie beyond that margin
LEAST_SPREAD = 1 / 3  # of that of the narrower class
ENOUGH_SCORES = 30  # to show their spread


def parse_arguments() -> argparse.Namespace:
    parser = script_parser(__doc__)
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


def read_columns(outside: Outside, files: Iterable[ScoreFile], trials: Trials) -> Floats:
    """(trials, systems)"""
    columns = []
    for file in files:
        vetted = outside.vet(file.matched(trials))
        columns.append(vetted.scores)
        for note in vetted.notes:
            say(f"note: {file.path}: {note}")
    return np.column_stack(columns)


def check_scale(file: Path, new: Floats, fitted: Floats, labels: Ints) -> None:
    """Scores on a larger scale leave the fitted range, and those on a smaller one crowd into a part of it."""
    outside = np.abs(new - (fitted.min() + fitted.max()) / 2) > (0.5 + MARGIN) * np.ptp(fitted)
    crowded = len(new) >= ENOUGH_SCORES and new.std() < LEAST_SPREAD * min(map(np.std, by_class(labels, fitted)))
    if crowded or outside.mean() > MOST_OUTSIDE:
        raise SrekitError(
            f"{file}: its scores run from {new.min():.3g} to {new.max():.3g}, and those that were fitted from "
            f"{fitted.min():.3g} to {fitted.max():.3g}; give --apply the same systems' scores, in the same order"
        )


def main() -> None:
    args = parse_arguments()
    if args.out.exists():
        raise SrekitError(f"{args.out}: exists, and is never overwritten; name a new file")
    trials = Key(args.trials, args.key_columns).read()
    lists = next(map(read_lists, lists_folders(args.trials)), None)
    labels = trials.labels
    outside = Outside(args.columns, args.negate)
    columns = read_columns(outside, map(outside.read, args.scores), trials)
    llrs = cross_validate(columns, labels, *find_speakers(trials, lists, args.speakers))

    table = [["scores", *METRIC_TITLES.values()]]
    for name, scores in zip([*args.scores, "cross-validated"], [*columns.T, llrs], strict=True):
        figures = evaluate(*by_class(labels, scores), calibrated=scores is llrs)
        table.append([str(name), *(format_metric(metric, figures.get(metric)) for metric in METRIC_TITLES)])
    if args.apply:
        files = list(map(outside.read, args.apply))
        files[0].check_repeats()
        trials = files[0].trials
        applied = read_columns(outside, files, trials)
        for file, new, fitted in zip(args.apply, applied.T, columns.T, strict=True):
            check_scale(file, new, fitted, labels)
        llrs = calibrate(columns, labels, applied)
    write_scores(args.out, trials, llrs)
    print(text_table(table))
    print(f"{args.out}: {len(llrs):,} log-likelihood ratios, from {llrs.min():.2f} to {llrs.max():.2f}")


if __name__ == "__main__":
    run_main(main)
