"""Score normalisation for any back end: z-, t- and zt-norm (Kenny, §4), s-norm and adaptive s-norm."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from srekit.arrays import Floats, Ints
from srekit.maths.score_norm import Norm, fit_norm, highest
from srekit.parts.cohort import Cohort
from srekit.settings import Settings, Share

Z_COHORT, T_COHORT = "znorm", "tnorm"  # their names among a chain's parameters


class NormSettings(Settings):
    score_norm: Literal["none", "z", "t", "zt", "s", "as"] = "none"  # `as` is adaptive s-norm
    closest: Annotated[int, Field(ge=2)] = 100  # cohort scores that adaptive s-norm keeps
    cohort_size: Annotated[int, Field(ge=10)] = 200  # z-norm recordings, and as many t-norm speakers
    lead_corpus: str = ""  # as train/utt2corpus names it
    lead_corpus_share: Share = 0.5  # of a cohort; the other corpora share the rest evenly

    @property
    def cohorts(self) -> list[str]:
        return {"none": [], "z": [Z_COHORT], "t": [T_COHORT]}.get(self.score_norm, [Z_COHORT, T_COHORT])


def unchanged(rows: int) -> Norm:
    return Norm(np.zeros(rows), np.ones(rows))


def norm_against(settings: NormSettings, cohort: Cohort, scores: Floats) -> Norm:
    """Return the mean and spread of each row of the scores against a cohort, (rows, K)."""
    usable = cohort.strangers(scores)
    if settings.score_norm == "as":
        scores = highest(np.where(usable, scores, -np.inf), settings.closest)
        usable = scores > -np.inf
    return fit_norm(scores, usable)


def normalise(
    settings: NormSettings, scores: Floats, by_model: Norm, by_test: Norm, model_index: Ints, test_index: Ints
) -> Floats:
    if settings.score_norm in ("s", "as"):
        return (by_model(scores, model_index) + by_test(scores, test_index)) / 2
    return by_test(by_model(scores, model_index), test_index) if settings.cohorts else scores
