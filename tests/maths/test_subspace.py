"""Total variability, against the joint Gaussian of an utterance's frames and against textbook EM in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from helpers import added
from srekit.maths import subspace, subspace_start
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.parts.moments import BATCH


def draw_statistics(model, utterances, frames, rng):
    """N (U, C) and F (U, CD) of whitened frames that follow the model."""
    components, dim, rank = model.loadings.shape
    counts = frames * rng.dirichlet(np.ones(components), utterances)
    repeated = np.repeat(counts, dim, axis=1)
    first = rng.normal(repeated * (rng.normal(size=(utterances, rank)) @ model.matrix.T), np.sqrt(repeated))
    return counts.astype(np.float32), first.astype(np.float32)


def e_step(model, counts, first):
    stats = SubspaceStats.zeros(model)
    for start in range(0, len(counts), BATCH):
        subspace.accumulate(model, counts[start : start + BATCH], first[start : start + BATCH], stats)
    return stats


def textbook_step(model, counts, first, minimum_divergence):
    """The i-vectors, and T after one step of EM."""
    loadings, counts, first = (each.astype(np.float64) for each in (model.loadings, counts, first))
    grams = loadings.transpose(0, 2, 1) @ loadings
    covariances = np.linalg.inv(np.eye(model.rank) + np.tensordot(counts, grams, 1))
    means = np.einsum("urs,us->ur", covariances, first @ loadings.reshape(-1, model.rank))
    seconds = covariances + means[:, :, None] * means[:, None]
    updated = (first.T @ means).reshape(loadings.shape) @ np.linalg.inv(np.tensordot(counts.T, seconds, 1))
    return means, updated @ np.linalg.cholesky(seconds.mean(axis=0)) if minimum_divergence else updated


def supervector_covariance(loadings):
    matrix = loadings.reshape(-1, loadings.shape[2]).astype(np.float64)
    return matrix @ matrix.T


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("rank", [1, 4])
def test_ivectors_and_the_objective_equal_the_joint_gaussian_of_the_frames(rng, rank):
    model = Subspace(rng.normal(size=(5, 3, rank)).astype(np.float32))
    counts, first, means, objective = [], [], [], 0
    for length in (1, 4, 25):
        alignment, frames = rng.integers(5, size=length), rng.normal(0, 2, (length, 3))
        stacked = model.loadings[alignment].reshape(-1, rank).astype(np.float64)  # frames = stacked w + white noise
        covariance = stacked @ stacked.T + np.eye(frames.size)
        means.append(stacked.T @ np.linalg.solve(covariance, frames.ravel()))
        objective += multivariate_normal.logpdf(frames.ravel(), cov=covariance)
        objective -= multivariate_normal.logpdf(frames.ravel(), cov=np.eye(frames.size))
        counts.append(np.bincount(alignment, minlength=5))
        first.append((np.eye(5)[alignment].T @ frames).ravel())
    counts, first = np.array(counts, np.float32), np.array(first, np.float32)
    assert_allclose(subspace.posterior_means(model, counts, first), means, atol=1e-5)
    stats = e_step(model, counts, first)
    assert (stats.log_likelihood, stats.utterances, stats.frames) == pytest.approx((objective, 3, 30), abs=1e-3)


@pytest.mark.parametrize("minimum_divergence", [False, True])
def test_float32_sums_over_long_utterances_and_two_jobs_match_float64(rng, minimum_divergence):
    planted, model = (subspace.random_subspace(24, 6, 12, 0.3, rng) for _ in range(2))
    counts, first = draw_statistics(planted, 3000, 30000, rng)
    stats = added(e_step(model, counts[:1100], first[:1100]), e_step(model, counts[1100:], first[1100:]))
    means, loadings = textbook_step(model, counts, first, minimum_divergence)
    assert relative_error(subspace.posterior_means(model, counts, first), means) < 1e-5
    found = subspace.maximise(stats, minimum_divergence).loadings
    assert relative_error(supervector_covariance(found), supervector_covariance(loadings)) < 1e-4


@pytest.mark.parametrize("minimum_divergence", [False, True])
def test_em_never_falls(rng, minimum_divergence):
    counts, first = draw_statistics(subspace.random_subspace(6, 3, 5, 0.5, rng), 60, 40, rng)
    model, objective = subspace.random_subspace(6, 3, 3, 0.1, rng), []
    for _ in range(12):
        stats = e_step(model, counts, first)
        objective.append(stats.log_likelihood)
        model = subspace.maximise(stats, minimum_divergence)
    assert np.diff(objective).min() > -1e-2
    assert objective[-1] > 2 * objective[0] > 0


def test_a_planted_subspace_is_recovered_with_its_scale(rng):
    planted, model = subspace.random_subspace(6, 3, 2, 0.5, rng), subspace.random_subspace(6, 3, 2, 0.1, rng)
    counts, first = draw_statistics(planted, 1500, 100, rng)
    for _ in range(6):
        model = subspace.maximise(e_step(model, counts, first))
    assert relative_error(supervector_covariance(model.loadings), supervector_covariance(planted.loadings)) < 0.1


def test_a_gaussian_without_frames_gets_no_loadings(rng):
    model = subspace.random_subspace(4, 3, 2, 0.5, rng)
    counts, first = draw_statistics(model, 20, 50, rng)
    counts[:, 0], first[:, :3] = 0, 0
    loadings = subspace.maximise(e_step(model, counts, first)).loadings
    assert_allclose(loadings[0], 0)
    assert np.isfinite(loadings).all()


def svd_start(counts, first, rank, passes, rng):
    components = counts.shape[1]
    basis = subspace_start.orthonormal(subspace.random_subspace(components, first.shape[1] // components, rank, 1, rng))
    for _ in range(passes):
        sketch = subspace_start.Sketch.zeros(basis)
        for start in range(0, len(counts), BATCH):
            subspace_start.accumulate(basis, counts[start : start + BATCH], first[start : start + BATCH], sketch)
        basis = subspace_start.orthonormal(subspace_start.next_basis(basis, sketch))
    return subspace_start.loadings(sketch)


def test_the_start_is_the_dense_svd_and_near_the_planted_subspace(rng):
    planted = subspace.random_subspace(12, 4, 3, 0.5, rng)
    counts, first = draw_statistics(planted, 600, 1000, rng)
    repeated = np.repeat(counts, 4, axis=1).astype(float)
    _, values, axes = np.linalg.svd(first / np.sqrt(repeated + 1), full_matrices=False)
    dense = axes[:3].T * values[:3] / np.sqrt((repeated**2 / (repeated + 1)).sum(axis=0))[:, None]
    found = supervector_covariance(svd_start(counts, first, 3, 4, rng).loadings)
    assert relative_error(found, dense @ dense.T) < 0.01
    assert relative_error(found, supervector_covariance(planted.loadings)) < 0.3


def test_the_start_gives_the_offset_between_sources_no_coordinate_of_its_own(rng):
    """PLDA's diagonal residual would undo source normalisation in such a coordinate."""
    planted = subspace.random_subspace(24, 4, 30, 0.5, rng)
    counts, first = draw_statistics(planted, 600, 1000, rng)
    first[::2] += np.repeat(counts[::2], 4, axis=1) * rng.normal(0, 1, 96).astype(np.float32)
    extractor = subspace.maximise(e_step(svd_start(counts, first, 31, 3, rng), counts, first))
    vectors = subspace.posterior_means(extractor, counts, first)
    offset = vectors[::2].mean(axis=0) - vectors[1::2].mean(axis=0)
    assert (offset**2).max() < 0.5 * (offset**2).sum()


def test_em_goes_on_from_the_start_with_repeated_utterances_and_an_unused_gaussian(rng):
    counts, first = draw_statistics(subspace.random_subspace(4, 3, 2, 0.5, rng), 2, 50, rng)
    counts, first = np.tile(counts, (5, 1)), np.tile(first, (5, 1))
    counts[:, 0], first[:, :3] = 0, 0
    stats = e_step(svd_start(counts, first, 6, 3, rng), counts, first)
    assert 0 < stats.log_likelihood <= e_step(subspace.maximise(stats), counts, first).log_likelihood
