"""Work folders of format version 1 keep their figures, and all that they trained."""

import csv
import io
import json
import re
import shutil
from functools import partial, reduce
from operator import getitem

import pytest
import soundfile
from in_process import call, made
from released_work import MADE_WITH, TinyRun, old_options, released, rerun, state_of

from helpers import overrides, read_columns, read_results, scores_in
from srekit.errors import SrekitError
from srekit.run.outputs import STAMP
from srekit.verify import Verifier

each_folder = pytest.mark.parametrize("name", MADE_WITH)
KEPT = ("features", "splice", "ubm", "statistics", "extractor", "ivectors")
OF_ANY_SCORES, OF_RATIOS = ["targets", "nontargets", "eer", "min_dcf06", "min_cllr"], ["act_dcf06", "cllr"]


@pytest.fixture
def old(tmp_path_factory, name):
    """It may be read, and that must write nothing in it."""
    run = released(tmp_path_factory, name)
    before = state_of(run.work)
    yield run
    assert state_of(run.work) == before


@pytest.fixture
def new(tmp_path_factory, name):
    return rerun(tmp_path_factory, name)


def output_of(script, *arguments):
    printed, error = call(script, *arguments)
    assert not error, error
    return printed


def compared(*works):
    printed = output_of("utils/compare.py", *works, "--format", "csv", "--replicates", 0)
    return [row for row in csv.DictReader(io.StringIO(printed)) if row["trials"] == "pooled"]


def trained(printed):
    """What a run computed up to the back ends, and did not take over."""
    taken_over = re.findall(r"^  (\S+): taken over", printed, re.M)
    return {name for name in made(printed) if name.startswith((*KEPT, "backend")) and name not in taken_over}


def assert_same_scores(old, new):
    assert new.scored() == old.scored()
    for system, condition in old.scored():
        expected, found = (scores_in(each.work / "scores" / system / condition) for each in (old, new))
        assert found == pytest.approx(expected, abs=2e-3), (system, condition)


@each_folder
def test_it_and_its_exported_systems_give_the_stored_scores(old, tmp_path):
    for system, condition in old.scored():
        if system == "crim3-adapt":
            with pytest.raises(SrekitError, match="adapts"):
                Verifier(old.work, system)
            continue
        if old.recipe != "sre10" and read_results(old.work)[system, condition]["cllr"] == "NA":
            with pytest.raises(SrekitError, match="no condition"):  # its weights were not kept
                Verifier(old.work, system, condition)
            continue
        if not (file := tmp_path / system).exists():
            output_of("utils/export_model.py", old.work, file, "--system", system)
        female, *_, male = old.trials(system, condition)
        for model, trial in [(file, female), (old.work if "10sec" in condition else file, male)]:
            score = Verifier(model, system, condition).score(trial.enrolment, trial.test, trial.gender)
            assert score == pytest.approx(trial.score, abs=2e-3), (system, condition)


@each_folder
def test_it_compares_with_its_own_figures(old):
    rows, results = {(row["system"], row["condition"]): row for row in compared(old.work)}, read_results(old.work)
    assert rows.keys() == results.keys()
    for key, row in rows.items():
        assert [row[each] for each in OF_ANY_SCORES] == [results[key][each] for each in OF_ANY_SCORES]
        expected = ["NA" if old.recipe == "sre10" else results[key][each] for each in OF_RATIOS]
        assert [row[each] for each in OF_RATIOS] == expected


@each_folder
def test_it_shares_each_table_with_a_new_run_on_the_moved_corpus(old, new):
    tables = {}
    for row in compared(f"old={old.work}", f"new={new.work}"):
        tables.setdefault(row["table"], set()).add(row["system"].partition("/")[0])
    assert list(tables.values()) == [{"old", "new"}] * 3


