"""Choosing by cross-validation the settings of a chain that were left at `auto`."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

from srekit.chain import Batch, Chain, train_chain
from srekit.data.datadir import by_speaker, person_of
from srekit.data.evaluation import Evaluation, make_evaluation, recurring_speakers
from srekit.data.folds import assign_folds
from srekit.errors import NotRun
from srekit.io.models import ParameterSet
from srekit.io.trials import TARGET
from srekit.maths.metrics import evaluate
from srekit.parts.training import Trainer, TrainingData
from srekit.system import System

FOLDS = 3
ENROLMENT_UTTERANCES = 2
MAX_TRIALS = 50_000
MIN_SPEAKERS = 4  # in a fold, with two or more sessions
LEAST_GAIN = 0.01  # of minCllr; a smaller share is taken for noise, and the earlier candidate stays


class _Silent:
    """Stands in for a trainer: what the parts say of a fold does not belong under the table."""

    def note(self, *messages: str) -> None:
        pass

    say = note


def _folds(data: TrainingData) -> Iterator[tuple[TrainingData, Evaluation]]:
    """Give what is left to train on, and trials among the speakers held out. Those of one session always train."""
    speakers = recurring_speakers(data.utterances)
    folds = assign_folds([utterance for sessions in speakers for session in sessions for utterance in session], FOLDS)
    for fold in range(FOLDS):
        held_out = [sessions for sessions in speakers if folds[person_of(sessions[0][0])] == fold]
        if len(held_out) < MIN_SPEAKERS:
            raise NotRun(f"fewer than {FOLDS * MIN_SPEAKERS} speakers have two or more sessions")
        rest = [utterance for utterance in data.utterances if folds.get(person_of(utterance)) != fold]
        evaluation = make_evaluation(held_out, ENROLMENT_UTTERANCES, same_gender=True, max_trials=MAX_TRIALS)
        yield replace(data, utterances=rest), evaluation


def _cost(system: System, data: TrainingData, evaluation: Evaluation) -> float:
    """Return the minCllr of the raw scores."""
    chain = Chain(system, ParameterSet.holding(**train_chain(system, data, cast(Trainer, _Silent()))))
    trials = evaluation.trials
    groups = [*map(by_speaker(evaluation.enroll.values()).__getitem__, trials.models)]
    enrolled = [chain.enrol([data.table[utterance.id] for utterance in group]) for group in groups]
    models = Batch.of(enrolled, [group[0].gender for group in groups])
    tests = Batch(data.table, trials.tests, [evaluation.test[key].gender for key in trials.tests])
    scores = chain.raw_scores(models, tests, trials.model_index, trials.test_index)
    is_target = trials.labels == TARGET
    if is_target.all():
        raise NotRun("no two held-out speakers have the same gender")
    return evaluate(scores[is_target], scores[~is_target])["min_cllr"]


def _cross_validate(system: System, data: TrainingData, chosen: dict[str, Any], threads: int) -> dict[str, Any]:
    """The settings are settled one at a time, in the order of the chain."""
    folds = list(_folds(replace(data, table={key: data.table[key] for key in data.keys})))
    least = math.inf
    with ThreadPoolExecutor(threads) as pool:
        for key, candidates in system.open_choices.items():
            untried = [chosen | {key: value} for value in (candidates if least == math.inf else candidates[1:])]
            costs = [[pool.submit(_cost, system.but(**values), *fold) for fold in folds] for values in untried]
            for values, by_fold in zip(untried, costs, strict=True):
                if (cost := sum(future.result() for future in by_fold)) < (1 - LEAST_GAIN) * least:
                    chosen = values
                    least = cost
    return chosen


def choose_settings(system: System, data: TrainingData, trainer: Trainer) -> dict[str, Any]:
    """Return a value for each of the system's `open_choices`."""
    chosen = {key: candidates[0] for key, candidates in system.open_choices.items()}
    try:
        chosen = _cross_validate(system, data, chosen, trainer.count_jobs(FOLDS))
        how = "by cross-validation"
    except NotRun as reason:
        how = f"without cross-validation, since {reason}"
    values = ", ".join(f"{key}={str(value).lower()}" for key, value in chosen.items())
    trainer.note(f"{values}, chosen {how} ({data.name})")
    return chosen
