"""A rerun redoes exactly what a change outdates, and stale results never stand among fresh ones."""

import os
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pytest
import soundfile
from in_process import attempt_recipe, call, made, recipe

from helpers import ROOT, overrides, read_columns, read_results, scores_in
from srekit.io.ark import read_scp
from srekit.run.outputs import StageOutput

PARTS = ("train", "enroll", "test")
TRIALS = "1conv4w-1conv4w"
PROTOCOL = ["lists", "protocol/evaluation/pooled"]
SCORING = ["enrolment/wccn-gi/evaluation/pooled", "raw/wccn-gi/evaluation/pooled", "scores/wccn-gi"]
FROM_BACKEND = ["backend/wccn-gi/pooled", *SCORING]
FROM_EXTRACTOR = ["extractor/pooled", *(f"ivectors/pooled/{part}" for part in PARTS), *FROM_BACKEND]
FROM_UBM = ["ubm/pooled", *(f"statistics/pooled/{part}" for part in PARTS), *FROM_EXTRACTOR]


def sre10(corpus, work, *options):
    return recipe("sre10", corpus, work, "--systems=wccn-gi", *options)


def systems_in(work):
    return {system for system, _ in read_results(work)}


def test_a_copied_work_folder_is_up_to_date_and_uses_only_its_own_files(copied, least_run):
    corpus, work = copied
    assert made(sre10(corpus, work)) == []
    assert read_results(work) == read_results(least_run / "work")
    for scp in ("features/test/feats.scp", "ivectors/pooled/test/ivectors.scp"):
        assert all(location.startswith(f"{work}/") for location in read_scp(work / scp).values())
    moved = work.rename(work.with_name("moved to: a longer name"))
    assert made(sre10(corpus, moved, "--set", "extractor.iterations=1")) == FROM_EXTRACTOR


def test_new_trials_retrain_nothing(copied):
    corpus, work = copied
    shutil.copy(corpus / "trials" / TRIALS, corpus / "trials/new")
    assert made(sre10(corpus, work)) == [*PROTOCOL, *SCORING]
    assert (work / "scores/wccn-gi/new").read_text() == (work / "scores/wccn-gi" / TRIALS).read_text()
    assert systems_in(work) == {"wccn-gi"}


def test_the_order_of_a_list_changes_nothing(copied):
    corpus, work = copied
    for path in corpus.glob("*/wav.scp"):
        path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    assert made(sre10(corpus, work)) == []


def test_new_speaker_labels_retrain_only_the_back_end(copied):
    corpus, work = copied
    labels = corpus / "train/utt2spk"
    labels.write_text(labels.read_text().replace(" ft1\n", " ft3\n", 1))
    assert made(sre10(corpus, work)) == [*PROTOCOL, *FROM_BACKEND]


