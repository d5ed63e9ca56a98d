"""run.sh as a user calls it."""

import os
import shlex
import shutil
import signal
import subprocess

import pytest
from in_process import LEAST, attempt_recipe, made, recipe
from processes import AWKWARD, is_running, started, wait_for, write_script
from run_options import start_recipe

from helpers import ENVIRONMENT, ROOT, read_results, refusal, run

RUN = "egs/sre10/run.sh"


def snapshot(folder):
    return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in [folder, *folder.rglob("*")]}


def complaint(*arguments, name="sre10", corpus=None, work="work"):
    printed, error = attempt_recipe(name, corpus, work, *arguments)
    assert error, printed
    return f"{printed}{error}"


def log_of(work):
    return (work / "log/run.log").read_text()


def test_awkward_relative_paths_from_any_directory(least_corpus, least_run, tmp_path):
    corpus, work = shutil.copytree(least_corpus, tmp_path / f"c {AWKWARD}"), tmp_path / f"w {AWKWARD}"
    before, settings = snapshot(corpus), [*LEAST["sre10"], "--systems", "wccn-gi", "--nj", 1]
    first = run(RUN, "--corpus", corpus.name, "--work", work.name, *settings, cwd=tmp_path)
    assert "\r" not in first.stderr
    expected = {key: row for key, row in read_results(least_run / "work").items() if key[0] == "wccn-gi"}
    assert read_results(work) == expected

    stages = ["--stage", 3, "--stop-stage", 3]
    logged = len(log_of(work))
    again = run(RUN, "--corpus", f"../../{corpus.name}/", "--work", "..", *settings, *stages, cwd=work / "log")
    assert made(log_of(work)[logged:]) == ["ubm/pooled"]
    assert "04_statistics.py" not in again.stderr
    assert snapshot(corpus) == before
    assert sorted(tmp_path.iterdir()) == [corpus, work]


def test_help_and_mistakes_end_the_run(tmp_path):
    assert "--stop-stage N" in run("egs/sre06/run.sh", "--help").stdout
    assert "did you mean ubm.components?" in refusal(
        RUN, "--corpus=demo", "--work", tmp_path / "work", "--set", "ubm.component=4"
    )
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
        (["--work", "bad.yaml"], "is a file"),
        (["--work", "two\nlines"], "has a line break"),
    ],
)
def test_a_bad_option_is_named_before_anything_is_written(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.yaml").write_text("ubm:\n  iteration: 2\n")
    assert message in complaint(*arguments, corpus="demo")
    assert [path.name for path in tmp_path.iterdir()] == ["bad.yaml"]


def test_a_work_folder_that_holds_something_else_is_refused(least_run, tmp_path):
    corpus, work = least_run / "corpus", least_run / "work"
    assert "which the demo would replace" in complaint(corpus="demo", work=work)
    assert "holds a run of sre10" in complaint(name="sre06", corpus=corpus, work=work)
    (tmp_path / "config.yaml").write_text("mine")
    assert "config.yaml: was not written by srekit" in complaint(corpus=corpus, work=tmp_path)


def test_a_mistyped_work_folder_starts_no_demo(copied, tmp_path):
    corpus, _ = copied
    before = snapshot(tmp_path)
    for work in (tmp_path / "wrok", corpus, corpus / "train", corpus / "work"):
        assert "remembers no run; check its name" in complaint(work=work)
    assert "holds lists" in complaint(corpus="demo", work=corpus)
    assert snapshot(tmp_path) == before


def test_corpora_of_one_name_each_keep_their_own_work_folder(least_run, tmp_path):
    folder = shutil.copytree(ROOT / "egs/sre10/conf", tmp_path / "sre10/conf").parent
    corpora = [shutil.copytree(least_run / "corpus", tmp_path / name) for name in ("a/data", "b/data", "b/demo")]

    def work_for(corpus):
        begun = start_recipe(folder, "run_local.py", [f"--corpus={corpus}", "--nj=1"])
        with begun.lock:
            if corpus != "demo":
                begun.follow("00_lists.py", "CORPUS", "lists")
        return begun.work

    first = list(map(work_for, [*corpora, "demo"]))
    assert first[0] == folder / "exp/data"
    assert len(set(first)) == 4
    assert list(map(work_for, [*corpora, "demo"])) == first
    shutil.rmtree(first[0])
    assert work_for(corpora[1]) == first[1]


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
    text = f"import os, time\nprint(os.getppid(), file=open({str(pid_file)!r}, 'w'), flush=True)\ntime.sleep(60)\n"
    source = f"{write_script(tmp_path / 'hang', text)} {audio * stage} |"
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
        assert ("00_lists.py" in first.stderr.read()) == bool(stage)


def test_a_shell_line_runs_between_the_steps_around_it(least_run, tmp_path):
    folder = shutil.copytree(ROOT / "egs/sre10", tmp_path / "egs/sre10", ignore=shutil.ignore_patterns("exp"))
    (folder / "path.sh").write_text(f"export SREKIT_ROOT={shlex.quote(str(ROOT))}\n")
    line = "step 04_statistics.py"
    (folder / "run.sh").write_text((folder / "run.sh").read_text().replace(line, f'ls "$work" >seen\n{line}'))
    settings = [*LEAST["sre10"], "--systems=wccn-gi", "--nj=1", "--stop-stage=4"]
    run(folder / "run.sh", "--corpus", least_run / "corpus", "--work", "my work", *settings, cwd=tmp_path)
    seen = (tmp_path / "seen").read_text().split()
    assert "ubm" in seen and "statistics" not in seen
    assert (tmp_path / "my work/statistics").is_dir()


def test_a_logged_command_runs_in_a_shell_as_it_stands(least_run, tmp_path):
    work = tmp_path / AWKWARD
    recipe("sre10", least_run / "corpus", work, *LEAST["sre10"], "--systems=wccn-gi", "--stop-stage=3")
    line = next(line for line in log_of(work).splitlines() if "03_ubm.py" in line)
    ubm = (work / "ubm/pooled/ubm.npz").read_bytes()
    shutil.rmtree(work / "ubm")
    subprocess.run(["bash", "-c", f"{line} --nj 1"], env=ENVIRONMENT, cwd=tmp_path, check=True)
    assert (work / "ubm/pooled/ubm.npz").read_bytes() == ubm
    assert made(recipe("sre10", None, work, "--stop-stage=3")) == []
