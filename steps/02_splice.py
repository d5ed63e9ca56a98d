#!/usr/bin/env python3
"""Map microphone features to the telephone domain (Kenny, §2).

For each gender and microphone, the stereo pairs train a GMM that identifies the microphone, and a SPLICE map. Each
microphone recording is then identified and mapped; utt2microphone keeps the choices. Without microphone trials or
stereo pairs, the step does nothing.
"""

import use_venv

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.crim.mapper import MicrophoneMapper
from srekit.crim.microphone import spliced_parts
from srekit.data.datadir import DataDir
from srekit.data.held_out import microphone_utterances
from srekit.errors import NotRun
from srekit.frontend.pipeline import FrontEnd
from srekit.io.ark import TableWriter
from srekit.io.models import load_model, save_model
from srekit.io.text import write_pairs
from srekit.maths.gmm import Gmm, alignment_flops, grow
from srekit.maths.splice import Splice, identification_features, train_splice
from srekit.runner.build import Build, gather_pairs
from srekit.runner.config import Config
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import needed_populations

MIN_FRAMES_PER_COMPONENT = 50


def train_microphones(job: Job, features: Path, settings: dict[str, Any], seed: int) -> None:
    """Each item is a microphone's number, its stereo pairs, and a stride through their frames."""
    feats, vad, cepstra = map(Product.open(features).table, ("feats", "vad", "cepstra"))
    for number, pairs, stride in job:
        raw, sides = [], (list[Floats](), list[Floats]())
        for pair in pairs:
            raw.append(identification_features(cepstra[pair[0]])[::stride].copy())
            heard, sent = (np.flatnonzero(vad[key]) for key in pair)
            _, *rows = np.intersect1d(heard, sent, assume_unique=True, return_indices=True)  # speech on both sides
            for side, key, shared in zip(sides, pair, rows, strict=True):
                side.append(feats[key][shared[::stride], : raw[-1].shape[1]])
        microphone, telephone = map(np.vstack, sides)
        if len(microphone) < MIN_FRAMES_PER_COMPONENT:
            continue
        components = min(settings["components"], len(microphone) // MIN_FRAMES_PER_COMPONENT)
        fit = partial(grow, components=components, iterations=settings["iterations"], rng=np.random.default_rng(seed))
        save_model(job.folder / f"identifier{number}.npz", fit(np.vstack(raw)))
        save_model(job.folder / f"splice{number}.npz", train_splice(fit(microphone), microphone, telephone))


def make_models(features: Product, pairs: list[tuple[str, str, str]], config: Config, build: Build) -> None:
    settings, frames = config["microphone"], features.speech_frames(key for _, *pair in pairs for key in pair)
    pairs = [pair for pair in pairs if pair[1] in frames and pair[2] in frames]
    names = build.facts["microphones"] = sorted({name for name, *_ in pairs})
    if not names:
        raise NotRun("train/stereo: no pair has speech on both sides; check the audio")
    wanted, items, flops = settings["components"] * settings["frames_per_component"], [], 0.0
    for number, name in enumerate(names):
        own = [pair for microphone, *pair in pairs if microphone == name]
        total = sum(frames[key] for key, _ in own)
        items.append((number, own, math.ceil(total / wanted)))
        flops += 3 * settings["iterations"] * alignment_flops(min(total, wanted), settings["components"], 13)
    task = {"features": features.path, "settings": settings, "seed": config["seed"]}
    for output in build.run("train", train_microphones, items, flops=flops, **task):
        for path in output.glob("*.npz"):
            build.save(path.stem, load_model(path, Splice if path.stem.startswith("splice") else Gmm))
    for number, name in enumerate(names):
        if not (build.folder / f"splice{number}.npz").exists():
            raise NotRun(f"train/stereo: the pairs of {name} share too little speech; they must be aligned in time")


def map_features(job: Job, features: Path, models: Path, settings: dict[str, Any]) -> None:
    mapper = MicrophoneMapper(Product.open(models), FrontEnd.from_settings(settings))
    (feats, cepstra), chosen = map(Product.open(features).table, ("feats", "cepstra")), {}
    with TableWriter(job.folder, "feats") as writer:
        for key in job:
            chosen[key], mapped = mapper(cepstra[key], feats[key])
            writer.write(key, mapped)
    write_pairs(job.folder / "utt2microphone", chosen.items())


def make_mapped(features: Product, models: Product, data: DataDir, config: Config, build: Build) -> None:
    frames, names = features.speech_frames(data), models.facts["microphones"]
    flops = (len(names) + 1) * alignment_flops(sum(frames.values()), config["microphone.components"], 13)
    task = {"features": features.path, "models": models.path, "settings": config["features"]}
    outputs = build.run("map", map_features, list(frames), flops=flops, **task)
    chosen = gather_pairs(outputs, "utt2microphone")
    build.gather_tables(outputs, "feats")
    build.write_frame_counts(data, frames)
    write_pairs(build.folder / "utt2microphone", chosen.items())
    right = [name == data[key].source for key, name in chosen.items() if data[key].source in names]
    if right and features.name.endswith("test"):
        gender = build.plan.name.split("/")[1]
        accuracy = f"{sum(right)} of {len(right)} tests ({100 * np.mean(right):.1f}%)"
        build.note(f"microphone identification ({gender}) is right for {accuracy}, among {len(names)} microphones")


def main() -> None:
    step = Step("splice", step_parser(__doc__, features="from 01_features.py", splice="the output folder"))
    config, lists = step.config, step.lists
    for population in needed_populations(config, lists):
        if not (parts := spliced_parts(config, lists, population)):
            continue
        train = Product.open(step.args.features / "train")
        pairs = [
            (str(each.source), each.id, lists.stereo[each.id]) for each in microphone_utterances(lists, population)
        ]
        build = partial(make_models, train, pairs, config)
        models = step.make(f"{population}/models", build, [train], ["microphone", "seed"], pairs)
        for part, keys in parts.items():
            features, data = Product.open(step.args.features / part), {key: lists.parts[part][key] for key in keys}
            labels = [(key, each.source) for key, each in data.items()]
            build = partial(make_mapped, features, models, data, config)
            step.make(f"{population}/{part}", build, [features, models], data=labels)


if __name__ == "__main__":
    run_step(main)
