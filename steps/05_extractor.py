#!/usr/bin/env python3
"""Train the total variability subspace T, by EM with minimum divergence (McLaren, §2.1).

T fits the utterances that trained it so closely that their i-vectors are unlike any others, and a back end trained on
those learns the wrong covariances. With extractor.folds, one more iteration therefore also gives a T without each fold
of the speakers, for `06_ivectors.py --cross-fitted`.
"""

import use_venv

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from srekit.config import Config
from srekit.data.datadir import person_of
from srekit.data.folds import assign_folds
from srekit.errors import NotRun, SrekitError
from srekit.inputs import LABELS, TABLE, open_table, read_labels, select
from srekit.io.ark import Table
from srekit.io.models import save_models
from srekit.io.text import write_pairs
from srekit.maths import subspace, subspace_start
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.maths.subspace_start import Sketch
from srekit.parts.moments import BATCH, batches, stack_moments
from srekit.parts.training import FLOAT_BYTES, require_room_for_em, subspace_bytes
from srekit.run.build import Build, add_files
from srekit.run.worker import RESULT, Job, dump, load
from srekit.settings import DataSize, chosen
from srekit.step import UTTERANCES, Input, Step

INITIAL_SCALE = 0.1


def accumulate(keys: Iterable[str], statistics: Table, extractor: Subspace) -> SubspaceStats:
    stats = SubspaceStats.zeros(extractor)
    for batch in batches(keys):
        moments = stack_moments(map(statistics.__getitem__, batch), len(batch), extractor.loadings.shape[1])
        subspace.accumulate(extractor, *moments, stats)
    return stats


def sketch(keys: Iterable[str], statistics: Table, basis: Subspace) -> Sketch:
    sums = Sketch.zeros(basis)
    for batch in batches(keys):
        moments = stack_moments(map(statistics.__getitem__, batch), len(batch), basis.loadings.shape[1])
        subspace_start.accumulate(basis, *moments, sums)
    return sums


def accumulate_folds(job: Job, statistics: Table, extractor: Subspace) -> None:
    """Each item is a fold's number and its utterances."""
    for number, keys in job:
        dump(accumulate(keys, statistics, extractor), job.folder / f"fold{number}")


def maximise_without(job: Job, total: Path) -> None:
    """Each item is a fold's sums, or None. No basis is changed for minimum divergence, so all the models share one."""
    for fold in job:
        stats = load(total)
        if fold:
            own = load(fold)
            stats.weighted -= own.weighted
            stats.cross -= own.cross
        name = f"without-{fold.name}/extractor" if fold else "extractor"
        save_models(job.folder, {name: subspace.maximise(stats, minimum_divergence=False)})


def cross_fit(build: Build, statistics: Table, keys: list[str], extractor: Subspace, folds: dict[str, int]) -> None:
    members = {number: [key for key in keys if folds[key] == number] for number in sorted(set(folds.values()))}
    loadings, packed = subspace_bytes(*extractor.loadings.shape)
    build.require_disk("extractor.folds", (len(members) + 1) * (3 * loadings + packed))
    jobs = build.run("folds", accumulate_folds, list(members.items()), statistics=statistics, extractor=extractor)
    sums = sorted((path for job in jobs for path in job.glob("fold*")), key=lambda path: path.name)
    dump(add_files(sums), build.scratch / "total")
    for job in build.run("without", maximise_without, [None, *sums], total=build.scratch / "total"):
        shutil.copytree(job, build.folder, ignore=shutil.ignore_patterns(RESULT), dirs_exist_ok=True)
    write_pairs(build.folder / "utt2fold", folds.items())


def speaker_folds(data: Path, utterances: Path | None, count: int) -> dict[str, int]:
    """Return the fold of each utterance whose speaker trains the extractor."""
    labels = read_labels(data)
    folds = assign_folds([labels[key] for key in select(labels, utterances)], count)
    return {key: folds[person_of(utterance)] for key, utterance in labels.items() if person_of(utterance) in folds}


def train_extractor(build: Build, config: Config, stats: Path, utterances: Path | None, data: Path | None) -> None:
    statistics = open_table(stats, name="stats")
    keys = select(statistics, utterances)
    settings = config.extractor.sized_for(DataSize(utterances=len(keys)))
    if settings.folds and not data:
        raise SrekitError("extractor.folds needs the speakers; give their data directory as --data")
    if len(keys) < 3:
        raise NotRun(f"{build.name} has only {len(keys)} training utterance(s) with speech")
    components, width = statistics[keys[0]].shape
    dim = (width - 1) // config.statistics.order
    rank = min(chosen(settings.dimension), len(keys) - 1, components * dim)
    if rank < chosen(settings.dimension):
        build.note(f"{build.name} has {rank} dimensions, not {settings.dimension}: its data spans no more")

    jobs = build.count_jobs(len(keys), components)  # with fewer utterances, a job spends longer writing its sums
    loadings, packed = subspace_bytes(components, dim, rank)
    batch = FLOAT_BYTES * min(BATCH, len(keys) // jobs) * (components * dim + rank * (rank + 1) // 2)
    sizes = "ubm.components or extractor.dimension"
    require_room_for_em(build, sizes, jobs, loadings, loadings + packed, 2 * (loadings + packed) + batch)

    def start() -> Subspace:
        basis = subspace.random_subspace(components, dim, rank, INITIAL_SCALE, np.random.default_rng(config.seed))
        if not settings.svd_passes:
            return basis
        for number in range(1, chosen(settings.svd_passes) + 1):
            basis = subspace_start.orthonormal(basis)
            sums = build.add_up(
                f"svd{number}", sketch, keys, least_per_job=components, statistics=statistics, basis=basis
            )
            basis = subspace_start.next_basis(basis, sums)
        return subspace_start.loadings(sums)

    done, extractor = build.resume(start)
    for iteration in range(done + 1, chosen(settings.iterations) + 1):
        sums = build.add_up(
            f"acc{iteration}", accumulate, keys, least_per_job=components, statistics=statistics, extractor=extractor
        )
        build.say(f"iteration {iteration}: gain in log-likelihood {sums.log_likelihood / sums.frames:.4f} a frame")
        extractor = subspace.maximise(sums)
        build.checkpoint(iteration, extractor)
        del sums
    if data and settings.folds:
        cross_fit(build, statistics, keys, extractor, speaker_folds(data, utterances, settings.folds))
    else:
        save_models(build.folder, {"extractor": extractor})


STEP = Step(
    __doc__,
    train_extractor,
    Input("stats", TABLE, "from 04_statistics.py"),
    UTTERANCES,
    Input("--data", LABELS, "a data directory that names the speakers, for extractor.folds"),
    output="extractor",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
