"""Stage 9: the scores of the systems whose models adapt to the tests that they accept."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.backends.scorer import Side
from srekit.data.splits import TrialSet
from srekit.errors import NotRun
from srekit.io.models import Store
from srekit.io.trial_arrays import load_trials
from srekit.io.trials import NONTARGET, TARGET
from srekit.maths.metrics import evaluate
from srekit.pipeline.layout import AdaptedOutcome, Task
from srekit.pipeline.scores import Piece, Scoring, join_pieces, read_condition, write_condition
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.runner.worker import Job
from srekit.scoring.adaptation import CANDIDATE_LLRS, Adapter
from srekit.scoring.calibration import fit_weights
from srekit.settings import AUTO
from srekit.system import System

NO_THRESHOLD = "too little calibration data to choose the adaptation threshold; set adaptation_threshold"
TRIAL_FLOPS = 4e6  # with its share of the updates


def adapt(
    job: Job, system: System, models: list[Path], path: Path, enrolled: Side, tested: Side, thresholds: list[float]
) -> None:
    """Each item is the number of a model in the trials. It meets its tests in the order of the list."""
    trials, adapter = load_trials(path), Adapter(system.load_normaliser(Store.of_files(*models)), tested)
    by_model = np.split(np.argsort(trials.model_index, kind="stable"), np.cumsum(np.bincount(trials.model_index)))
    scores = np.zeros((len(trials), len(thresholds)))
    for number in job:
        (model,), places = enrolled.take([number]).read(), by_model[number]
        tests, gender = trials.test_index[places].tolist(), enrolled.genders[number]
        for column, threshold in enumerate(thresholds):
            scores[places, column] = list(adapter.scores(model, gender, tests, threshold))
    places = np.concatenate([by_model[number] for number in job.items])
    Piece(places, scores[places]).save(job, "scores")


def _run(scoring: Scoring, condition: str, thresholds: list[float], build: Build) -> Floats:
    """(thresholds, trials)"""
    trials = scoring.stored.trials(condition)
    enrolled, tested = scoring.sides(trials.models, trials.tests)
    task = {"system": scoring.task.system, "models": scoring.models(with_cohorts=True), "thresholds": thresholds}
    task |= {"path": scoring.stored.trials_file(condition), "enrolled": enrolled, "tested": tested}
    name, flops = f"adapt{scoring.conditions.index(condition)}", TRIAL_FLOPS * len(trials) * len(thresholds)
    return join_pieces(build.run(name, adapt, range(len(trials.models)), flops=flops, **task), "scores").T


def _choose_thresholds(scoring: Scoring, static: StageOutput, build: Build) -> None:
    """Score a calibration set with the candidate that gives the lowest minDCF."""
    build.outcome = outcome = AdaptedOutcome()
    for condition in scoring.conditions:
        try:
            labels = scoring.stored.trusted_trials(condition).labels
            slope, offset = fit_weights(read_condition(static, condition)[:, None], labels)
        except NotRun as reason:
            outcome.unscored[condition] = str(reason)
            continue
        thresholds = [float((llr - offset) / slope) for llr in CANDIDATE_LLRS]
        results = _run(scoring, condition, thresholds, build)
        costs = [evaluate(each[labels == TARGET], each[labels == NONTARGET])["min_dcf06"] for each in results]
        best = int(np.argmin(costs))
        outcome.thresholds[condition] = thresholds[best]
        tried = ", ".join(f"{cost:.3f} at {threshold:.2f}" for cost, threshold in zip(costs, thresholds, strict=True))
        build.say(f"{condition}: minDCF {tried}")
        write_condition(build, condition, results[best])


def _apply_thresholds(scoring: Scoring, thresholds: Mapping[str, float], build: Build) -> None:
    build.outcome = outcome = AdaptedOutcome()
    for condition in scoring.conditions:
        if condition not in thresholds:
            outcome.unscored[condition] = NO_THRESHOLD
            continue
        threshold = outcome.thresholds[condition] = thresholds[condition]
        (scores,) = _run(scoring, condition, [threshold], build)
        build.say(f"{condition}: adapted to {int((scores >= threshold).sum()):,} tests, at threshold {threshold:.2f}")
        write_condition(build, condition, scores)


def _tuned_on(work: Work, task: Task) -> list[StageOutput]:
    """The same work on the system's first calibration set, if there is one."""
    tasks = (
        replace(task, trial_set=TrialSet(task.trial_set.gender, name)) for name in task.system.calibration_sets[:1]
    )
    return [work.output("adapted", each) for each in tasks if each in work.tasks]


def adapt_models(stage: Stage) -> None:
    work = stage.work
    for task in (each for each in work.distinct("adapted") if each.system.adaptation.adapt):
        scoring, threshold = Scoring(work, task), task.system.adaptation.adaptation_threshold
        if threshold != AUTO:
            more, build = [], partial(_apply_thresholds, scoring, dict.fromkeys(scoring.conditions, threshold))
        elif task.trial_set.calibration:
            more = [work.output("normalised", task)]
            build = partial(_choose_thresholds, scoring, more[0])
        else:
            more = _tuned_on(work, task)
            build = partial(_apply_thresholds, scoring, more[0].read_outcome(AdaptedOutcome).thresholds if more else {})
        inputs = [*scoring.inputs, *work.cohort_models(task)]
        stage.make(work.name("adapted", task), build, inputs, work.record("adapted", task), optional=more)
