"""Gaussian mixtures, against SciPy's densities and sums over single frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from srekit.maths import gmm
from srekit.maths.gmm import Gmm


def draw(model, count, rng):
    chosen = rng.choice(len(model.weights), count, p=model.weights)
    return rng.normal(model.means[chosen], np.sqrt(model.variances[chosen])).astype(np.float32)


def weighted_log_densities(model, frames):
    return np.log(model.weights) + norm.logpdf(frames[:, None], model.means, np.sqrt(model.variances)).sum(axis=2)


@pytest.fixture
def model(rng):
    return Gmm(rng.dirichlet(np.full(7, 3)), rng.normal(size=(7, 5)), rng.uniform(0.3, 2, (7, 5)))


@pytest.mark.parametrize("count", [1, 1300])
def test_likelihoods_and_posteriors_equal_scipys(model, rng, count):
    frames = draw(model, count, rng)
    frames[-1] += 30  # far from every Gaussian
    densities = weighted_log_densities(model, frames)
    assert_allclose(gmm.log_likelihoods(model, frames), logsumexp(densities, axis=1), rtol=1e-5)
    assert_allclose(np.vstack(list(gmm.posteriors(model, frames))), softmax(densities, axis=1), atol=1e-4)
    assert gmm.accumulate(model, frames).log_likelihood == pytest.approx(logsumexp(densities, axis=1).sum(), rel=1e-5)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("count", [0, 1, 1300])
def test_baum_welch_statistics_equal_sums_over_frames(model, rng, order, count):
    frames = draw(model, count, rng)
    posteriors = softmax(weighted_log_densities(model, frames), axis=1)
    white = (frames[:, None] - model.means) / np.sqrt(model.variances)
    moments = [np.einsum("tc,tcd->cd", posteriors, white**power) for power in range(1, order + 1)]
    expected = np.column_stack([posteriors.sum(axis=0), *moments])
    assert_allclose(gmm.baum_welch(model, frames, order), expected, rtol=1e-4, atol=2e-3)


@pytest.mark.parametrize(("count", "more"), [(0, 0), (1, 0), (701, 1), (gmm.BLOCK_FRAMES + 1, 0)])
def test_a_large_mixture_leaves_out_only_the_posteriors_beyond_the_beam(rng, count, more):
    size = gmm.LARGE + more
    model = Gmm(rng.dirichlet(np.full(size, 3)), rng.normal(size=(size, 12)), rng.uniform(0.3, 2, (size, 12)))
    frames = draw(model, count, rng)
    densities, powers = weighted_log_densities(model, frames), np.hstack([np.ones((count, 1)), frames, frames**2])
    within = np.where(densities >= densities.max(axis=1, keepdims=True) - gmm.BEAM, densities, -np.inf)
    assert np.isinf(within).sum() >= within.size / 2
    stats = gmm.accumulate(model, frames)
    assert_allclose(stats.moments, softmax(within, axis=1).T @ powers, rtol=1e-4, atol=3e-4)
    assert np.abs(stats.moments[:, 0] - softmax(densities, axis=1).sum(axis=0)).sum() <= 1e-3 * count
    assert stats.log_likelihood == pytest.approx(logsumexp(densities, axis=1).sum(), abs=1e-3 * count)
    assert_allclose(gmm.baum_welch(model, frames, 1)[:, 0], stats.moments[:, 0], rtol=1e-5)


def test_an_em_step_over_two_jobs_gives_the_weighted_means_and_variances(model, rng):
    frames = draw(model, 2000, rng)
    posteriors = softmax(weighted_log_densities(model, frames), axis=1)
    found = gmm.maximise(model, gmm.accumulate(model, frames[:700]) + gmm.accumulate(model, frames[700:]))
    assert_allclose(found.weights, posteriors.mean(axis=0), atol=1e-5)
    for mean, variance, weights in zip(found.means, found.variances, posteriors.T, strict=True):
        assert_allclose(mean, np.average(frames, axis=0, weights=weights), atol=1e-4)
        assert_allclose(variance, np.cov(frames.T, aweights=weights, bias=True).diagonal(), atol=1e-4)


def test_em_never_falls(model, rng):
    frames, objective = (rng.normal(size=(1000, 5)) ** 3).astype(np.float32), []
    for _ in range(15):
        objective.append(logsumexp(weighted_log_densities(model, frames), axis=1).mean())
        model = gmm.maximise(model, gmm.accumulate(model, frames))
    assert np.diff(objective).min() > -1e-6
    assert objective[-1] > objective[0] + 1


def test_a_planted_mixture_is_recovered(rng):
    means = np.array([[-6.0, -4], [-2, 2], [3, -3], [7, 4]])
    planted = Gmm(np.array([0.2, 0.3, 0.28, 0.22]), means, rng.uniform(0.5, 1.5, (4, 2)))
    found = gmm.grow(draw(planted, 12000, rng), 4, 60, rng)
    order = np.argsort(found.means[:, 0])
    assert_allclose(found.weights[order], planted.weights, atol=0.02)
    assert_allclose(found.means[order], planted.means, atol=0.1)
    assert_allclose(found.variances[order], planted.variances, rtol=0.1)


def test_the_thread_count_changes_nothing(model, rng):
    frames = draw(model, 40000, rng)
    one, three = (gmm.grow(frames, 6, 2, np.random.default_rng(1), threads) for threads in (1, 3))
    assert len(one.weights) == 6
    for name in ("weights", "means", "variances"):
        assert_array_equal(getattr(one, name), getattr(three, name))


def test_a_constant_dimension_and_repeated_frames_leave_a_proper_mixture(rng):
    frames = np.repeat(rng.normal(size=(5, 3)), 40, axis=0).astype(np.float32)
    frames[:, 1] = 2
    found = gmm.grow(frames, 16, 5, rng)
    assert found.weights.sum() == pytest.approx(1)
    assert found.variances.min() > 0
    assert np.isfinite(gmm.log_likelihoods(found, frames + 1)).all()


def test_batches_fit_unseen_frames_better_than_the_same_work_on_one_sample(rng):
    size = 128
    planted = Gmm(np.full(size, 1 / size), rng.normal(size=(size, 8)) / 2, np.ones((size, 8)))
    frames, unseen, batch = draw(planted, 8 * gmm.CHUNK_FRAMES, rng), draw(planted, 20000, rng), 2 * gmm.CHUNK_FRAMES
    one, in_turn = gmm.grow(frames[:batch], size, 8, rng), gmm.grow(frames, size, 8, rng, batch=batch)
    assert gmm.log_likelihoods(in_turn, unseen).mean() > gmm.log_likelihoods(one, unseen).mean() + 0.005
