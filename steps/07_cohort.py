#!/usr/bin/env python3
"""Draw the impostors that backend.score_norm needs: z-norm recordings, and t-norm speakers (Kenny, §4)."""

import use_venv

import random
from pathlib import Path

from srekit.arrays import Floats
from srekit.chain import Chain
from srekit.config import Config
from srekit.data.splits import MICROPHONE, TELEPHONE
from srekit.errors import NotRun, SrekitError
from srekit.inputs import LABELS, PARAMETERS, TABLE, open_table, training_data
from srekit.io.ark import Table
from srekit.io.models import ParameterSet, save_models
from srekit.parts.cohort import MIN_COHORT, MIN_COHORT_SPEAKERS, Cohort, draw_cohort
from srekit.parts.norm import T_COHORT, Z_COHORT
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import UTTERANCES, Input, Option, Step


def enrol(job: Job, chain: Chain, table: Table) -> dict[str, Floats]:
    return {key: chain.enrol([table[key]]) for key in job}


def draw_cohorts(
    build: Build, config: Config, data: Path, vectors: Path, backend: Path, utterances: Path | None, microphones: bool
) -> None:
    system = config.system()
    if not system.cohorts:
        raise SrekitError("no normalisation is chosen; give one, such as --set backend.score_norm=zt")
    chain = Chain(system, ParameterSet.of_folders(backend))
    candidates = training_data(build.target.name, data, open_table(vectors), utterances)
    labels = {Z_COHORT: f"{Z_COHORT}.{MICROPHONE if microphones else TELEPHONE}", T_COHORT: T_COHORT}
    for name in [Z_COHORT] if microphones else system.cohorts:
        rng = random.Random(0 if system.backend.symmetric else f"{config.seed} {labels[name]}")
        cohort = draw_cohort(
            candidates.utterances, system.cohort_size, system.lead_corpus, system.lead_corpus_share, rng
        )
        speakers = len({utterance.speaker for utterance in cohort})
        title = "cohort" if system.backend.symmetric else f"{labels[name]} cohort"
        described = f"the {title} ({candidates.name}) has {len(cohort)} utterances of {speakers} speakers"
        if len(cohort) < MIN_COHORT or speakers < MIN_COHORT_SPEAKERS:
            raise NotRun(f"{described}, too few to trust")
        if len(cohort) < system.cohort_size:
            build.note(f"{described}, short of the {system.cohort_size} asked for")
        keys = [utterance.id for utterance in cohort]
        arrays = candidates.table
        if name == T_COHORT:
            jobs = build.map("enrol", enrol, keys, least_per_job=chain.least_per_job, chain=chain, table=arrays)
            arrays = {key: model for job in jobs for key, model in job.items()}
        save_models(build.folder, {name: Cohort.of(cohort, [arrays[key] for key in keys])})


STEP = Step(
    __doc__,
    draw_cohorts,
    Input("data", LABELS, "a folder with utt2spk, and perhaps utt2corpus"),
    Input("vectors", TABLE, "of those utterances, as for 07_backend.py"),
    Input("backend", PARAMETERS, "from 07_backend.py"),
    UTTERANCES,
    Option("--microphones", "draw only z-norm recordings, for tests on microphones", action="store_true"),
    output="cohort",
    keep=True,
    passes_on=["backend"],
)

if __name__ == "__main__":
    STEP.main()
