#!/usr/bin/env python3
"""Train the total variability subspace T of each UBM, by EM with minimum divergence (McLaren, §2.1)."""

import use_venv

from functools import partial, reduce
from operator import iadd
from pathlib import Path

import numpy as np

from srekit.batches import read_batches
from srekit.data.held_out import training_utterances
from srekit.errors import NotRun
from srekit.io.models import load_model, save_model
from srekit.maths import subspace
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.runner.build import Build
from srekit.runner.config import Config
from srekit.runner.needs import check_extractor
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import IVECTOR_TYPES, needed_populations

INITIAL_SCALE = 0.1


def accumulate(job: Job, statistics: Path, model: Path) -> None:
    extractor, source = load_model(model, Subspace), Product.open(statistics)
    stats = SubspaceStats.zeros(extractor)
    for _, counts, first in read_batches(source.table("stats"), job, source.facts["dimension"]):
        subspace.accumulate(extractor, counts, first, stats)
    save_model(job.folder / "stats.npz", stats)


def train(statistics: Product, keys: list[str], config: Config, build: Build) -> None:
    keys, rank = list(statistics.speech_frames(keys)), config["extractor.dimension"]
    components, dim = statistics.facts["components"], statistics.facts["dimension"]
    if len(keys) < 3:
        raise NotRun(f"{build.plan.name} has only {len(keys)} training utterance(s) with speech")
    if rank > (supported := min(len(keys) - 1, components * dim)):
        build.note(f"{build.plan.name} has {supported} dimensions, not {rank}: its data spans no more")
        rank = supported
    check_extractor(build, len(keys), components, dim, rank, least_per_job=components)

    for iteration in build.iterations(config["extractor.iterations"]):
        if iteration == 0:
            rng = np.random.default_rng(config["seed"])
            extractor = subspace.random_subspace(components, dim, rank, INITIAL_SCALE, rng)
        else:
            # With fewer utterances than Gaussians, a job would spend longer writing its sums than making them.
            inputs = {"statistics": statistics.path, "model": build.checkpoint(iteration - 1)}
            flops = subspace.estimation_flops(len(keys), components, dim, rank)
            outputs = build.run(f"acc{iteration}", accumulate, keys, least_per_job=components, flops=flops, **inputs)
            stats = reduce(iadd, (load_model(output / "stats.npz", SubspaceStats) for output in outputs))
            build.say(
                f"iteration {iteration}: gain in log-likelihood {stats.log_likelihood / stats.frames:.4f} a frame"
            )
            extractor = subspace.maximise(stats)
            del stats
        save_model(build.checkpoint(iteration), extractor)
    build.save("extractor", load_model(build.checkpoint(config["extractor.iterations"]), Subspace))
    build.facts["dimension"] = rank


def main() -> None:
    step = Step("extractor", step_parser(__doc__, statistics="from 04_statistics.py", extractor="the output folder"))
    for population in needed_populations(step.config, step.lists, IVECTOR_TYPES):
        statistics = Product.open(step.args.statistics / population / "train")
        keys = [each.id for each in training_utterances(step.lists, "subspace", population)]
        step.make(population, partial(train, statistics, keys, step.config), [statistics], ["extractor", "seed"], keys)


if __name__ == "__main__":
    run_step(main)
