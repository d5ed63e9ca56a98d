"""Scorers and normalisers made straight from parameters, with no work folder."""

from functools import partial

import numpy as np

from srekit.parts.gender import GenderPolicy, Mixture, MixtureSettings
from srekit.chain import Scorer, Side
from srekit.io.models import Store, arrays_of
from srekit.parts.cohort import Cohort
from srekit.parts.norm import T_COHORT, Z_COHORT, Normaliser, NormSettings
from srekit.settings import NoSettings


def scorer_of(kind, parameters=None, transforms=(), **settings):
    return Scorer(transforms, [kind(kind.Scoring(**settings), parameters)], GenderPolicy(NoSettings()))


def mixture_of(kind, male_and_female, same_gender=False):
    backends = [kind(kind.Scoring(), each) for each in male_and_female]
    return Scorer((), backends, Mixture(MixtureSettings(same_gender_trials=same_gender)))


def side_of(arrays):
    return Side.of(arrays, [None] * len(arrays))


def score_grid(scorer, enrolments, tests):
    """(models, tests), from each model's recordings."""
    models = side_of([scorer.enrol(each) for each in enrolments])
    return scorer.grid(scorer.prepare_models(models), scorer.prepare_tests(side_of(tests)))


def normaliser_of(scorer, recordings, **settings):
    """Each recording is of another impostor, and stands in both cohorts."""
    names = np.arange(len(recordings)).astype(str)
    sides = {Z_COHORT: recordings, T_COHORT: [scorer.enrol([each]) for each in recordings]}
    cohorts = {name: Cohort(np.array(arrays), names, names, np.full(len(names), "")) for name, arrays in sides.items()}
    store = Store({name: partial(arrays_of, cohort) for name, cohort in cohorts.items()})
    return Normaliser(NormSettings(**settings), scorer, store)
