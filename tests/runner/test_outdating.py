"""A rerun redoes exactly what a change outdates, and stale results never stand among fresh ones."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from in_process import call, logged_command, made, recipe

from helpers import ROOT, read_columns, read_results, scores_in
from srekit.inputs import read_qualities
from srekit.io.ark import read_scp

PARTS = ("train", "enroll", "test")
TRIALS = "1conv4w-1conv4w"
SCORING = ["enrolment/wccn-gi/evaluation/pooled", "raw/wccn-gi/evaluation/pooled", "models/wccn-gi", "scores/wccn-gi"]
FROM_BACKEND = ["backend/wccn-gi/pooled", *SCORING]
FROM_EXTRACTOR = ["extractor/pooled", *(f"ivectors/pooled/{part}" for part in PARTS), *FROM_BACKEND]
FROM_UBM = ["ubm/pooled", *(f"statistics/pooled/{part}" for part in PARTS), *FROM_EXTRACTOR]


def sre10(corpus, work, *options):
    return recipe("sre10", corpus, work, "--systems=wccn-gi", *options)


def computed(printed):
    """What a run made, less the copies and checks of its lists."""
    return [name for name in made(printed) if not name.startswith(("lists", "subsets", "duplicates", "protocol"))]


def systems_in(work):
    return {system for system, _ in read_results(work)}


def test_the_first_calibrated_system_adds_the_quality_measures_and_trains_nothing_again(copied):
    corpus, work = copied
    assert not any("snr" in row for row in read_qualities(work / "features/test").values())
    redone = computed(sre10(corpus, work, "--set=backend.calibration=[calibration1]"))
    assert {"features/train", "statistics/pooled/train"} <= set(redone)
    assert {"ubm/pooled", "extractor/pooled", "backend/wccn-gi/pooled"}.isdisjoint(redone)
    assert all("snr" in row for row in read_qualities(work / "features/test").values())


def test_a_copied_work_folder_is_up_to_date_and_uses_only_its_own_files(copied, least_run):
    corpus, work = copied
    assert computed(sre10(corpus, work)) == []
    assert read_results(work) == read_results(least_run / "work")
    for scp in ("features/test/feats.scp", "ivectors/pooled/test/ivectors.scp"):
        assert all(location.startswith(f"{work}/") for location in read_scp(work / scp).values())
    moved = work.rename(work.with_name("moved to: a longer name"))
    assert computed(sre10(corpus, moved, "--set", "extractor.iterations=1")) == FROM_EXTRACTOR


def test_new_trials_retrain_nothing(copied):
    corpus, work = copied
    shutil.copy(corpus / "trials" / TRIALS, corpus / "trials/new")
    assert computed(sre10(corpus, work)) == SCORING[1:]
    assert (work / "scores/wccn-gi/new").read_text() == (work / "scores/wccn-gi" / TRIALS).read_text()
    assert systems_in(work) == {"wccn-gi"}


def test_the_order_of_a_list_changes_nothing(copied):
    corpus, work = copied
    for path in corpus.glob("*/wav.scp"):
        path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    assert computed(sre10(corpus, work)) == []


def test_new_speaker_labels_retrain_only_the_back_end(copied):
    corpus, work = copied
    labels = corpus / "train/utt2spk"
    labels.write_text(labels.read_text().replace(" ft1\n", " ft3\n", 1))
    assert computed(sre10(corpus, work)) == FROM_BACKEND


def test_unchanged_trials_are_not_parsed_again_but_an_edit_of_the_same_size_and_date_is(copied, monkeypatch):
    corpus, work = copied
    sre10(corpus, work, "--stop-stage=0")
    with monkeypatch.context() as patch:
        patch.delattr("srekit.io.trials.parse_trials")
        assert made(sre10(corpus, work, "--stop-stage=0")) == []
    path = corpus / "trials" / TRIALS
    lines, status = path.read_text().splitlines(keepends=True), path.stat()
    path.write_text("".join(reversed(lines)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert made(sre10(corpus, work, "--stop-stage=0"))[0] == "lists"
    assert read_columns(work / "lists/trials" / TRIALS) == read_columns(path)


def own_audio(corpus, entry):
    """Give the first test a file of its own, behind this entry. Return it, and another recording of its length."""
    scp = corpus / "test/wav.scp"
    first, other = (row[1] for row in read_columns(scp)[:2])
    own = Path(shutil.copy(first, corpus / "x.wav"))
    scp.write_text(scp.read_text().replace(first, entry))
    samples, rate = soundfile.read(other, dtype="int16")
    soundfile.write(corpus / "other.wav", samples[::-1], rate)
    return own, corpus / "other.wav"


@pytest.mark.parametrize(
    "entry",
    ["x.wav", "cat $CORPUS/x.wav |", "printenv CORPUS | xargs -I@ cat @/x.wav |"],
    ids=["file", "variable", "no file named"],
)
def test_replaced_audio_of_the_same_size_and_date_redoes_its_own_part(copied, monkeypatch, entry):
    corpus, work = copied
    monkeypatch.setenv("CORPUS", str(corpus))
    own, other = own_audio(corpus, entry)
    before, status = scores_in(work / "scores/wccn-gi" / TRIALS), own.stat()
    sre10(corpus, work, "--stop-stage=1")
    own.write_bytes(other.read_bytes())
    os.utime(own, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert own.stat().st_size == status.st_size

    tables = ["statistics/pooled/test", "ivectors/pooled/test"]
    assert [name for name in computed(sre10(corpus, work)) if name not in SCORING] == ["features/test", *tables]
    rows = read_columns(work / "scores/wccn-gi" / TRIALS)
    replaced = read_columns(corpus / "test/wav.scp")[0][0]
    changed = ~np.isclose(scores_in(work / "scores/wccn-gi" / TRIALS), before)
    assert changed.tolist() == [test == replaced for _, test, _ in rows]


def test_touched_or_moved_audio_redoes_no_features(copied, least_corpus, tmp_path):
    _, work = copied
    before, corpus = read_results(work), shutil.copytree(least_corpus, tmp_path / "elsewhere")
    assert set(computed(sre10(corpus, work))) <= set(SCORING)
    assert read_results(work).items() <= before.items()
    for path in corpus.glob("audio/*"):
        path.touch()
    assert made(sre10(corpus, work)) == []


def test_a_swapped_model_is_moved_aside_and_trained_again(copied):
    corpus, work = copied
    model, other = work / "ubm/pooled/ubm.npz", work / "ubm/f/ubm.npz"
    status, right = model.stat(), model.read_bytes()
    shutil.copyfile(other, model)
    os.utime(model, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert model.stat().st_size == status.st_size
    error = call("utils/export_model.py", work, work / "model.npz")[1]
    assert f"{model}: is missing, or not what the scores were made with" in error
    assert "ubm/pooled: redoing: ubm.npz is missing or was changed" in sre10(corpus, work)
    assert model.read_bytes() == right
    assert [path.read_bytes() for path in work.glob("outdated/*/ubm/pooled/ubm.npz")] == [other.read_bytes()]


def test_a_setting_that_is_given_its_default_redoes_nothing(least_run, tmp_path):
    command = [
        "steps/03_ubm.py",
        "--nj=1",
        "--set=ubm.components=2",
        least_run / "work/features/train",
        tmp_path / "ubm",
    ]
    assert made(call(*command)[0]) == ["ubm"]
    assert call(*command, "--set=seed=0", "--set=ubm.init_iterations=8")[0] == "  ubm: up to date\n"
    assert made(call(*command, "--set=seed=1")[0]) == ["ubm"]


@pytest.mark.parametrize(
    ("setting", "redone", "table"),
    [
        ("ubm.iterations=2", FROM_UBM, {"wccn-gi"}),
        ("backend.iterations=3", FROM_BACKEND, {"wccn-gi"}),
        ("systems.wccn-gi.iterations=3", FROM_BACKEND, {"wccn-gi", "wccn-gd"}),
        ("systems.wccn-gd.iterations=3", [], {"wccn-gi"}),
        ("results.metrics=[eer]", [], {"wccn-gi", "wccn-gd"}),
    ],
)
def test_a_setting_redoes_what_depends_on_it_and_only_current_systems_stay(copied, setting, redone, table):
    corpus, work = copied
    printed = sre10(corpus, work, "--set", setting)
    assert computed(printed) == redone
    assert not redone or f"{redone[0]}: redoing: settings changed" in printed
    assert systems_in(work) == table == {path.name for path in (work / "scores").iterdir()}


def test_a_run_that_stops_early_leaves_no_stale_table(copied):
    corpus, work = copied
    before = (work / "results.tsv").read_text()
    sre10(corpus, work, "--set", "ubm.iterations=2", "--stop-stage=0")
    assert not [*work.glob("scores/*"), *work.glob("results.tsv"), *work.glob("RESULTS.md")]
    assert [path.read_text() for path in work.glob("outdated/*/results.tsv")] == [before]


def test_a_step_run_alone_with_other_settings_is_undone_by_the_recipe(copied):
    corpus, work = copied
    scores = (work / "scores/wccn-gi" / TRIALS).read_text()
    sre10(corpus, work, "--stage=3", "--stop-stage=3")
    assert not call(*logged_command(work, "ubm/pooled"), "--nj=1", "--set=seed=1")[1]
    assert "ubm/pooled: redoing: settings changed" in sre10(corpus, work)
    assert (work / "scores/wccn-gi" / TRIALS).read_text() == scores


def test_statistics_from_another_ubm_are_refused_with_both_named(least_run, tmp_path):
    features, extractor = least_run / "work/features/train", least_run / "work/extractor/pooled"
    assert not call("steps/03_ubm.py", "--nj=1", "--set=ubm.components=4", features, tmp_path / "ubm")[1]
    assert not call("steps/04_statistics.py", "--nj=1", features, tmp_path / "ubm", tmp_path / "stats")[1]
    _, error = call("steps/06_ivectors.py", tmp_path / "stats", extractor, tmp_path / "ivectors")
    assert f"{tmp_path}/stats and {extractor} come from different runs of 03_ubm.py" in error
    assert not (tmp_path / "ivectors").exists()


@pytest.mark.parametrize(
    ("script", "inputs", "message"),
    [
        ("05_extractor.py", ["ivectors/pooled/train"], "ivectors/pooled/train: "),
        ("05_extractor.py", ["ubm/pooled"], "must hold stats.scp"),
        ("03_ubm.py", ["features/trian"], "no such file or folder"),
        ("03_ubm.py", ["features"], "feats.scp"),
        ("04_statistics.py", ["ubm/pooled", "features/train"], "feats.scp"),
        ("04_statistics.py", ["features/train", "extractor/pooled"], "ubm"),
        ("06_ivectors.py", ["ivectors/pooled/train", "extractor/pooled"], "ivectors/pooled/train: "),
        ("01_features.py", ["lists"], "lists"),
    ],
)
def test_a_step_alone_names_a_mistake_in_its_arguments(least_run, tmp_path, script, inputs, message):
    paths = (least_run / "work" / name for name in inputs)
    assert message in call(f"steps/{script}", "--nj=1", *paths, tmp_path / "out")[1]
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["split1/stats.ark", "stats.scp"])
def test_a_truncated_table_is_named_by_a_step_and_made_again_by_the_recipe(copied, name):
    corpus, work = copied
    sre10(corpus, work, "--stop-stage=4")
    scores, table = (work / "scores/wccn-gi" / TRIALS).read_text(), work / "statistics/pooled/test" / name
    table.write_bytes(table.read_bytes()[:-3])
    inputs = work / "statistics/pooled/test", work / "extractor/pooled"
    assert "statistics/pooled/test/" in call("steps/06_ivectors.py", "--nj=1", *inputs, work / "mine")[1]
    assert f"statistics/pooled/test: redoing: {name} is missing or was changed" in sre10(corpus, work)
    assert (work / "scores/wccn-gi" / TRIALS).read_text() == scores


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("steps/[0-9]*.py")))
def test_each_step_explains_itself(script):
    said, status = call(f"steps/{script}", "--help")
    assert status == 0
    assert said.startswith("usage: ")
    assert "--nj" in said
