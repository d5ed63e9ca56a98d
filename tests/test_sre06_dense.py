"""Each technique of Kenny and Yin, worked out again from the stored arrays of a tiny run."""

import json
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from in_process import LEAST, recipe
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm
from tiny_corpus import CONDITIONS, MICROPHONES, make_corpus

from dense_chain import (
    DenseChain,
    DenseJfa,
    DenseVectors,
    alignment,
    cohort,
    fitted_weights,
    jfa_log_likelihood,
    log_densities,
    stage_scores,
    stored,
    tables,
)
from helpers import (
    ancestors,
    calibration_weights,
    made_once,
    overrides,
    read_columns,
    read_results,
    scores_by_trial,
    scores_in,
    utterances_given,
)
from srekit.data.folder import read_lists
from srekit.io.text import read_pairs
from srekit.maths.jfa_training import INITIAL_DIAGONAL

CORE, TWO_CALLS, MICROPHONE = CONDITIONS
SYSTEMS = ["crim1", "crim2", "crim3", "crim3-adapt"]
SETS = {"calibration1": "crim1", "calibration2": "crim2"}  # and the system under whose name each is scored
THRESHOLD = 1  # the tiny evaluation has no score that reaches a threshold chosen by `auto`
CRIM3 = "speaker_factors: 0, enrolment: recursive, score_norm: z, cohort_size: 10, lead_corpus_share: 1"
SETTINGS = overrides(
    *["systems.plda={type: gd, scoring: plda}", "extractor.dimension=6", "extractor.iterations=3"],
    *["backend.share_extractors=false", "backend.refit=false", "backend.adaptation_confidence=0"],
    f"systems.eager={{{CRIM3}, adapt: true, adaptation_threshold: {THRESHOLD}, calibration: []}}",
)


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    def make(folder):
        recipe("sre06", make_corpus("stereo", folder.with_name("corpus")), folder, *LEAST["sre06"], *SETTINGS)

    return made_once(tmp_path_factory, "sre06-tiny", make)


def statistics(work, subset, *parts):
    return tables(work / "statistics" / subset, "stats", *parts)


def speakers_of(work, table, source="tel"):
    """The training recordings in a table whose source starts so, by speaker."""
    members = read_pairs(work / "lists/train/spk2utt").values()
    groups = [[table[key] for key in keys.split() if key in table and f"-{source}" in key] for keys in members]
    return list(filter(None, groups))


def changed(jfa, **arrays):
    return SimpleNamespace(**vars(jfa) | arrays)


def test_warping_leaves_each_cepstrum_its_order_and_a_normal_distribution(work):
    features, cepstra = (tables(work / "features", name, "test") for name in ("feats", "cepstra"))
    for key, frames in cepstra.items():
        ranks = frames.argsort(axis=0).argsort(axis=0)
        assert_allclose(features[key], norm.ppf((ranks + 0.5) / len(frames)), atol=1e-5)


def test_a_test_is_given_to_the_microphone_whose_identifier_fits_it_best(work):
    cepstra, right = tables(work / "features", "cepstra", "test"), 0
    for gender in "fm":
        identifiers = [stored(work / "splice" / gender / f"models/identifier{number}.npz") for number in (0, 1)]
        for key, name in read_pairs(work / "splice" / gender / "test/utt2microphone").items():
            frames = cepstra[key] - [cepstra[key][:, 0].mean(), 0, 0, 0]
            fits = [logsumexp(log_densities(each, frames), axis=1).sum() for each in identifiers]
            assert name == MICROPHONES[np.argmax(fits)]
            right += key.endswith(name)
    assert right > 8  # of 16


