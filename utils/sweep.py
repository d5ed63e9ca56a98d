#!/usr/bin/env python3
"""Run a recipe over several seeds, and over the values of any settings, and print the table of their results.

  sweep.py egs/sre10 --corpus data/mine --work exp/dimension --seeds 3 --vary extractor.dimension 100 200 400

Each run has its own work folder, and takes from the others every stage that its seed and values do not change.
Any further option, such as --nj, goes to the recipe's run.sh. docs/results.md has an example.
"""

import use_venv

import argparse
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from run_options import find_conf

from srekit.config import Config
from srekit.config_files import assignment_layer, file_layer, load_checked_config, systems_layer
from srekit.errors import SrekitError, run_main
from srekit.run.convention import positive, say, stop_on_signals
from srekit.sweep import SweepRun, plan_sweep, save_sweep
from srekit.system import FUSION
from srekit.work import CONFIG


def recipe_folder(text: str) -> Path:
    for folder in (
        Path(text),
        Path(text).parent if text.endswith("run.sh") else Path(__file__).parents[1] / "egs" / text,
    ):
        if (folder / "run.sh").is_file() and (folder / "conf/base.yaml").is_file():
            return folder.absolute()
    raise argparse.ArgumentTypeError(f"{text}: is not a recipe; give a folder such as egs/sre10")


def parse() -> tuple[argparse.Namespace, list[str]]:
    """The sweep's own options, and those for run.sh."""
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter, allow_abbrev=False)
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
    if any(len(each) < 2 or "=" in each[0] for each in args.vary) or len(set(varied)) < len(varied):
        parser.error("give each --vary another setting and then its values, as in --vary extractor.dimension 100 200")
    if "seed" in (*varied, *(each.partition("=")[0].strip() for each in args.set)):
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
    chosen = {system: config.system(system) for system in config.run or config.systems}
    for system in dict.fromkeys(
        [*chosen, *(member for own in chosen.values() if own.type == FUSION for member in own.members)]
    ):
        entry = config.systems[system]
        own = entry.model_fields_set | (
            {"scoring"} if config.tree["systems"][system].get("type", config.backend.type) == "jfa" else set()
        )
        changes_features = (
            section == "features" and getattr(config.system(system).front_end, key.rpartition(".")[2], None) is not None
        )
        if changes_features or (section == "backend" and name.partition(".")[0] in own):
            hint = f"vary the key under systems.{system}, or leave that system out with --systems"
            raise SrekitError(f"--vary {key}: {system} has a value of its own, so its rows would not vary; {hint}")


def run_options(args: argparse.Namespace, run: SweepRun) -> list[str]:
    """Naming the base makes a folder forget what an earlier sweep set there. Mistakes are found before any run."""
    assignments = [*args.set, *run.assignments, f"seed={run.seed}"]
    confs = ["base", *args.conf]
    files = [file_layer(find_conf(args.recipe, conf)) for conf in confs]
    config = load_checked_config([*files, *map(assignment_layer, assignments), systems_layer(args.systems)])
    for key, *_ in args.vary:
        check_varied(config, key)
    return [
        *(f"--conf={conf}" for conf in confs),
        *(f"--set={text}" for text in assignments),
        f"--systems={args.systems}",
    ]


def main() -> None:
    args, others = parse()
    if (args.work / CONFIG).exists():
        raise SrekitError(f"{args.work}: holds a single run; choose another --work, and add --share {args.work}")
    runs = plan_sweep({key: values for key, *values in args.vary}, args.seeds)
    options = [run_options(args, run) for run in runs]
    folders = [args.work.absolute() / run.folder for run in runs]
    for number, (run, work) in enumerate(zip(runs, folders, strict=True)):
        say(f"run {number + 1} of {len(runs)}: {args.work / run.folder}")
        shared = [f"--share={each}" for each in folders if each != work and each.is_dir()]
        command = [args.recipe / "run.sh", "--corpus", args.corpus, "--work", work, *options[number], *shared, *others]
        if call(command, quiet=True):
            raise SrekitError(f"{args.work / run.folder}: its run failed, as said above; the same command resumes")
        save_sweep(args.work, runs[: number + 1])
    if all((work / "results.tsv").exists() for work in folders):  # and so not stopped at an earlier stage
        say(f"For intervals, tests, LaTeX and figures, give {args.work} to utils/compare.py.\n")
        if status := call([sys.executable, Path(__file__).with_name("compare.py"), args.work.absolute(), "--summary"]):
            sys.exit(status)


if __name__ == "__main__":
    stop_on_signals()
    run_main(main)
