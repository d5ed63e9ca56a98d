"""Baum-Welch statistics under a diagonal UBM, centred and whitened by it.

One threaded job grows the mixture on a sample held in memory. Then EM runs over a larger sample, split into jobs.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field
from scipy.special import rel_entr

from srekit.arrays import Floats
from srekit.data.splits import Splits, Subset
from srekit.errors import NotRun
from srekit.extractors.base import STATISTICS, Extractor, Recording, Traits
from srekit.extractors.microphones import MicrophoneMapper
from srekit.extractors.moments import batches
from srekit.frontend.features import FrontEnd, OwnFrontEnd
from srekit.io.models import Store, load_model, save_model
from srekit.io.sums import save_sums
from srekit.maths import gmm
from srekit.maths.gmm import Gmm, GmmStats
from srekit.settings import AUTO, Auto, Count, DataSize, Gaussians, Positive, Settings, chosen
from srekit.training import FLOAT_BYTES, Job, Trainer, TrainingData

MAX_STRIDE = 16  # a sparser sample skips whole utterances, which need not be read
GROUP = 16  # utterances that are aligned together, since a sample takes few frames of each
MIN_FRAMES_PER_COMPONENT = 10


class UbmSettings(Settings):
    components: Gaussians | Auto = AUTO
    init_frames_per_component: Annotated[int, Field(ge=10)] = 400  # the sample that the mixture is grown on
    init_batch_per_component: Count = 0  # how much of it each iteration takes in turn; 0 is all
    init_iterations: Positive = 8
    frames_per_component: Annotated[int, Field(ge=10)] = 2000  # the sample for the iterations that follow
    iterations: Count = 3

    @classmethod
    def automatic(cls, data: DataSize) -> dict[str, int]:
        gaussians = min(75 * data.hours, 190 * math.sqrt(data.hours), 2048)
        return {"components": 2 ** int(math.log2(max(gaussians, 4)))}


class StatisticsSettings(Settings):
    order: Annotated[int, Field(ge=1, le=2)] = 1


class UbmTraining(Settings):
    ubm: UbmSettings = Field(default_factory=UbmSettings)
    seed: Count = 0


class Collection(Settings):
    features: FrontEnd = Field(default_factory=FrontEnd)
    statistics: StatisticsSettings = Field(default_factory=StatisticsSettings)


def _plan_sample(frames: Mapping[str, int], wanted: int, rng: np.random.Generator) -> tuple[list[str], int]:
    """Utterances, and a stride through their frames, that give about `wanted` frames."""
    keys, ratio = list(frames), sum(frames.values()) / wanted
    stride = min(math.ceil(ratio), MAX_STRIDE)
    kept = rng.permutation(len(keys))[: math.ceil(len(keys) * stride / ratio)]
    return [keys[position] for position in sorted(kept)], stride


def _read_sample(job: Job, features: Mapping[str, Floats], stride: int) -> Iterator[Floats]:
    return (features[key][::stride].copy() for key in job)


def grow_ubm(job: Job, features: Mapping[str, Floats], stride: int, settings: UbmTraining) -> None:
    def report(size: int, log_likelihood: float) -> None:
        print(f"{size} Gaussians: log-likelihood {log_likelihood:.4f} a frame")

    frames, rng = np.vstack(list(_read_sample(job, features, stride))), np.random.default_rng(settings.seed)
    sizes, components = settings.ubm, chosen(settings.ubm.components)
    batch = components * sizes.init_batch_per_component
    ubm = gmm.grow(frames, components, sizes.init_iterations, rng, job.threads, report, batch)
    save_model(job.folder / "ubm.npz", ubm)


def accumulate(job: Job, features: Mapping[str, Floats], stride: int, model: Path) -> None:
    ubm = load_model(model, Gmm)
    parts = (gmm.accumulate(ubm, np.vstack(group)) for group in batches(_read_sample(job, features, stride), GROUP))
    save_sums(job.folder, reduce(add, parts))


class Statistics(Extractor):
    gives = STATISTICS
    model_folder, table_folder, table_name = "ubm", "statistics", "stats"
    Training, Extraction = UbmTraining, Collection
    role = "ubm"
    batch = 1

    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        own = Collection.pick(settings)
        self.front_end, self.order = own.features, own.statistics.order
        self.own_front_end = OwnFrontEnd.pick(settings).front_end.applied_to(self.front_end)
        self.ubm, self.mapper = store.load("ubm", Gmm), MicrophoneMapper(own.features, store)

    @classmethod
    def subset_for(cls, splits: Splits, wanted: Subset) -> Subset:
        """Where the lists give both a calibration set and roles/ubm, one UBM serves all, as CRIM's did."""
        shared = wanted.without and "ubm" in splits.lists.roles and not splits.is_derived(wanted.without)
        return Subset(wanted.gender) if shared else wanted

    @classmethod
    def serves_its_own_speakers(cls, settings: Mapping[str, Any]) -> bool:
        """A UBM has too few parameters to remember one speaker among many."""
        return True

    @classmethod
    def scoring_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Only training reads the second order."""
        return {**settings, "statistics": {**settings.get("statistics", {}), "order": 1}}

    @classmethod
    def train(cls, settings: UbmTraining, data: TrainingData, trainer: Trainer) -> dict[str, Any]:
        sizes, components, total = settings.ubm, chosen(settings.ubm.components), sum(data.frames.values())
        if total < MIN_FRAMES_PER_COMPONENT * components:
            raise NotRun(f"{trainer.name} has {total} speech frames for {components} Gaussians; lower ubm.components")
        dim = data.table[data.keys[0]].shape[1]

        def over_sample(name: str, function: Callable[..., None], each: int, passes: int, **task: Any) -> list[Path]:
            sample, stride = _plan_sample(data.frames, components * each, np.random.default_rng([settings.seed, each]))
            flops = passes * gmm.alignment_flops(min(total, components * each), components, dim)
            return trainer.run(name, function, sample, flops=flops, features=data.table, stride=stride, **task)

        for iteration in trainer.iterations(sizes.iterations):
            if iteration == 0:
                each, passes = sizes.init_frames_per_component, sizes.init_iterations
                (output,) = over_sample("init", grow_ubm, each, passes, single_job=True, settings=settings)
                ubm = load_model(output / "ubm.npz", Gmm)
            else:
                model = trainer.checkpoint(iteration - 1)
                outputs = over_sample(f"acc{iteration}", accumulate, sizes.frames_per_component, 1, model=model)
                stats = trainer.add_up(outputs, GmmStats)
                trainer.say(f"iteration {iteration}: log-likelihood {stats.log_likelihood / stats.frames:.4f} a frame")
                ubm = gmm.maximise(load_model(model, Gmm), stats)
            save_model(trainer.checkpoint(iteration), ubm)
        return {"ubm": load_model(trainer.checkpoint(sizes.iterations), Gmm)}

    def convert(self, inputs: Iterable[Floats], count: int) -> Iterable[Floats]:
        return (gmm.baum_welch(self.ubm, features, self.order) for features in inputs)

    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        features = recording.features(self.own_front_end, self.front_end)
        if spliced:
            features = self.mapper(recording.analysis(self.front_end).cepstra, features)[1]
        return gmm.baum_welch(self.ubm, features, self.order)

    def traits(self, array: Floats) -> Traits:
        """The KL divergence of the occupancies from the weights, and the mean square of the whitened first order."""
        counts, first = array[:, 0], array[:, 1 : 1 + self.own_front_end.dimension]
        offset = np.einsum("cd,cd->c", first, first) @ (1 / (counts + 1)) / np.sum(counts / (counts + 1))
        occupancy = rel_entr(counts / counts.sum(), np.maximum(self.ubm.weights, np.finfo(float).tiny)).sum()
        return {"occupancy": float(occupancy), "offset": float(offset / first.shape[1])}

    def flops(self, frames: Sequence[int]) -> float:
        return gmm.alignment_flops(sum(frames), *self.ubm.means.shape)

    def require_room(self, trainer: Trainer, utterances: int) -> None:
        components, dim = self.ubm.means.shape
        trainer.require_disk("ubm.components", FLOAT_BYTES * utterances * components * (1 + self.order * dim))

    def fit(self, recording: Recording) -> float:
        features = recording.features(self.own_front_end, self.front_end)
        return float(gmm.log_likelihoods(self.ubm, features).sum(dtype=float))
