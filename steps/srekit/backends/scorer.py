"""Raw scores: the transforms, and the back end under its gender policy."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.backends.base import Backend
from srekit.backends.gender import GenderPolicy, Genders


@dataclass(frozen=True)
class Side:
    """Speaker models, or test recordings. A table is read only as its entries are needed."""

    table: Mapping[Any, Floats]
    keys: Sequence[Any]
    genders: Genders

    @classmethod
    def of(cls, arrays: Sequence[Floats] | Floats, genders: Genders) -> "Side":
        return cls(dict(enumerate(arrays)), range(len(genders)), genders)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Sequence[int] | Ints) -> "Side":
        return Side(self.table, [self.keys[row] for row in rows], [self.genders[row] for row in rows])

    def batches(self, size: int) -> Iterator["Side"]:
        return (self.take(range(start, min(start + size, len(self)))) for start in range(0, len(self), size))

    def read(self) -> list[Floats]:
        return [self.table[key] for key in self.keys]


@dataclass(frozen=True)
class Prepared:
    count: int
    terms: list[Any]  # for each back end
    log_odds: Floats | None  # (count,) that the speaker is a man

    def odds_of(self, rows: Ints) -> Floats | None:
        return None if self.log_odds is None else self.log_odds[rows]


def _in_batches(index: Ints, size: int) -> Iterator[tuple[Ints, Ints | slice, Ints]]:
    """For each batch of the rows that `index` uses: those rows, the pairs that have them, and where in the batch."""
    used = np.flatnonzero(np.bincount(index))
    place = np.zeros(used[-1] + 1, np.int32)
    place[used] = np.arange(len(used)) % size
    for start in range(0, len(used), size):
        rows = used[start : start + size]
        pairs = slice(None) if len(used) <= size else np.flatnonzero((rows[0] <= index) & (index <= rows[-1]))
        yield rows, pairs, place[index[pairs]]


@dataclass(frozen=True)
class Scorer:
    transforms: Sequence[Callable[[Floats], Floats]]
    backends: Sequence[Backend]  # one, or one for each gender of a mixture
    policy: GenderPolicy

    @property
    def backend(self) -> Backend:
        return self.backends[0]

    def transform(self, recordings: Sequence[Floats]) -> Sequence[Floats]:
        for transform in self.transforms:
            recordings = list(transform(np.asarray(recordings, np.float64)))
        return recordings

    def enrol(self, recordings: Sequence[Floats]) -> Floats:
        return self.backend.enrol(self.transform(recordings))

    def update(self, model: Floats, recording: Floats) -> Floats:
        return self.backend.update(model, self.transform([recording])[0])

    def prepare_models(self, models: Side) -> Prepared:
        matrices = models.read()
        terms = [backend.prepare_models(matrices) for backend in self.backends]
        return Prepared(len(models), terms, self.policy.log_odds(self.backends, matrices, models.genders))

    def prepare_tests(self, tests: Side) -> Prepared:
        recordings = self.transform(tests.read())
        terms = [backend.prepare_tests(recordings) for backend in self.backends]
        alone = [recording[None] for recording in recordings]
        return Prepared(len(tests), terms, self.policy.log_odds(self.backends, alone, tests.genders))

    def score(self, models: Prepared, tests: Prepared, model_rows: Ints, test_rows: Ints) -> Floats:
        sides = zip(self.backends, models.terms, tests.terms, strict=True)
        scores = [backend.score(enrolled, tested, model_rows, test_rows) for backend, enrolled, tested in sides]
        return self.policy.combine(scores, models.odds_of(model_rows), tests.odds_of(test_rows))

    def grid(self, models: Prepared, tests: Prepared) -> Floats:
        """(models, tests): every pair."""
        model_rows, test_rows = np.indices((models.count, tests.count), np.int32).reshape(2, -1)
        return self.score(models, tests, model_rows, test_rows).reshape(models.count, tests.count)

    def score_trials(self, models: Side, tests: Side, model_index: Ints, test_index: Ints) -> Floats:
        """In bounded memory. A batch of models meets only the tests that one of them is paired with."""
        scores, size = np.empty(len(model_index)), self.backend.batch
        for model_batch, trials, model_rows in _in_batches(model_index, size) if len(scores) else ():
            enrolled, batch_scores = self.prepare_models(models.take(model_batch)), np.empty(len(model_rows))
            for test_batch, pairs, test_rows in _in_batches(test_index[trials], size):
                tested = self.prepare_tests(tests.take(test_batch))
                batch_scores[pairs] = self.score(enrolled, tested, model_rows[pairs], test_rows)
            scores[trials] = batch_scores
        return scores
