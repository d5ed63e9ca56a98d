#!/usr/bin/env python3
"""Set systems side by side, with confidence intervals: a table for each trial list that they share.

  compare.py egs/sre10/exp/mine egs/sre06/exp/mine kaldi=scores.txt --baseline kaldi --html report.html

docs/compare.md has the method.
"""

import use_venv

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from srekit.errors import SrekitError, run_main
from srekit.maths.metrics import METRICS
from srekit.report.gather import OutsideSystem, choose_baseline, compare
from srekit.report.page import check_replaceable, write_page
from srekit.report.runs import Run, open_run
from srekit.report.sheets import make_sheets, write_csv

USUAL_METRICS = ("eer", "min_dcf06", "min_dcf10", "cllr")
MIN_REPLICATES = 50

Named = tuple[str, Path]  # the name is empty if none was given


def named_path(text: str) -> Named:
    name, equals, path = text.partition("=")
    if equals and not Path(text).exists():
        text = str(Path(path).expanduser()) if path.startswith("~/") else path  # not every shell does that after =
    else:
        name = ""
    if not (text and Path(text).exists()):
        raise argparse.ArgumentTypeError(f"{text}: no such work folder or score file")
    return name, Path(text)


def metric_names(text: str) -> Sequence[str]:
    names = METRICS if text == "all" else list(dict.fromkeys(name.strip() for name in text.split(",")))
    if not set(names) <= set(METRICS):
        raise argparse.ArgumentTypeError(f"give `all`, or choose from {','.join(METRICS)}")
    return names


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("sources", nargs="+", type=named_path, metavar="[NAME=]PATH", help="a work folder, or a score file")
    add("--trials", type=Path, action="append", default=[], metavar="FILE", help="a key for score files; repeatable")
    add("--llr", action="append", default=[], metavar="NAME", help="a score file holds log-likelihood ratios")
    add("--negate", action="append", default=[], metavar="NAME", help="a score file holds distances")
    add("--columns", nargs=2, action="append", default=[], metavar=("NAME", "FIELDS"), help="such as score=3")
    add("--key-columns", metavar="FIELDS", help="of the --trials files, such as model=2,test=3,label=1")
    add("--baseline", metavar="SYSTEM", help="test every other system against this one")
    add("--format", choices=["text", "markdown", "csv", "latex"], default="text", help="default: %(default)s")
    add("--metrics", type=metric_names, metavar="A,B", help=f"default: {','.join(USUAL_METRICS)}; in CSV and HTML, all")
    add("--html", type=Path, metavar="FILE", help="also write a report with plots")
    add("--figures", type=Path, metavar="DIR", help="also write the plots for a paper, as PDF, SVG and PNG")
    add("--replicates", type=int, default=400, metavar="N", help="bootstrap draws; 0 for none (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="of the draws")
    args = parser.parse_intermixed_args()
    if args.seed < 0:
        parser.error("--seed cannot be negative")
    if args.replicates < MIN_REPLICATES and (args.replicates or args.baseline):
        parser.error(f"intervals and tests need --replicates {MIN_REPLICATES} or more")
    return args


def name_runs(folders: Sequence[Named]) -> dict[str, Run]:
    """By their recipes, their folders' names, both, or their paths: whichever first tells them apart."""
    runs = [open_run(path) for _, path in folders]
    for pattern in ("{recipe}", "{folder}", "{recipe}-{folder}", "{path}"):
        names = [
            name or pattern.format(recipe=run.work.config.recipe, folder=path.resolve().name, path=path)
            for (name, path), run in zip(folders, runs, strict=True)
        ]
        if len(set(names)) == len(names):
            return dict(zip(names, runs, strict=True))
    raise SrekitError("a work folder, or its name, is given twice; give each once")


def name_outside(files: Sequence[Named], args: argparse.Namespace) -> dict[str, OutsideSystem]:
    """Files with one name are one system's scores for different conditions."""
    names = [name or path.name for name, path in files]
    if len(set(names)) < len(names):
        names = [name or str(path) for name, path in files]
    systems: dict[str, list[Path]] = {}
    for name, (_, path) in zip(names, files, strict=True):
        systems.setdefault(name, []).append(path)
    columns = dict(args.columns)
    for option, named in (("--llr", args.llr), ("--negate", args.negate), ("--columns", columns)):
        if unknown := [name for name in named if name not in systems]:
            known = ", ".join(systems) or "none"
            raise SrekitError(f"{option} {unknown[0]}: no score file has that name; they are: {known}")
    return {
        name: OutsideSystem(name, paths, name in args.llr, name in args.negate, columns.get(name))
        for name, paths in systems.items()
    }


def main() -> None:
    args = parse()
    threadpool_limits(1)  # the products are too small to share
    if args.html:
        check_replaceable(args.html)
    runs = name_runs([source for source in args.sources if source[1].is_dir()])
    outside = name_outside([source for source in args.sources if not source[1].is_dir()], args)
    if not (runs or args.trials):
        raise SrekitError("score files need their trials: give a work folder too, or --trials FILE")
    if args.trials and not outside:
        raise SrekitError("--trials is the key for score files, and none is given; name one, as in WORK/scores/")
    comparisons = compare(runs, outside, args.trials, args.replicates, args.seed, args.key_columns)
    if args.baseline:
        choose_baseline(comparisons, args.baseline)
    if args.html:
        write_page(args.html, "Comparison of systems", comparisons, runs, args.metrics or METRICS)
    if args.format == "csv":
        write_csv(sys.stdout, comparisons, args.metrics or METRICS)
    else:
        sheets = [sheet for each in comparisons for sheet in make_sheets(each, args.metrics or USUAL_METRICS)]
        print("\n\n".join("\n".join(getattr(sheet, args.format)()) for sheet in sheets))
    if args.figures:
        from srekit.report.figures import write_figures  # matplotlib is slow to import

        write_figures(args.figures, [comparison.plotted for comparison in comparisons])


if __name__ == "__main__":
    run_main(main)
