"""Stage 2: the models of each microphone, and its features mapped to the telephone."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.config import Config
from srekit.data.datadir import Utterance
from srekit.data.splits import Subset
from srekit.errors import NotRun
from srekit.extractors.base import STATISTICS
from srekit.extractors.microphones import MIN_FRAMES_PER_COMPONENT, MicrophoneMapper, MicrophonePath
from srekit.frontend.features import FrontEnd
from srekit.io.ark import TableWriter
from srekit.io.models import Store, save_model
from srekit.io.text import write_pairs
from srekit.maths.gmm import alignment_flops
from srekit.maths.splice import identification_features
from srekit.pipeline.layout import SpliceOutcome, model_files, speech_frames, write_frame_counts
from srekit.pipeline.stage import Stage
from srekit.runner.build import Build, gather_pairs
from srekit.runner.outputs import StageOutput
from srekit.runner.worker import Job
from srekit.settings import chosen

Table = Mapping[str, Floats]
Pair = tuple[str, str, str]  # the microphone, its recording, and the telephone's


def train_microphones(job: Job, feats: Table, vad: Table, cepstra: Table, settings: MicrophonePath) -> None:
    """Each item is a microphone's number, its stereo pairs, and a stride through their frames."""
    for number, pairs, stride in job:
        unwarped, sides = [], (list[Floats](), list[Floats]())
        for pair in pairs:
            unwarped.append(identification_features(cepstra[pair[0]])[::stride].copy())
            heard, sent = (np.flatnonzero(vad[key]) for key in pair)
            _, *rows = np.intersect1d(heard, sent, assume_unique=True, return_indices=True)  # speech on both sides
            for side, key, shared in zip(sides, pair, rows, strict=True):
                side.append(feats[key][shared[::stride], : unwarped[-1].shape[1]])
        frames = [np.vstack(each) for each in (unwarped, *sides)]
        if len(frames[1]) >= MIN_FRAMES_PER_COMPONENT:
            identifier, splice = MicrophoneMapper.train(settings, *frames)
            save_model(job.folder / f"identifier{number}.npz", identifier, settings.model_dump())
            save_model(job.folder / f"splice{number}.npz", splice, settings.model_dump())


def _train(features: StageOutput, pairs: list[Pair], config: Config, build: Build) -> None:
    settings, frames = config.microphone, speech_frames(features, (key for _, *pair in pairs for key in pair))
    pairs = [pair for pair in pairs if pair[1] in frames and pair[2] in frames]
    names, components = sorted({name for name, *_ in pairs}), chosen(settings.components)
    if not names:
        raise NotRun("train/stereo: no pair has speech on both sides; check the audio")
    wanted, items, flops = components * settings.frames_per_component, [], 0.0
    for number, name in enumerate(names):
        own = [pair for microphone, *pair in pairs if microphone == name]
        total = sum(frames[key] for key, _ in own)
        items.append((number, own, math.ceil(total / wanted)))
        flops += 3 * settings.iterations * alignment_flops(min(total, wanted), components, config.features.mfcc.cepstra)
    task: dict[str, Any] = {"settings": MicrophonePath.pick(config.sections)}
    task |= {name: features.table(name) for name in ("feats", "vad", "cepstra")}
    for output in build.run("train", train_microphones, items, flops=flops, **task):
        for path in output.glob("*.npz"):
            (build.folder / path.name).write_bytes(path.read_bytes())
    for number, name in enumerate(names):
        if not (build.folder / f"splice{number}.npz").exists():
            raise NotRun(f"train/stereo: the pairs of {name} share too little speech; they must be aligned in time")
    build.outcome = SpliceOutcome(microphones=names)


def map_features(job: Job, feats: Table, cepstra: Table, models: list[Path], front_end: FrontEnd) -> None:
    mapper, numbers = MicrophoneMapper(front_end, Store.of_files(*models)), {}
    with TableWriter(job.folder, "feats") as writer:
        for key in job:
            numbers[key], mapped = mapper(cepstra[key], feats[key])
            writer.write(key, front_end.without_deltas(mapped))
    write_pairs(job.folder / "microphones", numbers.items())


def _map(
    features: StageOutput,
    models: StageOutput,
    utterances: list[Utterance],
    subset: Subset,
    config: Config,
    build: Build,
) -> None:
    sources, names = {each.id: each.source for each in utterances}, models.read_outcome(SpliceOutcome).microphones
    frames, sizes = (
        speech_frames(features, sources),
        (chosen(config.microphone.components), config.features.mfcc.cepstra),
    )
    task = {"feats": features.table("feats"), "cepstra": features.table("cepstra"), "models": model_files([models])}
    flops = (len(names) + 1) * alignment_flops(sum(frames.values()), *sizes)
    outputs = build.run("map", map_features, list(frames), flops=flops, front_end=config.features, **task)
    identified = {key: names[int(number)] for key, number in gather_pairs(outputs, "microphones").items()}
    build.gather_tables(outputs, "feats")
    write_frame_counts(build.folder, sources, frames)
    write_pairs(build.folder / "utt2microphone", identified.items())
    right = [name == sources[key] for key, name in identified.items() if sources[key] in names]
    if right and features.name.endswith("test"):
        accuracy = f"{sum(right)} of {len(right)} tests ({100 * np.mean(right):.1f}%)"
        build.note(f"microphone identification ({subset}) is right for {accuracy}, among {len(names)} microphones")


def map_microphones(stage: Stage) -> None:
    work, config = stage.work, stage.work.config
    for extraction, portions in work.extractions(STATISTICS).items():
        if not (spliced := [portion for portion in portions if portion.spliced]):
            continue
        train, subset = work.open("features/train"), extraction.subset
        pairs = [(str(each.source), each.id, work.lists.stereo[each.id]) for each in work.splits.microphones(subset)]
        build, settings = partial(_train, train, pairs, config), config.record(MicrophonePath)
        models = stage.make(f"splice/{subset}/models", build, [train], settings, pairs, trained=True)
        for portion in spliced:
            features, utterances = work.open(f"features/{portion.part}"), work.utterances(subset, portion)
            build = partial(_map, features, models, utterances, subset, config)
            labels = [(each.id, each.source) for each in utterances]
            stage.make(f"splice/{subset}/{portion.part}", build, [features, models], data=labels)
