"""Enrolment, scoring and adaptation, against the joint Gaussian of the frames."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dense_jfa import Recording, draw_speaker, frame_score, posterior, random_jfa, speaker_covariance, statistics
from srekit.maths import jfa as maths
from srekit.maths.jfa import Speaker, enrol, enrol_recursively, model_terms, score, update, utterance_terms

SEEDS = st.integers(0, 10_000)


def moments(jfa, recordings):
    return statistics(jfa, recordings)[:2]


def assert_same_posterior(speaker, expected):
    assert_allclose(speaker.mean, expected[0], atol=2e-4)
    assert_allclose(speaker.variance, expected[1], rtol=2e-4)


@given(SEEDS, st.integers(0, 3), st.integers(1, 3), st.integers(1, 4), st.integers(1, 9), st.integers(1, 4))
def test_enrolment_is_the_dense_posterior(seed, speaker_factors, channel_factors, recordings, frames, gaussians):
    """With so few frames, Gaussians are often empty in one recording or in all."""
    rng = np.random.default_rng(seed)
    jfa = random_jfa(rng, speaker_factors, channel_factors)
    heard = draw_speaker(jfa, rng, recordings, frames, gaussians)
    assert_same_posterior(enrol(jfa, *moments(jfa, heard)), posterior(jfa, heard))


def test_enrolment_in_several_blocks(rng, monkeypatch):
    monkeypatch.setattr(maths, "BLOCK_ENTRIES", 1)
    jfa = random_jfa(rng, components=15, dim=40)  # blocks of 256, 256 and 88 rows
    heard = draw_speaker(jfa, rng, 2, 10)
    assert_same_posterior(enrol(jfa, *moments(jfa, heard)), posterior(jfa, heard))


def test_recordings_beyond_the_limit_share_a_channel_with_a_neighbour(rng, monkeypatch):
    monkeypatch.setattr(maths, "MAX_JOINT_RECORDINGS", 2)
    jfa = random_jfa(rng)
    heard = draw_speaker(jfa, rng, 5, 6)
    pooled = [
        Recording(np.concatenate([each.gaussians for each in run]), np.vstack([each.frames for each in run]))
        for run in (heard[:2], heard[2:])
    ]
    assert_same_posterior(enrol(jfa, *moments(jfa, heard)), posterior(jfa, pooled))


@given(SEEDS, st.integers(0, 2), st.integers(1, 9))
def test_an_update_takes_the_diagonal_posterior_as_its_prior(seed, speaker_factors, frames):
    rng = np.random.default_rng(seed)
    jfa = random_jfa(rng, speaker_factors)
    heard = draw_speaker(jfa, rng, 3, frames)
    first = posterior(jfa, heard[:1])
    second = posterior(jfa, heard[1:2], first)
    counts, sums = moments(jfa, heard[1:2])
    assert_same_posterior(update(jfa, Speaker(*first), counts, jfa.whiten(counts, sums)), second)
    assert_same_posterior(enrol_recursively(jfa, *moments(jfa, heard)), posterior(jfa, heard[2:], second))


@given(SEEDS, st.integers(0, 2), st.integers(1, 3), st.booleans(), st.booleans())
def test_scores_are_dense_likelihood_ratios(seed, speaker_factors, channel_factors, uncertainty, relative):
    rng = np.random.default_rng(seed)
    jfa = random_jfa(rng, speaker_factors, channel_factors)
    models = [posterior(jfa, draw_speaker(jfa, rng, 1, 8)) for _ in range(2)]
    tests = [draw_speaker(jfa, rng, 1, frames)[0] for frames in (1, 4, 11)]
    terms = model_terms(jfa, [Speaker(*each) for each in models], uncertainty, relative)
    prior = relative * np.diag(speaker_covariance(jfa)).reshape(jfa.mean.shape)
    models = [(mean, variance - prior) for mean, variance in models]
    expected = [[frame_score(jfa, mean, variance * uncertainty, test) for mean, variance in models] for test in tests]
    assert_allclose(score(utterance_terms(jfa, *moments(jfa, tests)), terms), expected, atol=1e-4)


def test_a_stored_speaker_is_means_then_variances():
    speaker = Speaker(np.array([[1.0, 2.0]]), np.array([[3.0, 4.0]]))
    assert speaker.to_matrix().tolist() == [[1, 2, 3, 4]]
    assert Speaker.from_matrix(speaker.to_matrix()).variance.tolist() == [[3, 4]]
