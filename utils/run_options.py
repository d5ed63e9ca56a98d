"""The options of a recipe's run.sh, laid over those that its work folder remembers."""

import use_venv

import argparse
import hashlib
import json
from pathlib import Path
from typing import Any

from srekit import migrate
from srekit.config_files import Layer, assignment_layer, check_removals, file_layer, systems_layer
from srekit.data.folder import CALIBRATION_SETS, PARTS
from srekit.errors import SrekitError
from srekit.io.networks import EXTRA, has_libraries
from srekit.recipe import LAST_STAGE, Recipe, Request
from srekit.run.convention import positive
from srekit.run.folders import check_path
from srekit.run.jobs import Launcher
from srekit.run.machine import cores
from srekit.run.output import Output
from srekit.work import CONFIG, CONFIG_STAMP

DEMO = "demo"
SHARE_HELP = "take from this work folder any result that would come out the same; repeatable"


def parse(recipe: Path, default_cmd: str, arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=f"egs/{recipe.name}/run.sh",
        description=f"Run the {recipe.name} recipe, redoing only what is out of date.",
        epilog="A rerun starts from the work folder's own settings, which --conf, --set and --systems change.",
    )
    add = parser.add_argument
    stage: dict[str, Any] = {"type": int, "choices": range(LAST_STAGE + 1), "metavar": "N"}
    repeated: dict[str, Any] = {"action": "append", "default": []}
    add("--corpus", metavar="demo|LISTS", help="default: that of --work, or without either, synthetic voices")
    add("--work", metavar="DIR", help="default: a folder for the corpus under exp/")
    add("--model", type=Path, metavar="FILE", help="evaluate a trained system; needs no train/")
    add("--network", metavar="FILE|NAME", help="an ONNX speaker network, or its name on Hugging Face")
    add("--conf", metavar="demo|small|paper|base|FILE", help="repeatable; default: sizes follow the data", **repeated)
    add("--set", metavar="KEY=VALUE", help="change a setting; repeatable", **repeated)
    add("--systems", metavar="A,B|all", help="default: all")
    add("--share", type=Path, metavar="WORK", help=SHARE_HELP, **repeated)
    add("--stage", default=LAST_STAGE + 1, help="redo stage N and all later ones", **stage)
    add("--stop-stage", default=LAST_STAGE, help="stop after stage N", **stage)
    add("--nj", type=positive, default=cores(), metavar="N", help="jobs (default: one a core)")
    add("--cmd", default=default_cmd, metavar="LAUNCHER", help="default, from cmd.sh: %(default)s")
    args = parser.parse_args(arguments)
    if args.stop_stage < args.stage <= LAST_STAGE:
        parser.error(f"--stage {args.stage} comes after --stop-stage {args.stop_stage}")
    if "" in (args.corpus, args.work, args.network, *args.conf, args.cmd):
        parser.error("--corpus, --work, --network, --conf and --cmd cannot be empty")
    if absent := [path for path in args.share if not path.is_dir()]:
        raise SrekitError(f"--share {absent[0]}: no such folder; give the --work of an earlier run")
    if args.network:
        name = Path(args.network).absolute() if Path(args.network).exists() else args.network
        args.set = [*args.set, f"network.name={json.dumps(str(name), ensure_ascii=False)}"]
    return args


def find_conf(recipe: Path, conf: str) -> Path:
    named = recipe / "conf" / f"{conf}.yaml"
    for path in [Path(conf)] if "/" in conf else [named, Path(conf)]:
        if path.is_file():
            return path
    choices = ", ".join(sorted(path.stem for path in named.parent.glob("*.yaml") if path.stem != "base"))
    raise SrekitError(f"--conf {conf}: no such file; give a YAML file or one of {choices or 'demo, small, paper'}")


def last_request(work: Path) -> Request | None:
    """Return what the work folder remembers of its last run."""
    stamp = Output.find(work, CONFIG_STAMP)
    if facts := migrate.last_run(work) if migrate.is_released(work) else stamp and stamp.facts:
        return Request(facts["recipe"], facts["corpus"], [Layer(*layer) for layer in facts["layers"]], facts["model"])
    return None


def default_work(recipe: Path, corpus: Path) -> Path:
    """Return exp/<the corpus's name>, with a suffix if that is the name of another corpus's folder."""
    plain = recipe / "exp" / corpus.name
    suffixed = plain.with_name(f"{plain.name}-{hashlib.sha256(bytes(corpus)).hexdigest()[:6]}")
    last = last_request(plain)
    is_taken = (
        corpus.name == DEMO or suffixed.exists() or plain.resolve() == corpus or (last and last.corpus != str(corpus))
    )
    return suffixed if is_taken else plain


