"""Heavy-tailed PLDA, against its model integrated numerically."""

from dataclasses import astuple, fields
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import multivariate_t, norm

from dense_gaussians import covariances, log_density, log_ratio, mixture_log_ratio, random_plda
from scorers import chain_of, mixture_of, score_matrix
from srekit.data.datadir import Utterance
from srekit.errors import NotRun
from srekit.maths.plda import Plda, train_plda
from srekit.maths.wccn import class_sums
from srekit.parts import heavy_tailed_plda
from srekit.parts.heavy_tailed_plda import HeavyTailedBackend, HeavyTailedPlda, HeavyTailedSettings
from srekit.parts.plda import PldaBackend
from srekit.parts.training import TrainingData

AXIS = np.linspace(-5, 5, 51)  # of each factor of y
GAUSSIAN = 1_000_000  # degrees of freedom


def planted(rng, freedom, dim, speaker_rank, session_rank=2, spread=1):
    mean, speaker, session, residual = astuple(random_plda(rng, dim, speaker_rank, session_rank))
    return HeavyTailedPlda(mean, spread * speaker, session, residual, freedom)


def noise_of(model):
    return multivariate_t(model.mean, covariances(model)[1], model.degrees_of_freedom)


def draw(model, sizes, rng):
    speakers = np.repeat(np.arange(len(sizes)), sizes)
    voices = rng.normal(size=(len(sizes), model.speaker.shape[1])) @ model.speaker.T
    return voices[speakers] + noise_of(model).rvs(len(speakers), rng).reshape(len(speakers), -1), speakers


def grid_of_y(model):
    rank = model.speaker.shape[1]
    return np.stack(np.meshgrid(*[AXIS] * rank), axis=-1).reshape(-1, rank)


def log_given_y(model, vectors):
    """(vectors, points of the grid)"""
    return noise_of(model).logpdf(vectors[:, None] - grid_of_y(model) @ model.speaker.T)


def over_y(model, log_likelihoods):
    """Integrate them under the prior of y."""
    return logsumexp(log_likelihoods + (norm.logpdf(grid_of_y(model)) + np.log(AXIS[1] - AXIS[0])).sum(axis=1), axis=-1)


def train(vectors, speakers, **settings):
    """The model, and the notes."""
    utterances = [Utterance(str(row), str(speaker), str(row), "") for row, speaker in enumerate(speakers)]
    data, notes = TrainingData("pooled", utterances, {each.id: vectors[int(each.id)] for each in utterances}), []
    trainer = SimpleNamespace(note=lambda *said: notes.extend(said), say=lambda _: None)
    return HeavyTailedBackend.train(HeavyTailedSettings(**settings), data, trainer), notes


def densities(model, groups):
    return chain_of(HeavyTailedBackend, model).backend.log_densities(groups)


def test_scores_approach_the_integral_as_dimensions_are_added_and_gaussian_ones_do_not(rng):
    """Models have one to three vectors. The speakers' spread is scaled so that the scores stay alike in size."""
    errors = {}
    for dim in (10, 100):
        model = planted(rng, 3, dim, 2, spread=dim**-0.5)
        vectors = draw(model, [4] * 6, rng)[0].reshape(6, 4, dim)
        enrolments, tests = [own[: 1 + row % 3] for row, own in enumerate(vectors)], vectors[:, 3]

        given_y = log_given_y(model, vectors.reshape(-1, dim)).reshape(6, 4, -1)
        enrolled, tested = np.array([own[: 1 + row % 3].sum(axis=0) for row, own in enumerate(given_y)]), given_y[:, 3]
        expected = over_y(model, enrolled[:, None] + tested) - np.add.outer(
            over_y(model, enrolled), over_y(model, tested)
        )
        gaussian = Plda(**{field.name: getattr(model, field.name) for field in fields(Plda)})
        for kind, parameters in {HeavyTailedBackend: model, PldaBackend: gaussian}.items():
            errors[kind, dim] = np.abs(score_matrix(chain_of(kind, parameters), enrolments, tests) - expected).mean()
    assert_allclose(densities(model, enrolments), over_y(model, enrolled), atol=0.1)
    assert errors[HeavyTailedBackend, 100] < min(0.03, errors[HeavyTailedBackend, 10] / 3)
    assert errors[PldaBackend, 100] > 10 * errors[HeavyTailedBackend, 100]


def test_the_approximate_density_integrates_to_one(rng):
    model, axis = planted(rng, 5, 2, 1, 1), np.linspace(-30, 30, 151)
    points = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 1, 2)
    assert np.exp(densities(model, points)).sum() * (axis[1] - axis[0]) ** 2 == pytest.approx(1, abs=1e-3)


@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_with_light_tails_scores_densities_and_gender_mixtures_are_gaussian(seed, dim, rank, same_gender):
    rng = np.random.default_rng(seed)
    models = [planted(rng, 1e8, dim, min(rank, dim)) for _ in "mf"]
    enrolments, tests = np.split(rng.normal(size=(6, dim)), [1, 3]), rng.normal(size=(2, dim))
    assert_allclose(densities(models[0], enrolments), [log_density(models[0], each) for each in enrolments], atol=1e-3)
    expected = [[log_ratio(models[0], each, test) for test in tests] for each in enrolments]
    assert_allclose(score_matrix(chain_of(HeavyTailedBackend, models[0]), enrolments, tests), expected, atol=1e-3)
    expected = [[mixture_log_ratio(models, each, test, same_gender) for test in tests] for each in enrolments]
    mixture = mixture_of(HeavyTailedBackend, models, same_gender)
    assert_allclose(score_matrix(mixture, enrolments, tests), expected, atol=1e-3)


