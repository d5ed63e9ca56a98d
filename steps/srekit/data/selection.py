"""Which utterances each population's models have to process."""

from collections.abc import Iterable

import numpy as np

from srekit.data.datadir import Utterance
from srekit.data.folder import PARTS, POOLED, Lists
from srekit.data.held_out import split_population
from srekit.io.trials import read_trials


def tests_of_gender(lists: Lists, gender: str, conditions: Iterable[str]) -> set[str]:
    """As in NIST's evaluations, a trial has the gender of its model, so a test needs no label of its own."""
    genders, tested = lists.model_genders(), set[str]()
    for condition in conditions:
        trials = read_trials(lists.conditions[condition])
        chosen = np.array([genders[model] == gender for model in trials.models])[trials.model_index]
        tested.update(trials.tests[test] for test in np.unique(trials.test_index[chosen]))
    return tested


def parts_for(population: str) -> tuple[str, ...]:
    """Models that leave out a calibration set score only that set, which is in train/."""
    return ("train",) if split_population(population)[1] else PARTS


def utterances_for(lists: Lists, part: str, population: str) -> list[Utterance]:
    utterances = list(lists.parts[part].values())
    gender, _ = split_population(population)
    if gender == POOLED:
        return utterances
    if part != "test":
        return [each for each in utterances if each.gender == gender]
    tested = tests_of_gender(lists, gender, lists.conditions)
    return [each for each in utterances if each.id in tested]
