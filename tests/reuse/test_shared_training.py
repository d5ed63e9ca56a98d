"""egs/fusion's defaults: one UBM and T for all, cross-fitted i-vectors, a second front end, one set of weights."""

import re
import shutil

import numpy as np
import pytest
import yaml
from in_process import recipe
from numpy.testing import assert_allclose

from helpers import ANY_SOURCE, ancestors, outcome, overrides, read_results
from srekit.data.folder import read_lists
from srekit.data.folds import assign_folds
from srekit.frontend.mfcc import Mfcc
from srekit.io.ark import Table, read_scp
from srekit.io.audio import read_audio
from srekit.io.text import read_pairs, write_pairs
from srekit.parts.moments import stack_moments
from srekit.stored import open_model


def table(folder, name, part):
    return Table(read_scp(folder / part / f"{name}.scp"))


def dense_ivector(loadings, moments):
    """McLaren's eq. 1, for statistics that are centred and whitened."""
    components, dim, rank = loadings.shape
    counts, first = stack_moments([moments], 1, dim)
    matrix = loadings.reshape(components * dim, rank).astype(float)
    return np.linalg.solve(np.eye(rank) + matrix.T * np.repeat(counts[0], dim) @ matrix, matrix.T @ first[0])


def test_calibration_sets_train_no_extractor_of_their_own(trained):
    found = {str(path.parent.relative_to(trained / "work")) for path in trained.glob("work/[ue]*/**/[ue]*.npz")}
    assert {name for name in found if "fold" not in name and not name.startswith("enrolment")} == {
        "ubm/pooled",
        "ubm/scale-linear+normalise-mean/pooled",
        "extractor/pooled",
    }
    assert "backend/jfa/pooled" in ancestors(trained / "work", "backend/jfa/pooled-without-calibration1")


def test_a_training_i_vector_comes_from_the_t_without_its_speaker(trained):
    work = trained / "work"
    lists = read_lists(work / "lists")
    folds = assign_folds(lists.role("subspace"), 8)
    for part in ("train", "test"):
        statistics = table(work / "statistics/pooled", "stats", part)
        for key, vector in list(table(work / "ivectors/pooled", "ivectors", part).items())[::7]:
            folder = f"without-fold{folds[lists.parts[part][key].speaker]}" if part == "train" else ""
            loadings = np.load(work / "extractor/pooled" / folder / "extractor.npz")["loadings"]
            assert_allclose(vector, dense_ivector(loadings, statistics[key]), atol=1e-3)


def test_an_own_front_end_has_the_shared_speech_frames(trained):
    work = trained / "work"
    lists = read_lists(work / "lists")
    key, utterance = next(iter(lists.parts["test"].items()))
    speech = table(work / "features", "vad", "test")[key] > 0
    mfcc = open_model(work).features.mfcc.but(scale="linear")
    cepstra = mfcc.analyse(read_audio(utterance.audio, 8000))[1][speech]
    stored = table(work / "features/scale-linear+normalise-mean", "feats", "test")[key]
    assert_allclose(stored, cepstra - cepstra.mean(axis=0), atol=1e-4)


def test_both_genders_share_the_weights_and_all_sets_the_choices(trained):
    conditions = open_model(trained / "work").conditions.values()
    assert {tuple(condition.calibration.weights) for condition in conditions} == {("pooled",)}
    facts = outcome(trained / "work/backend/ivector/pooled")
    chosen = {key.removeprefix("backend."): value for key, value in facts["chosen"].items()}
    assert chosen.keys() == {"wccn_shrinkage", "plda_shrinkage", "by_cosine"}
    for name in ("calibration1", "calibration2"):
        used = (trained / f"work/backend/ivector/pooled-without-{name}/conf.yaml").read_text()
        assert yaml.safe_load(used)["backend"].items() >= chosen.items()


@pytest.mark.parametrize("hertz", [500, 1500, 3000])
def test_linear_filters_are_evenly_spaced(hertz):
    mfcc = Mfcc(scale="linear", filters=39, low_hz=0, high_hz=4000)
    bands = mfcc.analyse(np.sin(2 * np.pi * hertz / 8000 * np.arange(800)).astype(np.float32))[0]
    assert (bands.argmax(axis=1) == hertz // 100 - 1).all()


def test_jfa_on_first_order_statistics_keeps_the_ubms_variances(trained):
    model = np.load(trained / "work/backend/jfa/pooled/jfa.npz")
    assert next(iter(table(trained / "work/statistics/pooled", "stats", "train").values())).shape[1] == 1 + 4
    assert (model["variances"] == 1).all()
    assert model["channel"].std() > 0


def test_one_genders_few_trials_are_enough_beside_the_others(trained, tmp_path):
    work = shutil.copytree(trained / "work", tmp_path / "work")
    lists = shutil.copytree(work / "lists", tmp_path / "lists", ignore=shutil.ignore_patterns(".*"))
    sessions = read_pairs(lists / "train/utt2session")
    two_sessions = {key: re.sub(r"(ft\d)-[123]", r"\1-1", session) for key, session in sessions.items()}
    write_pairs(lists / "train/utt2session", two_sessions.items())  # which leaves the women 20 target trials in a set
    for by_gender, note in {"true": "not calibrated: calibration1/f has", "false": "ok"}.items():
        options = overrides(ANY_SOURCE, f"backend.calibrate_by_gender={by_gender}")
        recipe("fusion", lists, work, "--systems", "jfa", *options)
        assert read_results(work)["jfa", "1conv4w-1conv4w"]["note"].startswith(note)
