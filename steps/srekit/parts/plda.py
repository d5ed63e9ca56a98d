"""Gaussian PLDA (McLaren, eqs. 3 and 4)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.maths import plda
from srekit.maths.domain import adapt_plda
from srekit.maths.pairs import pair_products
from srekit.maths.plda import Plda
from srekit.parts.backend import VectorBackend, stack_groups, training_vectors
from srekit.parts.training import Trainer, TrainingData
from srekit.settings import AUTO, Auto, Count, DataSize, Positive, Settings, Share, chosen


class PldaSettings(Settings):
    candidates = {"plda_shrinkage": (0.3, 0.1, 0, 0.6, 0.9)}  # noqa: RUF012

    speaker_rank: Positive | Auto = AUTO  # of V
    session_rank: Count | Auto = AUTO  # of U
    iterations: Count = 20
    plda_shrinkage: Share | Auto = 0.0

    def automatic(self, data: DataSize) -> dict[str, int]:
        """The dimension of outside embeddings shows only in training, so for them the ranks stay at `auto`."""
        return dict.fromkeys(["speaker_rank", "session_rank"], data.dimension // 2) if data.dimension else {}

    def ranks(self, dimension: int) -> tuple[int, int]:
        speaker, session = (dimension // 2 if rank == AUTO else rank for rank in (self.speaker_rank, self.session_rank))
        return max(1, speaker), session


@lru_cache(maxsize=6)
def _train_once(vectors: bytes, speakers: tuple[str, ...], *sizes: int) -> tuple[Plda, list[str]]:
    """Cross-validation tries several shrinkages of each fold's model."""
    return plda.train_plda(np.frombuffer(vectors).reshape(len(speakers), -1), speakers, *sizes)


class PldaBackend(VectorBackend):
    Parameters, Training = Plda, PldaSettings
    parameters: Plda

    @classmethod
    def train(cls, settings: PldaSettings, data: TrainingData, trainer: Trainer) -> Plda:
        vectors = training_vectors(data)
        ranks = settings.ranks(vectors.shape[1])
        model, notes = _train_once(vectors.tobytes(), tuple(data.speakers), *ranks, settings.iterations)
        trainer.note(*(f"{note} ({data.name})" for note in notes))
        return plda.shrink(model, chosen(settings.plda_shrinkage)) if settings.plda_shrinkage else model

    def adapt(self, recordings: Sequence[Floats], speakers: Sequence[str]) -> Plda:
        return adapt_plda(self.parameters, np.asarray(recordings), speakers)

    def prepare_models(self, models: Sequence[Floats]) -> Floats:
        return plda.model_terms(self.parameters, *stack_groups(models))

    def prepare_tests(self, recordings: Sequence[Floats]) -> Floats:
        return plda.test_terms(self.parameters, np.asarray(recordings))

    def score(self, models: Floats, tests: Floats, model_rows: Ints, test_rows: Ints) -> Floats:
        return pair_products(models, tests, model_rows, test_rows)

    def log_densities(self, groups: Sequence[Floats]) -> Floats:
        return plda.log_marginals(self.parameters, *stack_groups(groups))
