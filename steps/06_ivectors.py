#!/usr/bin/env python3
"""Extract i-vectors, the posterior means of the total variability factors, to VECTORS/ivectors.scp (McLaren, §2.1)."""

import use_venv

from itertools import groupby
from operator import itemgetter
from pathlib import Path

from srekit.arrays import Floats
from srekit.config import Config
from srekit.data.derived_trials import split_excerpt
from srekit.inputs import PARAMETERS, TABLE, open_table, read_qualities, read_silent, write_table_facts
from srekit.io.ark import Table, TableWriter
from srekit.io.models import ParameterSet
from srekit.io.text import read_pairs
from srekit.maths.subspace import Subspace
from srekit.parts.extractors import ivectors
from srekit.parts.moments import BATCH, batches
from srekit.parts.recording import VECTOR
from srekit.parts.training import subspace_bytes
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import Input, Option, Step


def extract(job: Job, statistics: Table) -> dict[str, Floats]:
    """Each item is an extractor's folder, and an utterance."""
    vectors = {}
    with TableWriter(job.folder, "ivectors") as writer:
        for folder, items in groupby(job, itemgetter(0)):
            extractor = ParameterSet.of_folders(folder).load("extractor", Subspace)
            for keys in batches(key for _, key in items):
                for key, ivector in zip(
                    keys, ivectors(extractor, map(statistics.__getitem__, keys), len(keys)), strict=True
                ):
                    writer.write(key, ivector)
                    vectors[key] = ivector
    return vectors


def extract_ivectors(build: Build, config: Config, stats: Path, extractor: Path, cross_fitted: bool) -> None:
    statistics = open_table(stats, name="stats")
    folds = read_pairs(extractor / "utt2fold") if cross_fitted else {}
    folders = {fold: extractor / f"without-fold{fold}" for fold in set(folds.values())}
    items = [
        (folders.get(folds.get(key) or folds.get(split_excerpt(key)[0], ""), extractor), key) for key in statistics
    ]
    items.sort(key=lambda item: item[0].name)
    per_job = sum(subspace_bytes(*ParameterSet.of_folders(extractor).load("extractor", Subspace).loadings.shape))
    build.require_memory("ubm.components or extractor.dimension", 0, build.count_jobs(len(items), BATCH // 4), per_job)
    jobs = build.write_tables(extract, items, least_per_job=BATCH // 4, statistics=statistics)
    earlier = read_qualities(stats)
    qualities = {key: {**earlier.get(key, {}), VECTOR: own} for job in jobs for key, own in job.items()}
    write_table_facts(build.folder, qualities, read_silent(stats))


STEP = Step(
    __doc__,
    extract_ivectors,
    Input("stats", TABLE, "from 04_statistics.py"),
    Input("extractor", PARAMETERS, "from 05_extractor.py"),
    Option("--cross-fitted", "extract each training utterance with the T that lacks its speaker", action="store_true"),
    output="vectors",
)

if __name__ == "__main__":
    STEP.main()
