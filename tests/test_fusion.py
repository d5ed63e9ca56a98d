"""The fusion recipe from audio to its table."""

import json
import shutil

import numpy as np
import pytest
from in_process import LEAST, recipe

from dense_chain import stage_scores
from helpers import (
    ANY_SOURCE,
    TINY,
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
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.io.text import read_pairs, write_pairs
from srekit.verify import Verifier

COSINE = overrides("systems.cosine={type: gi, scoring: cosine, score_norm: s, lda_dimension: 6, normalise: [source]}")


@pytest.fixture(scope="module")
def work(tmp_path_factory, sre10_corpus):
    def make(folder):
        plain = overrides(ANY_SOURCE, "backend.calibrate_durations=false")  # tests/reuse has these
        recipe("fusion", sre10_corpus, folder, *TINY["fusion"], *COSINE, *plain, "--systems", "fusion,cosine")

    return made_once(tmp_path_factory, "fusion-work", make)


def protocol(work, trial_set):
    return json.loads((work / "protocol" / trial_set / "protocol.json").read_text())


def test_every_system_has_the_cllr_of_its_scores(work):
    rows = [row for (_, condition), row in read_results(work).items() if condition == "tel-tel"]
    assert [row["system"] for row in rows] == ["fusion", "jfa", "ivector", "cosine"]
    is_target = np.array([label == "target" for *_, label in read_columns(work / "lists/trials/tel-tel")])
    for row in rows:
        llrs = scores_in(work / "scores" / row["system"] / "tel-tel")
        nats = np.logaddexp(0, -llrs[is_target]).mean() + np.logaddexp(0, llrs[~is_target]).mean()
        assert (row["note"], float(row["cllr"])) == ("ok", pytest.approx(nats / np.log(4), abs=1e-4))


def test_a_condition_is_not_calibrated_across_sources_by_speakers_with_one_each(work):
    rows = {condition: row for (system, condition), row in read_results(work).items() if system == "fusion"}
    crossing = rows.pop("int-tel")
    assert crossing["note"] == "not calibrated: calibration1/f has too few target trials from mic to tel"
    assert crossing["eer"] != "NA"
    assert crossing["cllr"] == crossing["act_dcf06"] == "NA"
    assert {row["note"] for row in rows.values()} == {"ok"}
    assert {path.name for path in work.glob("decisions/fusion/*-*")} == rows.keys()


def test_calibration_trials_cross_sources_where_the_speakers_do(sre10_corpus, tmp_path):
    corpus, work = shutil.copytree(sre10_corpus, tmp_path / "corpus"), tmp_path / "work"
    sources = {key: ("mic", "tel")[number % 2] for number, key in enumerate(read_pairs(corpus / "train/utt2source"))}
    write_pairs(corpus / "train/utt2source", sources.items())
    recipe("fusion", corpus, work, *LEAST["fusion"], "--systems", "jfa", "--stop-stage", 4)
    derived, trials = protocol(work, "calibration1/f"), read_columns(work / "protocol/calibration1/f/trials/int-tel")
    assert "int-tel" not in derived["too_easy"]
    assert {sources[key.partition("@")[0]] for model, *_ in trials for key in derived["models"][model]} == {"mic"}
    assert {sources[test.partition("@")[0]] for _, test, _ in trials} == {"tel"}


def test_the_fusion_is_a_weighted_sum_of_its_members(work):
    fused, by_gender = scores_by_trial(work / "scores/fusion/tel-tel"), calibration_weights(work, "fusion")
    for gender in "fm":
        trial_set, weights = f"evaluation/{gender}", by_gender["tel-tel"][gender]
        jfa, ivector = (
            stage_scores(work, f"raw/{name}/{trial_set}", trial_set, "tel-tel")[0] for name in ("jfa", "ivector")
        )
        expected = [np.dot(weights, [jfa[trial], ivector[trial], 1]) for trial in jfa]
        assert [fused[trial] for trial in jfa] == pytest.approx(expected, abs=1e-4)


def test_the_i_vectors_of_calibration_trials_come_from_models_without_their_speakers(work):
    speakers, subset = read_pairs(work / "lists/train/utt2spk"), "pooled-without-calibration1"
    tests = [test for gender in "fm" for test in protocol(work, f"calibration1/{gender}")["tests"]]
    held_out = {speakers[test.partition("@")[0]] for test in tests}
    assert len(held_out) == 16
    others = [each.id for each in read_lists(work / "lists").role("subspace") if each.speaker not in held_out]
    assert utterances_given(work, f"extractor/{subset}") == others
    behind = ancestors(work, "raw/ivector/calibration1/f")
    assert [name for name in behind if name.startswith("extractor/")] == [f"extractor/{subset}"]


@pytest.mark.parametrize("system", ["fusion", "cosine"])
def test_a_moved_system_gives_the_recipes_scores(work, tmp_path, system):
    moved = shutil.copytree(work, tmp_path / "moved")
    verifier = Verifier(moved, system, "int-mic")
    lists, trials = read_lists(work / "lists"), read_columns(work / "scores" / system / "int-mic")
    models = by_speaker(lists.parts["enroll"].values())
    for model, test, score in (trials[0], trials[-1]):
        files, gender = [each.audio for each in models[model]], models[model][0].gender
        assert verifier.score(files, lists.parts["test"][test].audio, gender, raw=True) == pytest.approx(
            float(score), abs=5e-3
        )
