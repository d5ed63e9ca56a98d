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

from options import measuring_parser

from srekit.arrays import Bools
from srekit.errors import SrekitError, run_main
from srekit.io.table import spelling
from srekit.io.trial_columns import open_scores
from srekit.io.trials import ScoreFile, read_trials
from srekit.maths.metrics import evaluate, thresholds
from srekit.report.outside import SAY_LLR, Outside
from srekit.report.results import Row, by_class, no_metrics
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
    if args.by and not args.trials and args.scores.is_file():  # a trial may stand once for each of the rows
        table = open_scores(args.scores, args.columns, "--columns")
        if table.lacks("condition") and (columns := table.headed(" ".join(map(spelling, args.by)))):
            args.columns = f"{args.columns or ''},condition={columns[0] + 1}"
    key = args.trials and read_trials(args.trials, columns=args.key_columns, option="--key-columns")
    outside = Outside(args.columns, args.negate)
    file = outside.read(args.scores)
    if not key:
        file.check_repeats()
    return outside.vet(file.matched(key) if key else file)


def column(name: str, rows: list[Row]) -> list[str]:
    """Give a figure's title and its value in each row. A threshold keeps every digit, so that it decides alike."""
    if name.endswith(("targets", "threshold")):
        return [name, *(str(row[name]) for row in rows)]
    return [metric_title(name), *(format_metric(name, row[name]) for row in rows)]


def main() -> None:
    args = parse_arguments()
    file = read_scored_trials(args)
    labels = file.trials.labels
    notes = file.notes

    def figures_of(members: Bools | slice) -> Row:
        """The thresholds are on the scale of the file."""
        targets, nontargets = by_class(labels[members], file.scores[members])
        if reason := no_metrics(len(targets), len(nontargets)):
            hint = "give its key first, or name its labels with --columns label=NUMBER"
            if args.trials:
                hint = "metrics need both target and nontarget trials"
            raise SrekitError(f"{args.trials or args.scores}: {reason}; {hint}")
        figures: Row = {"targets": len(targets), "nontargets": len(nontargets)}
        figures |= evaluate(targets, nontargets, args.dcf, args.llr)
        for name, value in thresholds(targets, nontargets, args.dcf).items():
            figures[f"{name}_threshold"] = 0 - value if file.distances else value
        return figures

    pooled = figures_of(slice(None))
    if not args.trials and pooled["eer"] == 0:
        notes.append("no trial is an error; if the file's labels are the system's own decisions, give the key first")
    if not args.llr:
        notes.append(f"no actDCF or Cllr; {SAY_LLR}")
    rows = {}
    if args.by or args.figures:
        from srekit.report.groups import split  # reading lists takes libraries that plain scoring need not wait for
        from srekit.report.labels import Key, TrialList

        key = Key(args.trials, args.key_columns) if args.trials else Key(args.scores, args.columns, open_scores)
        trial_list = TrialList(file.trials)
        trial_list.add_key(key)
        (groups,) = split(args.by or ["none"], [trial_list])
        rows = {name: figures_of(members) for name, members in groups.items()}
        notes += trial_list.notes
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    if args.figures:
        from srekit.report.curves import Curves  # these are slow to import
        from srekit.report.figures import write_figures

        systems = {args.scores.name: Curves([by_class(labels, file.scores)], args.llr, args.dcf)}
        write_figures(args.figures, [(trial_list.name, trial_list.data, systems)])
    if args.json:
        print(json.dumps(pooled | {"by": rows} if args.by else pooled))
    else:
        columns = [column(name, [pooled, *rows.values()]) for name in pooled]
        print(text_table(zip(["trials", "pooled", *rows], *columns, strict=True) if args.by else columns))


if __name__ == "__main__":
    run_main(main)
