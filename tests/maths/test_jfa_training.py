"""JFA training, against the dense log-likelihood and a planted model."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dense_jfa import draw_speaker, flat, log_likelihood, random_jfa, statistics
from helpers import added
from srekit.maths.jfa import Jfa
from srekit.maths.jfa_training import Factors, Free, JfaStats, accumulate, initial_jfa, maximise

KINDS = get_args(Free)


def draw_speakers(jfa, rng, count, frames, gaussians=None):
    """With one to four recordings each."""
    return [draw_speaker(jfa, rng, 1 + number % 4, frames, gaussians) for number in range(count)]


def batch(jfa, speakers):
    return *statistics(jfa, [each for group in speakers for each in group]), np.array(list(map(len, speakers)))


def e_step(jfa, data, start=None):
    stats = JfaStats.zeros(jfa)
    return stats, accumulate(jfa, *data, start, stats)


def train(jfa, data, schedule):
    """The last model, and the bound before each M-step."""
    factors, bounds = None, []
    for free in schedule:
        stats, factors = e_step(jfa, data, factors)
        bounds.append(stats.objective)
        jfa, factors = maximise(jfa, stats, factors, free)
    return jfa, np.array(bounds)


def dense_objective(jfa, speakers):
    """The log-likelihood less its constant term."""
    values = sum(each.frames.size for group in speakers for each in group)
    return sum(log_likelihood(jfa, group) for group in speakers) + 0.5 * values * np.log(2 * np.pi)


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.integers(0, 2), st.lists(st.sampled_from(KINDS), min_size=4, max_size=10))
def test_the_bound_never_falls_and_stays_below_the_likelihood(seed, speaker_factors, schedule):
    rng = np.random.default_rng(seed)
    speakers = draw_speakers(random_jfa(rng), rng, 8, frames=6)
    start = random_jfa(rng, speaker_factors)
    data = batch(start, speakers)
    jfa, bounds = train(start, data, schedule)
    assert np.diff(bounds).min() > -1e-2
    assert bounds[0] < dense_objective(start, speakers)
    assert bounds[-1] < dense_objective(jfa, speakers)


@pytest.mark.parametrize("free", KINDS)
def test_each_kind_of_m_step_gains_more_than_another_e_step_would(rng, free):
    speakers, jfa = draw_speakers(random_jfa(rng), rng, 20, frames=10), random_jfa(rng)
    data, factors = batch(jfa, speakers), None
    for _ in range(60):  # until E-steps alone gain nothing
        stats, factors = e_step(jfa, data, factors)
    assert e_step(jfa, data, factors)[0].objective == pytest.approx(stats.objective, abs=0.05)
    updated, factors = maximise(jfa, stats, factors, free)
    assert e_step(updated, data, factors)[0].objective > stats.objective + 5
    changed = {
        name
        for name in ("mean", "speaker", "diagonal", "channel", "variances")
        if not np.allclose(getattr(jfa, name), getattr(updated, name), atol=1e-5)
    }
    expected = {"loadings": {"mean", "speaker", "channel", "variances"}, "channel": {"channel", "variances"}}
    assert changed == expected.get(free, {"diagonal"})


@pytest.mark.parametrize("kept", ["speaker", "diagonal", "channel"])
def test_with_one_kind_of_factor_the_bound_is_the_likelihood(rng, kept):
    jfa = random_jfa(rng)
    speakers = draw_speakers(jfa, rng, 8, frames=6)
    jfa = replace(jfa, **{name: 0 * getattr(jfa, name) for name in {"speaker", "diagonal", "channel"} - {kept}})
    assert e_step(jfa, batch(jfa, speakers))[0].objective == pytest.approx(dense_objective(jfa, speakers), abs=1e-2)


@pytest.mark.parametrize("speaker_factors", [0, 2])
def test_a_planted_model_is_recovered(rng, speaker_factors):
    large = random_jfa(rng, speaker_factors, dim=20)
    diagonal = np.tile(large.diagonal[0] / 2, (4, 1))  # a level for each feature
    planted = Jfa(large.mean / 4, large.speaker / 3, diagonal, large.channel / 4, large.variances)
    data = batch(planted, draw_speakers(planted, rng, 300, frames=60))
    start = replace(initial_jfa(4, 20, speaker_factors, 2, rng), diagonal=np.full((4, 20), 0.25))
    jfa, _ = train(start, data, ["loadings"] * 12 + ["diagonal", "loadings"] * 3)
    for name, error in {"mean": 0.15, "variances": 0.02, "diagonal": 0.12, "speaker": 0.4, "channel": 0.2}.items():
        found, true = getattr(jfa, name), getattr(planted, name)
        if true.ndim == 3:  # loadings are known up to a rotation
            found, true = flat(found) @ flat(found).T, flat(true) @ flat(true).T
        assert np.linalg.norm(found - true) <= error * np.linalg.norm(true), name


def test_minimum_divergence_moves_the_factors_means_into_m(rng):
    speakers, jfa = draw_speakers(random_jfa(rng), rng, 20, frames=10), random_jfa(rng)
    stats, before = e_step(jfa, batch(jfa, speakers))
    after = maximise(jfa, stats, before, "loadings")[1]
    for name in ("speakers", "recordings"):
        assert np.abs(getattr(before, name).mean(axis=0)).max() > 0.05
        assert_allclose(getattr(after, name).mean(axis=0), 0, atol=1e-5)


@pytest.mark.parametrize("speaker_factors", [0, 2])
def test_a_gaussian_without_frames_keeps_its_variance(rng, speaker_factors):
    start = random_jfa(rng, speaker_factors)
    jfa, _ = train(start, batch(start, draw_speakers(start, rng, 8, frames=6, gaussians=3)), KINDS * 2)
    assert all(np.isfinite(each).all() for each in (jfa.mean, jfa.speaker, jfa.diagonal, jfa.channel))
    assert_allclose(jfa.variances[3], start.variances[3], rtol=1e-5)
    assert jfa.diagonal[3].min() > 0


@pytest.mark.parametrize("speaker_factors", [0, 2])
@pytest.mark.parametrize("warm", [False, True])
def test_statistics_of_split_batches_add_up(rng, speaker_factors, warm):
    jfa = random_jfa(rng, speaker_factors)
    speakers = draw_speakers(jfa, rng, 8, frames=6)
    start = e_step(jfa, batch(jfa, speakers))[1] if warm else None
    whole, factors = e_step(jfa, batch(jfa, speakers), start)

    total, one_job, found = JfaStats.zeros(jfa), JfaStats.zeros(jfa), []
    for rows, recordings in ((slice(1), slice(1)), (slice(1, 3), slice(1, 6)), (slice(3, None), slice(6, None))):
        data, begin = batch(jfa, speakers[rows]), start and Factors(start.speakers[rows], start.recordings[recordings])
        total = added(total, e_step(jfa, data, begin)[0])
        found.append(accumulate(jfa, *data, begin, one_job))
    for name, expected in vars(whole).items():
        for stats in (total, one_job):
            assert_allclose(getattr(stats, name), expected, rtol=1e-4, atol=1e-3, err_msg=name)
    assert_allclose(np.vstack([each.recordings for each in found]), factors.recordings, atol=1e-4)
