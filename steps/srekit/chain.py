"""A chain is the only place that puts parts in order. Steps, `Verifier` and adaptation all call it.

recording → extractor → transforms → back end, under a gender policy → score normalisation
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.data.folder import POOLED
from srekit.errors import SrekitError
from srekit.io.models import ParameterSet
from srekit.maths.score_norm import Norm, fit_norm
from srekit.maths.wccn import Wccn
from srekit.parts.cohort import Cohort
from srekit.parts.extractors import VECTORS, Extractor
from srekit.parts.gender import Genders
from srekit.parts.norm import T_COHORT, Z_COHORT, norm_against, normalise, unchanged
from srekit.parts.registry import EXTRACTORS
from srekit.parts.training import Trainer, TrainingData
from srekit.system import System

ACROSS_COPIES = "across-copies"  # among an adapted chain's parameters: a last transform
BLOCK_SCORES = 1 << 20  # against a cohort, in memory at once


@dataclass(frozen=True)
class Batch:
    """Speaker models, or test recordings. Their table is read only as its entries are needed."""

    table: Mapping[Any, Floats]
    keys: Sequence[Any]
    genders: Genders

    @classmethod
    def of(cls, arrays: Sequence[Floats] | Floats, genders: Genders) -> "Batch":
        return cls(dict(enumerate(arrays)), range(len(genders)), genders)

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Sequence[int] | Ints) -> "Batch":
        return Batch(self.table, [self.keys[row] for row in rows], [self.genders[row] for row in rows])

    def split(self, size: int) -> Iterator["Batch"]:
        return (self.take(range(start, min(start + size, len(self)))) for start in range(0, len(self), size))

    def read(self) -> list[Floats]:
        return [self.table[key] for key in self.keys]


@dataclass(frozen=True)
class Prepared:
    """A batch in the form that makes scoring quick."""

    count: int
    terms: list[Any]  # for each back end
    log_odds: Floats | None  # (count,) that the speaker is a man

    def odds_of(self, rows: Ints) -> Floats | None:
        return None if self.log_odds is None else self.log_odds[rows]


def _in_batches(index: Ints, size: int) -> Iterator[tuple[Ints, Ints | slice, Ints]]:
    """Give, for each batch of the rows that `index` uses: those rows, the pairs that have them, and where in it."""
    used = np.flatnonzero(np.bincount(index))
    place = np.zeros(index.max(initial=0) + 1, np.int32)
    place[used] = np.arange(len(used)) % size
    for start in range(0, len(used), size):
        rows = used[start : start + size]
        pairs = slice(None) if len(used) <= size else np.flatnonzero((rows[0] <= index) & (index <= rows[-1]))
        yield rows, pairs, place[index[pairs]]


def train_chain(system: System, data: TrainingData, trainer: Trainer, start: "Chain | None" = None) -> dict[str, Any]:
    """Return the transforms and back ends by name. A chain that was trained on more speakers may be the `start`."""
    trained = {}
    for name, kind in system.transforms.items():
        trained[name] = kind.train(system, data, trainer)
        vectors = trained[name](np.array([data.table[key] for key in data.keys], np.float64))
        data = replace(data, table=dict(zip(data.keys, vectors, strict=True)))
    for number, (gender, name) in enumerate(system.backend_names.items()):
        own = [utterance for utterance in data.utterances if gender in (POOLED, utterance.gender)]
        train = start.backends[number].refit if start else system.backend.train
        trained[name] = train(system, TrainingData(data.name.replace(POOLED, gender), own, data.table), trainer)
    return trained


class Chain:
    """One system's parts, as trained on one subset of speakers for one channel."""

    def __init__(self, system: System, parameters: ParameterSet) -> None:
        self.system = system
        self.parameters = parameters
        self.transforms = [parameters.load(name, kind.Parameters) for name, kind in system.transforms.items()]
        if ACROSS_COPIES in parameters:
            self.transforms.append(parameters.load(ACROSS_COPIES, Wccn))
        self.backends = [  # one, or one for each gender of a mixture
            system.backend(system, parameters.load(name, system.backend.Parameters))
            for name in system.backend_names.values()
        ]
        self.backend = self.backends[0]
        self.policy = system.policy(system)
        self.least_per_job = self.backend.batch // 32  # fewer models or tests do not repay starting a job

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain, (self.system, self.parameters)

    @cached_property
    def extractor(self) -> Extractor:
        return EXTRACTORS[self.system.input](self.system, self.parameters)

    @cached_property
    def cohorts(self) -> dict[str, Cohort]:
        return {name: self.parameters.load(name, Cohort) for name in self.system.cohorts}

    # Speaker models, from what the extractor gives.

    def transform(self, recordings: Sequence[Floats]) -> Sequence[Floats]:
        if any(recording.ndim != (1 if self.backend.takes == VECTORS else 2) for recording in recordings):
            raise SrekitError(f"the back end takes {self.backend.takes}; give a table like the one that trained it")
        for transform in self.transforms:
            recordings = list(transform(np.asarray(recordings, np.float64)))
        return recordings

    def enrol(self, recordings: Sequence[Floats]) -> Floats:
        return self.backend.enrol(self.transform(recordings))

    def update(self, model: Floats, recording: Floats) -> Floats:
        return self.backend.update(model, self.transform([recording])[0])

    # Raw scores.

    def prepare_models(self, models: Batch) -> Prepared:
        matrices = models.read()
        terms = [backend.prepare_models(matrices) for backend in self.backends]
        return Prepared(len(models), terms, self.policy.log_odds(self.backends, matrices, models.genders))

    def prepare_tests(self, tests: Batch) -> Prepared:
        recordings = self.transform(tests.read())
        terms = [backend.prepare_tests(recordings) for backend in self.backends]
        alone = [recording[None] for recording in recordings]
        return Prepared(len(tests), terms, self.policy.log_odds(self.backends, alone, tests.genders))

    def score_pairs(self, models: Prepared, tests: Prepared, model_rows: Ints, test_rows: Ints) -> Floats:
        sides = zip(self.backends, models.terms, tests.terms, strict=True)
        scores = [backend.score(enrolled, tested, model_rows, test_rows) for backend, enrolled, tested in sides]
        return self.policy.combine(scores, models.odds_of(model_rows), tests.odds_of(test_rows))

    def score_matrix(self, models: Prepared, tests: Prepared) -> Floats:
        """Return the score of every pair, (models, tests)."""
        model_rows, test_rows = np.indices((models.count, tests.count), np.int32).reshape(2, -1)
        return self.score_pairs(models, tests, model_rows, test_rows).reshape(models.count, tests.count)

    def raw_scores(self, models: Batch, tests: Batch, model_index: Ints, test_index: Ints) -> Floats:
        """Score some trials in bounded memory. A batch of models meets only the tests that it is paired with."""
        scores = np.empty(len(model_index))
        for model_batch, trials, model_rows in _in_batches(model_index, self.backend.batch):
            enrolled = self.prepare_models(models.take(model_batch))
            batch_scores = np.empty(len(model_rows))
            for test_batch, pairs, test_rows in _in_batches(test_index[trials], self.backend.batch):
                tested = self.prepare_tests(tests.take(test_batch))
                batch_scores[pairs] = self.score_pairs(enrolled, tested, model_rows[pairs], test_rows)
            scores[trials] = batch_scores
        return scores

    # Normalised scores.

    @cached_property
    def _impostor_recordings(self) -> Prepared:
        cohort = self.cohorts[Z_COHORT]
        return self.prepare_tests(Batch.of(cohort.arrays, cohort.genders.tolist()))

    @cached_property
    def _impostor_speakers(self) -> tuple[Prepared, Norm]:
        """In zt-norm the t-norm speakers are z-normed too, never against their own recordings."""
        cohort = self.cohorts[T_COHORT]
        speakers = self.prepare_models(Batch.of(cohort.arrays, cohort.genders.tolist()))
        if self.system.score_norm != "zt":
            return speakers, unchanged(speakers.count)
        strangers = cohort.speakers[:, None] != self.cohorts[Z_COHORT].speakers
        return speakers, fit_norm(self.score_matrix(speakers, self._impostor_recordings), strangers)

    def _norm(self, batch: Batch, name: str, score_impostors: Callable[[Batch], Floats]) -> Norm:
        if name not in self.cohorts or not len(batch):
            return unchanged(len(batch))
        cohort = self.cohorts[name]
        size = min(self.backend.batch, BLOCK_SCORES // len(cohort.arrays) + 1)
        norms = [norm_against(self.system, cohort, score_impostors(block)) for block in batch.split(size)]
        return Norm(np.concatenate([norm.means for norm in norms]), np.concatenate([norm.spreads for norm in norms]))

    def z_norm(self, models: Batch) -> Norm:
        """Return the mean and spread of each model's impostor scores. Without that cohort, they change nothing."""
        return self._norm(
            models, Z_COHORT, lambda block: self.score_matrix(self.prepare_models(block), self._impostor_recordings)
        )

    def t_norm(self, tests: Batch) -> Norm:
        def score_impostors(block: Batch) -> Floats:
            speakers, z_norm = self._impostor_speakers
            return z_norm(self.score_matrix(speakers, self.prepare_tests(block)).T)

        return self._norm(tests, T_COHORT, score_impostors)

    def score(
        self, models: Batch, tests: Batch, model_index: Ints, test_index: Ints, z_norm: Norm | None = None
    ) -> Floats:
        """Return the normalised score of each trial. Give the models' `z_norm` if it is known from an earlier call."""
        raw = self.raw_scores(models, tests, model_index, test_index)
        by_model = z_norm or self.z_norm(models)
        return normalise(self.system, raw, by_model, self.t_norm(tests), model_index, test_index)
