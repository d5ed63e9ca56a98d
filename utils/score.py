#!/usr/bin/env python3
"""Print the EER and detection costs of a score file from any toolkit, and the thresholds that give them.

A trial is accepted if its score is at least the threshold, or its distance at most that.
 docs/scores.md has the forms that are read.
"""

import use_venv

import argparse
import json
import sys
from pathlib import Path

from srekit.arrays import Bools
from srekit.errors import SrekitError, run_main
from srekit.io.table import spelling
from srekit.io.trial_columns import open_scores
from srekit.io.trials import ScoreFile, read_score_file, read_trials
from srekit.maths.metrics import thresholds
from srekit.report.options import measuring_parser
from srekit.report.outside_scores import SAY_LLR, vetted
from srekit.report.results import Row, by_class, measure
from srekit.report.tables import format_metric, metric_title, text_table


def parse_arguments() -> argparse.Namespace:
    parser = measuring_parser(__doc__)
    add = parser.add_argument
    add("trials", type=Path, nargs="?", help="the key; not needed if the score file has a label column")
    add("scores", type=Path, help="a model, a test and a score on each line, in any order")
    add("--columns", metavar="FIELDS", help="of the score file, as in model=1,test=2,score=LLR, or a layout: bob")
    add("--negate", action="store_true", help="the scores are distances: targets score lower")
    add("--llr", action="store_true", help="the scores are calibrated log-likelihood ratios: give actDCF and Cllr too")
    add("--json", action="store_true", help="print one JSON object")
    args = parser.parse_intermixed_args()
    if args.key_columns and not args.trials:
        parser.error("--key-columns is for the key, and none is given")
    return args


def read_scored_trials(args: argparse.Namespace) -> ScoreFile:
    if args.trials:
        key = read_trials(args.trials, columns=args.key_columns, option="--key-columns")
        return read_score_file(args.scores, args.columns, "--columns").matched(key)
    if args.by and args.scores.is_file():  # a trial may stand once for each value of the column that gives the rows
        table = open_scores(args.scores, args.columns, "--columns")
        if table.lacks("condition") and (columns := table.headed(" ".join(map(spelling, args.by)))):
            args.columns = f"{args.columns or ''},condition={columns[0] + 1}"
    file = read_score_file(args.scores, args.columns, "--columns")
    file.check_repeats()
    return file


def column(name: str, rows: list[Row]) -> list[str]:
    """Give a figure's title and its value in each row. A threshold keeps every digit, so that it decides alike."""
    if name.endswith(("targets", "threshold")):
        return [name, *(str(row[name]) for row in rows)]
    return [metric_title(name), *(format_metric(name, row[name]) for row in rows)]


def main() -> None:
    args = parse_arguments()
    file = read_scored_trials(args)
    labels = file.trials.labels
    scores, notes = vetted(file, args.negate, "--negate")
    sign = -1 if args.negate or file.distances else 1

    def figures_of(members: Bools | slice) -> Row:
        """The thresholds are on the scale of the file."""
        classes = by_class(labels[members], scores[members])
        figures = measure(*classes, args.llr, args.dcf)
        if reason := figures.get("note"):
            if args.trials:
                raise SrekitError(f"{args.trials}: {reason}; metrics need both target and nontarget trials")
            raise SrekitError(
                f"{args.scores}: {reason}; give its key first, or name its labels with --columns label=NUMBER"
            )
        return figures | {f"{name}_threshold": sign * value for name, value in thresholds(*classes, args.dcf).items()}

    pooled = figures_of(slice(None))
    if not args.trials and pooled["eer"] == 0:
        notes.append("no trial is an error; if the file's labels are the system's own decisions, give the key first")
    if not args.llr:
        notes.append(f"no actDCF or Cllr; {SAY_LLR}")
    rows = {}
    if args.by or args.figures:
        from srekit.report.groups import split  # reading lists takes libraries that plain scoring need not wait for
        from srekit.report.labels import Key, Labeller

        key = Key(args.trials, args.key_columns) if args.trials else Key(args.scores, args.columns, open_scores)
        labeller = Labeller(file.trials)
        labeller.add_key(key)
        [(groups, remarks)] = split(args.by, [labeller])
        rows = {name: figures_of(members) for name, members in groups.items()}
        notes += remarks
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    if args.figures:
        from srekit.report.curves import Curves  # these are slow to import
        from srekit.report.figures import write_figures

        systems = {args.scores.name: Curves([by_class(labels, scores)], args.llr, args.dcf)}
        write_figures(args.figures, [(key.path.name, labeller.lists.description if labeller.lists else "", systems)])
    if args.json:
        print(json.dumps(pooled | {"by": rows} if args.by else pooled))
    else:
        columns = [column(name, [pooled, *rows.values()]) for name in pooled]
        print(text_table(zip(["trials", "pooled", *rows], *columns, strict=True) if args.by else columns))


if __name__ == "__main__":
    run_main(main)
