"""Cosine scoring. A speaker's direction is that of the sum of their unit vectors."""

from collections.abc import Sequence

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.errors import SrekitError
from srekit.maths.pairs import pair_products
from srekit.parts.backend import VectorBackend


def directions(vectors: Sequence[Floats] | Floats) -> Floats:
    stacked = np.asarray(vectors, np.float64)
    return stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-300)


class CosineBackend(VectorBackend):
    def prepare_models(self, models: Sequence[Floats]) -> Floats:
        return directions([directions(model).sum(axis=0) for model in models])

    def prepare_tests(self, recordings: Sequence[Floats]) -> Floats:
        return directions(recordings)

    def score(self, models: Floats, tests: Floats, model_rows: Ints, test_rows: Ints) -> Floats:
        if models.shape[1] != tests.shape[1]:
            sizes = f"the enrolment's vectors have {models.shape[1]} numbers, and the test's {tests.shape[1]}"
            raise SrekitError(f"{sizes}; give both from one extractor")
        return pair_products(models, tests, model_rows, test_rows)
