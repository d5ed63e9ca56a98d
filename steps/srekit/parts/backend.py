"""What a back end must provide."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.data.datadir import Utterance
from srekit.errors import NotRun
from srekit.parts.extractors import VECTORS
from srekit.parts.training import Trainer, TrainingData
from srekit.settings import NoSettings, Settings


@dataclass(frozen=True)
class NoParameters:
    pass


def missing_repeats(utterances: Sequence[Utterance]) -> str | None:
    repeats = len({each.speaker for each in utterances}) < len(utterances)
    return None if repeats else "needs training speakers with two or more utterances"


class Backend(ABC):
    """Makes speaker models from what an extractor gives, and scores them against tests.

    A speaker model is one matrix, so that it can stand in a table. Models and tests are each prepared once, in
    batches, as whatever makes `score` quick.
    """

    takes: ClassVar[str]
    Parameters: ClassVar[type[Any]] = NoParameters  # a dataclass of arrays
    Training: ClassVar[type[Settings]] = NoSettings  # what the parameters depend on
    Scoring: ClassVar[type[Settings]] = NoSettings  # what only enrolment and scores do
    role: ClassVar[str]  # of the utterances that train it
    cohort_role: ClassVar[str]
    symmetric: ClassVar[bool]  # a recording is the same thing as a model and as a test, so one cohort serves as both
    batch: ClassVar[int]  # models or tests to prepare at once
    retrains: ClassVar[bool] = False  # whether it has `retrain`

    def __init__(self, settings: Any, parameters: Any) -> None:
        """`settings` have the fields of both `Training` and `Scoring`."""
        self.settings = settings
        self.parameters = parameters

    @classmethod
    def fault(cls, settings: Any) -> str | None:
        """What to change, if the `Training` settings do not go together."""
        return None

    @classmethod
    def warning(cls, settings: Any) -> str | None:
        """What the table must say, if a system's settings work together but do harm."""
        return None

    @classmethod
    def missing_data(cls, utterances: Sequence[Utterance]) -> str | None:
        """Why these cannot train it, as far as the lists show."""
        return None if cls.Parameters is NoParameters else missing_repeats(utterances)

    @classmethod
    def train(cls, settings: Any, data: TrainingData, trainer: Trainer) -> Any:
        """Its `Parameters`. Raise NotRun if the data is too little."""
        return NoParameters()

    def refit(self, settings: Any, data: TrainingData, trainer: Trainer) -> Any:
        """The parameters for some of its own training speakers alone. One that is slow to train finds a short cut."""
        return self.train(settings, data, trainer)

    def retrain(self, settings: Any, data: TrainingData, trainer: Trainer) -> Any:
        """The parameters for tests on microphones, from recordings of those."""
        raise NotImplementedError

    def adapt(self, recordings: Sequence[Floats], speakers: Sequence[str]) -> Any:
        """The parameters for audio like these recordings. `speakers` only says which are not independent."""
        return self.parameters

    @classmethod
    def shift(cls, recordings: Floats, old: Any, new: Any) -> Floats:
        """Recordings that suit the `old` parameters, as they would be in the audio that the `new` are adapted to."""
        return recordings

    @abstractmethod
    def enrol(self, recordings: Sequence[Floats]) -> Floats: ...

    @abstractmethod
    def update(self, model: Floats, recording: Floats) -> Floats:
        """The model after one more recording."""

    @abstractmethod
    def prepare_models(self, models: Sequence[Floats]) -> Any: ...

    @abstractmethod
    def prepare_tests(self, recordings: Sequence[Floats]) -> Any: ...

    @abstractmethod
    def score(self, models: Any, tests: Any, model_rows: Ints, test_rows: Ints) -> Floats:
        """The score of each pair of rows. It is higher for the same speaker."""

    def log_densities(self, groups: Sequence[Floats]) -> Floats:
        """The log density of each group of one speaker's recordings. A gender mixture needs it."""
        raise NotImplementedError


class VectorBackend(Backend):
    """A back end whose model of a speaker is simply their vectors, (recordings, R)."""

    takes = VECTORS
    role = cohort_role = "backend"
    symmetric = True
    batch = 1 << 15

    def enrol(self, recordings: Sequence[Floats]) -> Floats:
        return np.array(recordings)

    def update(self, model: Floats, recording: Floats) -> Floats:
        return np.vstack([model, recording])


def stack_groups(groups: Sequence[Floats]) -> tuple[Floats, list[int]]:
    """All the vectors (U, R), and the number of the group that each is from."""
    return np.vstack(groups), [number for number, group in enumerate(groups) for _ in group]


def training_vectors(data: TrainingData, by_source: bool = False) -> Floats:
    """(U, R). NotRun unless they show both how speakers differ and how one varies."""
    if len(set(data.speakers)) < 2:
        raise NotRun(f"needs at least two {data.whom} with speech in train/")
    if max(Counter((each.speaker, by_source and each.source) for each in data.utterances).values()) < 2:
        within = " from one source" if by_source else ""
        raise NotRun(f"needs {data.whom} with two or more utterances{within} in train/")
    return np.array([data.table[key] for key in data.keys], np.float64)
