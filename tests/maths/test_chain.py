"""Scoring a list of trials in batches, against scoring every pair at once."""

from dataclasses import astuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dense_gaussians import random_plda
from dense_jfa import draw_speaker, random_jfa, stored_statistics
from scorers import batch_of, chain_of, mixture_of, score_matrix
from srekit.maths.wccn import Wccn
from srekit.parts.cosine import CosineBackend
from srekit.parts.heavy_tailed_plda import HeavyTailedBackend, HeavyTailedPlda
from srekit.parts.jfa import JfaBackend
from srekit.parts.plda import PldaBackend

MODELS, TESTS = 5, 7


def chain_and_recordings(name, rng, count):
    if name == "jfa":
        jfa = random_jfa(rng)
        return chain_of(JfaBackend, jfa), stored_statistics(jfa, draw_speaker(jfa, rng, count, 9))
    wccn = Wccn(rng.normal(size=5), rng.normal(size=(5, 5)))
    chains = {
        "cosine": chain_of(CosineBackend),
        "plda": chain_of(PldaBackend, random_plda(rng), wccn),
        "heavy": chain_of(HeavyTailedBackend, HeavyTailedPlda(*astuple(random_plda(rng)), 3)),
        "gmix": mixture_of(PldaBackend, [random_plda(rng), random_plda(rng)]),
    }
    return chains[name], list(rng.normal(size=(count, 5)))


@given(
    st.sampled_from(["cosine", "plda", "heavy", "gmix", "jfa"]),
    st.integers(1, TESTS + 1),
    st.lists(st.tuples(st.integers(0, MODELS - 1), st.integers(0, TESTS - 1)), max_size=40),
)
def test_trials_in_any_order_and_batches_of_any_size_get_the_scores_of_the_grid(name, batch, pairs):
    chain, recordings = chain_and_recordings(name, np.random.default_rng(0), MODELS + 2 + TESTS)
    enrolments, tests = [recordings[row : row + 1 + row % 3] for row in range(MODELS)], recordings[-TESTS:]
    model_index, test_index = np.array(pairs, np.int32).reshape(-1, 2).T
    chain.backend.batch = batch
    scores = chain.raw_scores(batch_of(list(map(chain.enrol, enrolments))), batch_of(tests), model_index, test_index)
    assert_allclose(scores, score_matrix(chain, enrolments, tests)[model_index, test_index], atol=1e-4)
