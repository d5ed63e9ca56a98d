"""Score normalisation, against plain loops."""

from statistics import fmean, pstdev

import numpy as np
import pytest
from numpy.testing import assert_allclose

from srekit.maths.score_norm import fit_norm, highest


def standardised(score, impostors):
    return (score - fmean(impostors)) / pstdev(impostors)


def test_each_trial_takes_the_norm_of_its_own_row(rng):
    cohort, rows, scores = rng.normal(3, 2, (4, 9)), rng.integers(4, size=20), rng.normal(size=20)
    expected = [standardised(score, cohort[row]) for score, row in zip(scores, rows, strict=True)]
    assert_allclose(fit_norm(cohort)(scores, rows), expected)


def test_t_norm_speakers_are_z_normed_without_their_own_utterances(rng):
    against_z, against_tests = rng.normal(size=(5, 7)), rng.normal(size=(3, 5))
    own = np.eye(5, 7, dtype=bool)
    against_z[own] = 100
    expected = [[standardised(row[k], np.delete(against_z[k], k)) for k in range(5)] for row in against_tests]
    assert_allclose(fit_norm(against_z, ~own)(against_tests), expected)


@pytest.mark.parametrize("closest", [2, 5, 9, 50])
def test_adaptive_norm_uses_the_highest_impostor_scores(rng, closest):
    cohort, scores = rng.normal(size=(4, 9)), rng.normal(size=4)
    expected = [standardised(score, sorted(row)[-closest:]) for score, row in zip(scores, cohort, strict=True)]
    assert_allclose(fit_norm(highest(cohort, closest))(scores), expected)


def test_a_cohort_without_spread_gives_finite_scores():
    assert np.isfinite(fit_norm(np.ones((2, 5)))(np.array([1.0, 2.0]))).all()
