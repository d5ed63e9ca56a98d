"""PLDA where the training speakers can support it, and otherwise cosine scoring."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from srekit.arrays import Floats, Ints
from srekit.io.models import arrays_of
from srekit.maths.plda import Plda
from srekit.parts.backend import NoParameters, VectorBackend
from srekit.parts.cosine import CosineBackend
from srekit.parts.plda import PldaBackend, PldaSettings
from srekit.parts.training import Trainer, TrainingData
from srekit.settings import AUTO, Auto, chosen


@dataclass(frozen=True)
class PldaOrNot(Plda):
    by_cosine: bool  # whether the PLDA model lies unused


class ChoiceSettings(PldaSettings):
    candidates = PldaSettings.candidates | {"by_cosine": (False, True)}

    by_cosine: bool | Auto = AUTO


class PldaOrCosine(VectorBackend):
    Parameters, Training = PldaOrNot, ChoiceSettings

    @classmethod
    def train(cls, settings: ChoiceSettings, data: TrainingData, trainer: Trainer) -> PldaOrNot:
        return PldaOrNot(**arrays_of(PldaBackend.train(settings, data, trainer)), by_cosine=chosen(settings.by_cosine))

    @property
    def _chosen(self) -> VectorBackend:
        if self.parameters.by_cosine:
            return CosineBackend(self.settings, NoParameters())
        return PldaBackend(self.settings, self.parameters)

    def adapt(self, recordings: Sequence[Floats], speakers: Sequence[str]) -> PldaOrNot:
        return replace(self.parameters, **arrays_of(self._chosen.adapt(recordings, speakers)))

    def prepare_models(self, models: Sequence[Floats]) -> Floats:
        return self._chosen.prepare_models(models)

    def prepare_tests(self, recordings: Sequence[Floats]) -> Floats:
        return self._chosen.prepare_tests(recordings)

    def score(self, models: Floats, tests: Floats, model_rows: Ints, test_rows: Ints) -> Floats:
        return self._chosen.score(models, tests, model_rows, test_rows)
