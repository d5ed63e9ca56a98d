"""Work folders of format version 1 keep their figures and their models, and a rerun gives the same again."""

import csv
import io
import json
import shutil
from functools import reduce
from operator import getitem

import pytest
from in_process import call, made
from released_work import MADE_WITH, TinyRun, old_options, released, rerun, state_of
from test_version2 import kaldi_items

from helpers import read_columns, read_results, scores_in
from srekit.errors import SrekitError
from srekit.run.output import STAMP
from srekit.verify import Verifier

pytestmark = pytest.mark.usefixtures("no_page")
each_folder = pytest.mark.parametrize("name", MADE_WITH)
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


def assert_same_scores(old, new):
    """Training again rounds differently, and the largest scores show that most."""
    assert new.scored() == old.scored()
    for system, condition in old.scored():
        expected, found = (scores_in(each.work / "scores" / system / condition) for each in (old, new))
        assert found == pytest.approx(expected, rel=5e-4, abs=2e-3), (system, condition)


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
        ("sre06", None, 2),
        ("fusion", None, 3),
    ],
)
def test_it_exports_the_same_kaldi_models_as_after_a_rerun(old, new, system, files, tmp_path):
    exported = []
    for run, folder in ((old, tmp_path / "old"), (new, tmp_path / "new")):
        output_of("utils/export_kaldi.py", run.work, folder, *(["--system", system] if system else []))
        exported.append({path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*")})
    assert exported[0].keys() == exported[1].keys()
    for path, text in exported[0].items():
        assert kaldi_items(exported[1][path], path) == pytest.approx(kaldi_items(text, path), abs=1e-3), path
    assert len(exported[0]) == files


@each_folder
def test_a_rerun_gives_the_same_scores_and_the_old_results_still_open(old, new):
    (aside,) = new.work.glob("outdated/*")
    assert compared(aside) == compared(old.work)
    assert_same_scores(old, new)
    for path in old.work.glob("decisions/*/[!.]*"):
        assert read_columns(new.work / path.relative_to(old.work)) == read_columns(path)


@each_folder
def test_a_second_rerun_is_all_up_to_date(old, new, tmp_path):
    printed = TinyRun(new.recipe, shutil.copytree(new.work, tmp_path / "work"), new.corpus).run(*old_options(old))
    assert "10_apply.py" in printed and set(made(printed)) <= {"duplicates"}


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
