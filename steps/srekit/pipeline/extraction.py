"""Stages 4 and 6: running the extractors over each part of the lists."""

from collections.abc import Mapping
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from srekit.arrays import Floats
from srekit.extractors.base import Extractor
from srekit.extractors.moments import batches
from srekit.io.ark import TableWriter
from srekit.io.embeddings import open_embeddings
from srekit.io.models import Store
from srekit.io.versions import InputVersions
from srekit.parts import EXTRACTORS
from srekit.pipeline.extractors import input_of, input_table
from srekit.pipeline.hearing import embed, hear
from srekit.pipeline.layout import (
    CHECKSUMS,
    Extraction,
    Item,
    Portion,
    model_files,
    speech_frames,
    write_frame_counts,
)
from srekit.pipeline.protocols import StoredProtocol
from srekit.pipeline.recordings import embeddings_key
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.worker import Job
from srekit.training import fold_folder

Entries = Mapping[str, tuple[str, int]]  # name → an utterance, and how many of its frames; 0 is all


def convert(
    job: Job, name: str, settings: dict[str, Any], models: dict[str, list[Path]], table: Mapping[str, Floats]
) -> None:
    """Each item is the name of the `models` that serve it, and an `Item` of `table`."""
    with TableWriter(job.folder, EXTRACTORS[name].table_name) as writer:
        for served_by, items in groupby(job, lambda item: item[0]):
            extractor = EXTRACTORS[name](settings, Store.of_files(*models[served_by]))
            for batch in batches((item for _, item in items), extractor.batch):
                arrays = extractor.convert((table[key][: rows or None] for _, key, rows in batch), len(batch))
                writer.write_all(zip((entry for entry, *_ in batch), arrays, strict=True))


def _run_convert(
    work: Work, extraction: Extraction, portion: Portion, entries: Entries, items: list[Item], build: Build, **task: Any
) -> list[Path]:
    """A training speaker is served by the model without their fold, if there is one."""
    outputs, folds = work.extractor_models(extraction), work.folds(extraction) if portion.part == "train" else {}
    folders = {name: fold_folder(folds[key]) if key in folds else "." for name, (key, _) in entries.items()}
    models = {folder: model_files(outputs) + model_files(outputs, folder) for folder in set(folders.values())}
    task |= {"models": dict(sorted(models.items())), "table": input_table(work, extraction, portion)}
    return build.run("extract", convert, sorted((folders[item[0]], item) for item in items), **task)


def _convert(work: Work, extraction: Extraction, portion: Portion, entries: Entries, build: Build) -> None:
    kind, settings = extraction.kind, work.extractor_settings(extraction)
    source, models = input_of(work, extraction, portion), model_files(work.extractor_models(extraction))
    wanted = {entry: (entry, 0) for entry in entries} if kind.source else entries  # which has cut the excerpts already
    spoken = speech_frames(source, (key for key, _ in wanted.values()))
    items = [(name, key, rows) for name, (key, rows) in wanted.items() if key in spoken]
    frames = {name: rows or spoken[key] for name, key, rows in items}
    if portion.part != "train" or portion.excerpts_of:
        settings = kind.scoring_settings(settings)
    extractor = kind(settings, Store.of_files(*models))
    extractor.require_room(build, len(items))
    flops, name = extractor.flops(list(frames.values())), next(name for name in EXTRACTORS if EXTRACTORS[name] is kind)
    build.notes += extractor.remarks
    del extractor
    task: dict[str, Any] = {"name": name, "settings": settings, "flops": flops}
    if kind.reads_audio:
        outputs = hear(build, embed, items, work.lists.parts[portion.part], source, models=models, **task)
    else:
        outputs = _run_convert(work, extraction, portion, entries, items, build, **task)
    build.gather_tables(outputs, kind.table_name)
    write_frame_counts(build.folder, entries, frames)


def _entries(work: Work, extraction: Extraction, portion: Portion) -> Entries:
    if portion.excerpts_of:
        return StoredProtocol(work, portion.excerpts_of).protocol.excerpts
    return {each.id: (each.id, 0) for each in work.utterances(extraction.subset, portion)}


def copy_embeddings(job: Job, table: str) -> None:
    with TableWriter(job.folder, table) as writer:
        writer.write_all(open_embeddings(dict(job.items)).items())


def _import(kind: type[Extractor], locations: dict[str, str], build: Build) -> None:
    outputs = build.run(
        "copy", copy_embeddings, list(locations.items()), single_job=True, flops=0, table=kind.table_name
    )
    build.gather_tables(outputs, kind.table_name)
    write_frame_counts(build.folder, locations, dict.fromkeys(locations, 1))  # the lengths are not known


def extract(stage: Stage, gives: str) -> None:
    work, inputs = stage.work, InputVersions(stage.work.root / CHECKSUMS)
    for extraction, portions in work.extractions(gives).items():
        kind = extraction.kind
        for portion in portions:
            name, settings = extraction.table(portion), work.config.record(kind.Extraction)
            if work.lists.embedded:
                utterances = [] if portion.excerpts_of else work.utterances(extraction.subset, portion)
                build = partial(_import, kind, {each.id: each.audio for each in utterances})
                stage.make(name, build, data=embeddings_key(utterances, inputs.of(each.origin for each in utterances)))
                continue
            entries, source = _entries(work, extraction, portion), input_of(work, extraction, portion)
            data = None if kind.source else entries
            build = partial(_convert, work, extraction, portion, entries)
            stage.make(name, build, [source, *work.extractor_models(extraction)], settings, data)
