#!/usr/bin/env python3
"""Train diagonal UBMs: pooled, for each gender, or both, as the chosen systems need.

One threaded job grows the mixture on a sample held in memory. Then EM runs over a larger sample, split into jobs.
"""

import use_venv

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from itertools import islice
from operator import add
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.data.held_out import training_utterances
from srekit.errors import NotRun
from srekit.io.models import load_model, save_model
from srekit.maths import gmm
from srekit.maths.gmm import Gmm, GmmStats
from srekit.runner.build import Build
from srekit.runner.config import Config
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import needed_populations

MAX_STRIDE = 16  # a sparser sample skips whole utterances, which need not be read
GROUP = 16  # utterances that are aligned together, since a sample takes few frames of each
MIN_FRAMES_PER_COMPONENT = 10


def plan_sample(frames: Mapping[str, int], wanted: int, rng: np.random.Generator) -> tuple[list[str], int]:
    """Utterances, and a stride through their frames, that give about `wanted` frames."""
    keys, ratio = list(frames), sum(frames.values()) / wanted
    stride = min(math.ceil(ratio), MAX_STRIDE)
    kept = rng.permutation(len(keys))[: math.ceil(len(keys) * stride / ratio)]
    return [keys[position] for position in sorted(kept)], stride


def read_sample(job: Job, features: Path, stride: int) -> Iterator[Floats]:
    table = Product.open(features).table("feats")
    return (table[key][::stride].copy() for key in job)


def initialise(job: Job, features: Path, stride: int, components: int, iterations: int, seed: int) -> None:
    def report(size: int, log_likelihood: float) -> None:
        print(f"{size} Gaussians: log-likelihood {log_likelihood:.4f} a frame")

    frames = np.vstack(list(read_sample(job, features, stride)))
    ubm = gmm.grow(frames, components, iterations, np.random.default_rng(seed), job.threads, report)
    save_model(job.folder / "ubm.npz", ubm)


def accumulate(job: Job, features: Path, stride: int, model: Path) -> None:
    ubm = load_model(model, Gmm)
    sample = read_sample(job, features, stride)
    groups = iter(lambda: list(islice(sample, GROUP)), [])
    parts = (gmm.accumulate(ubm, np.vstack(group)) for group in groups)
    save_model(job.folder / "stats.npz", reduce(add, parts))


def train(features: Product, keys: list[str], config: Config, build: Build) -> None:
    settings, frames = config["ubm"], features.speech_frames(keys)
    components = settings["components"]
    if (total := sum(frames.values())) < MIN_FRAMES_PER_COMPONENT * components:
        raise NotRun(f"{build.plan.name} has {total} speech frames for {components} Gaussians; lower ubm.components")
    dim = features.facts["dimension"]

    def over_sample(name: str, function: Callable[..., None], wanted: int, passes: int, **more: Any) -> list[Path]:
        sample, stride = plan_sample(frames, components * wanted, np.random.default_rng([config["seed"], wanted]))
        flops = passes * gmm.alignment_flops(min(total, components * wanted), components, dim)
        return build.run(name, function, sample, flops=flops, features=features.path, stride=stride, **more)

    for iteration in build.iterations(settings["iterations"]):
        if iteration == 0:
            passes, wanted = settings["init_iterations"], settings["init_frames_per_component"]
            task = {"components": components, "iterations": passes, "seed": config["seed"]}
            (output,) = over_sample("init", initialise, wanted, passes, single_job=True, **task)
            ubm = load_model(output / "ubm.npz", Gmm)
        else:
            model = build.checkpoint(iteration - 1)
            outputs = over_sample(f"acc{iteration}", accumulate, settings["frames_per_component"], 1, model=model)
            stats = reduce(add, (load_model(output / "stats.npz", GmmStats) for output in outputs))
            build.say(f"iteration {iteration}: log-likelihood {stats.log_likelihood / stats.frames:.4f} a frame")
            ubm = gmm.maximise(load_model(model, Gmm), stats)
        save_model(build.checkpoint(iteration), ubm)
    build.save("ubm", load_model(build.checkpoint(settings["iterations"]), Gmm))


def main() -> None:
    step = Step("ubm", step_parser(__doc__, features="from 01_features.py", ubm="the output folder"))
    for population in needed_populations(step.config, step.lists):
        features = Product.open(step.args.features / "train")
        keys = [each.id for each in training_utterances(step.lists, "ubm", population)]
        step.make(population, partial(train, features, keys, step.config), [features], ["ubm", "seed"], keys)


if __name__ == "__main__":
    run_step(main)
