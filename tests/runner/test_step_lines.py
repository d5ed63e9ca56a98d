"""A run.sh shows what it runs, and the commands in the log give the same scores when they are run by hand."""

import re
import shlex
import shutil
from fnmatch import fnmatchcase

import pytest
from in_process import LEAST, call, recipe, steps_of
from run_options import start_recipe
from tiny_corpus import make_corpus

from helpers import ROOT
from srekit.recipe import Recipe
from tiny_network import write_network


@pytest.fixture
def options(name, tmp_path):
    return ["--network", str(write_network(tmp_path / "network.onnx"))] if name == "pretrained" else []


@pytest.fixture
def corpus(name, least_corpus, tmp_path):
    return make_corpus("stereo", tmp_path / "corpus") if name == "sre06" else least_corpus


@pytest.mark.parametrize("name", LEAST)
def test_each_command_of_the_shipped_settings_runs_at_a_line_that_shows_it(
    name, corpus, options, tmp_path, monkeypatch
):
    """Only the lists are really checked. The other commands are noted and not run."""
    arguments = [f"--corpus={corpus}", f"--work={tmp_path}/work", *options]
    begun = start_recipe(ROOT / "egs" / name, "run_local.py", arguments)
    executed = []
    execute = Recipe.execute

    def note(self, commands):
        return execute(self, commands) if commands and commands[0].step == "00_lists" else executed.extend(commands)

    monkeypatch.setattr(Recipe, "execute", note)
    with begun.lock:
        for script, *words in steps_of(name)[1:]:
            executed.clear()
            begun.follow(script, *words)
            assert executed or script == "00_lists.py", f"nothing runs at {script} {words}"
            for command in executed:
                assert f"{command.step}.py" == script, f"{command.output} is made at the line of {script}"
                for shown, word in zip(words, command.words, strict=False):
                    pattern = str(begun.work / re.sub("[A-Z]{3,}", "*", shown))
                    assert shown.isupper() or fnmatchcase(word, pattern), f"{word} does not fit {script} {words}"
    assert not begun.pending


@pytest.mark.parametrize(("name", "systems"), [("sre10", "sn-wccn-gmix"), ("sre06", "crim3-adapt")])
def test_the_logged_commands_alone_give_the_same_scores(name, systems, corpus, tmp_path):
    work = tmp_path / "work"
    recipe(name, corpus, work, *LEAST[name], f"--systems={systems}", "--stop-stage=10")
    lines = [line for line in (work / "log/run.log").read_text().splitlines() if line.startswith(str(ROOT))]
    scores = {path: path.read_text() for path in work.glob("scores/*/[!.]*")}
    assert len(scores) >= 2
    shutil.rmtree(work)
    for line in lines:
        printed, error = call(*shlex.split(line), "--nj=1")
        assert not error or "not run" in printed, line
    assert {path: path.read_text() for path in scores} == scores
