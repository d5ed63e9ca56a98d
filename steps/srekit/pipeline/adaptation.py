"""Stage 9: the scores of the systems whose models adapt to the tests that they accept."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.backends.scorer import Side
from srekit.data.splits import TrialSet
from srekit.errors import NotRun
from srekit.io.models import Store
from srekit.io.trial_arrays import load_scores, load_trials
from srekit.io.trials import TARGET, UNLABELLED, Trials
from srekit.pipeline.layout import AdaptedOutcome, Task
from srekit.pipeline.scores import Piece, Scoring, condition_file, join_pieces, read_condition, write_condition
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.runner.worker import Job
from srekit.scoring.adaptation import CANDIDATE_LLRS, Adapter, Agenda, choose_candidate
from srekit.scoring.calibration import fit_weights
from srekit.settings import AUTO
from srekit.system import System

NO_THRESHOLD = "too little calibration data to choose the adaptation threshold; set adaptation_threshold"
TRIAL_FLOPS = 4e6  # with its share of the updates


def adapt(
    job: Job,
    system: System,
    models: list[Path],
    trials_file: Path,
    scores_file: Path,
    enrolled: Side,
    tested: Side,
    thresholds: list[float],
) -> None:
    """Each item is the number of a model in the trials. It meets its tests in the order of the list."""
    trials, unadapted = load_trials(trials_file), load_scores(scores_file)
    by_model = np.split(np.argsort(trials.model_index, kind="stable"), np.cumsum(np.bincount(trials.model_index)))

    def agenda(number: int) -> Agenda:
        (model,), places = enrolled.take([number]).read(), by_model[number]
        return Agenda(model, enrolled.genders[number], trials.test_index[places], unadapted[places])

    adapter = Adapter(system.load_normaliser(Store.of_files(*models)), tested)
    run = adapter.accepting_on_adapted if system.adaptation.accept_on == "adapted" else adapter.accepting_on_unadapted
    scores = np.vstack(run(map(agenda, job), thresholds))
    Piece(np.concatenate([by_model[number] for number in job.items]), scores).save(job, "scores")


def _run(scoring: Scoring, static: StageOutput, condition: str, thresholds: list[float], build: Build) -> Floats:
    """(thresholds, trials)"""
    trials = scoring.stored.trials(condition)
    enrolled, tested = scoring.sides(trials.models, trials.tests)
    task = {"system": scoring.task.system, "models": scoring.models(with_cohorts=True), "thresholds": thresholds}
    task |= {
        "trials_file": scoring.stored.trials_file(condition),
        "scores_file": condition_file(static.path, condition),
    }
    name, flops = f"adapt{scoring.conditions.index(condition)}", TRIAL_FLOPS * len(trials) * len(thresholds)
    outputs = build.run(name, adapt, range(len(trials.models)), flops=flops, enrolled=enrolled, tested=tested, **task)
    return join_pieces(outputs, "scores").T


def _speakers(scoring: Scoring, trials: Trials) -> tuple[Ints, Ints]:
    """The number of the speaker on each side of a calibration set's trials."""
    protocol, train = scoring.stored.protocol, scoring.work.lists.parts["train"]
    names = [*(protocol.models[model][0] for model in trials.models), *trials.tests]
    speakers = [train[protocol.origin(name)].speaker for name in names]
    numbers = np.unique(speakers, return_inverse=True)[1]
    return numbers[trials.model_index], numbers[len(trials.models) + trials.test_index]


def _choose_thresholds(scoring: Scoring, static: StageOutput, build: Build) -> None:
    """Score a calibration set with the best candidate, or without adapting if none is good enough."""
    build.outcome = outcome = AdaptedOutcome()
    confidence = scoring.task.system.adaptation.adaptation_confidence
    for condition in scoring.conditions:
        try:
            trials, unadapted = scoring.stored.trusted_trials(condition), read_condition(static, condition)
            slope, offset = fit_weights(unadapted[:, None], trials.labels)
        except NotRun as reason:
            outcome.unscored[condition] = str(reason)
            continue
        thresholds = [float((llr - offset) / slope) for llr in CANDIDATE_LLRS]
        results, known = _run(scoring, static, condition, thresholds, build), trials.labels != UNLABELLED
        enrolled, tested = (side[known] for side in _speakers(scoring, trials))
        is_target = trials.labels[known] == TARGET
        best = choose_candidate(unadapted[known], results[:, known], is_target, (enrolled, tested), confidence)
        outcome.thresholds[condition] = None if best is None else thresholds[best]
        write_condition(build, condition, unadapted if best is None else results[best])


def _apply_thresholds(
    scoring: Scoring, static: StageOutput, thresholds: Mapping[str, float | None], build: Build
) -> None:
    build.outcome = outcome = AdaptedOutcome()
    for condition in scoring.conditions:
        if condition not in thresholds:
            outcome.unscored[condition] = NO_THRESHOLD
            continue
        threshold = outcome.thresholds[condition] = thresholds[condition]
        if threshold is None:
            scores = read_condition(static, condition)
        else:
            build.say(f"{condition}: accepting z-normed scores from {threshold:.2f}")
            (scores,) = _run(scoring, static, condition, [threshold], build)
        write_condition(build, condition, scores)
    if declined := [condition for condition, threshold in outcome.thresholds.items() if threshold is None]:
        whose = f"models of {scoring.task.trial_set.subset.speakers} do not adapt in {', '.join(declined)}"
        build.note(f"{whose}, since the calibration set shows no clear gain")


def _tuned_on(work: Work, task: Task) -> list[StageOutput]:
    """The same work on the system's first calibration set, if there is one."""
    tasks = (
        replace(task, trial_set=TrialSet(task.trial_set.gender, name)) for name in task.system.calibration_sets[:1]
    )
    return [work.output("adapted", each) for each in tasks if each in work.tasks]


def adapt_models(stage: Stage) -> None:
    work = stage.work
    for task in (each for each in work.distinct("adapted") if each.system.adaptation.adapt):
        scoring, static = Scoring(work, task), work.output("normalised", task)
        threshold, tuned = task.system.adaptation.adaptation_threshold, []
        if threshold != AUTO:
            build = partial(_apply_thresholds, scoring, static, dict.fromkeys(scoring.conditions, threshold))
        elif task.trial_set.calibration:
            build = partial(_choose_thresholds, scoring, static)
        else:
            tuned = _tuned_on(work, task)
            chosen = tuned[0].read_outcome(AdaptedOutcome).thresholds if tuned else {}
            build = partial(_apply_thresholds, scoring, static, chosen)
        inputs = [*scoring.inputs, *work.cohort_models(task), static]
        stage.make(work.name("adapted", task), build, inputs, work.record("adapted", task), optional=tuned)
