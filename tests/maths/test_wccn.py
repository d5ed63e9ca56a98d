"""WCCN and source normalisation, against McLaren's eqs. 2, 6 and 7 written as loops."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from srekit.io.models import ParameterSet, save_arrays, save_models
from srekit.maths.wccn import Wccn, train_wccn, within_scatter

SPEAKERS = np.tile(np.arange(12), 5)
ONE_SOURCE = np.zeros(60, int)

labellings = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 2)), min_size=1, max_size=30).map(np.transpose)


def scatter_about_means(vectors, labels):
    deviations = [vector - vectors[labels == label].mean(axis=0) for vector, label in zip(vectors, labels, strict=True)]
    return sum(np.outer(each, each) for each in deviations)


def eq_7(centred, speakers, sources):
    scatter = sum(np.outer(vector, vector) for vector in centred)
    for source in set(sources):
        for speaker in set(speakers[sources == source]):
            own = centred[(sources == source) & (speakers == speaker)]
            offset = own.mean(axis=0) - centred[sources == source].mean(axis=0)
            scatter -= len(own) * np.outer(offset, offset)  # eq. 6
    return scatter


@pytest.fixture
def vectors(rng):
    return 5 + rng.normal(size=(12, 4))[SPEAKERS] + rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4))


@given(labellings)
def test_eq_7_is_the_within_speaker_scatter_plus_that_of_the_source_means(labels):
    speakers, sources = labels
    centred = np.random.default_rng(0).normal(size=(len(speakers), 3)) + sources[:, None]
    centred -= centred.mean(axis=0)
    found = within_scatter(centred, speakers, sources)
    assert_allclose(found, eq_7(centred, speakers, sources), atol=1e-10)
    source_means = np.array([centred[sources == source].mean(axis=0) for source in sources])
    identity = scatter_about_means(centred, 3 * speakers + sources) + source_means.T @ source_means
    assert_allclose(found, identity, atol=1e-10)


def test_one_source_is_plain_wccn_then_unit_length(vectors):
    wccn, notes = train_wccn(vectors, SPEAKERS, ONE_SOURCE)
    b = np.linalg.cholesky(np.linalg.inv(scatter_about_means(vectors, SPEAKERS) / 12))  # eq. 2
    projected = [b.T @ (vector - vectors.mean(axis=0)) for vector in vectors]
    assert_allclose(wccn.projection, b, atol=1e-9)
    assert_allclose(wccn(vectors), [each / np.linalg.norm(each) for each in projected], atol=1e-9)
    assert not notes


def test_a_speaker_in_two_sources_counts_once_in_each(vectors):
    sources = np.arange(60) // 24 % 2
    wccn, _ = train_wccn(vectors, SPEAKERS, sources)
    within = np.linalg.inv(wccn.projection @ wccn.projection.T)
    assert_allclose(12 * within, eq_7(vectors - vectors.mean(axis=0), SPEAKERS + 12 * sources, sources), atol=1e-8)


def test_source_normalisation_suppresses_a_shift_that_no_speaker_shows(vectors):
    sources, shift = SPEAKERS % 2, np.array([60.0, 0, 0, 0])
    vectors += sources[:, None] * shift
    plain, normalised = (train_wccn(vectors, SPEAKERS, labels)[0] for labels in (ONE_SOURCE, sources))
    assert np.linalg.norm(shift @ normalised.projection) < np.linalg.norm(shift @ plain.projection) / 10


def test_scarce_data_is_shrunk_with_a_note(rng):
    wccn, notes = train_wccn(rng.normal(size=(6, 20)), [0, 0, 1, 1, 2, 3], [0] * 6)
    assert np.linalg.cond(wccn.projection) < 2
    assert "shrunk" in notes[0]


def test_a_constant_dimension_is_floored_with_a_note_and_changes_nothing_else(vectors):
    padded = np.column_stack([vectors, np.full(60, 0.1)])
    (plain, _), (wccn, notes) = (train_wccn(each, SPEAKERS, ONE_SOURCE) for each in (vectors, padded))
    assert_allclose(wccn(padded) @ wccn(padded).T, plain(vectors) @ plain(vectors).T, atol=1e-6)
    assert "floored 1" in notes[0]


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_speakers_whose_vectors_are_copies_leave_the_space_as_it_is(vectors, scale):
    wccn, notes = train_wccn(scale * vectors[SPEAKERS], SPEAKERS, ONE_SOURCE)
    assert np.linalg.cond(wccn.projection) == pytest.approx(1)
    assert "floored 4" in notes[0]


def test_the_mean_itself_maps_to_zero(vectors):
    wccn, _ = train_wccn(vectors, SPEAKERS, ONE_SOURCE)
    assert_allclose(wccn(wccn.mean[None]), 0)


def test_length_normalisation_can_be_left_out_and_a_file_that_does_not_say_has_it(tmp_path):
    arrays, vectors = {"mean": np.ones(2), "projection": np.diag([3.0, 2.0])}, np.array([[2.0, 3.0]])
    save_models(tmp_path, {"off": Wccn(**arrays, length_normalise=False)})
    save_arrays(tmp_path / "silent.npz", "Wccn", arrays)
    assert_allclose(ParameterSet.of_folders(tmp_path).load("off", Wccn)(vectors), [[3, 4]])
    assert_allclose(ParameterSet.of_folders(tmp_path).load("silent", Wccn)(vectors), [[0.6, 0.8]])
