"""What a part is given to learn from, and to work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.data.splits import GENDER_NAMES

FLOAT_BYTES = 4

Result = TypeVar("Result")


@dataclass(frozen=True)
class TrainingData:
    name: str  # for messages
    utterances: Sequence[Utterance]
    table: Mapping[str, Floats]  # by utterance; it may be handed to a job

    @property
    def keys(self) -> list[str]:
        return [utterance.id for utterance in self.utterances]

    @property
    def speakers(self) -> list[str]:
        return [utterance.speaker for utterance in self.utterances]

    @property
    def whom(self) -> str:
        """Say for a message whose speech it is."""
        genders = {utterance.gender for utterance in self.utterances}
        return next((f"{name} speakers" for gender, name in GENDER_NAMES.items() if genders == {gender}), "speakers")


class Trainer(Protocol):
    """Runs jobs, and hears what a part has to say. `run.build.Build` explains the methods."""

    def say(self, message: str) -> None: ...
    def note(self, *messages: str) -> None: ...
    def add_up(self, name: str, function: Callable[..., Result], items: Sequence[Any], **arguments: Any) -> Result: ...
    def count_jobs(self, items: int, least_per_job: int = 1) -> int: ...
    def resume(self, start: Callable[[], Result]) -> tuple[int, Result]: ...
    def checkpoint(self, iteration: int, state: object) -> None: ...
    def require_memory(self, sizes: str, own: float, jobs: int, per_job: float) -> None: ...
    def require_disk(self, sizes: str, least: float) -> None: ...


def subspace_bytes(components: int, dim: int, rank: int) -> tuple[int, int]:
    """Return the size of the loadings, and of a packed matrix for each Gaussian. EM sums one array of each size."""
    return FLOAT_BYTES * components * dim * rank, FLOAT_BYTES * components * rank * (rank + 1) // 2


def require_room_for_em(trainer: Trainer, sizes: str, jobs: int, model: int, sums: int, per_job: int) -> None:
    """Each job writes its sums. The step holds their total, and updates with two models."""
    trainer.require_memory(sizes, sums + 2 * model, jobs, per_job)
    trainer.require_disk(sizes + (", or --nj" if jobs > 1 else ""), jobs * sums + 2 * model)
