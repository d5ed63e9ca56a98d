"""The sre06 recipe from audio to its table."""

import json
from itertools import product

import numpy as np

from dense_chain import stored, tables
from helpers import read_results
from srekit.io.text import read_pairs

SYSTEMS = ["crim1", "crim2", "crim3", "crim3-adapt"]
TELEPHONE = ["1conv4w-1conv4w", "8conv4w-1conv4w", "1conv4w-10sec4w", "10sec4w-10sec4w"]
MICROPHONE = "1conv4w-1convmic"
SUMMED = "1conv4w-1conv2w"


def test_four_systems_are_calibrated_in_table_order(sre06_work):
    results = read_results(sre06_work)
    assert list(results) == list(product(SYSTEMS, [*TELEPHONE, MICROPHONE, SUMMED]))
    for key in product(SYSTEMS, TELEPHONE):
        assert results[key]["note"] == "ok"
    assert "microphone identification (f) is right for 22 of 22 tests" in (sre06_work / "RESULTS.md").read_text()


def test_too_few_microphone_speakers_to_calibrate_on_are_reported(sre06_work):
    rows = {system: read_results(sre06_work)[system, MICROPHONE] for system in SYSTEMS}
    assert [row["note"].partition(":")[0] for row in rows.values()] == ["not calibrated", "not run"] * 2
    assert [row["eer"] == "NA" for row in rows.values()] == [False, True] * 2
    assert {row["act_dcf06"] for row in rows.values()} == {"NA"}
    assert not list(sre06_work.glob(f"decisions/*/{MICROPHONE}"))


def test_eight_calls_enrol_better_than_one(sre06_work):
    """The limit holds for these four speakers. For sixteen synthetic voices, the ratio can be anything up to 0.93."""
    results = read_results(sre06_work)
    for system in ("crim1", "crim3"):
        one, eight = (float(results[system, condition]["min_dcf06"]) for condition in TELEPHONE[:2])
        assert eight < 0.75 * one


def test_splice_brings_the_microphones_features_nearer_to_the_telephones(sre06_work):
    features, speech = (tables(sre06_work / "features", name, "train") for name in ("feats", "vad"))
    twins, before, after = read_pairs(sre06_work / "lists/train/stereo"), 0, 0
    for key, mapped in tables(sre06_work / "splice/f", "feats", "train").items():
        heard, sent = speech[key] > 0, speech[twins[key]] > 0
        telephone = features[twins[key]][heard[sent]]
        before += np.sum((features[key][sent[heard]] - telephone)[:, :13] ** 2)
        after += np.sum((mapped[sent[heard]] - telephone)[:, :13] ** 2)
    assert after < 0.99 * before


def test_d_carries_variance_beside_v_and_without_it(sre06_work):
    for system, speaker_factors in {"crim1": 5, "crim3": 0}.items():
        jfa = stored(sre06_work / "backend" / system / "f/jfa.npz")
        assert jfa.speaker.shape == (16, 26, speaker_factors)
        assert np.mean(jfa.diagonal**2) > 1e-3


def test_models_do_not_adapt_where_so_few_speakers_show_no_clear_gain(sre06_work):
    for gender in "fm":
        thresholds = sre06_work / "adapted/crim3-adapt/evaluation" / gender / "thresholds.json"
        assert json.loads(thresholds.read_text())[TELEPHONE[0]] is None
    static, adapted = ((sre06_work / "scores" / system / TELEPHONE[0]).read_text() for system in SYSTEMS[2:])
    assert adapted == static
    assert "models of female speakers do not adapt in" in (sre06_work / "RESULTS.md").read_text()


def test_a_calibration_set_refits_a_model_without_speaker_factors_and_trains_one_with_them_anew(sre06_work):
    for system, keeps_d in {"crim1": False, "crim3": True}.items():
        folders = (sre06_work / "backend" / system / subset for subset in ("f", "f-without-calibration1"))
        whole, without = (stored(folder / "jfa.npz") for folder in folders)
        assert np.array_equal(whole.diagonal, without.diagonal) == keeps_d
        assert not np.allclose(whole.channel, without.channel, atol=1e-3)
