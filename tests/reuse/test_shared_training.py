"""egs/fusion's defaults: one UBM and T for all, cross-fitted i-vectors, a second front end, one set of weights."""

import re
import shutil

import numpy as np
import pytest
from in_process import recipe
from numpy.testing import assert_allclose

from dense_chain import tables
from helpers import ANY_SOURCE, outcome, overrides, read_results
from srekit.data.folds import deal_folds
from srekit.data.splits import Subset
from srekit.parts.moments import stack_moments
from srekit.frontend.mfcc import Mfcc
from srekit.io.audio import read_audio
from srekit.io.models import load_model
from srekit.io.text import read_pairs, write_pairs
from srekit.maths.jfa import Jfa
from srekit.maths.subspace import Subspace
from srekit.pipeline.trained import open_work
from srekit.run.outputs import StageOutput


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
    assert "backend/jfa/pooled" in StageOutput.open(trained / "work/backend/jfa/pooled-without-calibration1").ancestors


def test_a_training_i_vector_comes_from_the_t_without_its_speaker(trained):
    work = open_work(trained / "work")
    folds = deal_folds(work.splits.training("subspace", Subset()), 8)
    for part in ("train", "test"):
        statistics = tables(work.root / "statistics/pooled", "stats", part)
        for key, vector in list(tables(work.root / "ivectors/pooled", "ivectors", part).items())[::7]:
            folder = f"without-fold{folds[work.lists.parts[part][key].speaker]}" if part == "train" else ""
            loadings = load_model(work.root / "extractor/pooled" / folder / "extractor.npz", Subspace).loadings
            assert_allclose(vector, dense_ivector(loadings, statistics[key]), atol=1e-3)


def test_an_own_front_end_has_the_shared_speech_frames(trained):
    work = open_work(trained / "work")
    key, utterance = next(iter(work.lists.parts["test"].items()))
    speech = tables(work.root / "features", "vad", "test")[key] > 0
    mfcc = Mfcc.pick(work.config.features.mfcc.model_dump() | {"scale": "linear"})
    cepstra = mfcc.analyse(read_audio(utterance.audio, 8000))[1][speech]
    stored = tables(work.root / "features/scale-linear+normalise-mean", "feats", "test")[key]
    assert_allclose(stored, cepstra - cepstra.mean(axis=0), atol=1e-4)


def test_both_genders_share_the_weights_and_all_sets_the_choices(trained):
    assert {tuple(each) for each in outcome(trained / "work/scores/fusion")["weights"].values()} == {("pooled",)}
    choices = [outcome(folder)["chosen"] for folder in trained.glob("work/backend/ivector/pooled*")]
    assert choices == [choices[0]] * 3
    assert choices[0].keys() == {"wccn_shrinkage", "plda_shrinkage", "by_cosine"}


@pytest.mark.parametrize("hertz", [500, 1500, 3000])
def test_linear_filters_are_evenly_spaced(hertz):
    mfcc = Mfcc(scale="linear", filters=39, low_hz=0, high_hz=4000)
    bands = mfcc.analyse(np.sin(2 * np.pi * hertz / 8000 * np.arange(800)).astype(np.float32))[0]
    assert (bands.argmax(axis=1) == hertz // 100 - 1).all()


def test_jfa_on_first_order_statistics_keeps_the_ubms_variances(trained):
    model = load_model(trained / "work/backend/jfa/pooled/jfa.npz", Jfa)
    assert next(iter(tables(trained / "work/statistics/pooled", "stats", "train").values())).shape[1] == 1 + 4
    assert (model.variances == 1).all()
    assert model.channel.std() > 0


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
