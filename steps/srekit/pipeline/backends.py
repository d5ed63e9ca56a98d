"""Stage 7: training each chain's transforms and back end."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from srekit.chain_training import choose_settings, train_chain
from srekit.data.datadir import Utterance
from srekit.data.folder import POOLED
from srekit.io.models import Store
from srekit.pipeline import version1
from srekit.pipeline.layout import BackendOutcome, Portion, Task, model_files
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work, training_data
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput, digest
from srekit.training import TrainingData


def _utterances(work: Work, task: Task) -> list[Utterance]:
    if task.on_microphone:
        recordings = work.splits.microphones(task.subset)
        return [*recordings, *work.splits.twins(recordings)] if task.system.retrains_on_twins else recordings
    return work.splits.training(task.system.backend.role, task.subset)


def _portions(task: Task) -> list[Portion]:
    """The first has all the utterances. Telephone twins are not among the spliced ones."""
    both_sides = task.spliced and task.system.retrains_on_twins
    return [task.on_telephone.training, task.training] if both_sides else [task.training]


def _data(work: Work, task: Task) -> TrainingData:
    source = work.extracted(task, _portions(task))[0]
    data = training_data(source, source.table(task.system.extractor.table_name), task.subset, _utterances(work, task))
    return replace(data, table=work.table(task, _portions(task)))


def _train(work: Work, task: Task, whole: Sequence[StageOutput], build: Build) -> None:
    """`whole` is the same chain as trained on all speakers, if this one takes its choices or is refitted from it."""
    system, data = task.system, _data(work, task)
    if system.open_choices:
        outcome = whole[0].read_outcome(BackendOutcome) if whole else None
        build.outcome = outcome = outcome or BackendOutcome(chosen=choose_settings(system, data, build))
        system = system.with_values(outcome.chosen)
    starts = system.load_scorer(Store.of_files(*model_files(whole))).backends if whole and system.chain.refit else ()
    build.save(train_chain(system, data, build, starts))
    if task.subset.without:  # the table speaks only of the models that score the evaluation
        build.notes.clear()


def _retrain(work: Work, task: Task, build: Build) -> None:
    system = task.system
    backend = system.load_scorer(Store.of_files(*model_files(work.backend_models(task.on_telephone)))).backend
    build.save({system.backend_name(POOLED): backend.retrain(system.settings["training"], _data(work, task), build)})


def _labels(work: Work, task: Task) -> list[tuple[str | None, ...]]:
    return [(each.id, each.speaker, each.gender, each.source) for each in _utterances(work, task)]


def find_backend(work: Work, task: Task) -> StageOutput | None:
    """The one that was trained on the labels that the lists have now."""
    trained = work.find(work.name("backend", task))
    if trained and trained.data == digest(_labels(work, task)):
        return trained.checked()
    return version1.find_backend(work, task, _utterances(work, task))


def train_backends(stage: Stage) -> None:
    work = stage.work
    for task in sorted(work.distinct("backend"), key=lambda each: bool(each.subset.without)):
        if task.on_microphone and not task.system.backend.retrains:
            continue
        follows = task.subset.without and (task.system.chain.refit or task.system.open_choices)
        whole = work.backend_models(task.on_evaluation) if follows and not task.on_microphone else []
        inputs = [*work.extracted(task, _portions(task)), *whole]
        build = partial(_retrain, work, task) if task.on_microphone else partial(_train, work, task, whole)
        if not stage.args.force and (trained := version1.find_backend(work, task, _utterances(work, task))):
            build = partial(version1.copy_backend, task, trained)
        if task.on_microphone:
            inputs += work.backend_models(task.on_telephone)
        settings = work.record("backend", task)
        stage.make(work.name("backend", task), build, inputs, settings, _labels(work, task), trained=True)