@pytest.mark.parametrize("number", [0, 1])
def test_splice_adds_what_the_stereo_pairs_differ_by_in_each_region(work, number):
    microphone = MICROPHONES[number]
    regions, features = (
        stored(work / f"splice/f/models/splice{number}.npz"),
        tables(work / "features", "feats", "train"),
    )
    speech, sides = tables(work / "features", "vad", "train"), ([], [])
    for pair in read_pairs(work / "lists/train/stereo").items():
        if pair[0].startswith("f") and pair[0].endswith(microphone):
            for side, key in zip(sides, pair, strict=True):
                side.extend(features[key][(speech[pair[0]] * speech[pair[1]])[speech[key] > 0] > 0])
    heard, sent = map(np.array, sides)
    shares = alignment(regions, heard)
    corrections = shares.T @ (sent - heard) / (shares.sum(axis=0)[:, None] + 1)
    assert np.abs(corrections).max() > 0.005

    tests, mapped = tables(work / "features", "feats", "test"), tables(work / "splice/f", "feats", "test")
    keys = [key for key, name in read_pairs(work / "splice/f/test/utt2microphone").items() if name == microphone]
    assert keys
    for key in keys:
        assert_allclose(mapped[key], tests[key] + alignment(regions, tests[key]) @ corrections, atol=1e-4)


@pytest.mark.parametrize(
    ("folder", "part", "order"), [("features", "train", 2), ("features", "test", 1), ("splice/f", "test-spliced", 1)]
)
def test_the_statistics_are_of_the_features_and_on_microphones_of_the_mapped_ones(work, folder, part, order):
    ubm, features = stored(work / "ubm/f/ubm.npz"), tables(work / folder, "feats", part.removesuffix("-spliced"))
    for key, moments in statistics(work, "f", part).items():
        shares, white = alignment(ubm, features[key]), (features[key][:, None] - ubm.means) / np.sqrt(ubm.variances)
        sums = (np.einsum("tc,tcd->cd", shares, white**power) for power in range(1, order + 1))
        assert_allclose(moments, np.column_stack([shares.sum(axis=0), *sums]), atol=1e-3)


@pytest.mark.parametrize("name", ["speaker", "channel"])
def test_v_and_u_explain_the_training_speakers_and_other_loadings_of_their_size_do_not(work, rng, name):
    jfa, speakers = stored(work / "backend/crim1/f/jfa.npz"), speakers_of(work, statistics(work, "f", "train"))
    loadings = getattr(jfa, name)
    others = [rng.permutation(loadings.ravel()).reshape(loadings.shape) for _ in range(5)]
    trained, absent, *shuffled = (
        jfa_log_likelihood(changed(jfa, **{name: each}), speakers) for each in [loadings, 0 * loadings, *others]
    )
    assert trained > absent + 2
    assert np.median(shuffled) < absent


@pytest.mark.parametrize("system", ["crim1", "crim3"])
def test_d_is_trained_to_the_speakers_that_v_leaves_unexplained(work, system):
    jfa = stored(work / "backend" / system / "f/jfa.npz")
    speakers = speakers_of(work, statistics(work, "f", "train"))
    assert np.abs(jfa.diagonal - INITIAL_DIAGONAL).min() > 0.01
    assert jfa.diagonal.min() > 0.02
    if system == "crim3":  # which has no v, so that d is fitted to these very speakers
        fits = [jfa_log_likelihood(changed(jfa, diagonal=scale * jfa.diagonal), speakers) for scale in (0.5, 1, 2)]
        assert np.argmax(fits) == 1


@pytest.mark.parametrize("system", ["crim1", "crim3"])
def test_u_and_sigma_alone_are_retrained_and_each_fits_the_stereo_pairs_better(work, system):
    telephone, microphone = (stored(work / "backend" / system / name / "jfa.npz") for name in ("f", "f-mic"))
    spliced, twins = statistics(work, "f", "train-spliced"), read_pairs(work / "lists/train/stereo")
    calls = statistics(work, "f", "train")
    speakers = speakers_of(work, spliced | {twins[key]: calls[twins[key]] for key in spliced}, "")
    for name in ("mean", "speaker", "diagonal"):
        assert_allclose(getattr(microphone, name), getattr(telephone, name), atol=1e-5)
    for name in ("channel", "variances"):
        undone = changed(microphone, **{name: getattr(telephone, name)})
        assert jfa_log_likelihood(microphone, speakers) > jfa_log_likelihood(undone, speakers) + 2, name


