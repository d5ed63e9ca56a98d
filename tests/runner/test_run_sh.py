"""run.sh as a user calls it."""

import os
import re
import shlex
import shutil
import signal

import pytest
from in_process import LEAST, call, made
from processes import AWKWARD, is_running, started, wait_for

from helpers import ROOT, read_results, refusal, run

RUN = "egs/sre10/run.sh"


def snapshot(folder):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in [folder, *folder.rglob("*")]}


def options(*arguments, recipe=ROOT / "egs/sre10"):
    """The variables that run.sh would get, or else its complaint."""
    said, error = call("utils/run_options.py", recipe, "run_local.py", *arguments)
    return f"{said}{error}" if error else dict(word.split("=", 1) for word in shlex.split(said)[:6])


def test_awkward_relative_paths_from_any_directory(least_corpus, least_run, tmp_path):
    corpus, work = shutil.copytree(least_corpus, tmp_path / f"c {AWKWARD}"), tmp_path / f"w {AWKWARD}"
    before, settings = snapshot(corpus), [*LEAST["sre10"], "--systems", "wccn-gi", "--nj", 1]
    first = run(RUN, "--corpus", corpus.name, "--work", work.name, *settings, cwd=tmp_path)
    assert "\r" not in first.stderr
    expected = {key: row for key, row in read_results(least_run / "work").items() if key[0] == "wccn-gi"}
    assert read_results(work) == expected

    stages = ["--stage", 3, "--stop-stage", 3]
    again = run(RUN, "--corpus", f"../../{corpus.name}/", "--work", "..", *settings, *stages, cwd=work / "log")
    assert made(again.stderr) == ["ubm/pooled"]
    assert "stage 4" not in again.stderr
    assert snapshot(corpus) == before
    assert sorted(tmp_path.iterdir()) == [corpus, work]


def test_help_and_mistakes_end_the_run(tmp_path):
    assert "--stop-stage N" in run("egs/sre06/run.sh", "--help").stdout
    assert "did you mean ubm.components?" in refusal(RUN, "--work", tmp_path / "work", "--set", "ubm.component=4")
    assert "unrecognized arguments: --jobs" in refusal(RUN, "--work", tmp_path / "work", "--jobs", 2)
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "ubm.components"], "write key=value"),
        (["--set", "ubm.components=many"], "ubm.components is 'many'"),
        (["--set", "jfa.rounds=2"], "is not a setting"),
        (["--conf", "huge"], "one of demo, paper, small"),
        (["--conf", ROOT / "egs/sre06/conf/base.yaml"], "holds settings for sre06"),
        (["--conf", "bad.yaml"], "bad.yaml:2: ubm.iteration is not a setting"),
        (["--systems", "wccn"], "no system 'wccn'"),
        (["--stage", 5, "--stop-stage", 3], "comes after"),
        (["--nj", 0], "from 1 up"),
        (["--corpus", "nowhere"], "no such folder"),
        (["--corpus", ""], "cannot be empty"),
        (["--corpus", ".", "--work", "."], "inputs are never written to"),
        (["--corpus", ".", "--work", "trials/exp"], "inputs are never written to"),
        (["--work", "bad.yaml"], "is not a folder"),
        (["--work", "two\nlines"], "has a line break"),
    ],
)
def test_a_bad_option_is_named_before_anything_is_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.yaml").write_text("ubm:\n  iteration: 2\n")
    assert message in options("--work", "work", *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_a_work_folder_that_holds_something_else_is_refused(least_run, tmp_path):
    corpus, work = least_run / "corpus", least_run / "work"
    assert "which the demo would replace" in options("--corpus", "demo", "--work", work)
    assert "holds a run of sre10" in options("--corpus", corpus, "--work", work, recipe=ROOT / "egs/sre06")
    (tmp_path / "RESULTS.md").write_text("mine")
    assert "RESULTS.md: was not written by this step" in options("--work", tmp_path)


def test_corpora_of_one_name_each_keep_their_own_work_folder(tmp_path):
    recipe = shutil.copytree(ROOT / "egs/sre10/conf", tmp_path / "recipe/conf").parent
    corpora = [tmp_path / name for name in ("a/data", "b/data", "b/demo")]
    for corpus in corpora:
        corpus.mkdir(parents=True)

    def works():
        return [options("--corpus", corpus, recipe=recipe)["work"] for corpus in [*corpora, "demo"]]

    first = works()
    assert first[0] == str(recipe / "exp/data")
    assert len(set(first)) == 4
    assert works() == first
    shutil.rmtree(first[0])
    assert options("--corpus", corpora[1], recipe=recipe)["work"] == first[1]


def test_broken_audio_is_named_and_leaves_no_scores(copied):
    corpus, work = copied
    scp = corpus / "test/wav.scp"
    key, source = scp.read_text().split()[:2]
    scp.write_text(scp.read_text().replace(source, "false |"))
    message = refusal(RUN, "--corpus", corpus, "--work", work, "--nj", 1)
    assert f"recording {key}: " in message
    assert "`false` exited with status 1" in message
    assert not [*work.glob("scores/*"), *work.glob("results.tsv")]


@pytest.mark.parametrize("stage", [0, 1])
def test_a_second_run_is_refused_and_sigterm_stops_the_jobs(copied, tmp_path, stage):
    """A command that names no file is run in stage 0, to see whether its audio has changed."""
    corpus, work = copied
    scp, pid_file = corpus / "test/wav.scp", tmp_path / "pid"
    audio = scp.read_text().split()[1]
    source = f"echo $PPID >{pid_file}; sleep 60" + (f"; cat {audio} |" if stage else " |")
    scp.write_text(scp.read_text().replace(audio, source))
    arguments = ["--corpus", corpus, "--work", work, "--nj", 1]
    with started(RUN, *arguments) as first:
        job = int(wait_for(lambda: pid_file.exists() and pid_file.read_text()))
        settings = (work / "config.yaml").read_text()
        assert "another run is using this folder" in refusal(RUN, *arguments, "--set", "seed=1")
        assert (work / "config.yaml").read_text() == settings
        assert is_running(job)
        os.kill(first.pid, signal.SIGTERM)
        assert first.wait(30) == -signal.SIGTERM
        wait_for(lambda: not is_running(job), 10)
        assert re.findall(r"^stage (\d+)", first.stderr.read(), re.M)[-1] == str(stage)
