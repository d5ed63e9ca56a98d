"""Jobs: the launchers' convention, and what a step makes of jobs that fail, die, lag or outlive it."""

import fcntl
import os
import pty
import resource
import signal
import struct
import termios
import threading
from types import SimpleNamespace

import pytest
from in_process import call
from processes import AWKWARD, ON_PATH, TOY, hanging_job, is_running, squares, started, wait_for, write_script

from helpers import refusal, run
from srekit.io.text import write_lines
from srekit.run import convention
from srekit.run.folders import discard
from srekit.run.local import CAN_FORK
from srekit.run.worker import RESULT, Task, dump, run_job

LOCAL = "utils/run_local.py"
EITHER_WAY = pytest.mark.parametrize("cmd", ["run_local.py", "run_local.py --mem 1G"], ids=["forked", "launched"])
SQUARES = {"item0": 0, "item1": 1}


def records(cues):
    """(iteration, item, BLAS threads) for each item that the toy's jobs finished."""
    return [tuple(map(int, line.split())) for line in (cues / "done").read_text().splitlines()]


def test_the_job_number_goes_everywhere_and_only_operators_are_syntax(tmp_path):
    command = ["echo", AWKWARD, "K", "|", "cat", ">", "out.K", "&&", "printenv", "OPENBLAS_NUM_THREADS"]
    run(LOCAL, "--mem", "1G", "K=2:3", "--num-threads", 2, "log K/a.K.log", *command, cwd=tmp_path)
    for number in "23":
        assert (tmp_path / f"out.{number}").read_text() == f"{AWKWARD} {number}\n"
        assert "\n2\n" in (tmp_path / f"log {number}/a.{number}.log").read_text()


def test_any_failed_job_fails_the_call(tmp_path):
    message = refusal(LOCAL, "JOB=1:3", "JOB.log", "test", "JOB", "!=", 2, "|", "cat", cwd=tmp_path)
    assert message == "error: 1 of 3 job(s) failed:\n  job 2 exited with status 1; see 2.log\n"
    assert "must hold JOB" in refusal(LOCAL, "JOB=1:2", "one.log", "true", cwd=tmp_path)


def test_max_jobs_run_holds(tmp_path):
    alone = "mkdir busy && sleep 0.1 && rmdir busy"
    run(LOCAL, "--max-jobs-run", 1, "JOB=1:3", "JOB.log", "bash", "-c", alone, cwd=tmp_path)


def test_more_jobs_than_items_each_on_one_thread_whatever_the_environment(tmp_path):
    greedy = "run_local.py --num-threads 8"
    run(TOY, "--nj", 50, "--cmd", greedy, tmp_path, tmp_path / "out", env=ON_PATH)
    assert squares(tmp_path / "out") == SQUARES
    assert sorted(records(tmp_path)) == [(0, 0, 1), (0, 1, 1)]
    assert len(list(tmp_path.glob("log/*"))) == 2


@EITHER_WAY
def test_a_job_killed_for_memory_is_named_and_only_it_is_repeated(tmp_path, cmd):
    arguments = ["--nj", 2, "--cmd", cmd, "--iterations", 1, tmp_path, tmp_path / "out"]
    (tmp_path / "die0").touch()
    assert "out/write: 1 of 2 job(s) failed:\n  job 1 was killed by SIGKILL (often for lack of memory" in refusal(
        TOY, *arguments, env=ON_PATH
    )
    assert not (tmp_path / "out").exists()
    (tmp_path / "die0").unlink()
    assert "resuming after iteration 1" in run(TOY, *arguments, env=ON_PATH).stderr
    assert sorted(records(tmp_path)) == [(0, 0, 1), (0, 1, 1), (1, 0, 1), (1, 1, 1)]
    assert squares(tmp_path / "out") == SQUARES
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("stop", ["ctrl-c", "sigkill"])
@EITHER_WAY
def test_jobs_do_not_outlive_their_step(tmp_path, stop, cmd):
    (tmp_path / "hang0").touch()
    with started(TOY, "--nj", 2, "--cmd", cmd, tmp_path, tmp_path / "out") as step:
        job = hanging_job(tmp_path)
        assert "another run is using this folder" in call(TOY, "--force", tmp_path, tmp_path / "out")[1]
        if stop == "ctrl-c":
            os.killpg(step.pid, signal.SIGINT)
            assert (step.communicate()[1], step.returncode) == ("interrupted\n", 130)
        else:
            step.kill()
        wait_for(lambda: not is_running(job), 10)


