"""LDA, shrinkage, cosine scoring and s-norm, against their definitions."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from scorers import batch_of, chain_of, with_cohorts
from srekit.maths.plda import shrink, train_plda
from srekit.maths.wccn import add_lda, train_wccn
from srekit.parts.cosine import CosineBackend


@pytest.fixture
def data(rng):
    speakers = np.repeat(np.arange(30), 4)
    sources = speakers % 2
    vectors = (
        rng.normal(size=(30, 6))[speakers] + rng.normal(size=(120, 6)) @ rng.normal(size=(6, 6)) + 5 * sources[:, None]
    )
    return vectors, list(speakers), list(sources)


@pytest.mark.parametrize("by_source", [False, True], ids=["LDA", "SN-LDA"])
def test_lda_solves_the_generalised_eigenproblem(data, by_source):
    vectors, speakers, sources = data
    sources = sources if by_source else [0] * len(vectors)
    centred, between = vectors - vectors.mean(axis=0), np.zeros((6, 6))
    for speaker in set(speakers):
        own = np.array(speakers) == speaker
        offset = centred[own].mean(axis=0) - centred[np.array(sources) == sources[own.argmax()]].mean(axis=0)
        between += own.sum() * np.outer(offset, offset)
    expected = scipy.linalg.eigh(between, (centred.T @ centred - between) / 30)[1][:, ::-1][:, :3]
    found = add_lda(train_wccn(vectors, speakers, sources)[0], vectors, speakers, sources, 3).projection
    assert_allclose(np.abs(found), np.abs(expected), atol=1e-8)


def test_full_wccn_shrinkage_leaves_directions_alone(data):
    vectors = data[0]
    centred = vectors - vectors.mean(axis=0)
    assert_allclose(train_wccn(*data, shrinkage=1)[0](vectors), centred / np.linalg.norm(centred, axis=1)[:, None])


def test_plda_shrinkage_mixes_each_covariance_with_its_mean_level(data):
    plda, _ = train_plda(data[0], data[1], 2, 2, 3)
    shrunk = shrink(plda, 0.3)
    for old, new in ((plda.within, shrunk.within), (plda.speaker @ plda.speaker.T, shrunk.speaker @ shrunk.speaker.T)):
        assert_allclose(new, 0.7 * old + 0.3 * np.trace(old) / 6 * np.eye(6), atol=1e-10)


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def standardised(score, impostors, closest):
    kept = sorted(impostors)[-closest:]
    return (score - np.mean(kept)) / np.std(kept)


@pytest.mark.parametrize(("method", "kept"), [("s", 20), ("as", 5)])
def test_symmetric_norm_of_cosine_scores(rng, monkeypatch, method, kept):
    monkeypatch.setattr("srekit.chain.BLOCK_SCORES", 30)
    enrolment, tests, cohort = rng.normal(size=(3, 4)), rng.normal(size=(4, 4)), rng.normal(size=(20, 4))
    models = [sum(each / np.linalg.norm(each) for each in enrolment[[0, 2]]), enrolment[1]]
    model_index, test_index = np.indices((2, 4)).reshape(2, -1)
    raw = np.array([cosine(models[m], tests[t]) for m, t in zip(model_index, test_index, strict=True)])
    z, t = (
        np.array([[cosine(vector, impostor) for impostor in cohort] for vector in side]) for side in (models, tests)
    )
    expected = [
        (standardised(score, z[model], kept) + standardised(score, t[test], kept)) / 2
        for score, model, test in zip(raw, model_index, test_index, strict=True)
    ]
    chain = chain_of(CosineBackend)
    enrolled, tested = batch_of([chain.enrol(enrolment[[0, 2]]), chain.enrol(enrolment[[1]])]), batch_of(tests)
    assert_allclose(chain.raw_scores(enrolled, tested, model_index, test_index), raw)
    chain = with_cohorts(chain, cohort, score_norm=method, closest=5)
    assert_allclose(chain.score(enrolled, tested, model_index, test_index), expected)