@pytest.mark.parametrize(
    ("name", "system", "files"),
    [
        ("sre10", "sn-wccn-gmix", 7),
        ("sre10", "wccn-gd", 9),
        ("sre10-embeddings", "gsn-wccn-gi", 3),
        ("sre06", None, 6),
        ("fusion", None, 9),
    ],
)
def test_it_exports_the_same_kaldi_models_as_after_a_rerun(old, new, system, files, tmp_path):
    exported = []
    for run, folder in ((old, tmp_path / "old"), (new, tmp_path / "new")):
        output_of("utils/export_kaldi.py", run.work, folder, *(["--system", system] if system else []))
        exported.append({path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*")})
    assert exported[0] == exported[1]
    assert len(exported[0]) == files


@each_folder
def test_a_rerun_trains_nothing_and_gives_the_same_scores(old, new):
    printed = (new.work.parent / "printed").read_text()
    assert "taken over" in printed and not trained(printed)
    assert_same_scores(old, new)
    for path in old.work.glob("decisions/*/[!.]*"):
        assert read_columns(new.work / path.relative_to(old.work)) == read_columns(path)


@each_folder
def test_nor_does_one_with_the_old_options(old, tmp_path):
    printed = old.copy(tmp_path).run(*old_options(old), "--stop-stage", 7)
    assert "taken over" in printed and not trained(printed)


@each_folder
def test_a_second_rerun_is_all_up_to_date(old, new, tmp_path):
    printed = TinyRun(new.recipe, shutil.copytree(new.work, tmp_path / "work"), new.corpus).run(*old_options(old))
    assert "scores/" in printed and not made(printed)


@pytest.mark.parametrize("name", ["fusion"])
def test_it_is_read_without_its_features(old, tmp_path):
    work = shutil.copytree(old.work, tmp_path / "work", ignore=shutil.ignore_patterns("features"))
    trial = old.trials("fusion", "1conv4w-1conv4w")[0]
    assert Verifier(work).score(trial.enrolment, trial.test, trial.gender) == pytest.approx(trial.score, abs=2e-3)
    assert compared(work) == compared(old.work)


@pytest.mark.parametrize("name", ["sre06"])
def test_a_gender_whose_trials_were_all_on_microphones_has_no_telephone_cohort(old, tmp_path):
    work = shutil.copytree(old.work, tmp_path / "work")
    for folder, *keys in (
        ("enrolment/crim1/evaluation/f", "files", "znorm.tel"),
        ("scores/crim1", "facts", "weights", "1conv4w-1conv4w", "f"),
    ):
        stamp = json.loads((work / folder / STAMP).read_text())
        del reduce(getitem, keys[:-1], stamp)[keys[-1]]
        (work / folder / STAMP).write_text(json.dumps(stamp))
    (work / "enrolment/crim1/evaluation/f/znorm.tel").unlink()
    male = old.trials("crim1", "1conv4w-1conv4w")[-1]
    assert Verifier(work).score(male.enrolment, male.test) == pytest.approx(male.score, abs=2e-3)


def quieter(corpus, file):
    samples, rate = soundfile.read(corpus / file, dtype="int16")
    soundfile.write(corpus / file, samples // 2, rate)


def edited(corpus, file, before, after):
    content = (corpus / file).read_bytes()
    assert before in content
    (corpus / file).write_bytes(content.replace(before, after, 1))


def other_vector(corpus):
    content = bytearray((corpus / "embeddings.ark").read_bytes())
    content[content.index(b"FV ") + 9] ^= 1
    (corpus / "embeddings.ark").write_bytes(content)


GI, JFA, ON_MICROPHONE = "backend/wccn-gi/pooled", "backend/crim3/f", "backend/crim3/f-mic"
TABLES = {f"{folder}/pooled/{part}" for folder in ("statistics", "ivectors") for part in ("train", "enroll", "test")}
OTHER_SPEAKER = partial(edited, file="train/utt2spk", before=b"ft0-0-tel ft0", after=b"ft0-0-tel ft1")


@pytest.mark.parametrize(
    ("name", "change", "expected"),
    [
        (
            "sre10",
            partial(quieter, file="audio/ft0-0-tel.wav"),
            {"features/train", "ubm/pooled", "extractor/pooled", *TABLES, GI},
        ),
        (
            "sre10",
            partial(quieter, file="audio/fe0-2-tel.wav"),
            {"features/test", "statistics/pooled/test", "ivectors/pooled/test"},
        ),
        (
            "sre10",
            partial(edited, file="test/wav.scp", before=b"audio/fe0-2-tel.wav", after=b"audio/fe0-3-tel.wav"),
            {"features/test", "statistics/pooled/test", "ivectors/pooled/test"},
        ),
        (
            "sre10-embeddings",
            other_vector,
            {"ivectors/pooled/train", "ivectors/pooled/enroll", "ivectors/pooled/test", GI},
        ),
        ("sre10-embeddings", OTHER_SPEAKER, {GI}),
    ],
    ids=["training audio", "test audio", "another file of that size and date", "an embedding", "a speaker"],
)
def test_changed_data_is_trained_on_again(old, change, expected, tmp_path):
    run = old.copy(tmp_path)
    change(run.corpus)
    assert trained(run.run("--systems", "wccn-gi", "--stop-stage", 7)) == expected


@pytest.mark.parametrize("name", ["sre06"])
def test_new_audio_is_mapped_by_the_old_microphone_models(old, tmp_path):
    run = old.copy(tmp_path)
    quieter(run.corpus, "audio/fe0-2-mic1.wav")
    again = trained(run.run("--systems", "crim1", "--stop-stage", 2))
    assert again == {"features/test", "splice/f/test", "splice/m/test"}
    identified = (read_columns(each.work / "splice/m/test/utt2microphone") for each in (old, run))
    assert next(identified) == next(identified)


@pytest.mark.parametrize("name", ["fusion"])
def test_changed_speakers_train_jfa_again(old, tmp_path):
    run = old.copy(tmp_path)
    OTHER_SPEAKER(run.corpus)
    again = trained(
        run.run(
            "--systems", "jfa", "--set", "systems.jfa.calibration=[]", "--set", "systems.fusion=none", "--stop-stage", 7
        )
    )
    assert again == {"backend/jfa/f"}


@pytest.mark.parametrize(
    ("name", "system", "setting", "expected"),
    [
        ("sre10-embeddings", "wccn-gi", "backend.iterations=3", {GI}),
        ("sre10-embeddings", "wccn-gi", "backend.lda_dimension=4", {GI}),
        ("sre10-embeddings", "wccn-gi", "backend.score_norm=s", set()),
        ("sre06", "crim3", "jfa.iterations=1", {JFA, ON_MICROPHONE}),
        ("sre06", "crim3", "backend.channel_factors=1", {JFA, ON_MICROPHONE}),
        ("sre06", "crim3", "backend.splice=false", {ON_MICROPHONE}),
    ],
)
def test_a_changed_setting_trains_what_depends_on_it(old, system, setting, expected, tmp_path):
    options = overrides(setting, f"systems.{system}.calibration=[]")
    again = trained(old.copy(tmp_path).run("--systems", system, *options, "--stop-stage", 7))
    assert {each for each in again if "/m" not in each} == expected


@pytest.mark.parametrize("name", ["sre10-embeddings"])
def test_a_forced_stage_takes_nothing_over(old, tmp_path):
    assert trained(old.copy(tmp_path).run("--systems", "wccn-gi", "--stage", 7, "--stop-stage", 7)) == {GI}
