#!/usr/bin/env python3
"""Train a UBM with diagonal covariances.

One threaded job grows the mixture on a sample held in memory. Then EM runs over a larger sample, split into jobs.
Deltas are added to the features as features.delta_order says, and then the speech frames are selected by vad.scp.
"""

import use_venv

import math
from collections.abc import Mapping
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from srekit.config import Config
from srekit.errors import NotRun
from srekit.inputs import FEATURES, Features, select
from srekit.io.models import save_models
from srekit.maths import gmm
from srekit.maths.gmm import Gmm, GmmStats
from srekit.parts.extractor_settings import UbmSettings
from srekit.parts.moments import batches
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.settings import DataSize, chosen
from srekit.step import UTTERANCES, Input, Step

MAX_STRIDE = 16  # a sparser sample skips whole utterances, which need not be read
GROUP = 16  # utterances that are aligned together, since a sample takes few frames of each
MIN_FRAMES_PER_COMPONENT = 10


def draw_sample(frames: Mapping[str, int], components: int, per_component: int, seed: int) -> tuple[list[str], int]:
    """Return utterances, and a stride through their frames, that give about so many frames for each Gaussian."""
    keys = list(frames)
    ratio = sum(frames.values()) / (components * per_component)
    stride = min(math.ceil(ratio), MAX_STRIDE)
    kept = np.random.default_rng([seed, per_component]).permutation(len(keys))[: math.ceil(len(keys) * stride / ratio)]
    return [keys[position] for position in sorted(kept)], stride


def grow(job: Job, features: Features, stride: int, settings: UbmSettings, seed: int) -> Gmm:
    frames = np.vstack([features[key][::stride].copy() for key in job])
    components = chosen(settings.components)
    batch = components * settings.init_batch_per_component
    return gmm.grow(frames, components, settings.init_iterations, np.random.default_rng(seed), job.threads, batch=batch)


def accumulate(job: Job, features: Features, stride: int, ubm: Gmm) -> GmmStats:
    groups = batches((features[key][::stride].copy() for key in job), GROUP)
    return reduce(add, (gmm.accumulate(ubm, np.vstack(group)) for group in groups))


def train_ubm(build: Build, config: Config, feats: Path, utterances: Path | None) -> None:
    features = Features.open(feats, config.features)
    frames = {key: count for key in select(features, utterances) if (count := features.count_frames(key))}
    total = sum(frames.values())
    settings = config.ubm.sized_for(DataSize(hours=config.features.seconds(total) / 3600))
    components = chosen(settings.components)
    if total < MIN_FRAMES_PER_COMPONENT * components:
        raise NotRun(f"{build.name} has {total} speech frames for {components} Gaussians; lower ubm.components")

    def start() -> Gmm:
        keys, stride = draw_sample(frames, components, settings.init_frames_per_component, config.seed)
        return build.map(
            "init", grow, keys, threaded=True, features=features, stride=stride, settings=settings, seed=config.seed
        )[0]

    keys, stride = draw_sample(frames, components, settings.frames_per_component, config.seed)
    done, ubm = build.resume(start)
    for iteration in range(done + 1, settings.iterations + 1):
        stats = build.add_up(f"acc{iteration}", accumulate, keys, features=features, stride=stride, ubm=ubm)
        build.say(f"iteration {iteration}: log-likelihood {stats.log_likelihood / stats.frames:.4f} a frame")
        ubm = gmm.maximise(ubm, stats)
        build.checkpoint(iteration, ubm)
    save_models(build.folder, {"ubm": ubm})


STEP = Step(
    __doc__,
    train_ubm,
    Input("feats", FEATURES, "a folder with feats.scp, and perhaps vad.scp"),
    UTTERANCES,
    output="ubm",
    keep=True,
    passes_on=["features"],
)

if __name__ == "__main__":
    STEP.main()