@EITHER_WAY
def test_a_job_that_refuses_or_crashes_says_why_in_its_log(tmp_path, cmd):
    arguments, log = ["--nj", 2, "--cmd", cmd, tmp_path, tmp_path / "out"], tmp_path / "log/out.write.1.log"
    (tmp_path / "refuse0").touch()
    assert "error: item 0 is no good; mend it\n  (job 1 of out/write" in refusal(TOY, *arguments, env=ON_PATH)
    assert "error: item 0 is no good; mend it\n# exited with status 1" in log.read_text()
    (tmp_path / "refuse0").rename(tmp_path / "crash0")
    assert f"job 1 exited with status 1; see {log}" in refusal(TOY, *arguments, env=ON_PATH)
    assert "RuntimeError: a bug\n# exited with status 1" in log.read_text()


@pytest.mark.skipif(not CAN_FORK, reason="jobs are not forked here")
def test_a_request_to_stop_is_not_lost_in_a_fork(tmp_path):
    (tmp_path / "stop-in-fork").touch()
    assert refusal(TOY, "--nj", 2, tmp_path, tmp_path / "out") == "interrupted\n"


def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "hang0").touch()
    screen, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    with started(TOY, "--nj", 2, "--cmd", "run_local.py --max-jobs-run 2", tmp_path, tmp_path / "out", stderr=terminal):
        os.close(terminal)
        shown = b""
        while b"1/2" not in shown:
            shown += os.read(screen, 1000)
    os.close(screen)
    assert b"\r  out/write:  50%" in shown


def test_a_full_disk_is_named_and_leaves_the_old_result(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    run(TOY, "--nj", 1, tmp_path, tmp_path / "out", env=ON_PATH)
    message = refusal(TOY, "--nj", 1, "--width", 50_000, tmp_path, tmp_path / "out", env=ON_PATH, preexec_fn=limit)
    assert "File too large; free some space and run again" in message
    assert squares(tmp_path / "out") == SQUARES


@pytest.mark.parametrize(
    ("cmd", "output", "message"),
    [
        ("no-such-launcher", "out", "cannot start the launcher `no-such-launcher`"),
        ("false", "out", "`false` exited with status 1"),
        ("true", "out", "ended with the jobs unfinished"),
        ("utils/queue.pl --mem 4G", "my files/out", "unquoted, and this one has ' '"),
        ("slurm.pl", "$HOME/out", "unquoted, and this one has '$'"),
    ],
)
def test_a_launcher_that_cannot_do_the_job_is_named(tmp_path, monkeypatch, cmd, output, message):
    monkeypatch.setattr(convention, "LAG_SECONDS", 0)
    assert message in call(TOY, "--cmd", cmd, tmp_path, tmp_path / output)[1]
    assert not (tmp_path / output).exists()


def test_a_launcher_in_the_manner_of_queue_pl_fits_on_a_lagging_file_system(tmp_path):
    """It pastes the words into a shell line, passes on only PATH, and ends before the output can be seen."""
    launcher = write_script(
        tmp_path / "queue.pl",
        "import os, subprocess, sys\n"
        "_, mem, size, span, log, *words = sys.argv\n"
        "for job in range(1, int(span.split(':')[1]) + 1):\n"
        "    line = f'( {\" \".join(words)} ) >{log} 2>&1'.replace('JOB', str(job))\n"
        "    subprocess.Popen(['bash', '-c', line], env={'PATH': os.environ['PATH']}, stderr=subprocess.DEVNULL)\n",
    )
    done = run(TOY, "--nj", 2, "--cmd", f"{launcher} --mem 4G", tmp_path, tmp_path / "zoë/out")
    assert "waiting up to" in done.stderr
    assert squares(tmp_path / "zoë/out") == SQUARES
    assert sorted(records(tmp_path)) == [(0, 0, 1), (0, 1, 1)]


def write_halves(job):
    write_lines(job.folder / "first", [])
    HOOKS.between(job)
    write_lines(job.folder / "second", [])


HOOKS = SimpleNamespace()


@pytest.fixture
def task(tmp_path):
    dump([], tmp_path / "items.1")
    dump(Task(write_halves, {}, 1), tmp_path / "task")
    return tmp_path / "task"


def test_a_killed_runs_job_never_publishes_half_its_output(task):
    HOOKS.between = lambda job: discard(job.folder)  # as the next run does
    with pytest.raises(FileNotFoundError):
        run_job(task.parent, "1")
    assert not task.with_name("1").exists()


def test_two_attempts_at_one_job_both_succeed(task):
    def overtake(_):
        HOOKS.between = lambda _: None
        run_job(task.parent, "1")

    HOOKS.between = overtake
    run_job(task.parent, "1")
    assert sorted(path.name for path in task.parent.glob("1*/*")) == ["first", RESULT, "second"]


def test_a_job_waits_for_its_task_to_appear(task):
    HOOKS.between = lambda _: None
    threading.Timer(0.2, task.rename(task.with_name("late")).rename, [task]).start()
    run_job(task.parent, "1")
    assert task.with_name("1").is_dir()
