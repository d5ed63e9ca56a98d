#!/usr/bin/env python3
"""Print the EER and detection costs of a score file from any toolkit. docs/scores.md has the forms that are read."""

import use_venv

import argparse
import json
import sys
from pathlib import Path

from srekit.arrays import Bools, Floats, Ints
from srekit.errors import SrekitError, run_main
from srekit.io.table import spelling
from srekit.io.trial_columns import open_scores
from srekit.io.trials import NONTARGET, TARGET, ScoreFile, Trials, read_score_file, read_trials
from srekit.report.options import add_measuring_options
from srekit.report.outside_scores import SAY_LLR, vetted
from srekit.report.results import measure
from srekit.report.tables import format_metric, metric_title, text_table


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("trials", type=Path, nargs="?", help="the key; not needed if the score file has a label column")
    add("scores", type=Path, help="a model, a test and a score on each line, in any order")
    add("--columns", metavar="FIELDS", help="of the score file, as in model=1,test=2,score=LLR, or a layout: bob")
    add("--key-columns", metavar="FIELDS", help="of the key, likewise: model=2,test=3,label=1")
    add("--negate", action="store_true", help="the scores are distances: targets score lower")
    add("--llr", action="store_true", help="the scores are calibrated log-likelihood ratios: give actDCF and Cllr too")
    add_measuring_options(parser)
    add("--json", action="store_true", help="print one JSON object")
    add("--figures", type=Path, metavar="DIR", help="also write the plots for a paper, as PDF, SVG and PNG")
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


def draw(args: argparse.Namespace, labels: Ints, scores: Floats) -> None:
    from srekit.report.curves import Condition, marked, trace  # these are slow to import
    from srekit.report.figures import write_figures
    from srekit.report.speakers import lists_around

    key = args.trials or args.scores
    lists = lists_around(key)
    curves = trace(scores[labels == TARGET], scores[labels == NONTARGET], args.llr, marked(args.dcf))
    write_figures(args.figures, [Condition(key.name, lists.description if lists else "", {args.scores.name: [curves]})])


def find_groups(trials: Trials, args: argparse.Namespace) -> tuple[dict[str, Bools], list[str]]:
    from srekit.report.groups import Grouping  # reading lists takes libraries that plain scoring need not wait for
    from srekit.report.labels import Key, Labeller
    from srekit.report.speakers import lists_around, lists_home

    key = Key(args.trials, args.key_columns) if args.trials else Key(args.scores, args.columns, has_scores=True)
    grouping, home = Grouping(args.by), lists_home(key.path)
    found = grouping.split(Labeller(trials, [key], lists_around(key.path), [home] if home else []))
    grouping.check_found()
    return found


def shown(name: str, value: float) -> list[str]:
    return [name, str(value)] if name in ("targets", "nontargets") else [metric_title(name), format_metric(name, value)]


def main() -> None:
    args = parse_arguments()
    file = read_scored_trials(args)
    scores, notes = vetted(file, args.negate, "--negate")
    figures, lack = measure(file.trials.labels, scores, args.llr, args.dcf)
    if lack and args.trials:
        raise SrekitError(f"{args.trials}: {lack}; metrics need both target and nontarget trials")
    if lack:
        raise SrekitError(f"{args.scores}: {lack}; give its key first, or name its labels with --columns label=NUMBER")
    if not args.trials and figures["eer"] == 0:
        notes.append("no trial is an error; if the file's labels are the system's own decisions, give the key first")
    if not args.llr:
        notes.append(f"no actDCF or Cllr; {SAY_LLR}")
    groups, remarks = find_groups(file.trials, args) if args.by else ({}, [])
    rows = {
        name: measure(file.trials.labels[each], scores[each], args.llr, args.dcf)[0] for name, each in groups.items()
    }
    for note in [*remarks, *notes]:
        print(f"note: {note}", file=sys.stderr)
    if args.figures:
        draw(args, file.trials.labels, scores)
    if args.json:
        print(json.dumps(figures | ({"by": rows} if args.by else {})))
    elif args.by:
        body = [
            [name, *(shown(*each)[1] for each in own.items())] for name, own in ({"pooled": figures} | rows).items()
        ]
        print(*text_table([["trials", *(shown(*each)[0] for each in figures.items())], *body]), sep="\n")
    else:
        print(*text_table([shown(*each) for each in figures.items()]), sep="\n")


if __name__ == "__main__":
    run_main(main)
