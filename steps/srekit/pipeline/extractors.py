"""Stages 1, 3 and 5: fetching and training the extractors. Those that give statistics come first, then vectors."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from srekit.arrays import Floats
from srekit.extractors.base import VECTORS, Extractor
from srekit.frontend.features import WithDeltas
from srekit.pipeline.layout import (
    Extraction,
    Portion,
    features_name,
)
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work, training_data
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.settings import Settings


def input_of(work: Work, extraction: Extraction, portion: Portion) -> StageOutput:
    """The output that an extractor converts: its source's, or else the features."""
    if extraction.source:
        return work.open(extraction.source.table(portion))
    if portion.spliced:
        return work.open(f"splice/{extraction.subset}/{portion.part}")
    return work.open(features_name(extraction.front_end, portion.part))


def input_table(work: Work, extraction: Extraction, portion: Portion) -> Mapping[str, Floats]:
    output = input_of(work, extraction, portion)
    if extraction.source:
        return output.table(extraction.source.kind.table_name)
    return WithDeltas(output.table("feats"), extraction.front_end.applied_to(work.config.features))


def _train(work: Work, extraction: Extraction, build: Build) -> None:
    kind, subset, portion = extraction.kind, extraction.subset, Portion("train")
    source, table = input_of(work, extraction, portion), input_table(work, extraction, portion)
    data = training_data(source, table, subset, work.splits.training(kind.role, subset))
    data = replace(data, folds=work.folds(extraction))
    settings = work.config.sections | {"features": extraction.front_end.applied_to(work.config.features)}
    build.save(kind.train(kind.Training.pick(settings), data, build))


def _fetch(kind: type[Extractor], settings: Settings, build: Build) -> None:
    build.save(kind.fetch(settings))


def fetch_extractors(stage: Stage) -> None:
    work = stage.work
    for extraction in work.extractions(VECTORS):
        if (kind := extraction.kind).model_folder and not kind.learns:
            own = kind.Training.pick(work.config.sections)
            record = work.config.record(kind.Training)
            stage.make(extraction.model, partial(_fetch, kind, own), [], record, kind.origin(own), trained=True)


def train_extractors(stage: Stage, gives: str) -> None:
    work = stage.work
    for extraction in work.extractions(gives):
        if (kind := extraction.kind).model_folder and kind.learns:
            source = input_of(work, extraction, Portion("train"))
            keys = [each.id for each in work.splits.training(kind.role, extraction.subset)]
            build, settings = partial(_train, work, extraction), work.config.record(kind.Training)
            data = [keys, folds] if (folds := work.folds(extraction)) else keys
            stage.make(extraction.model, build, [source], settings, data, trained=True)
