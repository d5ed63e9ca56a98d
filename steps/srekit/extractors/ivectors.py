"""i-vectors. The total variability subspace T is trained by EM with minimum divergence (McLaren, §2.1)."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from srekit.arrays import Floats
from srekit.errors import NotRun
from srekit.extractors.base import VECTORS, Extractor, Recording, Traits
from srekit.extractors.cross_fitting import cross_fit, sum_statistics
from srekit.extractors.moments import BATCH, batches, stack_moments
from srekit.extractors.statistics import Statistics
from srekit.frontend.features import FrontEnd
from srekit.io.models import Store, load_model, save_model
from srekit.io.sums import save_sums
from srekit.maths import subspace, subspace_start
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.maths.subspace_start import Sketch
from srekit.settings import AUTO, Auto, Count, DataSize, Positive, Settings, chosen, one_of, round_size
from srekit.training import FLOAT_BYTES, Job, Trainer, TrainingData, require_room_for_em, subspace_bytes

INITIAL_SCALE = 0.1
UTTERANCES_AN_ITERATION = 2500
SVD_PASSES, LEAST_FROM_RANDOM = 3, 5
SIZES = "ubm.components or extractor.dimension"


class SubspaceSettings(Settings):
    dimension: Annotated[int, Field(ge=2, le=2000)] | Auto = AUTO
    svd_passes: Count | Auto = 0  # of the randomised SVD that EM starts from; with 0 it starts at random
    iterations: Positive | Auto = 10
    folds: Annotated[int, one_of([0, *range(2, 21)])] = 0  # cross-fit the training i-vectors, in one more iteration

    @classmethod
    def automatic(cls, data: DataSize) -> dict[str, int]:
        """From the SVD, EM on a small corpus soon improves the fit of the training utterances alone.

        On several sources, source normalisation gains far less from that start, so there the start is random.
        """
        least = LEAST_FROM_RANDOM if data.random_start else 1
        return {
            "dimension": round_size(data.utterances / 20),
            "svd_passes": 0 if data.sources > 1 else SVD_PASSES,
            "iterations": min(max(data.utterances // UTTERANCES_AN_ITERATION, least), 10),
        }


class SubspaceTraining(Settings):
    features: FrontEnd = Field(default_factory=FrontEnd)
    extractor: SubspaceSettings = Field(default_factory=SubspaceSettings)
    seed: Count = 0


def accumulate(job: Job, statistics: Mapping[str, Floats], model: Path) -> None:
    save_sums(job.folder, sum_statistics(load_model(model, Subspace), statistics, job))


def sketch(job: Job, statistics: Mapping[str, Floats], model: Path) -> None:
    basis = load_model(model, Subspace)
    sums, dim = Sketch.zeros(basis), basis.loadings.shape[1]
    for keys in batches(job):
        subspace_start.accumulate(basis, *stack_moments((statistics[key] for key in keys), len(keys), dim), sums)
    save_sums(job.folder, sums)


def _svd_start(random: Subspace, passes: int, data: TrainingData, trainer: Trainer, **task: Any) -> Subspace:
    basis = subspace_start.orthonormal(random)
    for number in range(1, passes + 1):
        save_model(model := trainer.scratch / f"basis{number}.npz", basis)
        outputs = trainer.run(f"svd{number}", sketch, data.keys, statistics=data.table, model=model, **task)
        sums = trainer.add_up(outputs, Sketch)
        if number < passes:
            basis = subspace_start.next_basis(basis, sums)
    return subspace_start.loadings(sums)


def require_room_to_train(trainer: Trainer, utterances: int, components: int, dim: int, rank: int) -> None:
    jobs = trainer.count_jobs(utterances, least_per_job=components)
    loadings, packed = subspace_bytes(components, dim, rank)
    batch = FLOAT_BYTES * min(BATCH, utterances // jobs) * (components * dim + rank * (rank + 1) // 2)
    require_room_for_em(trainer, SIZES, jobs, loadings, loadings + packed, 2 * (loadings + packed) + batch)


class IVectors(Extractor):
    gives, source = VECTORS, Statistics
    model_folder, table_folder, table_name = "extractor", "ivectors", "ivectors"
    Training = SubspaceTraining

    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        self.statistics, self.subspace = Statistics(settings, store), store.load("extractor", Subspace)
        self.front_end = self.statistics.front_end

    @classmethod
    def folds(cls, settings: Mapping[str, Any]) -> int:
        return SubspaceSettings.pick(settings.get("extractor", {})).folds

    @classmethod
    def train(cls, settings: SubspaceTraining, data: TrainingData, trainer: Trainer) -> dict[str, Any]:
        keys, rank, iterations = data.keys, chosen(settings.extractor.dimension), chosen(settings.extractor.iterations)
        if len(keys) < 3:
            raise NotRun(f"{trainer.name} has only {len(keys)} training utterance(s) with speech")
        components, dim = len(data.table[keys[0]]), settings.features.dimension
        if rank > (supported := min(len(keys) - 1, components * dim)):
            trainer.note(f"{trainer.name} has {supported} dimensions, not {rank}: its data spans no more")
            rank = supported
        require_room_to_train(trainer, len(keys), components, dim, rank)

        # With fewer utterances than Gaussians, a job would spend longer writing its sums than making them.
        task = {"least_per_job": components, "flops": subspace.estimation_flops(len(keys), components, dim, rank)}
        for iteration in trainer.iterations(iterations):
            if iteration == 0:
                rng = np.random.default_rng(settings.seed)
                extractor = subspace.random_subspace(components, dim, rank, INITIAL_SCALE, rng)
                if passes := chosen(settings.extractor.svd_passes):
                    extractor = _svd_start(extractor, passes, data, trainer, **task)
            else:
                model = trainer.checkpoint(iteration - 1)
                outputs = trainer.run(f"acc{iteration}", accumulate, keys, statistics=data.table, model=model, **task)
                stats = trainer.add_up(outputs, SubspaceStats)
                gain = stats.log_likelihood / stats.frames
                trainer.say(f"iteration {iteration}: gain in log-likelihood {gain:.4f} a frame")
                extractor = subspace.maximise(stats)
                del stats
            save_model(trainer.checkpoint(iteration), extractor)
        last = trainer.checkpoint(iterations)
        return {"extractor": cross_fit(last, data, trainer) if data.folds else load_model(last, Subspace)}

    def convert(self, inputs: Iterable[Floats], count: int) -> Iterable[Floats]:
        moments = stack_moments(inputs, count, self.subspace.loadings.shape[1])
        return subspace.posterior_means(self.subspace, *moments).astype(np.float32)

    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        (vector,) = self.convert([self.statistics.extract(recording, spliced)], 1)
        return vector

    def traits(self, array: Floats) -> Traits:
        """The distance from the mean of the prior, which does not depend on the subspace's basis."""
        return {"length": float(np.sqrt(np.mean(np.square(array))))}

    def flops(self, frames: Sequence[int]) -> float:
        return subspace.estimation_flops(len(frames), *self.subspace.loadings.shape) / 2

    def require_room(self, trainer: Trainer, utterances: int) -> None:
        each = sum(subspace_bytes(*self.subspace.loadings.shape))
        trainer.require_memory(SIZES, 0, trainer.count_jobs(utterances), each)

    def fit(self, recording: Recording) -> float:
        return self.statistics.fit(recording)
