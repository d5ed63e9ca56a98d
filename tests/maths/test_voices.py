"""Clustering into voices, on vectors and cepstra that are drawn around known speakers."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.ndimage import uniform_filter1d

from srekit.diariser import IN_A_TEST
from srekit.maths import voices
from srekit.maths.voices import WINDOW, Speech, moving_mean, unit, ward, windows_of


def conversation(count, turns, rng):
    """A window's vector is the mean of its frames', so neighbours share noise. Return each frame's voice too."""
    truth = np.repeat(np.arange(turns) % count, rng.integers(200, 500, turns))
    frames = rng.standard_normal((count, 100))[truth] + 20 * rng.standard_normal((len(truth), 100))
    cepstra = 0.3 * rng.standard_normal((count, 8))[truth] + rng.standard_normal((len(truth), 8))
    windows = windows_of(len(truth))
    centres = np.array([window.start + WINDOW // 2 for window in windows])
    return Speech(unit([frames[window].mean(axis=0) for window in windows]), centres, cepstra), truth


def confusion(labels, truth):
    return 1 - sum(np.bincount(labels[truth == voice]).max() for voice in set(truth)) / len(truth)


@given(st.integers(1, 5000))
def test_windows_cover_the_frames_but_for_a_short_end(frames):
    windows = windows_of(frames)
    covered = {frame for window in windows for frame in range(window.start, window.stop)}
    assert set(range(frames - WINDOW // 4)) <= covered <= set(range(frames))
    assert {window.stop - window.start for window in windows} == {min(frames, WINDOW)}


@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(7, 120))
def test_the_clusters_are_those_of_scipys_ward(seed, count, size):
    points = np.random.default_rng(seed).standard_normal((size, count - 1))
    ours, theirs = ward(points, count), fcluster(linkage(points, "ward"), count, "maxclust")
    assert (np.equal.outer(ours, ours) == np.equal.outer(theirs, theirs)).all()


@given(st.integers(1, 200), st.integers(1, 150), st.sampled_from([("symmetric", "reflect"), ("constant", "constant")]))
def test_the_moving_mean_is_scipys(rows, size, ends):
    values = np.random.default_rng(rows).standard_normal((rows, 2))
    assert moving_mean(values, size, ends[0]) == pytest.approx(uniform_filter1d(values, size, axis=0, mode=ends[1]))


def test_mean_cosines_leave_out_the_windows_that_overlap(rng):
    speech, _ = conversation(2, 4, rng)
    labels = rng.integers(2, size=len(speech.vectors))
    between = speech.cosines(np.eye(2)[labels])[1]
    for one, other in product(range(2), repeat=2):
        pairs = product(np.flatnonzero(labels == one), np.flatnonzero(labels == other))
        cosines = [speech.vectors[row] @ speech.vectors[column] for row, column in pairs if abs(row - column) > 1]
        assert between[one, other] == pytest.approx(np.mean(cosines))


@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_the_voices_are_counted_and_placed(count, rng):
    speech, truth = conversation(count, 4 * count, rng)
    labels = speech.find_voices(IN_A_TEST)
    assert len(set(labels)) == count
    assert confusion(labels, truth) < 0.05


def test_windows_that_are_not_clustered_are_placed_too(rng, monkeypatch):
    monkeypatch.setattr(voices, "MOST_CLUSTERED", 25)
    speech, truth = conversation(2, 16, rng)
    assert confusion(speech.split(2)[0], truth) < 0.05


def test_a_steady_sound_is_one_voice():
    speech = Speech(unit(np.ones((19, 30))), 75 * np.arange(1, 20), np.zeros((1500, 8)))
    assert not speech.find_voices(IN_A_TEST).any()
