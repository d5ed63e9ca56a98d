#!/usr/bin/env python3
"""Collect each utterance's Baum-Welch statistics under each UBM.

An entry of stats.scp has a row for each Gaussian: the count, then the moments, centred and whitened by the UBM.
"""

import use_venv

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from srekit.crim.microphone import spliced_parts
from srekit.crim.protocol import Protocol, excerpt_parts, part_name
from srekit.data.selection import parts_for, utterances_for
from srekit.io.ark import TableWriter
from srekit.maths.gmm import Gmm, alignment_flops, baum_welch
from srekit.runner.build import Build
from srekit.runner.needs import check_statistics
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import needed_populations

Entries = dict[str, tuple[str, int]]  # name → an utterance, and how many of its frames; 0 is all


def collect(job: Job, features: Path, ubm: Path, order: int) -> None:
    """Each item names an entry, which covers the first so many frames of an utterance."""
    table, model = Product.open(features).table("feats"), Product.open(ubm).model("ubm", Gmm)
    with TableWriter(job.folder, "stats") as writer:
        writer.write_all((name, baum_welch(model, table[key][:frames], order)) for name, (key, frames) in job)


def make_statistics(features: Product, ubm: Product, entries: Entries, order: int, build: Build) -> None:
    spoken = features.speech_frames(key for key, _ in entries.values())
    items = [(name, (key, frames or spoken[key])) for name, (key, frames) in entries.items() if key in spoken]
    lengths = {name: frames for name, (_, frames) in items}
    components, dim = build.facts["components"], build.facts["dimension"] = ubm.model("ubm", Gmm).means.shape
    check_statistics(build, len(items), components, dim, order)
    flops = alignment_flops(sum(lengths.values()), components, dim)
    outputs = build.run("collect", collect, items, flops=flops, features=features.path, ubm=ubm.path, order=order)
    build.gather_tables(outputs, "stats")
    build.write_frame_counts(entries, lengths)


def list_tables(step: Step, population: str) -> Iterator[tuple[str, Path, Entries]]:
    """The name of each table that a population needs, its features and its entries."""
    config, lists, args = step.config, step.lists, step.args
    for part in parts_for(population):
        yield part, args.features / part, {each.id: (each.id, 0) for each in utterances_for(lists, part, population)}
    if args.splice:
        for part, keys in spliced_parts(config, lists, population).items():
            yield part_name(part, spliced=True), args.splice / population / part, {key: (key, 0) for key in keys}
    if args.protocol:
        for name, panel in excerpt_parts(config, lists, population).items():
            yield name, args.features / "train", Protocol(Product.open(args.protocol / panel.name)).excerpts()


def main() -> None:
    parser = step_parser(__doc__, features="from 01_features.py", ubm="from 03_ubm.py", statistics="the output folder")
    parser.add_argument("--splice", type=Path, help="from 02_splice.py: collect statistics of its features too")
    parser.add_argument("--protocol", type=Path, help="from 04_protocol.py: and of its excerpts")
    step = Step("statistics", parser)
    for population in needed_populations(step.config, step.lists):
        ubm = Product.open(step.args.ubm / population)
        for name, folder, entries in list_tables(step, population):
            features = Product.open(folder)
            build = partial(make_statistics, features, ubm, entries, step.config["statistics.order"])
            step.make(f"{population}/{name}", build, [features, ubm], ["statistics"], entries)


if __name__ == "__main__":
    run_step(main)
