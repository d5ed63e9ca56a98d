"""Score normalisation for any back end: z-, t- and zt-norm (Kenny, §4), s-norm and adaptive s-norm."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from srekit.arrays import Floats, Ints
from srekit.backends.scorer import Prepared, Scorer, Side
from srekit.io.models import Store
from srekit.maths.score_norm import Norm, fit_norm, highest
from srekit.scoring.cohort import Cohort
from srekit.settings import Settings, Share

Z_COHORT, T_COHORT = "znorm", "tnorm"  # their names in a store
BLOCK_SCORES = 1 << 20  # against a cohort, in memory at once


class NormSettings(Settings):
    score_norm: Literal["none", "z", "t", "zt", "s", "as"] = "none"  # `as` is adaptive s-norm
    closest: Annotated[int, Field(ge=2)] = 100  # cohort scores that adaptive s-norm keeps
    cohort_size: Annotated[int, Field(ge=10)] = 200  # z-norm recordings, and as many t-norm speakers
    lead_corpus: str = ""  # as train/utt2corpus names it
    lead_corpus_share: Share = 0.5  # of a cohort; the other corpora share the rest evenly

    @property
    def cohorts(self) -> list[str]:
        return {"none": [], "z": [Z_COHORT], "t": [T_COHORT]}.get(self.score_norm, [Z_COHORT, T_COHORT])


def _unchanged(rows: int) -> Norm:
    return Norm(np.zeros(rows), np.ones(rows))


def normalise(
    settings: NormSettings, scores: Floats, by_model: Norm, by_test: Norm, model_index: Ints, test_index: Ints
) -> Floats:
    if settings.score_norm in ("s", "as"):
        return (by_model(scores, model_index) + by_test(scores, test_index)) / 2
    return by_test(by_model(scores, model_index), test_index)


class Normaliser:
    """Finds the `Norm` of models and of tests. On a side that the method leaves alone, that changes nothing."""

    def __init__(self, settings: NormSettings, scorer: Scorer, store: Store) -> None:
        self.settings, self.scorer = settings, scorer
        self.cohorts = {name: store.load(name, Cohort) for name in settings.cohorts}

    @cached_property
    def _recordings(self) -> Prepared:
        return self.scorer.prepare_tests(self.cohorts[Z_COHORT].side)

    @cached_property
    def _speakers(self) -> Prepared:
        return self.scorer.prepare_models(self.cohorts[T_COHORT].side)

    @cached_property
    def _of_speakers(self) -> Norm:
        """In zt-norm the t-norm speakers are z-normed too, never against their own recordings."""
        if self.settings.score_norm != "zt":
            return _unchanged(self._speakers.count)
        strangers = self.cohorts[T_COHORT].speakers[:, None] != self.cohorts[Z_COHORT].speakers
        return fit_norm(self.scorer.grid(self._speakers, self._recordings), strangers)

    def _fit(self, scores: Floats, cohort: str) -> Norm:
        usable = self.cohorts[cohort].strangers(scores)
        if self.settings.score_norm == "as":
            scores = highest(np.where(usable, scores, -np.inf), self.settings.closest)
            usable = scores > -np.inf
        return fit_norm(scores, usable)

    def of_prepared_models(self, models: Prepared) -> Norm:
        if Z_COHORT not in self.cohorts:
            return _unchanged(models.count)
        return self._fit(self.scorer.grid(models, self._recordings), Z_COHORT)

    def of_prepared_tests(self, tests: Prepared) -> Norm:
        if T_COHORT not in self.cohorts:
            return _unchanged(tests.count)
        return self._fit(self._of_speakers(self.scorer.grid(self._speakers, tests).T), T_COHORT)

    def _in_batches(self, side: Side, cohort: str, fit: Callable[[Side], Norm]) -> Norm:
        if cohort not in self.cohorts or not len(side):
            return _unchanged(len(side))
        size = min(self.scorer.backend.batch, BLOCK_SCORES // len(self.cohorts[cohort].arrays) + 1)
        norms = list(map(fit, side.batches(size)))
        return Norm(np.concatenate([each.means for each in norms]), np.concatenate([each.spreads for each in norms]))

    def of_models(self, models: Side) -> Norm:
        return self._in_batches(
            models, Z_COHORT, lambda batch: self.of_prepared_models(self.scorer.prepare_models(batch))
        )

    def of_tests(self, tests: Side) -> Norm:
        return self._in_batches(tests, T_COHORT, lambda batch: self.of_prepared_tests(self.scorer.prepare_tests(batch)))
