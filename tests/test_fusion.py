"""The fusion recipe from audio to its table."""

import shutil

import numpy as np
import pytest

from helpers import TINY, made_once, overrides, read_results, run
from srekit.crim.protocol import Protocol
from srekit.data.folder import read_lists
from srekit.data.held_out import held_out_speakers, training_utterances
from srekit.io.text import read_pairs, write_pairs
from srekit.runner.products import Product
from srekit.verify import Verifier
from test_verify import some_trials


@pytest.fixture(scope="module")
def work(tmp_path_factory, sre10_corpus):
    def make(folder):
        more = overrides(
            "systems.cosine={type: gi, scoring: cosine, score_norm: s, lda_dimension: 6, normalise: [source]}"
        )
        run(
            "egs/fusion/run.sh",
            "--corpus",
            sre10_corpus,
            "--work",
            folder,
            *TINY["fusion"],
            *more,
            "--systems",
            "fusion,cosine",
        )

    return made_once(tmp_path_factory, "fusion-work", make)


def test_every_system_is_calibrated_and_beats_chance(work):
    rows = [row for (_, condition), row in read_results(work).items() if condition == "tel-tel"]
    assert [row["system"] for row in rows] == ["fusion", "jfa", "ivector", "cosine"]
    assert all(row["note"] == "ok" and float(row["eer"]) < 40 and row["cllr"] != "NA" for row in rows)


def test_a_condition_is_not_calibrated_across_sources_by_speakers_with_one_each(work):
    rows = {condition: row for (system, condition), row in read_results(work).items() if system == "fusion"}
    crossing = rows.pop("int-tel")
    assert crossing["note"] == "not calibrated: calibration1/f has too few target trials from mic to tel"
    assert float(crossing["eer"]) < 45
    assert crossing["cllr"] == crossing["act_dcf06"] == "NA"
    assert {row["note"] for row in rows.values()} == {"ok"}
    assert {path.name for path in work.glob("decisions/fusion/*-*")} == rows.keys()


def test_calibration_trials_cross_sources_where_the_speakers_do(sre10_corpus, tmp_path):
    corpus, work = shutil.copytree(sre10_corpus, tmp_path / "corpus"), tmp_path / "work"
    sources = {key: ("mic", "tel")[number % 2] for number, key in enumerate(read_pairs(corpus / "train/utt2source"))}
    write_pairs(corpus / "train/utt2source", sources.items())
    run("egs/fusion/run.sh", "--corpus", corpus, "--work", work, *TINY["fusion"], "--systems", "jfa", "--stop-stage", 4)
    protocol = Protocol(Product.open(work / "protocol/calibration1/f"))
    trials, models = protocol.trials("int-tel"), protocol.models()
    assert protocol.why_unlike("int-tel") is None
    assert {sources[key.partition("@")[0]] for model in trials.models for key in models[model]} == {"mic"}
    assert {sources[key.partition("@")[0]] for key in trials.tests} == {"tel"}


def test_the_fusion_is_a_weighted_sum_of_its_members(work):
    def scores(path):
        return {(model, test): float(score) for model, test, score in map(str.split, path.read_text().splitlines())}

    fused = scores(work / "scores/fusion/tel-tel")
    for gender, weights in Product.open(work / "scores/fusion").facts["weights"]["tel-tel"].items():
        jfa, ivector = (
            scores(work / f"normalised/{name}/evaluation/{gender}/scores/tel-tel") for name in ("jfa", "ivector")
        )
        expected = [np.dot(weights, [jfa[trial], ivector[trial], 1]) for trial in jfa]
        assert [fused[trial] for trial in jfa] == pytest.approx(expected, abs=1e-4)


def test_the_i_vectors_of_calibration_trials_come_from_models_without_their_speakers(work):
    lists, population = read_lists(work / "lists"), "pooled-without-calibration1"
    held_out = held_out_speakers(lists, "calibration1", "pooled")
    assert len(held_out) == 16
    assert not held_out & {each.speaker for each in training_utterances(lists, "subspace", population)}
    assert f"ivectors/{population}/train" in Product.open(work / "normalised/ivector/calibration1/f").ancestors


@pytest.mark.parametrize("system", ["fusion", "cosine"])
def test_a_moved_system_gives_the_recipes_scores(work, tmp_path, system):
    moved = shutil.copytree(work, tmp_path / "moved")
    verifier = Verifier(moved, system, "int-mic")
    for files, test, gender, score in some_trials(work, system, "int-mic"):
        assert verifier.score(files, test, gender) == score