def find_folders(recipe: Path, args: argparse.Namespace) -> tuple[str, Path]:
    """Return the corpus, which is empty for the demo, and the work folder. Both are spelt the same from anywhere."""
    named = args.corpus
    if named in (None, DEMO):
        work = Path(args.work or recipe / "exp" / DEMO).resolve()
        last = last_request(work)
        if not (last or named or not args.work or Output.find(work / "corpus")):
            raise SrekitError(
                f"{args.work}: remembers no run; check its name, or give --corpus a lists folder or `demo`"
            )
        if not (last and last.corpus):
            return "", work
        if named == DEMO or not args.work:
            raise SrekitError(
                f"{work}: holds a run on {last.corpus}, which the demo would replace; choose another --work"
            )
        named = last.corpus
    if not (corpus := Path(named).resolve()).is_dir():
        raise SrekitError(f"{named}: no such folder; give --corpus a lists folder (see docs/own-data.md) or `demo`")
    check_path(corpus)
    work = Path(args.work or default_work(recipe, corpus))
    if args.model and not args.work:
        work = work.with_name(f"{work.name}-{args.model.stem}")
    return str(corpus), work.resolve()


def check_work(work: Path, corpus: Path) -> None:
    """Refuse a work folder in which this run would write to its input, or among the files of something else."""
    check_path(work)
    read = [(corpus / name).resolve() for name in (*PARTS, "trials", "roles", *CALIBRATION_SETS)]
    is_lists_folder = all((work / name).exists() for name in ("enroll", "test", "trials"))
    if (
        work == corpus
        or is_lists_folder
        or corpus.is_relative_to(work / "lists")
        or any(map(work.is_relative_to, read))
    ):
        raise SrekitError(f"{work}: holds lists, and inputs are never written to; choose another --work")
    if (work.exists() and not work.is_dir()) or Output.find(work):
        raise SrekitError(f"{work}: is a file, or the output of one step; choose another --work")
    if (work / CONFIG).exists() and not ((work / CONFIG_STAMP).exists() or Output.find(work / "lists")):
        raise SrekitError(f"{work / CONFIG}: was not written by srekit; choose another --work")


def settings_layers(recipe: Path, args: argparse.Namespace, earlier: list[Layer]) -> list[Layer]:
    """A file that is named again takes the place of what it said before, and `--conf base` starts afresh."""
    base = file_layer(recipe / "conf/base.yaml")
    given = [*(file_layer(find_conf(recipe, conf)) for conf in args.conf), *map(assignment_layer, args.set)]
    given += [] if args.systems is None else [systems_layer(args.systems)]
    check_removals(given, [base, *earlier])
    files = {layer.source for layer in given if not layer.key}
    if not earlier or base.source in files:
        return [base, *given]
    return [*(layer for layer in earlier if layer not in given and layer.source not in files), *given]


def start_recipe(recipe: Path, default_cmd: str, arguments: list[str]) -> Recipe:
    args = parse(recipe, default_cmd, arguments)
    corpus, work = find_folders(recipe, args)
    check_work(work, Path(corpus or work / "corpus"))
    last = last_request(work)
    if not last and (work / CONFIG_STAMP).exists() and not args.conf:
        hint = f"give --conf {work / CONFIG} to keep its settings, or --conf base"
        raise SrekitError(f"{work / CONFIG_STAMP}: is damaged, so the earlier options are not known; {hint}")
    model = str(args.model.resolve()) if args.model else last.model if last else ""
    if last and (last.recipe != recipe.name or bool(last.model) != bool(model)) and not (last.model and args.model):
        held = f"an evaluation of {last.model}" if last.model else f"a run of {last.recipe}"
        raise SrekitError(f"{work}: holds {held}, which this run would replace; choose another --work")
    if model and (args.conf or args.set or args.systems):
        raise SrekitError(f"{model} is trained already, so options that change settings do not apply; leave them out")
    layers = settings_layers(recipe, args, last.layers if last and not model else [])
    launcher = Launcher(work / "log", args.cmd, args.nj)
    shares = [path.resolve() for path in args.share]
    started = Recipe(work, Request(recipe.name, corpus, layers, model), launcher, shares, args.stage, args.stop_stage)
    if started.config.network.name and not has_libraries():
        use_venv.add_extra(EXTRA)
    return started
