"""Training a chain's transforms and back ends, and choosing by cross-validation the settings left at `auto`."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, cast

import numpy as np

from srekit.backends.base import Backend
from srekit.backends.scorer import Side
from srekit.data.datadir import by_speaker, person_of
from srekit.data.evaluation import Evaluation, make_evaluation, recurring_speakers
from srekit.data.folder import POOLED
from srekit.data.folds import deal_folds
from srekit.data.splits import Subset
from srekit.errors import NotRun
from srekit.io.models import Store
from srekit.io.trials import TARGET
from srekit.maths.metrics import evaluate
from srekit.system import System
from srekit.training import Trainer, TrainingData

FOLDS, ENROLMENT_UTTERANCES, MAX_TRIALS = 3, 2, 50_000
MIN_SPEAKERS = 4  # in a fold, with two or more sessions
LEAST_GAIN = 0.01  # of minCllr; a smaller share is taken for noise, and the earlier candidate stays


def train_chain(system: System, data: TrainingData, trainer: Trainer, starts: Sequence[Backend] = ()) -> dict[str, Any]:
    """The parameters by their names in a store. Back ends that were trained on more speakers may serve as `starts`."""
    trained = {}
    for name, kind in system.transforms.items():
        transform = trained[name] = kind.train(system.settings[name], data, trainer)
        transformed = transform(np.array([data.table[key] for key in data.keys], np.float64))
        data = replace(data, table=dict(zip(data.keys, transformed, strict=True)))
    for number, gender in enumerate(system.policy.backend_genders):
        subset = data.subset if gender == POOLED else Subset(gender, data.subset.without)
        own = replace(data, subset=subset, utterances=list(filter(subset.admits, data.utterances)))
        train = starts[number].refit if starts else system.backend.train
        trained[system.backend_name(gender)] = train(system.settings["training"], own, trainer)
    return trained


class _Unheard:
    """In place of a trainer: what the parts say of a fold does not belong under the table."""

    def note(self, *messages: str) -> None:
        pass

    say = note


def _folds(data: TrainingData) -> Iterator[tuple[TrainingData, Evaluation]]:
    """What is left to train on, and trials among the speakers held out. Those heard only once always train."""
    speakers = recurring_speakers(data.utterances)
    dealt = deal_folds([each for sessions in speakers for session in sessions for each in session], FOLDS)
    for fold in range(FOLDS):
        held_out = [sessions for sessions in speakers if dealt[person_of(sessions[0][0])] == fold]
        if len(held_out) < MIN_SPEAKERS:
            raise NotRun(f"fewer than {FOLDS * MIN_SPEAKERS} speakers have two or more sessions")
        rest = replace(data, utterances=[each for each in data.utterances if dealt.get(person_of(each)) != fold])
        yield rest, make_evaluation(held_out, ENROLMENT_UTTERANCES, same_gender=True, max_trials=MAX_TRIALS)


def _cost(system: System, data: TrainingData, evaluation: Evaluation) -> float:
    """minCllr of the raw scores."""
    trained, trials = train_chain(system, data, cast(Trainer, _Unheard())), evaluation.trials
    scorer = system.load_scorer(Store.holding(**trained))
    groups = by_speaker(evaluation.enroll.values())
    members = [groups[name] for name in trials.models]
    enrolled = [scorer.enrol([data.table[each.id] for each in group]) for group in members]
    models = Side.of(enrolled, [group[0].gender for group in members])
    tests = Side(data.table, trials.tests, [evaluation.test[key].gender for key in trials.tests])
    scores, is_target = (
        scorer.score_trials(models, tests, trials.model_index, trials.test_index),
        trials.labels == TARGET,
    )
    if is_target.all():
        raise NotRun("no two held-out speakers have the same gender")
    return evaluate(scores[is_target], scores[~is_target])["min_cllr"]


def _cross_validate(system: System, data: TrainingData, threads: int) -> dict[str, Any]:
    """The settings are settled one at a time, in the order of the chain."""
    folds = list(_folds(replace(data, table={key: data.table[key] for key in data.keys})))
    chosen, least = _safest(system), math.inf
    with ThreadPoolExecutor(threads) as pool:
        for key, candidates in system.open_choices.items():
            untried = [chosen | {key: each} for each in (candidates if least == math.inf else candidates[1:])]
            costs = [[pool.submit(_cost, system.with_values(values), *fold) for fold in folds] for values in untried]
            for values, by_fold in zip(untried, costs, strict=True):
                if (cost := sum(each.result() for each in by_fold)) < (1 - LEAST_GAIN) * least:
                    chosen, least = values, cost
    return chosen


def _safest(system: System) -> dict[str, Any]:
    return {key: candidates[0] for key, candidates in system.open_choices.items()}


def choose_settings(system: System, data: TrainingData, trainer: Trainer) -> dict[str, Any]:
    """A value for each of the system's `open_choices`."""
    try:
        chosen, how = _cross_validate(system, data, trainer.count_jobs(FOLDS)), "by cross-validation"
    except NotRun as reason:
        chosen, how = _safest(system), f"without cross-validation, since {reason}"
    values = ", ".join(f"{key}={str(value).lower()}" for key, value in chosen.items())
    trainer.note(f"{values}, chosen {how} ({data.subset})")
    return chosen
