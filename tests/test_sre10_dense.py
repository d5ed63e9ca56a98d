"""Each technique of McLaren et al., worked out again from the stored arrays of a tiny run."""

import numpy as np
import pytest
from in_process import LEAST, call, recipe
from numpy.testing import assert_allclose
from scipy.linalg import orthogonal_procrustes
from tiny_corpus import CONDITIONS, make_corpus

from dense_chain import DenseVectors, stored, tables
from dense_gaussians import log_density, log_ratio
from helpers import made_once, read_columns, read_results, scores_in
from srekit.io.text import read_pairs
from srekit.maths.plda import train_plda
from srekit.maths.subspace import random_subspace
from srekit.report import scatter

TWO_CALLS = CONDITIONS[1]


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    def make(folder):
        corpus = make_corpus("audio", folder.with_name("corpus"))
        recipe("sre10", corpus, folder, *LEAST["sre10"], "--set", "extractor.svd_passes=3")

    return made_once(tmp_path_factory, "sre10-tiny", make)


def ivectors(work, subset, *parts):
    return tables(work / "ivectors" / subset, "ivectors", *parts)


def posterior(loadings, moments):
    """E[w] and E[w w'] of one utterance."""
    covariance = np.linalg.inv(np.eye(6) + np.einsum("c,cdr,cds->rs", moments[:, 0], loadings, loadings))
    mean = covariance @ np.einsum("cdr,cd->r", loadings, moments[:, 1:])
    return mean, covariance + np.outer(mean, mean)


@pytest.mark.parametrize("subset", ["pooled", "f"])
def test_t_is_three_passes_of_svd_and_three_steps_of_em_and_i_vectors_are_posterior_means(work, subset):
    train, test = (tables(work / "statistics" / subset, "stats", part) for part in ("train", "test"))
    assert {key[0] for key in train} == ({"f", "m"} if subset == "pooled" else {"f"})
    moments = np.array(list(train.values()))
    counts, basis = moments[:, :, :1], random_subspace(4, 4, 6, 1, np.random.default_rng(0)).matrix
    scaled = (moments[:, :, 1:] / np.sqrt(counts + 1)).reshape(len(moments), 16).astype(float)
    scatter, basis = scaled.T @ scaled, np.linalg.qr(basis)[0]
    for _ in range(2):
        basis = np.linalg.qr(scatter @ basis - np.linalg.eigvalsh(basis.T @ scatter @ basis)[0] / 2 * basis)[0]
    factor = scatter @ basis @ np.linalg.cholesky(np.linalg.inv(basis.T @ scatter @ basis))
    loadings = factor.reshape(4, 4, 6) / np.sqrt((counts**2 / (counts + 1)).sum(axis=0))[:, :, None]
    for _ in range(3):
        means, squares = map(np.array, zip(*(posterior(loadings, each) for each in moments), strict=True))
        weighted = np.einsum("uc,urs->crs", moments[:, :, 0], squares)
        loadings = np.einsum("ucd,ur->cdr", moments[:, :, 1:], means) @ np.linalg.inv(weighted)
        loadings = loadings @ np.linalg.cholesky(squares.mean(axis=0))
    found = stored(work / "extractor" / subset / "extractor.npz").loadings
    rotation = orthogonal_procrustes(loadings.reshape(16, 6), found.reshape(16, 6))[0]  # which the model leaves free
    assert_allclose(found, loadings := loadings @ rotation, atol=1e-3)
    for key, vector in ivectors(work, subset, "test").items():
        assert_allclose(vector, posterior(loadings, test[key])[0], atol=2e-3)


@pytest.mark.parametrize(
    ("system", "subset", "by_gender", "by_source"),
    [
        ("wccn-gi", "pooled", False, False),
        ("gn-wccn-gi", "pooled", True, False),
        ("sn-wccn-gi", "pooled", False, True),
        ("gsn-wccn-gi", "pooled", True, True),
        ("sn-wccn-gd", "m", False, True),
    ],
)
def test_wccn_whitens_the_scatter_within_speakers_and_between_its_sources(work, system, subset, by_gender, by_source):
    speakers, channels = (read_pairs(work / "lists/train" / name) for name in ("utt2spk", "utt2source"))
    table, wccn = ivectors(work, subset, "train"), stored(work / "backend" / system / subset / "wccn.npz")
    vectors, sources = (
        np.array(list(table.values())),
        {key: key[0] * by_gender + channels[key] * by_source for key in table},
    )
    assert_allclose(wccn.mean, vectors.mean(axis=0), atol=1e-8)
    centred = vectors - wccn.mean

    def class_means(labels):
        return np.array([centred[np.array(labels) == label].mean(axis=0) for label in labels])

    source_means = class_means(list(sources.values()))
    deviations = centred - class_means([speakers[key] + sources[key] for key in table])
    within = (deviations.T @ deviations + source_means.T @ source_means) / len({speakers[key] for key in table})
    assert_allclose(wccn.projection.T @ within @ wccn.projection, np.eye(len(within)), atol=1e-8)