def dense_chain(work, system, subset, on_microphone=False):
    """The chain, and the table of everything that it is given."""
    backend, cohorts = work / "backend" / system, work / "enrolment" / system / "cohort"
    tested, spliced = (f"{subset}-mic", "-spliced") if on_microphone else (subset, "")
    if system == "plda":
        dense, source = DenseVectors(backend / subset), (work / "ivectors" / subset, "ivectors")
    else:
        dense = DenseJfa(backend / subset, backend / tested, recursive=system == "crim3", relative=True)
        source = (work / "statistics" / subset, "stats")
    z_cohort = cohort(cohorts / tested / "znorm.npz", tables(*source, f"train{spliced}"))
    t_cohort = cohort(cohorts / subset / "tnorm.npz", tables(*source, "train"))
    assert (len(z_cohort), len(t_cohort)) == ((10, 0) if system == "crim3" else (12, 12))
    return DenseChain(dense, "z" if system == "crim3" else "zt", z_cohort, t_cohort), source


@pytest.mark.parametrize(
    ("system", "condition", "gender"),
    [
        ("crim1", TWO_CALLS, "m"),
        ("crim1", MICROPHONE, "f"),
        ("crim3", TWO_CALLS, "f"),
        ("crim3", MICROPHONE, "m"),
        ("plda", MICROPHONE, "f"),
    ],
)
def test_final_scores_follow_from_the_statistics(work, system, condition, gender):
    chain, source = dense_chain(work, system, gender, condition == MICROPHONE)
    table = tables(*source, "enroll", "test-spliced" if condition == MICROPHONE else "test")
    slope, offset = calibration_weights(work, system)[condition][gender]
    members = read_pairs(work / "lists/enroll/spk2utt")
    trials = [row for row in read_columns(work / "scores" / system / condition) if row[0].startswith(gender)]
    for model, test, score in trials[::9]:
        speaker = chain.backend.enrol([table[key] for key in members[model].split()])
        assert float(score) == pytest.approx(slope * chain.score(speaker, table[test]) + offset, abs=2e-3)
    assert read_results(work)[system, condition]["note"] == "ok"


def adapted(chain, table, members, pairs, threshold):
    scores = {}
    for model in dict.fromkeys(model for model, _ in pairs):
        own, speaker = [pair for pair in pairs if pair[0] == model], [table[key] for key in members[model]]
        found = chain.adapted_scores(chain.backend.enrol(speaker), [table[test] for _, test in own], threshold)
        scores.update(zip(own, found, strict=True))
    return np.array([scores[pair] for pair in pairs])


def members_of(work, trial_set):
    return json.loads((work / "protocol" / trial_set / "protocol.json").read_text())["models"]


def min_dcf(scores, is_target):
    accepted = scores >= np.append(scores, np.inf)[:, None]
    return np.min(1 - accepted[:, is_target].mean(axis=1) + 9.9 * accepted[:, ~is_target].mean(axis=1))


def test_adaptation_takes_the_threshold_with_the_lowest_cost_on_the_calibration_set(work):
    spreads = []
    for gender, condition in product("fm", [CORE, TWO_CALLS]):
        trial_set = f"calibration1/{gender}"
        chain, source = dense_chain(work, "crim3", f"{gender}-without-calibration1")
        table, members = tables(*source, "train", f"excerpts-calibration1-{gender}"), members_of(work, trial_set)
        _, labels = stage_scores(work, f"raw/crim3/{trial_set}", trial_set, condition)
        slope, offset = fitted_weights(work, ["raw/crim3"], trial_set, condition)
        candidates, is_target = (np.log(9.9) * np.arange(1, 4) - offset) / slope, np.array(list(labels.values()))
        scores = [adapted(chain, table, members, list(labels), each) for each in candidates]
        costs = [min_dcf(each, is_target) for each in scores]
        used = json.loads((work / "adapted/crim3-adapt/evaluation" / gender / "thresholds.json").read_text())[condition]
        assert used == pytest.approx(candidates[np.argmin(costs)])
        kept, _ = stage_scores(work, f"adapted/crim3-adapt/{trial_set}", trial_set, condition)
        assert_allclose(list(kept.values()), scores[np.argmin(costs)], atol=2e-3)
        spreads.append(np.ptp(costs))
    assert max(spreads) > 0.01


