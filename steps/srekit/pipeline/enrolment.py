"""Stage 7: the models of the target speakers, and the cohorts (Kenny, §3.1 and §4)."""

import random
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.errors import NotRun
from srekit.io.ark import Table, TableWriter, read_scp
from srekit.io.models import Store
from srekit.pipeline.layout import Portion, Task, model_files, speech_frames
from srekit.pipeline.protocols import StoredProtocol
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import rehome
from srekit.runner.worker import Job
from srekit.scoring.cohort import MIN_COHORT, MIN_COHORT_SPEAKERS, Cohort, draw_cohort
from srekit.scoring.normalisation import T_COHORT, Z_COHORT
from srekit.system import System


def enrol(job: Job, system: System, models: list[Path], table: Mapping[str, Floats]) -> None:
    """Each item is a model's name and its utterances."""
    scorer = system.load_scorer(Store.of_files(*models))
    with TableWriter(job.folder, "models") as writer:
        writer.write_all((name, scorer.enrol([table[key] for key in keys])) for name, keys in job)


def _enrol(
    work: Work, task: Task, portions: Sequence[Portion], speakers: Mapping[str, list[str]], build: Build
) -> list[Path]:
    models = model_files(work.backend_models(task))
    backend = task.system.load_scorer(Store.of_files(*models)).backend
    backend.require_room(build, len(speakers))
    flops = sum(backend.enrolment_flops(len(keys)) for keys in speakers.values())
    arguments = {"system": task.system, "models": models, "table": work.table(task, portions)}
    return build.run("enrol", enrol, list(speakers.items()), flops=flops, **arguments)


def _enrol_targets(work: Work, task: Task, build: Build) -> None:
    speakers = StoredProtocol(work, task.trial_set).protocol.models
    build.gather_tables(_enrol(work, task, task.enrolment, speakers, build), "models")


def _candidates(work: Work, task: Task) -> list[Utterance]:
    if task.on_microphone:
        return work.splits.microphones(task.subset)
    return work.splits.training(task.system.backend.cohort_role, task.subset)


def _draw(work: Work, task: Task, name: str, candidates: list[Utterance], build: Build) -> list[Utterance]:
    settings, label = task.system.normalisation, f"{name}.{task.channel}" if name == Z_COHORT else name
    rng = random.Random(0 if task.system.backend.symmetric else f"{work.config.seed} {label}")
    cohort = draw_cohort(candidates, settings.cohort_size, settings.lead_corpus, settings.lead_corpus_share, rng)
    speakers = len({each.speaker for each in cohort})
    title = "cohort" if task.system.backend.symmetric else f"{label} cohort"
    described = f"the {title} ({task.subset}) has {len(cohort)} utterances of {speakers} speakers"
    if len(cohort) < MIN_COHORT or speakers < MIN_COHORT_SPEAKERS:
        raise NotRun(f"{described}, too few to trust")
    if len(cohort) < settings.cohort_size and not task.subset.without:
        build.note(f"{described}, short of the {settings.cohort_size} asked for")
    return cohort


def _make_cohorts(work: Work, task: Task, build: Build) -> None:
    """On microphones, only the z-norm recordings differ from the telephone's."""
    spoken = speech_frames(work.extracted(task, [task.training])[0])
    candidates = [each for each in _candidates(work, task) if each.id in spoken]
    for name in [Z_COHORT] if task.on_microphone else task.system.normalisation.cohorts:
        cohort, table = _draw(work, task, name, candidates, build), work.table(task, [task.training])
        if name == T_COHORT:
            outputs = _enrol(work, task, [task.training], {each.id: [each.id] for each in cohort}, build)
            table = Table({key: place for output in outputs for key, place in _written(output).items()})
        build.save({name: Cohort.of(cohort, [table[each.id] for each in cohort])})


def _written(output: Path) -> dict[str, str]:
    """A job's folder has taken another name since it wrote its scp."""
    return rehome(read_scp(output / "models.scp"), output, depth=1)


def enrol_speakers(stage: Stage) -> None:
    work = stage.work
    for task in work.distinct("enrolment"):
        if not task.on_microphone:
            protocol = StoredProtocol(work, task.trial_set).output
            inputs = [protocol, *work.backend_models(task), *work.extracted(task, task.enrolment)]
            build = partial(_enrol_targets, work, task)
            stage.make(work.name("enrolment", task), build, inputs, work.record("enrolment", task))
    for task in work.distinct("cohort"):
        cohorts = task.system.normalisation.cohorts
        if Z_COHORT in cohorts or (cohorts and not task.on_microphone):
            inputs = [*work.backend_models(task.on_telephone), *work.extracted(task, [task.training])]
            labels = [(each.id, each.speaker, each.gender, each.corpus) for each in _candidates(work, task)]
            settings = work.record("cohort", task) | {"seed": work.config.seed}
            stage.make(work.name("cohort", task), partial(_make_cohorts, work, task), inputs, settings, labels)
