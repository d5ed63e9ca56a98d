"""The sre06 recipe from audio to its table."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from helpers import read_columns, read_results, scores_in
from srekit.data.folder import read_lists
from srekit.data.held_out import microphone_utterances, training_utterances
from srekit.io.text import read_pairs
from srekit.maths.calibration import fit_calibration
from srekit.maths.jfa import Jfa
from srekit.runner.products import Product, digest

SYSTEMS = ["crim1", "crim2", "crim3", "crim3-adapt"]
TELEPHONE = ["1conv4w-1conv4w", "8conv4w-1conv4w", "1conv4w-10sec4w", "10sec4w-10sec4w"]
CORE, MICROPHONE = TELEPHONE[0], "1conv4w-1convmic"
SETS = ["calibration1", "calibration2"]


def test_four_systems_beat_chance_in_table_order(sre06_work):
    results = read_results(sre06_work)
    assert list(results) == list(product(SYSTEMS, [*TELEPHONE, MICROPHONE]))
    for key in product(SYSTEMS, TELEPHONE):
        assert results[key]["note"] == "ok"
        assert float(results[key]["eer"]) < 42
    assert "microphone identification (f) is right for 22 of 22 tests" in (sre06_work / "RESULTS.md").read_text()


def test_too_few_microphone_speakers_to_calibrate_on_are_reported(sre06_work):
    rows = {system: read_results(sre06_work)[system, MICROPHONE] for system in SYSTEMS}
    assert [row["note"].partition(":")[0] for row in rows.values()] == ["not calibrated", "not run"] * 2
    assert float(rows["crim1"]["eer"]) < 45
    assert {row["act_dcf06"] for row in rows.values()} == {"NA"}
    assert not list(sre06_work.glob(f"decisions/*/{MICROPHONE}"))


@pytest.mark.parametrize("gender", "fm")
def test_crim1_takes_the_first_sets_weights_and_crim2_the_mean_of_both(sre06_work, gender):
    fitted = []
    for name in SETS:
        trials = read_columns(sre06_work / "protocol" / name / gender / "trials" / CORE)
        scores = scores_in(sre06_work / "normalised/crim1" / name / gender / "scores" / CORE)
        fitted.append(fit_calibration(scores[:, None], np.array([label == "target" for *_, label in trials])))
    assert np.abs(fitted[0] - fitted[1]).max() > 0.01
    normalised = read_columns(sre06_work / "normalised/crim1/evaluation" / gender / "scores" / CORE)
    for system, (slope, offset) in {"crim1": fitted[0], "crim2": np.mean(fitted, axis=0)}.items():
        final = {(model, test): float(llr) for model, test, llr in read_columns(sre06_work / "scores" / system / CORE)}
        expected = [slope * float(score) + offset for *_, score in normalised]
        assert_allclose([final[model, test] for model, test, _ in normalised], expected, atol=1e-4)


def test_decisions_are_in_trial_order_and_accept_from_ln_9_9(sre06_corpus, sre06_work):
    made = set()
    for system, condition in product(SYSTEMS, TELEPHONE):
        trials = read_columns(sre06_corpus / "trials" / condition)
        accepted = scores_in(sre06_work / "scores" / system / condition) >= np.log(9.9)
        expected = [[*row[:2], "target" if yes else "nontarget"] for row, yes in zip(trials, accepted, strict=True)]
        assert read_columns(sre06_work / "decisions" / system / condition) == expected
        made.update(accepted)
    assert made == {True, False}


def test_d_carries_variance_and_the_microphone_changes_only_u_and_sigma(sre06_work):
    for system in ("crim1", "crim3"):
        telephone, microphone = (
            Product.open(sre06_work / "jfa" / system / "evaluation" / name).model("jfa", Jfa)
            for name in ("f", "f-mic-spliced")
        )
        assert telephone.speaker.shape == (16, 26, 5 if system == "crim1" else 0)
        assert np.mean(telephone.diagonal**2) > 1e-3
        for name in ("mean", "speaker", "diagonal", "channel", "variances"):
            same = np.allclose(getattr(telephone, name), getattr(microphone, name), atol=1e-5)
            assert same == (name not in ("channel", "variances")), name


@pytest.mark.parametrize(("trial_set", "gender"), list(product(["evaluation", *SETS], "fm")))
def test_no_speaker_of_a_trial_reaches_what_scores_it(sre06_work, trial_set, gender):
    """A stamp holds a digest of the very utterances that its product was trained on."""
    lists, panel = read_lists(sre06_work / "lists"), f"{trial_set}/{gender}"
    train, protocol = lists.parts["train"], sre06_work / "protocol" / panel
    heard = {key for keys in read_pairs(protocol / "models").values() for key in keys.split()}
    heard |= {row[1] for path in protocol.glob("trials/*") for row in read_columns(path)}
    speakers = {"-".join(key.split("-")[:3]) for key in heard}
    assert len(speakers) == (2 if trial_set == "evaluation" else 5)

    ancestors = Product.open(sre06_work / "raw/crim1" / panel).ancestors
    (population,) = [name.partition("/")[2] for name in ancestors if name.startswith("ubm/")]
    ubm, subspace = (training_utterances(lists, role, population) for role in ("ubm", "subspace"))
    stereo = microphone_utterances(lists, population)
    settings = {"type": "jfa", "speaker_factors": 5, "channel_factors": 4}
    trained_on = {
        f"ubm/{population}": [each.id for each in ubm],
        f"splice/{population}/models": [(each.source, each.id, lists.stereo[each.id]) for each in stereo],
        f"jfa/crim1/{panel}": [settings, [(each.id, each.speaker) for each in subspace]],
        f"jfa/crim1/{panel}-mic-spliced": [(each.id, each.speaker) for each in stereo],
    }
    for name, data in trained_on.items():
        assert Product.open(sre06_work / name).data == digest(data), name
    cohorts = [
        key
        for path in sre06_work.glob(f"enrolment/*/{panel}/?norm*")
        if path.suffix != ".scp"
        for key in read_pairs(path)
    ]
    for used in (ubm, subspace, stereo, [train[key] for key in cohorts]):
        assert used
        assert {each.gender for each in used} == {gender}
        assert not speakers & {each.speaker for each in used}
