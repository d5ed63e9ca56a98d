"""Stages 8 and 9: the raw scores of each trial set, and their normalisation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.backends.scorer import Side
from srekit.errors import NotRun
from srekit.io.models import Store, load_model, save_model
from srekit.io.trial_arrays import load_scores, load_trials, save_scores
from srekit.maths.score_norm import Norm
from srekit.pipeline.layout import AdaptedOutcome, Task, model_files
from srekit.pipeline.protocols import StoredProtocol
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.runner.worker import Job
from srekit.scoring.normalisation import normalise
from srekit.system import System


@dataclass(frozen=True)
class Piece:
    """One job's share of an array."""

    places: Ints
    values: Floats

    def save(self, job: Job, name: object) -> None:
        save_model(job.folder / f"{name}.npz", self)


def join_pieces(outputs: Sequence[Path], name: object) -> Floats:
    pieces = [load_model(output / f"{name}.npz", Piece) for output in outputs]
    values = np.concatenate([piece.values for piece in pieces])
    whole = np.empty_like(values)
    whole[np.concatenate([piece.places for piece in pieces])] = values
    return whole


class Scoring:
    """What a task's scores are made from."""

    def __init__(self, work: Work, task: Task) -> None:
        self.work, self.task, self.stored = work, task, StoredProtocol(work, task.trial_set)
        self.enrolment, self.conditions = (
            work.output("enrolment", task.on_telephone),
            self.stored.conditions(task.channel),
        )
        self.inputs = [
            self.stored.output,
            self.enrolment,
            *work.backend_models(task),
            *work.extracted(task, task.tests),
        ]

    def sides(self, models: list[str], tests: list[str]) -> tuple[Side, Side]:
        table = self.work.table(self.task, self.task.tests)
        return self.stored.models(self.enrolment, models), self.stored.tests(table, tests)

    def models(self, with_cohorts: bool) -> list[Path]:
        cohorts = self.work.cohort_models(self.task) if with_cohorts else []
        return model_files([*self.work.backend_models(self.task), *cohorts])

    def flops(self, *grids: tuple[int, int, int]) -> float:
        """Of scoring so many models, tests and pairs."""
        backend = self.task.system.load_scorer(Store.of_files(*self.models(with_cohorts=False))).backend
        return sum(backend.scoring_flops(*grid) for grid in grids)


def condition_file(folder: Path, condition: str) -> Path:
    return folder / f"{condition}.npz"


def write_condition(build: Build, condition: str, scores: Floats) -> None:
    """In the order of the protocol's trials."""
    save_scores(condition_file(build.folder, condition), scores)


def read_condition(output: StageOutput, condition: str) -> Floats:
    if reason := output.not_run or output.read_outcome(AdaptedOutcome).unscored.get(condition):
        raise NotRun(reason)
    return load_scores(condition_file(output.path, condition))


def score(job: Job, parts: int, system: System, models: list[Path], lists: list[tuple[Path, Side, Side]]) -> None:
    """Each item is one of so many `parts` of the tests. `lists` has each condition's trials, models and tests."""
    scorer = system.load_scorer(Store.of_files(*models))
    for number, (path, enrolled, tested) in enumerate(lists):
        trials = load_trials(path)
        places = np.flatnonzero(np.isin(np.arange(len(trials.tests)) % parts, job.items)[trials.test_index])
        scores = scorer.score_trials(enrolled, tested, trials.model_index[places], trials.test_index[places])
        Piece(places, scores).save(job, number)


def _score(scoring: Scoring, build: Build) -> None:
    lists, grids, parts = [], [], build.launcher.nj
    for condition in scoring.conditions:
        trials = scoring.stored.trials(condition)
        lists.append((scoring.stored.trials_file(condition), *scoring.sides(trials.models, trials.tests)))
        grids.append((len(trials.models), len(trials.tests), len(trials)))
    task = {"parts": parts, "system": scoring.task.system, "models": scoring.models(with_cohorts=False), "lists": lists}
    outputs = build.run("score", score, range(parts), flops=scoring.flops(*grids), **task)
    for number, condition in enumerate(scoring.conditions):
        write_condition(build, condition, join_pieces(outputs, number))


def score_trials(stage: Stage) -> None:
    work = stage.work
    for task in work.distinct("raw"):
        scoring = Scoring(work, task)
        stage.make(work.name("raw", task), partial(_score, scoring), scoring.inputs, work.record("raw", task))


def fit_norms(job: Job, parts: int, system: System, models: list[Path], enrolled: Side, tested: Side) -> None:
    """Each item is one of so many `parts` of the models, and of the tests."""
    normaliser = system.load_normaliser(Store.of_files(*models))
    for name, side, fit in (("models", enrolled, normaliser.of_models), ("tests", tested, normaliser.of_tests)):
        places = np.flatnonzero(np.isin(np.arange(len(side)) % parts, job.items))
        norm = fit(side.take(places))
        Piece(places, np.column_stack([norm.means, norm.spreads])).save(job, name)


def _normalise(scoring: Scoring, raw: StageOutput, build: Build) -> None:
    system, parts = scoring.task.system, build.launcher.nj
    trials = {name: scoring.stored.trials(name) for name in scoring.conditions}
    models = sorted({model for each in trials.values() for model in each.models})
    tests = sorted({test for each in trials.values() for test in each.tests})
    (enrolled, tested), size = scoring.sides(models, tests), system.normalisation.cohort_size
    flops = scoring.flops((len(models), size, len(models) * size), (size, len(tests), size * len(tests)))
    task = {"system": system, "models": scoring.models(with_cohorts=True), "enrolled": enrolled, "tested": tested}
    outputs = build.run("fit", fit_norms, range(parts), flops=flops, parts=parts, **task)
    by_model, by_test = (Norm(*join_pieces(outputs, name).T) for name in ("models", "tests"))
    for condition, each in trials.items():
        model_rows = np.searchsorted(models, each.models)[each.model_index]
        test_rows = np.searchsorted(tests, each.tests)[each.test_index]
        scores = read_condition(raw, condition)
        write_condition(
            build, condition, normalise(system.normalisation, scores, by_model, by_test, model_rows, test_rows)
        )


def normalise_scores(stage: Stage) -> None:
    work = stage.work
    for task in work.distinct("normalised"):
        if task.system.normalisation.cohorts:
            raw = work.output("raw", task)
            build, inputs = partial(_normalise, Scoring(work, task), raw), [raw, *work.cohort_models(task)]
            stage.make(work.name("normalised", task), build, inputs, work.record("normalised", task))
