"""A trained system gives the recipe's score for a pair of recordings, wherever its work folder stands."""

import shutil
from pathlib import Path

import pytest

from helpers import refusal, run
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.errors import Problems, SrekitError
from srekit.io.audio import read_audio
from srekit.io.ctm import read_ctm
from srekit.verify import Verifier


def some_trials(work, system, condition):
    """(enrolment files, test file, gender, the recipe's score) for the first trial and the last."""
    lists, lines = read_lists(work / "lists"), (work / "scores" / system / condition).read_text().splitlines()
    models = by_speaker(lists.parts["enroll"].values())
    for model, test, score in (lines[0].split(), lines[-1].split()):
        files = [each.audio for each in models[model]]
        yield files, lists.parts["test"][test].audio, models[model][0].gender, pytest.approx(float(score), abs=5e-3)


@pytest.mark.parametrize("system", ["wccn-gi", "sn-wccn-gmix", "wccn-gmix-oracle", "sn-wccn-gd"])
def test_i_vector_systems(sre10_work, system):
    verifier = Verifier(sre10_work, system)
    for files, test, gender, score in some_trials(sre10_work, system, "int-tel"):
        assert verifier.score(files, test, gender if "oracle" in system else None) == score


def test_the_command_after_the_work_folder_has_moved_and_lost_its_large_tables(sre10_work, tmp_path):
    first = shutil.copytree(sre10_work, tmp_path / "first", ignore=shutil.ignore_patterns("features", "statistics"))
    moved = first.rename(tmp_path / "moved here")
    files, test, _, score = next(some_trials(sre10_work, "wccn-gi", "tel-tel"))
    assert float(run("utils/verify.py", moved, *files, test).stdout) == score


def test_what_cannot_be_scored_is_refused(sre10_work, sre06_work, tmp_path):
    assert "config.yaml" in refusal("utils/verify.py", tmp_path, "a.wav", "b.wav")
    with pytest.raises(SrekitError, match="choose from wccn-gi"):
        Verifier(sre10_work, "crim1")
    with pytest.raises(SrekitError, match="adapts"):
        Verifier(sre06_work, "crim3-adapt")
    with pytest.raises(SrekitError, match="no such file"):
        Verifier(sre10_work).score("echo a |", "b.wav")
    files, test, *_ = next(some_trials(sre10_work, "wccn-gmix-oracle", "tel-tel"))
    with pytest.raises(SrekitError, match="gender"):
        Verifier(sre10_work, "wccn-gmix-oracle").score(files, test)


@pytest.mark.parametrize(
    ("system", "condition"), [("crim1", "8conv4w-1conv4w"), ("crim3", "8conv4w-1conv4w"), ("crim1", "1conv4w-1convmic")]
)
def test_factor_analysis_systems(sre06_work, monkeypatch, system, condition):
    """The recipe had time stamps for the telephone audio, so here the front end is given the same ones."""
    verifier, stamps = Verifier(sre06_work, system), {}
    verifier.condition = condition  # this corpus is too small to calibrate for microphones: those scores are plain
    verifier._scores.facts["weights"].setdefault(condition, dict.fromkeys("mf", (1, 0)))
    for part in ("enroll", "test"):
        stamps |= read_ctm(sre06_work / "lists" / part / "ctm", Problems())

    def analyse(audio, side):
        words = stamps.get((Path(audio).stem, 0))
        return verifier._front_end(read_audio(audio, 8000), None if words is None else words.round(3))

    monkeypatch.setattr(verifier, "_analyse", analyse)
    for files, test, _, score in some_trials(sre06_work, system, condition):
        assert verifier.score(files, test) == score
