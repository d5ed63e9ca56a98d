#!/usr/bin/env python3
"""Set systems side by side, with confidence intervals: a table for each trial list that they share.

  compare.py egs/sre10/exp/mine egs/sre06/exp/mine kaldi=scores.txt --baseline kaldi --html report.html
  compare.py exp/sweep --summary --dcf 0.01 --format latex

docs/compare.md has the method.
"""

import use_venv

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from srekit.errors import SrekitError, run_main
from srekit.maths.metrics import ACT_DCF, METRICS, MIN_DCF, Points, cost_names, needs_calibration
from srekit.report.comparison import Comparison, Method
from srekit.report.gather import choose_baseline, compare, system_names
from srekit.report.groups import Grouping
from srekit.report.labels import Key
from srekit.report.names import Named, choose_systems, name_runs, run_sections
from srekit.report.options import add_measuring_options
from srekit.report.outside_systems import OutsideSystem
from srekit.report.page import check_replaceable, write_page
from srekit.report.sheets import make_sheets, write_csv
from srekit.report.summary import make_summary

USUAL_METRICS = ("eer", "min_dcf06", "min_dcf10", "cllr")
AT_POINTS = (MIN_DCF, ACT_DCF)  # in --metrics, these stand for that cost at each --dcf
MIN_REPLICATES = 50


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
    names = [*METRICS, *AT_POINTS] if text == "all" else list(dict.fromkeys(name.strip() for name in text.split(",")))
    if not set(names) <= {*METRICS, *AT_POINTS}:
        raise argparse.ArgumentTypeError(f"give `all`, or choose from {','.join([*METRICS, *AT_POINTS])}")
    return names


def with_points(metrics: Sequence[str], points: Points) -> list[str]:
    """Unless the metrics give the costs at the points a place, their minDCF comes last."""
    metrics = metrics if set(metrics) & set(AT_POINTS) else [*metrics, MIN_DCF]
    return [each for name in metrics for each in (cost_names(points, [name]) if name in AT_POINTS else [name])]


def usual_metrics(comparisons: Sequence[Comparison], args: argparse.Namespace) -> list[str]:
    """Less Cllr if no system is calibrated, and from the summary, which has little room."""
    metrics = with_points(["eer", MIN_DCF, "cllr"] if args.dcf else USUAL_METRICS, args.dcf)
    calibrated = any("cllr" in row.figures for comparison in comparisons for row in comparison.rows.values())
    return [name for name in metrics if not needs_calibration(name) or (calibrated and not args.summary)]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("sources", nargs="+", type=named_path, metavar="[NAME=]PATH", help="a work folder, sweep or score file")
    add("--trials", type=Path, action="append", default=[], metavar="FILE", help="a key for score files; repeatable")
    add("--llr", action="append", default=[], metavar="NAME", help="a score file holds log-likelihood ratios")
    add("--negate", action="append", default=[], metavar="NAME", help="a score file holds distances")
    add("--columns", nargs=2, action="append", default=[], metavar=("NAME", "FIELDS"), help="such as score=3")
    add("--key-columns", metavar="FIELDS", help="of the --trials files, such as model=2,test=3,label=1")
    add("--systems", action="append", default=[], metavar="A,B", help="show these, in this order; * is a wildcard")
    add("--rename", nargs=2, action="append", default=[], metavar=("OLD", "NEW"), help="a system or a run; repeatable")
    add_measuring_options(parser, " (default: gender; `none` for none)")
    add("--summary", action="store_true", help="print one table across the conditions, in place of one for each")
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
    if args.metrics and not with_points(args.metrics, args.dcf):
        parser.error(
            "--metrics min_dcf and act_dcf need an operating point; give --dcf, or name min_dcf06 or min_dcf10"
        )
    if args.summary and args.format == "csv":
        parser.error("--summary is a table to read; CSV has every condition without it")
    return args


def name_outside(files: Sequence[Named], args: argparse.Namespace) -> dict[str, OutsideSystem]:
    """Files with one name are one system's scores, for different conditions or from different runs."""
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
    if args.trials and not (outside or args.by):
        raise SrekitError("--trials is the key for score files, and none is given; name one, as in WORK/scores/")
    shown = choose_systems(list(system_names(runs, outside)), args.systems, args.rename)
    uses_draws = args.baseline or args.html or not args.summary
    method = Method(args.dcf, args.replicates if uses_draws else 0, args.seed)
    keys = [Key(path, args.key_columns) for path in args.trials]
    comparisons = compare(runs, outside, keys, shown, method, Grouping(args.by) if args.by else None)
    if args.baseline:
        choose_baseline(comparisons, args.baseline, shown)

    chosen = with_points(args.metrics, args.dcf) if args.metrics else None
    brief, every = chosen or usual_metrics(comparisons, args), chosen or [*METRICS, *cost_names(args.dcf)]
    summary = make_summary(comparisons, brief, list(shown.values()), grouped=bool(args.by))
    if args.html:
        write_page(args.html, "Comparison of systems", comparisons, run_sections(runs), every, summaries=[summary])
    if args.format == "csv":
        write_csv(sys.stdout, comparisons, every)
    else:
        sheets = [summary] if args.summary else [sheet for each in comparisons for sheet in make_sheets(each, brief)]
        print("\n\n".join("\n".join(getattr(sheet, args.format)()) for sheet in sheets))
    if args.figures:
        from srekit.report.figures import write_figures  # matplotlib is slow to import

        write_figures(args.figures, [comparison.plotted for comparison in comparisons])


if __name__ == "__main__":
    run_main(main)
