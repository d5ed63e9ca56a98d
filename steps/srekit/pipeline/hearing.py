"""What is made from the audio again, over the speech frames of stage 1: a system's own features, and embeddings."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.extractors.base import Recording
from srekit.frontend.features import FrontEnd
from srekit.io.ark import TableWriter
from srekit.io.audio import cut_span, read_audio
from srekit.io.models import Store
from srekit.parts import EXTRACTORS
from srekit.pipeline.layout import FRAME_COUNTS, Item, features_name, speech_frames
from srekit.pipeline.stage import Stage
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.runner.worker import Job


def recordings(
    items: Iterable[Item], utterances: Mapping[str, Utterance], vad: Mapping[str, Floats]
) -> Iterator[Recording]:
    """Segments that follow one another share one decoding."""
    decode = lru_cache(maxsize=1)(read_audio)

    def read(utterance: Utterance, rate: int) -> Floats:
        return cut_span(decode(utterance.audio, rate, utterance.side), rate, utterance.span)

    for name, key, rows in items:
        speech = vad[key] > 0
        if rows:
            speech &= np.cumsum(speech) <= rows
        yield Recording(name, partial(read, utterances[key]), speech=speech)


def hear(
    build: Build,
    function: Callable[..., None],
    items: list[Item],
    utterances: Mapping[str, Utterance],
    features: StageOutput,
    **task: Any,
) -> list[Path]:
    """Run jobs that read the audio of these items, in the order of its recordings."""
    items = sorted(items, key=lambda item: utterances[item[1]].recording)
    heard = {key: utterances[key] for _, key, _ in items}
    return build.run("extract", function, items, utterances=heard, vad=features.table("vad"), **task)


def embed(job: Job, name: str, settings: dict[str, Any], models: list[Path], **audio: Any) -> None:
    extractor = EXTRACTORS[name](settings, Store.of_files(*models))
    with TableWriter(job.folder, extractor.table_name) as writer:
        writer.write_all((each.name, extractor.extract(each)) for each in recordings(job, **audio))


def analyse(job: Job, front_end: FrontEnd, **audio: Any) -> None:
    with TableWriter(job.folder, "feats") as writer:
        for each in recordings(job, **audio):
            writer.write(each.name, front_end.of_speech(each.samples(front_end.sample_rate), each.speech(front_end)))


def _make_features(utterances: Mapping[str, Utterance], shared: StageOutput, front_end: FrontEnd, build: Build) -> None:
    items = [(key, key, 0) for key in speech_frames(shared)]
    build.gather_tables(hear(build, analyse, items, utterances, shared, front_end=front_end), "feats")
    shutil.copyfile(shared.path / FRAME_COUNTS, build.folder / FRAME_COUNTS)


def compute_own_features(stage: Stage) -> None:
    work = stage.work
    for changes, front_end in {task.system.chain.front_end: task.system.front_end for task in work.tasks}.items():
        for part, utterances in work.lists.parts.items() if changes.name and not work.lists.embedded else ():
            shared = work.open(f"features/{part}")
            stage.make(features_name(changes, part), partial(_make_features, utterances, shared, front_end), [shared])
