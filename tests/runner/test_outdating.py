"""A rerun redoes exactly what a change outdates, and stale results never stand among fresh ones."""

import shutil

import pytest
from in_process import call, made, sre10

from helpers import ROOT, read_results
from srekit.io.ark import read_scp

PARTS = ("train", "enroll", "test")
SCORING = ["backend/wccn-gi", "scores/wccn-gi"]
FROM_EXTRACTOR = ["extractor/pooled", *(f"ivectors/pooled/{part}" for part in PARTS), *SCORING]
FROM_UBM = ["ubm/pooled", *(f"statistics/pooled/{part}" for part in PARTS), *FROM_EXTRACTOR]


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
    shutil.copy(corpus / "trials/tel-tel", corpus / "trials/new")
    assert made(sre10(corpus, work)) == ["lists", "scores/wccn-gi"]
    assert (work / "scores/wccn-gi/new").read_text() == (work / "scores/wccn-gi/tel-tel").read_text()
    assert systems_in(work) == {"wccn-gi"}


def test_the_order_of_a_list_changes_nothing(copied):
    corpus, work = copied
    for path in corpus.glob("*/wav.scp"):
        path.write_text("".join(reversed(path.read_text().splitlines(keepends=True))))
    assert made(sre10(corpus, work)) == []


def test_new_speaker_labels_retrain_only_the_back_end(copied):
    corpus, work = copied
    labels = corpus / "train/utt2spk"
    labels.write_text(labels.read_text().replace(" synthetic-train-f001\n", " synthetic-train-f003\n", 1))
    (corpus / "train/spk2utt").unlink(missing_ok=True)
    assert made(sre10(corpus, work)) == ["lists", *SCORING]


def test_a_changed_audio_file_redoes_its_own_part(copied):
    corpus, work = copied
    scp, own = corpus / "test/wav.scp", corpus / "own.flac"
    source = scp.read_text().split()[1]
    scp.write_text(scp.read_text().replace(source, str(shutil.copy(source, own))))
    sre10(corpus, work, stop_stage=1)
    before = (work / "outdated/scores/wccn-gi/int-mic").read_text()
    own.write_bytes(own.read_bytes())
    expected = ["lists", "features/test", "statistics/pooled/test", "ivectors/pooled/test", "scores/wccn-gi"]
    assert made(sre10(corpus, work)) == expected
    assert (work / "scores/wccn-gi/int-mic").read_text() == before


@pytest.mark.parametrize(
    ("setting", "redone", "table"),
    [
        ("ubm.iterations=2", FROM_UBM, {"wccn-gi"}),
        ("backend.iterations=3", SCORING, {"wccn-gi"}),
        ("systems.wccn-gi.iterations=3", SCORING, {"wccn-gi", "wccn-gd"}),
        ("systems.wccn-gd.iterations=3", [], {"wccn-gi"}),
        ("results.metrics=[eer]", [], {"wccn-gi", "wccn-gd"}),
    ],
)
def test_a_setting_redoes_what_depends_on_it_and_only_current_systems_stay(copied, setting, redone, table):
    corpus, work = copied
    printed = sre10(corpus, work, "--set", setting)
    assert made(printed) == redone
    assert (f"`{setting.partition('=')[0]}` changed" in printed) == bool(redone)
    assert systems_in(work) == table == {path.name for path in (work / "scores").iterdir()}


def test_a_run_that_stops_early_leaves_no_stale_table(copied):
    corpus, work = copied
    before = (work / "results.tsv").read_text()
    sre10(corpus, work, "--set", "ubm.iterations=2", stop_stage=0)
    assert not [*work.glob("scores/*"), *work.glob("results.tsv"), *work.glob("RESULTS.md")]
    assert (work / "outdated/results.tsv").read_text() == before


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
    assert f"{work}/statistics2/pooled/train and {work}/extractor/pooled" in error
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
    sre10(corpus, work, stop_stage=4)
    scores, table = (work / "scores/wccn-gi/tel-tel").read_text(), work / "statistics/pooled/test" / name
    table.write_bytes(table.read_bytes()[:-3])
    inputs = work / "lists", work / "statistics", work / "extractor"
    _, error = call("steps/06_ivectors.py", "--force", *inputs, work / "ivectors")
    assert f"{table}: is truncated" in error
    assert f"remove {work}/statistics/pooled/test and run again" in error
    shutil.rmtree(work / "statistics/pooled/test")
    sre10(corpus, work)
    assert (work / "scores/wccn-gi/tel-tel").read_text() == scores


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("steps/[0-9]*.py")))
def test_each_step_explains_itself(script):
    said, status = call(f"steps/{script}", "--help")
    assert status == 0
    assert said.startswith("usage: ")
    assert "--nj" in said
