"""PLDA and its gender mixture, against dense Gaussians."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dense_gaussians import covariances, log_density, log_ratio, mixture_log_ratio, random_plda
from scorers import chain_of, mixture_of, score_matrix
from srekit.maths.gmix import ORACLE_LOG_ODDS, mix_genders
from srekit.maths.plda import log_marginals, train_plda
from srekit.maths.wccn import train_wccn
from srekit.parts.plda import PldaBackend

MODELS = np.array(["b", "a", "c", "b", "c", "c"])  # of one to three utterances, which do not stand together


def draw_sides(rng, dim=5):
    """The enrolment vectors of MODELS, and two tests."""
    return rng.normal(0, 2, (6, dim)), rng.normal(0, 2, (2, dim))


def every_trial(enrolment, tests):
    return [(enrolment[model == MODELS], test) for model in "bac" for test in tests]


def every_score(chain, enrolment, tests):
    return score_matrix(chain, [enrolment[model == MODELS] for model in "bac"], tests).ravel()


def draw_speakers(plda, sizes, rng):
    speakers = np.repeat(np.arange(len(sizes)), sizes)
    voices = rng.normal(size=(len(sizes), plda.speaker.shape[1])) @ plda.speaker.T
    return voices[speakers] + rng.multivariate_normal(plda.mean, covariances(plda)[1], len(speakers)), speakers


@given(st.integers(0, 999), st.integers(1, 5), st.integers(0, 5), st.integers(0, 5))
def test_marginals_and_scores_equal_dense_gaussians(seed, dim, speaker_rank, session_rank):
    rng = np.random.default_rng(seed)
    plda, (enrolment, tests) = random_plda(rng, dim, min(speaker_rank, dim), session_rank), draw_sides(rng, dim)
    marginals = [log_density(plda, enrolment[model == MODELS]) for model in "bac"]
    assert_allclose(log_marginals(plda, enrolment, list(MODELS)), marginals, atol=1e-8)
    ratios = [log_ratio(plda, *trial) for trial in every_trial(enrolment, tests)]
    assert_allclose(every_score(chain_of(PldaBackend, plda), enrolment, tests), ratios, atol=1e-8)


@pytest.mark.parametrize("ranks", [(2, 1), (5, 5), (1, 0)])
def test_em_never_falls(rng, ranks):
    vectors, speakers = draw_speakers(random_plda(rng), rng.integers(1, 5, 20), rng)
    models = [train_plda(vectors, speakers, *ranks, iterations)[0] for iterations in range(8)]
    objective = [sum(log_density(plda, vectors[speakers == each]) for each in range(20)) for plda in models]
    assert np.diff(objective).min() > -1e-8
    assert objective[-1] > objective[0] + 1


def test_em_recovers_a_planted_model(rng):
    planted = random_plda(rng, 6, 2, 2)
    vectors, speakers = draw_speakers(planted, rng.integers(1, 6, 6000), rng)
    plda, notes = train_plda(vectors, speakers, 2, 2, 50)
    assert not notes
    assert_allclose(plda.mean, planted.mean, atol=0.1)
    for found, true in zip(covariances(plda), covariances(planted), strict=True):
        assert np.linalg.norm(found - true) < 0.05 * np.linalg.norm(true)
    assert log_marginals(plda, vectors, speakers).sum() > log_marginals(planted, vectors, speakers).sum()


def test_full_ranks_reach_the_closed_form_for_balanced_speakers(rng):
    vectors, speakers = draw_speakers(random_plda(rng, 3, 6, 2), [4] * 200, rng)
    means = vectors.reshape(200, 4, 3).mean(axis=1)
    within = (vectors - means[speakers]).T @ (vectors - means[speakers]) / (200 * 3)
    found = covariances(train_plda(vectors, speakers, 3, 3, 200)[0])
    assert_allclose(found, (np.cov(means.T, bias=True) - within / 4, within), atol=1e-4)


@given(
    st.integers(0, 999),
    st.integers(1, 12),
    st.lists(st.integers(1, 3), min_size=1, max_size=6),
    st.sampled_from(["nothing", "constant dimension", "copied utterances", "one point"]),
)
def test_scarce_or_degenerate_data_gives_finite_scores(seed, dim, sizes, flaw):
    rng = np.random.default_rng(seed)
    vectors, speakers = draw_speakers(random_plda(rng, dim), [2, *sizes], rng)
    if flaw == "constant dimension":
        vectors[:, 0] = 3
    elif flaw != "nothing":
        vectors = vectors[speakers * (flaw == "copied utterances")]
    wccn, _ = train_wccn(vectors, speakers, [0] * len(speakers))
    plda, notes = train_plda(wccn(vectors), speakers, dim, dim, 20)
    assert np.isfinite(every_score(chain_of(PldaBackend, plda, wccn), *draw_sides(rng, dim))).all()
    assert bool(notes) == (min(plda.speaker.shape[1], plda.session.shape[1]) < dim)


@pytest.mark.parametrize("same_gender", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_gender_mixture_equals_dense_mixtures(seed, same_gender):
    rng = np.random.default_rng(seed)
    pldas, sides = [random_plda(rng), random_plda(rng)], draw_sides(rng)
    expected = [mixture_log_ratio(pldas, *trial, same_gender) for trial in every_trial(*sides)]
    assert_allclose(every_score(mixture_of(PldaBackend, pldas, same_gender), *sides), expected, atol=1e-8)


def test_gender_mixture_is_eq_5_as_printed(rng):
    r_m, r_f, g_1, g_2 = ratios = rng.lognormal(0, 2, (4, 50))
    printed = 2 * (r_m * g_1 * g_2 + r_f) / ((g_1 + 1) * (g_2 + 1))
    assert_allclose(mix_genders(*np.log(ratios), same_gender=False), np.log(printed))


@pytest.mark.parametrize(("same_gender", "offset"), [(False, np.log(2)), (True, 0)])
def test_the_oracle_gives_the_genders_own_ratio(rng, same_gender, offset):
    (male, female), known = rng.normal(0, 300, (2, 50)), np.full(50, ORACLE_LOG_ODDS)
    assert_allclose(mix_genders(male, female, known, known, same_gender), male + offset)
    assert_allclose(mix_genders(male, female, -known, -known, same_gender), female + offset)


def test_the_oracle_rejects_cross_gender_trials_with_a_finite_score(rng):
    (male, female), known = rng.normal(0, 300, (2, 50)), np.full(50, ORACLE_LOG_ODDS)
    scores = mix_genders(male, female, known, -known, same_gender=False)
    assert np.isfinite(scores).all()
    assert scores.max() < min(male.min(), female.min())
