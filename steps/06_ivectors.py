#!/usr/bin/env python3
"""Extract an i-vector for each utterance that has statistics."""

import use_venv

from functools import partial
from pathlib import Path

import numpy as np

from srekit.batches import read_batches
from srekit.crim.protocol import excerpt_parts
from srekit.data.selection import parts_for
from srekit.io.ark import TableWriter
from srekit.maths.subspace import Subspace, estimation_flops, posterior_means
from srekit.runner.build import Build
from srekit.runner.needs import check_ivectors
from srekit.runner.products import FRAME_COUNTS, Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import IVECTOR_TYPES, needed_populations


def extract(job: Job, statistics: Path, extractor: Path) -> None:
    source, model = Product.open(statistics), Product.open(extractor).model("extractor", Subspace)
    with TableWriter(job.folder, "ivectors") as writer:
        for keys, counts, first in read_batches(source.table("stats"), job, source.facts["dimension"]):
            writer.write_all(zip(keys, posterior_means(model, counts, first).astype(np.float32), strict=True))


def make_ivectors(statistics: Product, extractor: Product, build: Build) -> None:
    keys = list(statistics.speech_frames())
    shape = statistics.facts["components"], statistics.facts["dimension"], extractor.facts["dimension"]
    check_ivectors(build, len(keys), *shape)
    flops = estimation_flops(len(keys), *shape) / 2
    outputs = build.run("extract", extract, keys, flops=flops, statistics=statistics.path, extractor=extractor.path)
    build.gather_tables(outputs, "ivectors")
    (build.folder / FRAME_COUNTS).write_bytes((statistics.path / FRAME_COUNTS).read_bytes())
    build.facts["dimension"] = extractor.facts["dimension"]


def main() -> None:
    paths = {"statistics": "from 04_statistics.py", "extractor": "from 05_extractor.py"}
    step = Step("ivectors", step_parser(__doc__, **paths, ivectors="the output folder"))
    for population in needed_populations(step.config, step.lists, IVECTOR_TYPES):
        extractor = Product.open(step.args.extractor / population)
        for part in [*parts_for(population), *excerpt_parts(step.config, step.lists, population)]:
            statistics = Product.open(step.args.statistics / population / part)
            step.make(f"{population}/{part}", partial(make_ivectors, statistics, extractor), [statistics, extractor])


if __name__ == "__main__":
    run_step(main)