def test_unchanged_trials_are_not_parsed_again_but_an_edit_of_the_same_size_and_date_is(copied, monkeypatch):
    corpus, work = copied
    with monkeypatch.context() as patch:
        patch.delattr("srekit.io.trials.parse_trials")
        assert made(sre10(corpus, work, "--stop-stage=0")) == []
    path = corpus / "trials" / TRIALS
    lines, status = path.read_text().splitlines(keepends=True), path.stat()
    path.write_text("".join(reversed(lines)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert made(sre10(corpus, work, "--stop-stage=0")) == ["lists"]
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
    assert made(sre10(corpus, work)) == ["lists", "features/test", PROTOCOL[1], *tables, *SCORING]
    rows = read_columns(work / "scores/wccn-gi" / TRIALS)
    replaced = read_columns(corpus / "test/wav.scp")[0][0]
    changed = ~np.isclose(scores_in(work / "scores/wccn-gi" / TRIALS), before)
    assert changed.tolist() == [test == replaced for _, test, _ in rows]


def test_touched_or_moved_audio_redoes_no_features(copied, least_corpus, tmp_path):
    _, work = copied
    before, corpus = read_results(work), shutil.copytree(least_corpus, tmp_path / "elsewhere")
    assert made(sre10(corpus, work)) == [*PROTOCOL, *SCORING]
    assert read_results(work).items() <= before.items()
    for path in corpus.glob("audio/*"):
        path.touch()
    assert made(sre10(corpus, work)) == []


def test_a_swapped_model_is_refused(copied):
    corpus, work = copied
    model, status = work / "ubm/pooled/ubm.npz", (work / "ubm/pooled/ubm.npz").stat()
    shutil.copyfile(work / "ubm/f/ubm.npz", model)
    os.utime(model, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert model.stat().st_size == status.st_size
    assert f"{model}: was changed or replaced" in attempt_recipe("sre10", corpus, work)[1]
    inputs = work / "lists", work / "features", work / "ubm"
    assert f"{model}: was changed or replaced" in call("steps/04_statistics.py", *inputs, work / "statistics2")[1]
    assert model.read_bytes() == (work / "ubm/f/ubm.npz").read_bytes()


@pytest.mark.parametrize(
    ("output", "lacking", "setting", "is_current"),
    [
        ("ubm/pooled", ["ubm", "init_iterations"], "ubm.init_iterations=8", True),
        ("ubm/pooled", ["ubm", "init_iterations"], "ubm.init_iterations=2", False),
        ("ubm/pooled", ["ubm", "iterations"], "ubm.iterations=1", False),  # as it was made, but not the default
        ("ubm/pooled", ["seed"], "seed=0", True),
        ("ubm/pooled", ["seed"], "seed=1", False),
        ("backend/wccn-gi/pooled", ["systems.wccn-gi/wccn"], "backend.wccn_shrinkage=0", True),
        ("backend/wccn-gi/pooled", ["systems.wccn-gi/wccn"], "backend.wccn_shrinkage=0.5", False),
    ],
)
def test_a_stamp_that_lacks_a_setting_is_current_only_under_its_default(copied, output, lacking, setting, is_current):
    _, work = copied
    stamp = StageOutput.open(work / output)
    del reduce(getitem, lacking[:-1], stamp.settings)[lacking[-1]]
    stamp.save()
    folder = output.partition("/")[0]
    script, source = {"ubm": ("03_ubm.py", "features"), "backend": ("07_backend.py", "ivectors")}[folder]
    options = overrides(setting, "run=[wccn-gi]")
    said, error = call(f"steps/{script}", "--nj=1", *options, work / "lists", work / source, work / folder)
    assert not error
    assert made(said) == ([] if is_current else [output])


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
    assert made(printed) == redone
    key = setting.partition("=")[0].replace("backend.", "systems.wccn-gi.")
    assert (f"`{key}` changed" in printed) == bool(redone)
    assert systems_in(work) == table == {path.name for path in (work / "scores").iterdir()}


def test_a_run_that_stops_early_leaves_no_stale_table(copied):
    corpus, work = copied
    before = (work / "results.tsv").read_text()
    sre10(corpus, work, "--set", "ubm.iterations=2", "--stop-stage=0")
    assert not [*work.glob("scores/*"), *work.glob("results.tsv"), *work.glob("RESULTS.md")]
    assert [path.read_text() for path in work.glob("outdated/*/results.tsv")] == [before]


def test_a_step_run_alone_outdates_what_follows_it(copied):
    corpus, work = copied
    assert not call("steps/03_ubm.py", "--force", work / "lists", work / "features", work / "ubm")[1]
    assert made(sre10(corpus, work)) == FROM_UBM[1:]
    assert systems_in(work) == {"wccn-gi"}


def test_statistics_from_another_ubm_are_refused_with_both_named(copied):
    _, work = copied
    lists, features = work / "lists", work / "features"
    assert not call("steps/03_ubm.py", "--set", "seed=1", lists, features, work / "ubm2")[1]
    assert not call("steps/04_statistics.py", lists, features, work / "ubm2", work / "statistics2")[1]
    _, error = call("steps/06_ivectors.py", lists, work / "statistics2", work / "extractor", work / "ivectors2")
    assert f"{work}/statistics2/pooled/train and {work}/ubm/pooled" in error
    assert "different versions of ubm/pooled" in error
    assert not (work / "ivectors2").exists()


def test_a_step_alone_names_a_mistake_in_its_arguments(least_run, tmp_path):
    work, out = least_run / "work", tmp_path / "out"
    _, error = call("steps/05_extractor.py", work / "lists", work / "ivectors", out)
    assert "holds ivectors, not statistics from 04_statistics.py" in error
    ubm = ["steps/03_ubm.py", work / "lists", work / "features", out]
    assert "only stage 0 can choose ubm.components" in call(*ubm, "--set", "ubm.components=auto")[1]
    assert "run 00_lists.py first" in call("steps/01_features.py", least_run / "corpus", out)[1]
    (out / "pooled").mkdir(parents=True)
    (out / "pooled/mine").touch()
    assert "was not made by srekit and would be overwritten" in call(*ubm)[1]
    assert (out / "pooled/mine").exists()


@pytest.mark.parametrize("name", ["split1/stats.ark", "stats.scp"])
def test_a_truncated_table_is_named_and_harms_nothing(copied, name):
    corpus, work = copied
    sre10(corpus, work, "--stop-stage=4")
    scores, table = (work / "scores/wccn-gi" / TRIALS).read_text(), work / "statistics/pooled/test" / name
    table.write_bytes(table.read_bytes()[:-3])
    inputs = work / "lists", work / "statistics", work / "extractor"
    _, error = call("steps/06_ivectors.py", "--force", *inputs, work / "ivectors")
    assert f"{table}: is truncated" in error
    assert f"remove {work}/statistics/pooled/test and run again" in error
    shutil.rmtree(work / "statistics/pooled/test")
    sre10(corpus, work)
    assert (work / "scores/wccn-gi" / TRIALS).read_text() == scores


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("steps/[0-9]*.py")))
def test_each_step_explains_itself(script):
    said, status = call(f"steps/{script}", "--help")
    assert status == 0
    assert said.startswith("usage: ")
    assert "--nj" in said