def test_a_model_takes_in_each_test_that_it_accepts_and_is_z_normed_afresh(work):
    for gender, condition in {"f": CORE, "m": TWO_CALLS}.items():
        trial_set, (chain, source) = f"evaluation/{gender}", dense_chain(work, "crim3", gender)
        static, _ = stage_scores(work, f"raw/crim3/{trial_set}", trial_set, condition)
        table, members = tables(*source, "enroll", "test"), members_of(work, trial_set)
        expected = adapted(chain, table, members, list(static), THRESHOLD)
        assert np.sum(np.abs(expected - list(static.values())) > 0.01) > 3
        final = scores_by_trial(work / "scores/eager" / condition)
        assert_allclose([final[pair] for pair in static], expected, atol=2e-3)


@pytest.mark.parametrize("gender", "fm")
def test_crim1_takes_the_first_sets_weights_and_crim2_the_mean_of_both(work, gender):
    fitted = [fitted_weights(work, [f"raw/{system}"], f"{name}/{gender}", CORE) for name, system in SETS.items()]
    assert np.abs(fitted[0] - fitted[1]).max() > 0.01
    normalised, _ = stage_scores(work, f"raw/crim1/evaluation/{gender}", f"evaluation/{gender}", CORE)
    for system, (slope, offset) in {"crim1": fitted[0], "crim2": np.mean(fitted, axis=0)}.items():
        final = scores_by_trial(work / "scores" / system / CORE)
        expected = [slope * score + offset for score in normalised.values()]
        assert_allclose([final[pair] for pair in normalised], expected, atol=1e-4)


def test_decisions_are_in_trial_order_and_accept_from_ln_9_9(work):
    near = []
    for system, condition in product(SYSTEMS, CONDITIONS):
        trials = read_columns(work / "lists/trials" / condition)
        margins = scores_in(work / "scores" / system / condition) - np.log(9.9)
        labels = np.where(margins >= 0, "target", "nontarget")
        expected = [[*row[:2], label] for row, label in zip(trials, labels, strict=True)]
        assert read_columns(work / "decisions" / system / condition) == expected
        near.extend(margins[np.abs(margins) < 0.3])
    assert set(np.sign(near)) == {-1, 1}


@pytest.mark.parametrize(("trial_set", "gender"), list(product(["evaluation", *SETS], "fm")))
def test_no_speaker_of_a_trial_reaches_what_scores_it(work, trial_set, gender):
    """The log has each command, with the file of the very utterances that it was to train on."""
    lists = read_lists(work / "lists")
    system = SETS.get(trial_set, "crim1")
    name, subset = f"{trial_set}/{gender}", gender if trial_set == "evaluation" else f"{gender}-without-{trial_set}"
    pairs, _ = stage_scores(work, f"raw/{system}/{name}", name, CORE)
    heard = {key[:3] for keys in members_of(work, name).values() for key in keys} | {test[:3] for _, test in pairs}
    assert len(heard) == (4 if trial_set == "evaluation" else 5)

    others = [each for each in lists.parts["train"].values() if each.gender == gender and each.speaker not in heard]
    calls, stereo = ([each for each in others if (each.source == "tel") == wanted] for wanted in (True, False))
    both_sides = [*stereo, *(each for each in others if each.id in lists.stereo.values())]
    trained_on = {
        f"ubm/{subset}": calls,
        f"splice/{subset}/models": stereo,
        f"backend/{system}/{subset}": calls,
        f"backend/{system}/{subset}-mic": both_sides,
    }
    behind = ancestors(work, f"raw/{system}/{name}-mic")
    assert {output for output in behind if output.startswith(("ubm", "backend")) or "models" in output} == {*trained_on}
    for output, utterances in trained_on.items():
        assert sorted(utterances_given(work, output)) == sorted(each.id for each in utterances), output
    for file in (f"{subset}/znorm.npz", f"{subset}/tnorm.npz", f"{subset}-mic/znorm.npz"):
        assert set(stored(work / f"enrolment/{system}/cohort" / file).utterances) < {each.id for each in others}
