"""T without each fold of its training speakers, from one pass over the statistics.

T fits the utterances that trained it so closely that their i-vectors are unlike any others, and a back end trained
on those learns the wrong covariances. So each training utterance is extracted with a T that has not seen its speaker.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from srekit.arrays import Floats
from srekit.extractors.moments import batches, stack_moments
from srekit.io.models import load_model, save_model
from srekit.io.sums import load_sums, save_sums
from srekit.maths import subspace
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.training import Job, Trainer, TrainingData, fold_folder, subspace_bytes

WHOLE = -1  # in place of a fold's number: none is left out


def sum_statistics(extractor: Subspace, statistics: Mapping[str, Floats], keys: Iterable[str]) -> SubspaceStats:
    stats, dim = SubspaceStats.zeros(extractor), extractor.loadings.shape[1]
    for batch in batches(keys):
        subspace.accumulate(extractor, *stack_moments((statistics[key] for key in batch), len(batch), dim), stats)
    return stats


def accumulate_folds(job: Job, statistics: Mapping[str, Floats], model: Path) -> None:
    """Each item is a fold's number and its utterances."""
    extractor = load_model(model, Subspace)
    for number, keys in job:
        (job.folder / str(number)).mkdir()
        save_sums(job.folder / str(number), sum_statistics(extractor, statistics, keys))


def maximise_without(job: Job, total: Path, folds: dict[str, Path]) -> None:
    """Each item is a fold's number. No basis is changed for minimum divergence, so all the models share one."""
    for number in job:
        stats = load_sums(total, SubspaceStats)
        if number != WHOLE:
            own = load_sums(folds[str(number)], SubspaceStats)
            stats = replace(stats, weighted=stats.weighted - own.weighted, cross=stats.cross - own.cross)
        save_model(job.folder / f"{number}.npz", subspace.maximise(stats, minimum_divergence=False))


def cross_fit(model: Path, data: TrainingData, trainer: Trainer) -> Subspace:
    """One more iteration of EM from `model`. It saves each fold's T, and returns that of all the speakers."""
    members: dict[int, list[str]] = {number: [] for number in sorted(set(data.folds.values()))}
    for key in data.keys:
        members[data.folds[key]].append(key)
    shape = load_model(model, Subspace).loadings.shape
    loadings, packed = subspace_bytes(*shape)
    trainer.require_disk("extractor.folds", (len(members) + 1) * (3 * loadings + packed))

    flops = subspace.estimation_flops(len(data.keys), *shape)
    outputs = trainer.run(
        "folds", accumulate_folds, list(members.items()), flops=flops, statistics=data.table, model=model
    )
    folds = dict(sorted((each.name, each) for output in outputs for each in output.iterdir()))
    save_sums(trainer.scratch, trainer.add_up(list(folds.values()), SubspaceStats))
    task = {"total": trainer.scratch, "folds": folds, "flops": flops / 2}
    outputs = trainer.run("without", maximise_without, [WHOLE, *members], **task)
    files = {int(each.stem): each for output in outputs for each in output.iterdir()}
    for number in members:
        trainer.save({f"{fold_folder(number)}/extractor": load_model(files[number], Subspace)})
    return load_model(files[WHOLE], Subspace)
