"""A rerun of a work folder of format version 2 keeps its settings, gives the same scores, and loses nothing."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml
from in_process import attempt_recipe, contents, recipe
from released_work import TinyRun
from test_version1 import assert_same_scores, compared
from tiny_corpus import CONDITIONS, make_corpus

from helpers import scores_in
from srekit.config import flattened
from srekit.verify import Verifier

pytestmark = pytest.mark.usefixtures("no_page")
STORED = Path(__file__).parent / "version2"
MADE_IN = "/tmp/srekit-version2"  # as make_version2.sh has it


def unpacked(home, name):
    """The work folder as if it had been made in `home`, and a copy of it to compare with."""
    for archive_name in (name, "files"):
        with tarfile.open(STORED / f"{archive_name}.tar.xz") as archive:
            archive.extractall(home, filter="data")
    for path in (home / name / "config.yaml", home / name / "lists/.stamp.json"):
        path.write_text(path.read_text().replace(MADE_IN, str(home)))
    return home / name, shutil.copytree(home / name, home / "old")


def settings_of(work):
    return flattened(yaml.safe_load((work / "config.yaml").read_text()))


def assert_nothing_lost(old, work):
    aside = min(work.glob("outdated/*"))
    kept = contents(aside)
    assert [name for name, content in contents(old).items() if kept.get(name) != content and name != ".lock"] == []
    assert compared(aside) == compared(old)
    return aside


def assert_same_run(old, work):
    assert_same_scores(TinyRun("", old, None), TinyRun("", work, None))
    assert settings_of(old).items() <= settings_of(work).items()


@pytest.mark.parametrize(
    ("name", "recipe_name", "kind"),
    [
        ("sre10", "sre10", "audio"),
        ("sre10-embeddings", "sre10", "embeddings"),
        ("sre06", "sre06", "stereo"),
        ("fusion", "fusion", "audio"),
    ],
)
def test_a_rerun_with_only_the_work_folder(tmp_path, name, recipe_name, kind):
    corpus = make_corpus(kind, tmp_path / kind)
    work, old = unpacked(tmp_path, name)
    assert "moving the results of an earlier version" in recipe(recipe_name, None, work)
    aside = assert_nothing_lost(old, work)
    assert_same_run(old, work)
    if kind != "embeddings":
        pair = corpus / "audio/fe0-0-tel.wav", corpus / "audio/fe0-2-tel.wav"
        assert Verifier(aside).score(*pair, raw=True) == Verifier(old).score(*pair, raw=True)


def test_an_evaluation_of_a_model_gives_the_scores_of_the_run_that_trained_it(tmp_path):
    """Version 2 gave the trials that cross sources the weights of the model's first condition, and not their own."""
    make_corpus("audio", tmp_path / "audio")
    trained, _ = unpacked(tmp_path / "trained", "fusion")
    work, old = unpacked(tmp_path, "applied")
    recipe("fusion", None, work)
    assert_nothing_lost(old, work)
    for condition in CONDITIONS:
        expected, found = (scores_in(folder / "scores/fusion" / condition) for folder in (trained, work))
        assert found == pytest.approx(expected, abs=2e-3), condition


def test_a_network_without_metadata_needs_its_family_named(tmp_path):
    make_corpus("audio", tmp_path / "audio")
    work, old = unpacked(tmp_path, "pretrained")
    assert "--set network.family=" in attempt_recipe("pretrained", None, work)[1]
    assert_nothing_lost(old, work)
    recipe("pretrained", None, work, "--set=network.family=wespeaker")
    assert_same_run(old, work)


def test_the_corpus_of_a_demo_is_made_again_where_the_work_folder_now_stands(tmp_path, monkeypatch):
    """The tiny corpus stands in for the demo, which takes long to make."""
    work, old = unpacked(tmp_path, "sre10")
    stamp = json.loads((work / "lists/.stamp.json").read_text())
    shutil.copy(work / "lists/.stamp.json", make_corpus("audio", work / "corpus"))
    stamp["outcome"]["corpus"] = "/elsewhere/demo/corpus"
    for folder in (work, old):
        (folder / "lists/.stamp.json").write_text(json.dumps(stamp))
    monkeypatch.setattr("make_demo.STEP.function", lambda build, *_, **__: make_corpus("audio", build.folder))
    recipe("sre10", None, work)
    assert_nothing_lost(old, work)
    assert_same_run(old, work)
