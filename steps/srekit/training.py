"""What a part is given to learn from, and to work with. The part need know nothing of stages or launchers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeVar

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.data.splits import Subset

FLOAT_BYTES = 4

Sums = TypeVar("Sums")


@dataclass(frozen=True)
class TrainingData:
    subset: Subset
    utterances: Sequence[Utterance]  # those with speech
    table: Mapping[str, Floats]  # by utterance; it may be handed to a job
    frames: Mapping[str, int]  # of speech, by utterance
    folds: Mapping[str, int] = field(default_factory=dict)  # by utterance, for an extractor that is cross-fitted

    @property
    def keys(self) -> list[str]:
        return [each.id for each in self.utterances]

    @property
    def speakers(self) -> list[str]:
        return [each.speaker for each in self.utterances]


class Job(Protocol):
    """One process's share of a task."""

    @property
    def folder(self) -> Path:
        """For what it hands back."""

    @property
    def threads(self) -> int: ...

    def __iter__(self) -> Iterator[Any]:
        """Its items."""


class Trainer(Protocol):
    """See `runner.build.Build`."""

    name: str
    scratch: Path  # outlasts a killed run

    def say(self, message: str) -> None: ...

    def note(self, *messages: str) -> None: ...

    def run(self, name: str, function: Callable[..., None], items: Sequence[Any], /, **task: Any) -> list[Path]: ...

    def add_up(self, outputs: Sequence[Path], kind: type[Sums]) -> Sums: ...

    def save(self, models: Mapping[str, Any]) -> None: ...

    def count_jobs(self, items: int, least_per_job: int = 1) -> int: ...

    def iterations(self, last: int) -> Iterator[int]: ...

    def checkpoint(self, iteration: int) -> Path: ...

    def require_memory(self, sizes: str, own: float, jobs: int, each: float) -> None: ...

    def require_disk(self, sizes: str, least: float, likely: float = 0) -> None: ...


def fold_folder(number: int) -> str:
    """Within an extractor's model. What it holds takes the place of the rest, for the speakers of that fold."""
    return f"without-fold{number}"


def subspace_bytes(components: int, dim: int, rank: int) -> tuple[int, int]:
    """Of the loadings, and of a packed matrix for each Gaussian. The sums of EM have one array of each size."""
    return FLOAT_BYTES * components * dim * rank, FLOAT_BYTES * components * rank * (rank + 1) // 2


def require_room_for_em(trainer: Trainer, sizes: str, jobs: int, model: int, sums: int, each: int) -> None:
    """Each job needs `each` bytes, and writes its sums. The step holds their total, and updates with two models."""
    trainer.require_memory(sizes, sums + 2 * model, jobs, each)
    trainer.require_disk(sizes + (", or --nj" if jobs > 1 else ""), jobs * sums + 2 * model)