@pytest.mark.parametrize(("system", "name", "genders"), [("wccn-gi", "plda", "fm"), ("wccn-gmix", "plda.m", "m")])
def test_plda_is_trained_on_its_speakers_and_em_raises_their_likelihood(work, system, name, genders):
    folder, table = work / "backend" / system / "pooled", ivectors(work, "pooled", "train")
    keys = [key for key in table if key[0] in genders]
    vectors, speakers = DenseVectors(folder).enrol([table[key] for key in keys]), np.array([key[:3] for key in keys])
    start, end = (train_plda(vectors, speakers.tolist(), 3, 3, iterations)[0] for iterations in (0, 20))
    before, after, found = (
        sum(log_density(plda, vectors[speakers == each]) for each in set(speakers))
        for plda in (start, end, stored(folder / f"{name}.npz"))
    )
    assert found == pytest.approx(after, abs=1e-4)
    assert found > before + 0.5


@pytest.mark.parametrize("system", ["wccn-gd", "gsn-wccn-gi", "wccn-gmix", "wccn-gmix-oracle"])
def test_scores_equal_dense_gaussians(work, system):
    members, trials = read_pairs(work / "lists/enroll/spk2utt"), read_columns(work / "scores" / system / TWO_CALLS)
    for gender in "fm":
        subset = gender if system == "wccn-gd" else "pooled"
        folder, table = work / "backend" / system / subset, ivectors(work, subset, "enroll", "test")
        dense, own = DenseVectors(folder), [row for row in trials if row[0].startswith(gender)]
        assert len(own) == 32
        for model, test, score in own[::3]:
            speaker = dense.enrol([table[key] for key in members[model].split()])
            if "oracle" in system:  # by eq. 5, half the non-targets would have been of the other gender
                expected = np.log(2) + log_ratio(
                    stored(folder / f"plda.{gender}.npz"), speaker, dense.enrol([table[test]])
                )
            else:
                expected = dense.score(speaker, table[test])
            assert float(score) == pytest.approx(expected, abs=1e-5)


def test_the_gender_classifier_is_unsure_enough_to_matter_and_better_than_chance(work):
    mixed, oracle = (scores_in(work / "scores" / system / TWO_CALLS) for system in ("wccn-gmix", "wccn-gmix-oracle"))
    assert np.abs(mixed - oracle).max() > 0.1
    dense, table = DenseVectors(work / "backend/wccn-gmix/pooled"), ivectors(work, "pooled", "enroll", "test")
    female, male = ([log_density(plda, dense.enrol([each])) for each in table.values()] for plda in dense.pldas)
    odds, is_male = np.subtract(male, female), np.array([key.startswith("m") for key in table])
    rates = [(np.mean(odds[is_male] < each), np.mean(odds[~is_male] >= each)) for each in odds]
    eer = 100 * min(map(max, rates))
    assert float(read_results(work)["wccn-gmix", TWO_CALLS]["gender_eer"]) == pytest.approx(eer, abs=2.5)


def test_figure_1_shows_the_training_vectors_after_wccn_and_after_gsn_wccn(work, tmp_path, monkeypatch):
    figures = []
    monkeypatch.setattr(scatter.Figure, "savefig", lambda figure, path, **_: (figures.append(figure), path.touch()))
    train = work / "ivectors/pooled/train"
    panels = [
        ["--panel", f"after {name.upper()}", train, work / f"backend/{name}-gi/pooled"] for name in ("wccn", "gsn-wccn")
    ]
    said, error = call("steps/11_figure.py", work / "lists", tmp_path, *panels[0], *panels[1])
    assert not error, said
    table, sources = ivectors(work, "pooled", "train"), read_pairs(work / "lists/train/utt2source")
    groups = np.array([f"{'female' if key[0] == 'f' else 'male'}, {sources[key]}" for key in table])
    names = [text.get_text() for text in figures[0].legends[0].get_texts()]
    assert names == sorted(set(groups))
    for axes, system in zip(figures[0].axes, ["wccn", "gsn-wccn"], strict=True):
        assert axes.get_title() == f"after {system.upper()}"
        vectors = DenseVectors(work / "backend" / f"{system}-gi/pooled").enrol(list(table.values()))
        left, spreads, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
        for name, points in zip(names, axes.collections, strict=True):
            expected = np.abs(left * spreads)[groups == name, :2]  # an axis may point either way
            assert_allclose(np.sort(np.abs(points.get_offsets()), axis=0), np.sort(expected, axis=0), atol=1e-6)
