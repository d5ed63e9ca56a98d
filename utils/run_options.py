#!/usr/bin/env python3
"""Parse the options of a recipe's run.sh, and print them as shell assignments for utils/start_run.sh."""

import use_venv

import argparse
import hashlib
import io
import json
import shlex
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

from srekit.errors import SrekitError, run_main
from srekit.pipeline.home import has_saved_config, has_trained
from srekit.runner.convention import SHARE_HELP, positive
from srekit.runner.folders import outdated_folder
from srekit.runner.machine import cores
from srekit.runner.outputs import StageOutput

DEMO = "demo"
LAST_STAGE = 11


def parse(recipe: Path, default_cmd: str, arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog=f"egs/{recipe.name}/run.sh",
        description=f"Run the {recipe.name} recipe, redoing only what is out of date.",
        epilog="A rerun starts from the work folder's own settings, which --conf, --set and --systems change.",
    )
    stage: dict[str, Any] = {"type": int, "choices": range(LAST_STAGE + 1), "metavar": "N"}
    parser.add_argument("--corpus", metavar="demo|LISTS", help="default: that of --work, or else synthetic voices")
    parser.add_argument("--work", metavar="DIR", help="default: a folder for the corpus under exp/")
    parser.add_argument("--model", type=Path, metavar="FILE", help="evaluate a trained system; needs no train/")
    parser.add_argument("--network", metavar="FILE|NAME", help="an ONNX speaker network, or its name on Hugging Face")
    conf: dict[str, Any] = {"action": "append", "default": [], "metavar": "demo|small|paper|base|FILE"}
    parser.add_argument("--conf", help="repeatable; default: sizes follow the data", **conf)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting; repeatable")
    parser.add_argument("--systems", metavar="A,B|all", help="default: all")
    parser.add_argument("--share", type=Path, action="append", default=[], metavar="WORK", help=SHARE_HELP)
    parser.add_argument("--stage", default=LAST_STAGE + 1, help="redo stage N and all later ones", **stage)
    parser.add_argument("--stop-stage", default=LAST_STAGE, help="stop after stage N", **stage)
    parser.add_argument("--nj", type=positive, default=cores(), metavar="N", help="jobs (default: one a core)")
    parser.add_argument("--cmd", default=default_cmd, metavar="LAUNCHER", help="default, from cmd.sh: %(default)s")
    try:
        with redirect_stdout(usage := io.StringIO()):
            args = parser.parse_args(arguments)
        if args.stop_stage < args.stage <= LAST_STAGE:
            parser.error(f"--stage {args.stage} comes after --stop-stage {args.stop_stage}")
        if "" in (args.corpus, args.work, args.network, *args.conf, args.cmd):
            parser.error("--corpus, --work, --network, --conf and --cmd cannot be empty")
        if args.network:
            name = Path(args.network).resolve() if Path(args.network).exists() else args.network
            args.set.append(f"network.name={json.dumps(str(name), ensure_ascii=False)}")
        return args
    except SystemExit:  # our output is shell code, so the help must be too
        print(f"printf %s {shlex.quote(usage.getvalue())}; exit")
        raise


def find_conf(recipe: Path, conf: str) -> Path:
    named = recipe / "conf" / f"{conf}.yaml"
    for path in [Path(conf)] if "/" in conf else [named, Path(conf)]:
        if path.is_file():
            return path
    choices = ", ".join(sorted(path.stem for path in named.parent.glob("*.yaml") if path.stem != "base"))
    raise SrekitError(f"--conf {conf}: no such file; give a YAML file or one of {choices or 'demo, small, paper'}")


def last_corpus(work: Path) -> Path | None:
    lists = StageOutput.find(work / "lists")
    return Path(lists.outcome["corpus"]) if lists else None


