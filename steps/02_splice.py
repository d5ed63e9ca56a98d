#!/usr/bin/env python3
"""Train, for each microphone of DATA/stereo, a GMM that identifies it and a SPLICE map to the telephone (Kenny, §2)."""

import use_venv

import math
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.config import Config
from srekit.errors import NotRun
from srekit.inputs import FEATURES, LABELS, Features, open_table, read_labels, select
from srekit.io.ark import Table
from srekit.io.models import save_models
from srekit.io.text import read_pairs, write_lines
from srekit.maths.gmm import grow
from srekit.maths.splice import identification_features, train_splice
from srekit.parts.microphones import MicrophoneSettings
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.settings import DataSize, chosen
from srekit.step import UTTERANCES, Input, Step

MIN_FRAMES_PER_COMPONENT = 50
GAUSSIANS = 256  # of the UBM, for components: auto outside a recipe


def parallel_frames(features: Features, pair: tuple[str, str], stride: int) -> list[Floats]:
    """Return the frames of the microphone and of the telephone that are speech on both."""
    microphone, telephone = (np.flatnonzero(features.vad[key]) for key in pair)
    _, *rows = np.intersect1d(microphone, telephone, assume_unique=True, return_indices=True)
    return [features.feats[key][shared[::stride]] for key, shared in zip(pair, rows, strict=True)]


def train_microphones(
    job: Job, features: Features, cepstra: Table, settings: MicrophoneSettings, seed: int
) -> dict[str, object]:
    """Each item is a microphone's number, and its stereo pairs."""
    models: dict[str, object] = {}
    for number, pairs in job:
        wanted = chosen(settings.components) * settings.frames_per_component
        stride = math.ceil(sum(features.count_frames(key) for key, _ in pairs) / wanted)
        unwarped = np.vstack([identification_features(cepstra[key])[::stride].copy() for key, _ in pairs])
        microphone, telephone = map(
            np.vstack, zip(*(parallel_frames(features, pair, stride) for pair in pairs), strict=True)
        )
        if components := min(chosen(settings.components), len(microphone) // MIN_FRAMES_PER_COMPONENT):
            rng = np.random.default_rng(seed)
            models[f"identifier{number}"] = grow(unwarped, components, settings.iterations, rng)
            regions = grow(microphone, components, settings.iterations, rng)
            models[f"splice{number}"] = train_splice(regions, microphone, telephone)
    return models


def train(build: Build, config: Config, data: Path, feats: Path, utterances: Path | None) -> None:
    features = Features.open(feats, config.features)
    stereo = read_pairs(data / "stereo")
    labels = read_labels(data)
    pairs: dict[str, list[tuple[str, str]]] = {}
    for key in select(stereo, utterances):
        if key in features and stereo[key] in features:
            pairs.setdefault(str(labels[key].source), []).append((key, stereo[key]))
    if not (names := sorted(pairs)):
        raise NotRun("train/stereo: no pair has speech on both sides; check the audio")

    settings = config.microphone.sized_for(DataSize(gaussians=GAUSSIANS))
    task = {
        "features": features,
        "cepstra": open_table(feats, name="cepstra"),
        "settings": settings,
        "seed": config.seed,
    }
    for models in build.map("train", train_microphones, list(enumerate(map(pairs.get, names))), **task):
        save_models(build.folder, models)
    for number, name in enumerate(names):
        if not (build.folder / f"splice{number}.npz").exists():
            raise NotRun(f"train/stereo: the pairs of {name} share too little speech; they must be aligned in time")
    write_lines(build.folder / "microphones", names)


STEP = Step(
    __doc__,
    train,
    Input("data", LABELS, "a data directory with `stereo` and utt2source"),
    Input("feats", FEATURES, "from 01_features.py, with features.keep_cepstra"),
    UTTERANCES,
    output="splice",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
