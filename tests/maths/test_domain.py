"""Adaptation without labels, against planted shifts and against Kaldi."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dense_gaussians import covariances, random_plda
from srekit.io.kaldi_models import write_plda
from srekit.maths import domain
from srekit.maths.jfa import Jfa
from srekit.parts.jfa import JfaBackend, JfaScoring


def test_a_shared_shift_is_found_and_the_speakers_own_voices_are_not(rng):
    speakers, voices = np.arange(10).repeat(4), rng.normal(size=(10, 400)).repeat(4, axis=0)
    vectors, shift = voices + 0.5 * rng.normal(size=voices.shape), rng.normal(size=400)
    assert np.linalg.norm(domain.vector_shift(vectors, speakers)) < 0.2 * np.linalg.norm(vectors.mean(axis=0))
    assert np.linalg.norm(domain.vector_shift(vectors + shift, speakers) - shift) < 0.4 * np.linalg.norm(shift)
    assert not domain.vector_shift(vectors[:4] + shift, speakers[:4]).any()


@given(st.integers(0, 1000), st.integers(2, 6))
def test_the_shift_has_the_energy_that_pairs_of_speakers_share(seed, count):
    means = np.random.default_rng(seed).normal(0.5, size=(count, 7))
    shared = np.mean([means[one] @ means[other] for one in range(count) for other in range(one)])
    assert domain.vector_shift(means, range(count)) @ means.mean(axis=0) == pytest.approx(max(shared, 0))


def test_centred_jfa_scores_shifted_speech_as_it_scored_the_original(rng):
    shape, shift = (4, 3), 2 * rng.normal(size=(4, 3))
    loadings = rng.normal(size=(*shape, 2)), np.full(shape, 0.5), 0.2 * rng.normal(size=(*shape, 2))
    old = JfaBackend(JfaScoring(), Jfa(rng.normal(size=shape), *loadings, rng.uniform(0.5, 2, shape)))
    counts, voices = rng.uniform(20, 60, (600, 4, 1)), old.parameters.mean + 0.5 * rng.normal(size=(600, *shape))
    clean, shifted = (np.concatenate([counts, counts * each], axis=2, dtype="f") for each in (voices, voices + shift))
    new = JfaBackend(JfaScoring(), old.adapt(list(shifted), list(map(str, range(600)))))
    np.testing.assert_allclose(new.parameters.mean - old.parameters.mean, shift, atol=0.1)

    def scores(backend, recordings):
        models = backend.prepare_models([backend.enrol([each]) for each in recordings[:3]])
        return backend.score(models, backend.prepare_tests(recordings[3:6]), *np.indices((3, 3)))

    carried = JfaBackend.shift(clean, old.parameters, new.parameters)
    np.testing.assert_allclose(scores(new, carried), scores(old, clean), atol=1e-4)


def kaldi_covariances(text):
    _, transform, psi = (each.split("]")[0].split() for each in text.split("[")[1:])
    inverse = np.linalg.inv(np.array(transform, float).reshape(len(psi), -1))
    return inverse * np.array(psi, float) @ inverse.T, inverse @ inverse.T


def test_plda_adapts_as_kaldis_does(kaldi, rng, tmp_path):
    plda, count, dim = random_plda(rng), 15, 5
    vectors = rng.normal(size=(count, dim)) * [6, 4, 1, 1, 0.2]
    vectors += plda.mean - vectors.mean(axis=0)
    write_plda(tmp_path / "plda", plda)
    lines = [f"u{row} [ {' '.join(map(str, each * np.sqrt(dim)))} ]\n" for row, each in enumerate(vectors)]
    (tmp_path / "vectors").write_text("".join(lines))
    trust = count / (count + dim)
    scales = f"--within-covar-scale={0.75 * trust}", f"--between-covar-scale={0.25 * trust}"
    kaldi(
        "ivector-adapt-plda", "--binary=false", *scales, tmp_path / "plda", f"ark:{tmp_path}/vectors", tmp_path / "new"
    )
    ours = covariances(domain.adapt_plda(plda, vectors, range(count)))
    assert not np.allclose(ours, covariances(plda), atol=1)
    np.testing.assert_allclose(np.array(kaldi_covariances((tmp_path / "new").read_text())) / dim, ours, atol=1e-3)


def test_plda_takes_up_planted_variance_and_no_other(rng):
    plda, direction = random_plda(rng), rng.normal(size=5)
    between, within = covariances(plda)
    vectors = rng.multivariate_normal(plda.mean + 3, between + within + 4 * np.outer(direction, direction), 50_000)
    adapted = domain.adapt_plda(plda, vectors, range(len(vectors)))
    planted = between + np.outer(direction, direction), within + 3 * np.outer(direction, direction)
    np.testing.assert_allclose(covariances(adapted), planted, atol=0.2)
    np.testing.assert_allclose(adapted.mean, plda.mean + 3, atol=0.1)