def default_work(recipe: Path, corpus: Path) -> Path:
    """exp/<the corpus's name>, with a suffix if that is the name of another corpus's folder."""
    plain = recipe / "exp" / corpus.name
    suffixed = plain.with_name(f"{plain.name}-{hashlib.sha256(bytes(corpus)).hexdigest()[:6]}")
    if corpus.name == DEMO or suffixed.exists() or plain.resolve() == corpus:
        return suffixed
    plain.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), (plain / ".corpus").open("xb") as claim:  # the first to come keeps the name
        claim.write(bytes(last_corpus(plain) or corpus))
    return plain if (plain / ".corpus").read_bytes() == bytes(corpus) else suffixed


def find_folders(recipe: Path, args: argparse.Namespace) -> tuple[Path, Path, bool]:
    """The corpus and the work folder, spelt the same from any directory, and whether the corpus is the demo."""
    named = args.corpus
    if named in (None, DEMO):
        work = Path(args.work or recipe / "exp" / DEMO).resolve()
        demo, last = work / "corpus", last_corpus(work)
        if last is None or last == demo or (last.name == demo.name and StageOutput.find(demo)):  # a demo may move
            return demo, work, True
        if named == DEMO or not args.work:
            raise SrekitError(f"{work}: holds a run on {last}, which the demo would replace; choose another --work")
        named = last
    if not (corpus := Path(named).resolve()).is_dir():
        raise SrekitError(f"{named}: no such folder; give --corpus a lists folder (see docs/own-data.md) or `demo`")
    work = Path(args.work or default_work(recipe, corpus))
    if args.model and not args.work:
        work = work.with_name(f"{work.name}-{args.model.stem}")
    return corpus, work.resolve(), False


def check_run(work: Path, corpus: Path, confs: list[Path], args: argparse.Namespace) -> Path | str | None:
    """Find mistakes before a folder or the demo corpus is made, and return the trained model to evaluate, if any.

    A rerun leaves this to stage 0, and so need not wait for these imports twice.
    """
    from srekit.pipeline.saved_config import config_for_run, load_saved_config
    from srekit.pipeline.upkeep import check_work

    check_work(work, corpus)
    model = args.model or (load_saved_config(work).model if has_saved_config(work) else None)
    if not model:
        config_for_run(work, confs, args.set, args.systems)
    elif args.conf or args.set or args.systems:
        raise SrekitError(f"{model} is trained already, so options that change settings do not apply; leave them out")
    return model


def main() -> None:
    recipe = Path(sys.argv[1])
    args = parse(recipe, sys.argv[2], sys.argv[3:])
    confs = [recipe / "conf/base.yaml", *(find_conf(recipe, conf) for conf in args.conf)]
    corpus, work, demo = find_folders(recipe, args)
    if absent := next((each for each in args.share if not each.is_dir()), None):
        raise SrekitError(f"--share {absent}: no such folder; give the --work of an earlier run")
    model = None if has_trained(work, recipe.name) and not args.model else check_run(work, corpus, confs, args)
    work.mkdir(parents=True, exist_ok=True)

    settings = [f"--conf={conf}" for conf in confs] + [f"--set={each}" for each in args.set]
    if args.systems is not None:
        settings.append(f"--systems={args.systems}")
    if model:
        settings.append(f"--model={model}")
    scalars = {"corpus": corpus, "work": work, "demo": str(demo).lower()}
    scalars |= {"first_forced": args.stage, "stop_stage": args.stop_stage, "python": sys.executable}
    scalars["trains"] = str(not model).lower()
    for name, value in scalars.items():
        print(f"{name}={shlex.quote(str(value))}")
    print(f"settings=({shlex.join(settings)})")
    jobs = {"nj": args.nj, "cmd": args.cmd, "log-dir": work / "log", "outdated": outdated_folder(work)}
    options = [*jobs.items(), *(("share", each.resolve()) for each in args.share)]
    print(f"jobs=({shlex.join(f'--{name}={value}' for name, value in options)})")


if __name__ == "__main__":
    run_main(main)
