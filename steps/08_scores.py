#!/usr/bin/env python3
"""Score some trials, and normalise the scores if there is a cohort (McLaren, eqs. 4 and 5; Kenny, §3.2 and §4).

OUT/scores gets `model test score` lines in the order of the trials. If TRIALS is a folder of trial lists, OUT/scores
is a folder too. A trial without speech on one side has the score 0.
"""

import use_venv

from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.chain import Batch, Chain
from srekit.config import Config
from srekit.inputs import FILE, read_qualities
from srekit.io.models import ParameterSet, save_rows
from srekit.io.trials import write_scores
from srekit.maths.score_norm import Norm
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.scored_trials import ENROLMENT_QUALITY, TEST_QUALITY
from srekit.step import MORE, Input, Step
from srekit.trial_tables import BACKEND, COHORT, GENDERS, MODELS, VECTORS, TrialTables


def z_norm(job: Job, chain: Chain, models: Batch) -> tuple[list[int], Norm]:
    """Each item is a model's row."""
    return list(job.items), chain.z_norm(models.take(job.items))


def score(
    job: Job, chain: Chain, models: Batch, tests: Batch, index: tuple[Ints, Ints], by_model: Norm
) -> tuple[Ints, Floats]:
    """Each item is a test's row. Return the places of those tests' trials, and their scores."""
    model_index, test_index = index
    own_rows = np.full(len(tests), -1, np.int32)
    own_rows[job.items] = np.arange(len(job.items))
    places = np.flatnonzero(own_rows[test_index] >= 0)
    return places, chain.score(
        models, tests.take(job.items), model_index[places], own_rows[test_index[places]], by_model
    )


def score_trials(
    build: Build,
    config: Config,
    trials: Path,
    models: Path,
    vectors: Path,
    backend: Path,
    more: list[Path],
    cohort: list[Path],
    genders: Path | None,
) -> None:
    chain = Chain(config.system(), ParameterSet.of_folders(backend, *cohort))
    tables = TrialTables(trials, models, [vectors, *more], genders, chain)
    task = {"least_per_job": chain.least_per_job, "chain": chain, "models": tables.models}

    by_model = Norm(np.zeros(len(tables.models)), np.ones(len(tables.models)))
    for rows, norm in build.map("znorm", z_norm, range(len(tables.models)), **task) if chain.system.cohorts else ():
        by_model.means[rows] = norm.means
        by_model.spreads[rows] = norm.spreads

    model_index, test_index = (
        np.concatenate([np.zeros(0, np.int32), *side])
        for side in (tables.model_index.values(), tables.test_index.values())
    )
    spoken = np.flatnonzero((model_index >= 0) & (test_index >= 0))
    scores = np.zeros(len(model_index))
    task |= {"tests": tables.tests, "index": (model_index[spoken], test_index[spoken]), "by_model": by_model}
    for places, values in build.map("score", score, range(len(tables.tests)), **task):
        scores[spoken[places]] = values
    if len(spoken) < len(scores):
        build.note(f"{len(scores) - len(spoken):,} trial(s) have no speech on one side, and the score 0")

    ends = np.cumsum([len(listed) for listed in tables.trials.values()])
    for (name, listed), end in zip(tables.trials.items(), ends, strict=True):
        write_scores(build.folder / "scores" / name, listed, scores[end - len(listed) : end])
    tested = read_qualities(vectors, *more)
    save_rows(build.folder / ENROLMENT_QUALITY, read_qualities(models))
    save_rows(build.folder / TEST_QUALITY, {key: tested[key] for key in tables.tests.keys if key in tested})


STEP = Step(
    __doc__,
    score_trials,
    Input("trials", FILE, "`model test [label]` lines, or a folder of such files"),
    MODELS,
    VECTORS,
    BACKEND,
    MORE,
    COHORT,
    GENDERS,
    output="out",
)

if __name__ == "__main__":
    STEP.main()
