"""run.sh --model, on lists without train/."""

import shutil

import pytest
from in_process import attempt_recipe, call

from helpers import read_columns, read_results, run, scores_in

CONDITION = "1conv4w-1conv4w"


@pytest.fixture
def lists(trained, tmp_path):
    return shutil.copytree(trained / "work/lists", tmp_path / "lists", ignore=shutil.ignore_patterns("train", ".*"))


def test_a_model_gives_its_recipes_scores_and_never_ratios_across_other_sources(trained, lists, tmp_path):
    work, options = tmp_path / "work", ["--model", trained / "model.npz", "--nj", 2]
    shutil.copy(lists / "trials" / CONDITION, lists / "trials/renamed")
    run("egs/sre10/run.sh", "--corpus", lists, "--work", work, *options)
    expected, results = scores_in(trained / "work/scores/fusion" / CONDITION), read_results(work)
    for condition in (CONDITION, "renamed"):
        assert scores_in(work / "scores/fusion" / condition) == pytest.approx(expected, abs=1e-3)
        assert results["fusion", condition]["cllr"] == read_results(trained / "work")["fusion", CONDITION]["cllr"]
    assert results["fusion", "1conv4w-1convmic"]["note"].startswith("not calibrated: calibration1/f has too few")
    assert {path.name for path in work.glob("decisions/fusion/[!.]*")} == {CONDITION, "renamed"}
    assert "scored by model.npz" in (work / "RESULTS.md").read_text()
    assert not (work / "ubm").exists()
    assert "10_apply.py: 1 up to date" in run("egs/sre10/run.sh", "--work", work).stderr
    assert "do not apply" in attempt_recipe("sre10", None, work, "--set", "seed=1")[1]


def test_lists_without_train_point_to_a_model_and_a_model_spares_a_trained_folder(trained, lists, tmp_path):
    assert "--model FILE" in attempt_recipe("fusion", lists, tmp_path / "work")[1]
    work = shutil.copytree(trained / "work", tmp_path / "trained")
    assert "would replace" in attempt_recipe("fusion", lists, work, "--model", trained / "model.npz")[1]
    assert read_results(work) == read_results(trained / "work")


def test_every_speaker_evaluates_and_few_speakers_are_pointed_there(trained, tmp_path):
    speakers = dict(read_columns(trained / "corpus/train/utt2spk"))
    sessions = dict(read_columns(trained / "corpus/train/utt2session"))
    chosen = sorted(set(speakers.values()))[:6]
    rows = [
        f"{trained / 'corpus' / file},{speakers[key]},{sessions[key]}"
        for key, file in read_columns(trained / "corpus/train/wav.scp")
        if speakers[key] in chosen
    ]
    (manifest := tmp_path / "audio.csv").write_text("\n".join(["path,speaker,session", *rows]))
    said, status = call("local/make_lists.py", manifest, tmp_path / "few")
    assert (status, "too few to train" in said, "--eval-only" in said) == (0, True, True)
    said, status = call("local/make_lists.py", "--eval-only", manifest, tmp_path / "all")
    assert (status, "too few" in said) == (0, False)
    assert not (tmp_path / "all/train").exists()
    assert sorted({person for _, person in read_columns(tmp_path / "all/enroll/spk2person")}) == chosen
