#!/usr/bin/env python3
"""Run a recipe over several seeds, and over the values of any settings, and print the table of their results.

  sweep.py egs/sre10 --corpus data/mine --work exp/dimension --seeds 3 --vary extractor.dimension 100 200 400

Each run has its own work folder, and takes from the others every stage that its seed and values do not change.
Any further option, such as --nj, goes to the recipe's run.sh. docs/results.md has an example.
"""

import use_venv

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from options import script_parser
from run_options import find_conf

from srekit.config import Config
from srekit.config_files import assignment_layer, file_layer, load_checked_config, systems_layer
from srekit.errors import SrekitError, run_main
from srekit.io.text import write_lines
from srekit.run.convention import positive, say, stop_on_signals
from srekit.sweep import FINISHED
from srekit.system import JFA
from srekit.work import CONFIG


def recipe_folder(text: str) -> Path:
    for folder in Path(text.removesuffix("run.sh")), Path(__file__).parents[1] / "egs" / text:
        if (folder / "conf/base.yaml").is_file():
            return folder.absolute()
    raise argparse.ArgumentTypeError(f"{text}: is not a recipe; give a folder such as egs/sre10")


def parse() -> tuple[argparse.Namespace, list[str]]:
    """The sweep's own options, and those for run.sh."""
    parser = script_parser(__doc__)
    parser.allow_abbrev = False
    add = parser.add_argument
    add("recipe", type=recipe_folder, help="such as egs/sre10")
    add("--corpus", type=Path, required=True, metavar="LISTS", help="a lists folder")
    add("--work", type=Path, required=True, metavar="DIR", help="the folder for all the runs, and for compare.py")
    add("--seeds", type=positive, default=3, metavar="N", help="run seeds 0 to N - 1 (default: %(default)s)")
    add("--vary", nargs="+", action="append", default=[], metavar=("KEY", "VALUE"), help="repeat it for a grid")
    add("--conf", action="append", default=[], metavar="NAME|FILE", help="as in run.sh")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for every run; repeatable")
    add("--systems", metavar="A,B|all", default="all", help="as in run.sh")
    args, others = parser.parse_known_args()
    varied = [key for key, *_ in args.vary]
    if any(not values or "=" in key for key, *values in args.vary) or len(set(varied)) < len(varied):
        parser.error("give each --vary another setting and then its values, as in --vary extractor.dimension 100 200")
    if "seed" in (*varied, *(text.partition("=")[0].strip() for text in args.set)):
        parser.error("the sweep sets the seed; give the number of seeds as --seeds N")
    if not args.corpus.is_dir():
        parser.error(f"{args.corpus}: no such folder; give a lists folder, such as local/make_demo.py makes")
    return args, others


def call(command: Sequence[object], quiet: bool = False) -> int:
    """A signal to the sweep alone reaches the run too."""
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL if quiet else None) as process:
        try:
            return process.wait()
        finally:
            process.terminate()
            process.wait()


def check_varied(config: Config, key: str) -> None:
    """A row must not be labelled with a value that its system overrides."""
    section, _, name = key.partition(".")
    names = name.split(".")
    chosen = config.run or config.systems
    for system in [*chosen, *(member for own in chosen for member in config.system(own).members)]:
        entry = config.tree["systems"][system]
        own = [*entry, "scoring"] if entry.get("type", config.backend.type) == JFA else entry
        features = config.system(system).front_end.model_dump(exclude_none=True)
        if (section == "backend" and names[0] in own) or (section == "features" and names[-1] in features):
            hint = f"vary the key under systems.{system}, or leave that system out with --systems"
            raise SrekitError(f"--vary {key}: {system} has a value of its own, so its rows would not vary; {hint}")


def run_options(args: argparse.Namespace, varied: Sequence[str]) -> list[str]:
    """Naming the base makes a folder forget what an earlier sweep set there. Mistakes are found before any run."""
    assignments = [*args.set, *varied]
    confs = ["base", *args.conf]
    files = [file_layer(find_conf(args.recipe, conf)) for conf in confs]
    config = load_checked_config([*files, *map(assignment_layer, assignments), systems_layer(args.systems)])
    for key, *_ in args.vary:
        check_varied(config, key)
    return [*map("--conf={}".format, confs), *map("--set={}".format, assignments), f"--systems={args.systems}"]


def folder_name(assignment: str) -> str:
    return re.sub(r"[^\w.,=+-]", "_", re.sub(r"[\s\[\]]", "", assignment))


def main() -> None:
    args, others = parse()
    if (args.work / CONFIG).exists():
        raise SrekitError(f"{args.work}: holds a single run; choose another --work, and add --share {args.work}")
    variants = product(*([f"{key}={value}" for value in values] for key, *values in args.vary))
    runs = {}  # by its folder within the sweep's: each one's variant, and its options
    for seed, varied in product(range(args.seeds), variants):
        if (folder := Path(*map(folder_name, varied), f"seed{seed}")) in runs:
            raise SrekitError("--vary: a value is given twice; give each once")
        runs[folder] = " ".join(varied), run_options(args, [*varied, f"seed={seed}"])
    folders = [args.work.absolute() / folder for folder in runs]
    finished: dict[str, list[str]] = {}
    for number, (folder, (variant, options)) in enumerate(runs.items()):
        say(f"run {number + 1} of {len(runs)}: {args.work / folder}")
        shared = [f"--share={other}" for other in folders if other != folders[number] and other.is_dir()]
        command = [
            args.recipe / "run.sh",
            "--corpus",
            args.corpus,
            "--work",
            folders[number],
            *options,
            *shared,
            *others,
        ]
        if call(command, quiet=True):
            raise SrekitError(f"{args.work / folder}: its run failed, as said above; the same command resumes")
        finished.setdefault(variant, []).append(str(folder))
        write_lines(args.work / FINISHED, [json.dumps(finished, indent=1)])
    if all((work / "results.tsv").exists() for work in folders):  # and so not stopped at an earlier stage
        say(f"For intervals, tests, LaTeX and figures, give {args.work} to utils/compare.py.\n")
        if status := call([sys.executable, Path(__file__).with_name("compare.py"), args.work.absolute(), "--summary"]):
            sys.exit(status)


if __name__ == "__main__":
    stop_on_signals()
    run_main(main)
