#!/usr/bin/env python3
"""Set systems side by side, with confidence intervals: a table for each trial list that they share.

  compare.py egs/sre10/exp/mine egs/sre06/exp/mine kaldi=scores.txt --baseline kaldi --html report.html
  compare.py exp/sweep --summary --dcf 0.01 --format latex

docs/results.md has the method.
"""

import use_venv

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from options import measuring_parser
from threadpoolctl import threadpool_limits

from srekit.errors import SrekitError, run_main
from srekit.maths.metrics import ACT_DCF, METRICS, MIN_DCF, Points, all_metrics, cost_names
from srekit.report.comparison import COUNTS, Comparison, Method
from srekit.report.gather import System, compare, run_systems
from srekit.report.labels import Key
from srekit.report.names import Named, choose_systems, matching, name_runs, with_names
from srekit.report.outside import Outside
from srekit.report.page import page
from srekit.report.pivots import condition_tables, summary_table
from srekit.report.results import write_rows
from srekit.report.saving import save_files

CSV_SUFFIXES = ("", "_low", "_high", "_diff", "_diff_margin", "_p")
AT_POINTS = (MIN_DCF, ACT_DCF)  # in --metrics, these stand for that cost at each --dcf
CHOICES = (*METRICS, *AT_POINTS)
MIN_REPLICATES = 50


def named_path(text: str) -> Named:
    name, path = text.split("=", 1) if "=" in text and not Path(text).exists() else ("", text)
    if path.startswith("~/"):  # not every shell expands that after =
        path = str(Path(path).expanduser())
    if not (path and Path(path).exists()):
        raise argparse.ArgumentTypeError(f"{path}: no such work folder or score file")
    return name, Path(path)


def metric_names(text: str) -> Sequence[str]:
    names = CHOICES if text == "all" else list(dict.fromkeys(map(str.strip, text.split(","))))
    if not set(names) <= set(CHOICES):
        raise argparse.ArgumentTypeError(f"give `all`, or choose from {','.join(CHOICES)}")
    return names


def with_points(metrics: Sequence[str], points: Points) -> list[str]:
    """Unless the metrics give the costs at the points a place, their minDCF comes last."""
    metrics = metrics if set(metrics) & set(AT_POINTS) else [*metrics, MIN_DCF]
    return [metric for name in metrics for metric in (cost_names(points, [name]) if name in AT_POINTS else [name])]


def parse() -> argparse.Namespace:
    parser = measuring_parser(__doc__)
    add = parser.add_argument
    repeatable = partial(add, action="append", default=[])
    add("sources", nargs="+", type=named_path, metavar="[NAME=]PATH", help="a work folder, sweep or score file")
    repeatable("--trials", type=Path, metavar="FILE", help="a key for score files; repeatable")
    repeatable("--llr", metavar="NAME", help="a score file holds log-likelihood ratios")
    repeatable("--negate", metavar="NAME", help="a score file holds distances")
    repeatable("--columns", nargs=2, metavar=("NAME", "FIELDS"), help="such as score=3")
    repeatable("--systems", metavar="A,B", help="show these, in this order; * is a wildcard")
    repeatable("--rename", nargs=2, metavar=("OLD", "NEW"), help="a system or a run; repeatable")
    add("--summary", action="store_true", help="print one table across the conditions, in place of one for each")
    add("--baseline", metavar="SYSTEM", help="test every other system against this one")
    add("--format", choices=["text", "markdown", "csv", "latex"], default="text", help="default: %(default)s")
    add("--metrics", type=metric_names, metavar="A,B", help="default: eer, the minDCFs and cllr; in CSV and HTML, all")
    add("--html", type=Path, metavar="FILE", help="also write a report with plots")
    add("--replicates", type=int, default=400, metavar="N", help="bootstrap draws; 0 for none (default: %(default)s)")
    add("--speakers", type=Path, metavar="FILE", help="`id speaker` for models and tests (default: found from the key)")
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


