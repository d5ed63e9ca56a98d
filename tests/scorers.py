"""Chains made straight from parameters, with no work folder."""

import numpy as np

from srekit.chain import Batch, Chain
from srekit.io.models import ParameterSet
from srekit.parts.cohort import Cohort
from srekit.parts.norm import T_COHORT, Z_COHORT
from srekit.parts.registry import BACKENDS
from srekit.system import System

NAMES = {kind: name for name, kind in BACKENDS.items()}


def chain_of(kind, parameters=None, wccn=None, **settings):
    parts = {NAMES[kind]: parameters or kind.Parameters(), **({"wccn": wccn} if wccn else {})}
    return Chain(System(scoring=NAMES[kind], wccn=bool(wccn), **settings), ParameterSet.holding(**parts))


def mixture_of(kind, male_and_female, same_gender=False):
    system = System(type="gmix", scoring=NAMES[kind], wccn=False, same_gender_trials=same_gender)
    return Chain(system, ParameterSet.holding(**dict(zip(system.backend_names.values(), male_and_female, strict=True))))


def batch_of(arrays):
    return Batch.of(arrays, [None] * len(arrays))


def score_matrix(chain, enrolments, tests):
    """Return the raw scores (models, tests), from each model's recordings."""
    models = batch_of([chain.enrol(recordings) for recordings in enrolments])
    return chain.score_matrix(chain.prepare_models(models), chain.prepare_tests(batch_of(tests)))


def with_cohorts(chain, recordings, **settings):
    """Each recording is of another impostor, and stands in both cohorts."""
    names = np.arange(len(recordings)).astype(str)
    sides = {Z_COHORT: recordings, T_COHORT: [chain.enrol([recording]) for recording in recordings]}
    cohorts = {name: Cohort(np.array(arrays), names, names, np.full(len(names), "")) for name, arrays in sides.items()}
    return Chain(chain.system.but(**settings), ParameterSet(chain.parameters | ParameterSet.holding(**cohorts)))
