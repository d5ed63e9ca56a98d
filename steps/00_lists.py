#!/usr/bin/env python3
"""Check a lists folder, and start a work folder with a clean copy of it (lists/) and the settings (config.yaml)."""

import use_venv

from dataclasses import replace
from functools import partial
from pathlib import Path

from srekit.data.folder import Lists, read_lists, write_lists
from srekit.data.validate import mean_seconds, validate
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import version
from srekit.io.checksum import file_digest
from srekit.io.trials import write_trials
from srekit.runner.build import Build, say
from srekit.runner.config import load_config
from srekit.runner.sizes import settle_sizes
from srekit.runner.step import Step, job_parser, run_step
from srekit.runner.work import check_work, retire_outdated
from srekit.systems import runnable_systems, selected_systems


def copy_lists(corpus: Path, lists: Lists, rate: int, build: Build) -> None:
    problems = Problems()
    conditions = validate(corpus, lists, rate, problems)
    problems.check()
    write_lists(build.folder, lists)
    for name, trials in conditions.items():
        write_trials(build.folder / name, trials)
    build.facts["mean_seconds"] = 0 if lists.embedded else mean_seconds(lists.role("ubm"), rate)
    build.facts["corpus"] = str(corpus)


def main() -> None:
    parser = job_parser(__doc__, corpus="the lists folder", work="the work folder")
    parser.add_argument("--conf", type=Path, action="append", required=True, help="a base.yaml, then any overlays")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.add_argument("--systems", help="comma-separated systems to run (default: all)")
    step = Step("lists", parser)
    corpus, work = step.args.corpus.resolve(), step.output
    step.output = work / "lists"
    config = load_config(step.args.conf, step.args.set, step.args.systems)
    check_work(work, corpus, config["recipe"])
    rate = config["features.mfcc.sample_rate"]

    problems = Problems()
    lists = read_lists(corpus, problems)
    if problems:  # go on to find the rest
        validate(corpus, lists, rate, problems)
        problems.check()
    lists = replace(lists, description=lists.description or f"the lists in {corpus.name}")
    reasons = [f"{each.name} {reason}" for each in selected_systems(config) if (reason := each.missing_data(lists))]
    if not runnable_systems(config, lists):
        raise SrekitError(f"{corpus}: no chosen system can run: {'; '.join(reasons)}")
    content = [
        rate,
        replace(lists, conditions={}, ctms={}, calibration={}),
        {name: each.models for name, each in lists.calibration.items()},
        {name: file_digest(path) for name, path in (lists.trial_files() | lists.ctms).items()},
        [version(each.origin) for data in lists.parts.values() for each in data.values()],
    ]
    product = step.make("", partial(copy_lists, corpus, lists, rate), data=content)

    hours = product.facts["mean_seconds"] * len(lists.role("ubm")) / 3600
    say("  " + ", ".join(f"{part} has {len(data):,} utterances" for part, data in lists.parts.items()))
    training = lists.role("subspace")
    speakers = len({each.speaker for each in training})
    if not lists.embedded and (chosen := settle_sizes(config, hours, len(training), speakers)):
        say(f"  sizes for about {hours:.1f} h: " + ", ".join(f"{key}={value}" for key, value in chosen.items()))
    for reason in reasons:
        say(f"  not run: {reason}")
    retire_outdated(work, config)
    config.save(work / "config.yaml")


if __name__ == "__main__":
    run_step(main)