def outside_systems(files: Sequence[Named], args: argparse.Namespace) -> dict[str, System]:
    """Files with one name are one system's scores, for different conditions or from different runs."""
    paths: dict[str, list[Path]] = {}
    for name, path in with_names(files, lambda path: path.name):
        paths.setdefault(name, []).append(path)
    columns = dict(args.columns)
    if unknown := {*args.llr, *args.negate, *columns} - set(paths):
        fault = f"--llr, --negate or --columns {min(unknown)}: no score file has that name"
        raise SrekitError(f"{fault}; they are: {', '.join(paths) or 'none'}")
    return {
        name: partial(Outside(columns.get(name), name in args.negate, name in args.llr, name).match, own)
        for name, own in paths.items()
    }


def test_against(baseline: str, comparisons: Sequence[Comparison], shown: dict[str, str]) -> None:
    """The baseline goes by its old name or its new one, which may leave out the run if that is not ambiguous."""
    candidates = matching(baseline, shown.values()) or [shown[name] for name in matching(baseline, shown)]
    for comparison in comparisons:
        matches = [name for name in candidates if name in comparison.curves]
        if len(matches) > 1:
            raise SrekitError(f"--baseline {baseline}: fits several systems; choose from {', '.join(matches)}")
        if matches:
            comparison.test_against(*matches)
        else:
            comparison.remark(f"no paired tests: {baseline} has no metrics on these trials")
    measured = dict.fromkeys(name for comparison in comparisons for name in comparison.curves)
    if not measured.keys() & candidates:
        raise SrekitError(f"--baseline {baseline}: no such system has metrics; choose from {', '.join(measured)}")


def main() -> None:
    args = parse()
    threadpool_limits(1)  # the products are too small to share
    if args.html and args.html.exists() and not args.html.suffix.lower().startswith(".htm"):
        raise SrekitError(f"{args.html}: is not a web page, and would be replaced; name another file")
    folders = [source for source in args.sources if source[1].is_dir()]
    runs = name_runs(folders) if folders else {}
    systems = run_systems(runs)
    outside = outside_systems([source for source in args.sources if source not in folders], args)
    if not (runs or args.trials):
        raise SrekitError("score files need their trials: give a work folder too, or --trials FILE")
    if args.trials and not (outside or args.by):
        raise SrekitError("--trials is the key for score files, and none is given; name one, as in WORK/scores/")
    if twice := outside.keys() & systems:
        raise SrekitError(f"a score file and a work folder's system are both called {min(twice)}; write NAME=FILE")
    systems |= outside
    shown = choose_systems(systems, args.systems, dict(args.rename))
    uses_draws = args.baseline or args.html or not args.summary
    method = Method(args.dcf, args.replicates if uses_draws else 0, args.seed, args.speakers, args.by)
    keys = [Key(path, args.key_columns) for path in args.trials]
    comparisons = compare(runs, {new: systems[old] for old, new in shown.items()}, method, keys)
    if args.baseline:
        test_against(args.baseline, comparisons, shown)

    rows = [row for comparison in comparisons for row in comparison.rows]
    usual = ["eer", MIN_DCF] if args.dcf else ["eer", "min_dcf06", "min_dcf10"]
    if not args.summary and any("cllr" in row for row in rows):  # the summary has little room
        usual.append("cllr")
    brief = with_points(args.metrics or usual, args.dcf)
    every = brief if args.metrics else all_metrics(args.dcf)
    across = [row for row in rows if args.by or row["trials"] == "pooled"]
    summary = summary_table("Comparison of systems", across, brief, shown.values())
    if args.html:
        files = {args.html.name: page(summary, comparisons, runs, every)}
        save_files(args.html.parent, args.html.name, files, keep=False)
    if args.format == "csv":
        columns = ["table", "condition", "trials", "system", "targets", "nontargets", "speakers"]
        columns += [metric + suffix for metric in every for suffix in CSV_SUFFIXES]
        columns += ["baseline", "note", "data", "runs", *(f"{metric}_sd" for metric in every), *COUNTS]
        write_rows(sys.stdout, rows, columns, ",")
    else:
        tables = [summary] if args.summary else [table for one in comparisons for table in condition_tables(one, brief)]
        print("\n\n".join("\n".join(getattr(table, args.format)()) for table in tables))
    if args.figures:
        from srekit.report.figures import write_figures  # matplotlib is slow to import

        write_figures(args.figures, [(one.name, one.data, one.curves) for one in comparisons])


if __name__ == "__main__":
    run_main(main)
