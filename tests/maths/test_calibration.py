"""Logistic regression, against a general optimiser and against scores whose likelihood ratios are known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import log_expit
from scipy.stats import norm

from srekit.maths.calibration import apply_calibration, fit_calibration
from srekit.parts.calibration import fit_weights


def draw_scores(rng, targets, nontargets, systems=1, gap=2.0):
    is_target = np.arange(targets + nontargets) < targets
    return rng.normal(size=(len(is_target), systems)) + gap * is_target[:, None], is_target


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from([0.5, 1 / 10.9]), st.integers(5, 60))
def test_weights_minimise_the_prior_weighted_cross_entropy(seed, systems, prior, targets):
    scores, is_target = draw_scores(np.random.default_rng(seed), targets, 200, systems)
    shift = np.log(prior / (1 - prior))

    def cost(weights):
        odds, total = scores @ weights[:-1] + weights[-1] + shift, 0
        for own, share in ((odds[is_target], prior), (-odds[~is_target], 1 - prior)):
            doubt = 1 / (len(own) + 2)  # Platt's rule
            total -= share * np.mean((1 - doubt) * log_expit(own) + doubt * log_expit(-own))
        return total

    expected = minimize(cost, np.zeros(systems + 1), method="BFGS", jac="3-point", tol=1e-9).x
    assert_allclose(fit_calibration(scores, is_target, shift), expected, atol=1e-3)


@pytest.mark.parametrize(("targets", "scale", "offset"), [(5000, 1, 0), (50_000, 1e-4, 300)])
def test_planted_likelihood_ratios_are_recovered_whatever_the_scale_and_class_sizes(rng, targets, scale, offset):
    scores, is_target = draw_scores(rng, targets, 50_000)
    probes = np.linspace(-1, 3, 5)
    weights = fit_calibration(scale * scores + offset, is_target)
    llrs = apply_calibration(weights, scale * probes[:, None] + offset)
    assert_allclose(llrs, norm.logpdf(probes, 2) - norm.logpdf(probes), atol=0.12)


def test_separable_scores_get_ratios_that_so_few_trials_can_support(rng):
    scores, is_target = draw_scores(rng, 30, 100, gap=50)
    llrs = apply_calibration(fit_calibration(scores, is_target), scores)
    assert llrs[is_target].min() > np.log(9.9)
    assert llrs[~is_target].max() < 0
    assert np.abs(llrs).max() < 10


def test_a_copied_or_constant_system_adds_nothing(rng):
    scores, is_target = draw_scores(rng, 50, 200)
    padded = np.column_stack([scores, scores, np.full(len(scores), 0.1)])
    alone, fused = (apply_calibration(fit_calibration(each, is_target), each) for each in (scores, padded))
    assert_allclose(fused, alone, atol=1e-4)


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_a_fusion_chooses_the_members_of_the_best_fit_without_negative_weights(seed):
    """The second member has only noise, partly the first one's. The last column is no score, so any weight will do."""
    columns, is_target = draw_scores(np.random.default_rng(seed), 200, 600, systems=4, gap=1)
    columns[:, 1] += columns[:, 0] - 2 * is_target
    columns[:, 3] *= -1
    labels = is_target.astype(int)
    assert fit_weights(columns, labels, 3)[1] < 0
    expected = np.insert(fit_calibration(columns[:, [0, 2, 3]], is_target), 1, 0)
    assert_allclose(fit_weights(columns, labels, 3, choose=True), expected, atol=1e-6)
    assert expected[3] < 0
