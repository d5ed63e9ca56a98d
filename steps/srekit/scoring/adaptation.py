"""Unsupervised adaptation of a speaker model to the tests that it accepts (Kenny, §3.1 and §5)."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from srekit.arrays import Floats
from srekit.backends.scorer import Prepared, Side
from srekit.maths.metrics import SRE06
from srekit.scoring.normalisation import Normaliser, NormSettings
from srekit.settings import AUTO, Auto, Settings

CANDIDATE_LLRS = (SRE06.threshold, 2 * SRE06.threshold, 3 * SRE06.threshold)  # of the system before it adapts
CACHE_BYTES = 1 << 30  # of prepared tests, which many models meet
ONLY = np.zeros(1, int)  # the row of the one model, or of the one test


class AdaptationSettings(Settings):
    adapt: bool = False
    adaptation_threshold: float | Auto = AUTO  # on the z-normed score; auto chooses it on a calibration set

    def fault(self, normalisation: NormSettings) -> str | None:
        return "adaptation needs score_norm: z" if self.adapt and normalisation.score_norm != "z" else None


class Adapter:
    def __init__(self, normaliser: Normaliser, tests: Side) -> None:
        self.normaliser, self.scorer, self.tests = normaliser, normaliser.scorer, tests
        self._prepared = lru_cache(CACHE_BYTES // tests.table[tests.keys[0]].nbytes)(self._prepare)

    def _prepare(self, test: int) -> Prepared:
        return self.scorer.prepare_tests(self.tests.take([test]))

    def scores(self, model: Floats, gender: str | None, tests: Iterable[int], threshold: float) -> Iterator[float]:
        """The z-normed score of each test in turn. A test that reaches `threshold` then joins the model."""
        prepared = None
        for test in tests:
            if prepared is None:
                prepared = self.scorer.prepare_models(Side.of([model], [gender]))
                z_norm = self.normaliser.of_prepared_models(prepared)
            score = z_norm(self.scorer.score(prepared, self._prepared(test), ONLY, ONLY)).item()
            yield score
            if score >= threshold:
                model, prepared = self.scorer.update(model, self.tests.table[self.tests.keys[test]]), None