def test_scores_in_several_blocks_are_ratios_of_the_densities(rng, monkeypatch):
    monkeypatch.setattr(heavy_tailed_plda, "BLOCK_ENTRIES", 9)
    model = planted(rng, 2, 8, 3)
    enrolments, tests = np.split(rng.normal(size=(6, 8)), [1, 3]), rng.normal(size=(5, 8))
    together = [densities(model, [np.vstack([each, test]) for test in tests]) for each in enrolments]
    expected = together - np.add.outer(densities(model, enrolments), densities(model, tests[:, None]))
    assert_allclose(score_matrix(chain_of(HeavyTailedBackend, model), enrolments, tests), expected)


def test_training_with_light_tails_is_gaussian_training(rng):
    vectors, speakers = draw(planted(rng, GAUSSIAN, 6, 2), rng.integers(1, 5, 50), rng)
    model, _ = train(vectors, speakers, speaker_rank=2, session_rank=2, degrees_of_freedom=GAUSSIAN)
    assert_allclose(covariances(model), covariances(train_plda(vectors, speakers, 2, 2, 20)[0]), atol=1e-3)


def test_training_ends_close_to_the_maximum_of_the_integrated_likelihood(rng):
    vectors, speakers = draw(planted(rng, 3, 4, 1, 0, spread=0.7), [5] * 60, rng)
    model, _ = train(vectors, speakers, speaker_rank=1, session_rank=0)

    def loss(values):
        mean, speaker, logs = np.split(values, [4, 8])
        other = HeavyTailedPlda(mean, speaker[:, None], model.session, np.exp(logs[:4]), np.exp(logs[4]))
        return -over_y(other, class_sums(log_given_y(other, vectors), speakers)[0]).sum()

    found = np.concatenate([model.mean, model.speaker[:, 0], np.log([*model.residual, model.degrees_of_freedom])])
    best = minimize(loss, found, method="L-BFGS-B", options={"maxiter": 10})
    assert loss(found) - best.fun < 1  # in nats, over all 300 vectors
    assert_allclose(found, best.x, atol=0.1)


@pytest.mark.parametrize("freedom", [2, 8])
def test_a_planted_model_is_recovered_with_its_tails(rng, freedom):
    true = planted(rng, freedom, 14, 3)
    vectors, speakers = draw(true, rng.integers(1, 6, 2500), rng)
    model, notes = train(vectors, speakers, speaker_rank=3, session_rank=2, iterations=100)
    assert not notes
    assert model.degrees_of_freedom == pytest.approx(freedom, rel=0.1)
    assert_allclose(model.mean, true.mean, atol=0.15)
    for found, expected in zip(covariances(model), covariances(true), strict=True):
        assert np.linalg.norm(found - expected) < 0.08 * np.linalg.norm(expected)


def test_speakers_of_one_vector_cannot_take_over_the_weights(rng):
    """There are as many of them as V has columns. Unchecked, they take ν to 1 and the noise to a twentieth."""
    true = planted(rng, 20, 60, 30, spread=0.15)
    model, _ = train(*draw(true, [1] * 30 + [30] * 8, rng), iterations=60)
    assert model.degrees_of_freedom > 2
    assert np.trace(model.within) > np.trace(true.within) / 2


def test_one_wild_vector_hardly_moves_the_model(rng):
    vectors, speakers = draw(planted(rng, 4, 6, 2), [4] * 200, rng)
    clean, _ = train(vectors, speakers, degrees_of_freedom=4)
    vectors[0] *= 1e6
    for found, expected in zip(
        covariances(train(vectors, speakers, degrees_of_freedom=4)[0]), covariances(clean), strict=True
    ):
        assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)


@given(
    st.integers(0, 999),
    st.integers(1, 14),
    st.lists(st.integers(1, 3), min_size=1, max_size=6),
    st.sampled_from(["nothing", "constant dimension", "copied utterances", "one point", "outlier"]),
)
def test_scarce_or_degenerate_data_gives_finite_scores_and_notes(seed, dim, sizes, flaw):
    rng = np.random.default_rng(seed)
    vectors, speakers = draw(planted(rng, 3, dim, 3), [2, *sizes], rng)
    if flaw == "constant dimension":
        vectors[:, 0] = 3
    elif flaw == "outlier":
        vectors[0] *= 1e6
    elif flaw != "nothing":
        vectors = vectors[speakers * (flaw == "copied utterances")]
    model, notes = train(vectors, speakers, speaker_rank=dim, session_rank=dim)
    chain, rank = chain_of(HeavyTailedBackend, model), model.speaker.shape[1]
    assert np.isfinite(score_matrix(chain, [vectors[:2]], [*vectors, *rng.normal(size=(2, dim))])).all()
    assert any("ranks lowered" in note for note in notes) == (min(rank, model.session.shape[1]) < dim)
    assert any(f"only {dim - rank} dimension(s)" in note for note in notes) == (dim - rank < 10)


@pytest.mark.parametrize(("speakers", "reason"), [("aaa", "at least two speakers"), ("abc", "two or more utterances")])
def test_data_that_shows_no_speakers_or_no_sessions_is_refused(rng, speakers, reason):
    with pytest.raises(NotRun, match=reason):
        train(rng.normal(size=(3, 4)), speakers)
