"""utils/run_slurm.py against a real Slurm, which tests/with_slurm.sh starts. Its MaxArraySize is 4."""

import os
import shutil
import signal
import subprocess

import numpy as np
import pytest
from in_process import LEAST, recipe
from processes import AWKWARD, ON_PATH, TOY, hanging_job, is_running, squares, started, wait_for, write_script
from tiny_corpus import CONDITIONS, make_corpus

from helpers import overrides, read_results, refusal, run, scores_in

SLURM = "utils/run_slurm.py"


def slurm(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def queue(state="all", columns="%i"):
    return slurm("squeue", "--noheader", "--array", f"--states={state}", f"--format={columns}").split()


@pytest.fixture(autouse=True)
def own_slurm(tmp_path, monkeypatch):
    assert os.environ.get("SREKIT_TEST_SLURM"), "these tests cancel jobs, so run them only through tests/with_slurm.sh"
    monkeypatch.chdir(tmp_path)
    yield
    wait_for(lambda: not queue("pending,running,completing"), 20)


def test_an_array_above_the_size_limit_with_awkward_text(tmp_path):
    logs = tmp_path / AWKWARD
    run(SLURM, "K=3:8", logs / "a.K.log", "echo", AWKWARD, "K", "|", "cat", ">", "out.K")
    assert [(tmp_path / f"out.{number}").read_text() for number in range(3, 9)] == [
        f"{AWKWARD} {number}\n" for number in range(3, 9)
    ]
    assert sorted(path.name for path in logs.iterdir()) == [f"a.{number}.log" for number in range(3, 9)]


def test_options_reach_slurm(tmp_path):
    options = ["--mem", "100M", "--num-threads", 2, "--max-jobs-run", 1, "--sbatch=--time 7 --comment 'two words'"]
    alone = "mkdir busy && scontrol show job $SLURM_JOB_ID && echo threads=$OMP_NUM_THREADS && sleep 1 && rmdir busy"
    run(SLURM, *options, "JOB=1:2", "JOB.log", "bash", "-c", alone)
    for shown in ("MinMemoryNode=100M", "CPUs/Task=2", "TimeLimit=00:07:00", "Comment=two words", "threads=2"):
        assert shown in (tmp_path / "2.log").read_text()
    assert "invalid partition" in refusal(SLURM, "--sbatch=-p nowhere", "one.log", "true")


def test_failing_jobs_are_named():
    command = "case JOB in 2) exit 3;; 3) kill -KILL $$;; esac"
    lines = refusal(SLURM, "JOB=1:3", "JOB.log", "bash", "-c", command).splitlines()
    assert lines[0] == "error: 2 of 3 job(s) failed:"
    assert lines[1].startswith("  job 2 ") and lines[1].endswith("exited with status 3; see 2.log")
    assert lines[2].startswith("  job 3 ") and "killed by SIGKILL (often for lack of memory" in lines[2]


def test_jobs_cancelled_while_running_or_waiting_are_named():
    with started(SLURM, "--max-jobs-run", 1, "JOB=1:3", "JOB.log", "bash", "-c", "[ JOB != 1 ] || sleep 60") as call:
        array = wait_for(lambda: queue("running", "%F"))[0]
        slurm("scancel", f"{array}_2")
        slurm("scancel", f"{array}_0")
        message = call.communicate(timeout=40)[1]
    assert call.returncode == 1
    assert "2 of 3 job(s) failed" in message
    assert f"job 1 (Slurm's {array}_0) was cancelled" in message
    assert f"job 3 (Slurm's {array}_2) was cancelled" in message


def test_a_job_that_runs_out_of_time_is_named():
    with started(SLURM, "--sbatch=--time=5", "one.log", "sleep", 100) as call:
        slurm("scontrol", "update", f"JobId={wait_for(lambda: queue('running'))[0]}", "EndTime=now+1")
        assert "ran out of time" in call.communicate(timeout=60)[1]  # Slurm looks at the limits twice a minute


def test_out_of_memory_is_named_through_an_outage_of_the_controller(tmp_path):
    """Without control groups this Slurm enforces no memory limit, so a stand-in for squeue reports the state."""
    write_script(
        tmp_path / "squeue",
        "import os, subprocess, sys\n"
        "if not os.path.exists('outage'):\n"
        "    os.mkdir('outage')\n"
        "    sys.exit('Unable to contact slurm controller')\n"
        f"said = subprocess.check_output([{shutil.which('squeue')!r}, *sys.argv[1:]], text=True)\n"
        "print(said.replace('FAILED', 'OUT_OF_MEMORY'))\n",
    )
    environment = ON_PATH | {"PATH": f"{tmp_path}{os.pathsep}{ON_PATH['PATH']}"}
    assert "ran out of memory (raise --mem" in refusal(SLURM, "one.log", "false", env=environment)


def test_the_users_filters_hide_no_job(tmp_path):
    filters = {"SQUEUE_PARTITION": "another", "SQUEUE_NAMES": "another", "SBATCH_WAIT": "1"}
    run(SLURM, "one.log", "sleep", 1, "&&", "touch", "done", env=ON_PATH | filters)
    assert (tmp_path / "done").exists()


@pytest.mark.parametrize("copies", [0, 1, 2])
def test_an_array_runs_once_however_many_copies_were_accepted_without_an_answer(tmp_path, copies):
    write_script(
        tmp_path / "sbatch",
        "import os, subprocess, sys\n"
        f"command, script = [{shutil.which('sbatch')!r}, *sys.argv[1:]], sys.stdin.buffer.read()\n"
        "if os.path.exists('timed-out'):\n"
        "    sys.exit(subprocess.run(command, input=script).returncode)\n"
        "os.mkdir('timed-out')\n"
        f"for _ in range({copies}):\n"
        "    subprocess.run(command, input=script, capture_output=True, check=True)\n"
        "sys.exit('sbatch: error: Batch job submission failed: Socket timed out on send/recv operation')\n",
    )
    environment = ON_PATH | {"PATH": f"{tmp_path}{os.pathsep}{ON_PATH['PATH']}"}
    done = run(SLURM, "JOB=1:2", "JOB.log", "echo", "JOB", ">>", "ran", env=environment)
    assert len(done.stderr.splitlines()) == 1
    assert sorted((tmp_path / "ran").read_text().split()) == ["1", "2"]


def test_a_step_says_why_its_job_cannot_start(tmp_path):
    slurm("scontrol", "create", "PartitionName=brief", "Nodes=ALL", "MaxTime=1")
    with started(TOY, "--cmd=run_slurm.py --sbatch='-p brief --time=5'", tmp_path, "out") as step:
        assert "is pending: PartitionTimeLimit" in step.stderr.readline()
        os.killpg(step.pid, signal.SIGINT)
        assert step.wait(30) == 130


def test_the_call_waits_for_a_log_that_is_slow_to_appear(tmp_path):
    with started(SLURM, "one.log", "mv", "one.log", "unseen") as call:
        wait_for(lambda: (tmp_path / "unseen").exists() and not queue("running,completing"))
        with pytest.raises(subprocess.TimeoutExpired):
            call.wait(1.5)
        (tmp_path / "unseen").rename(tmp_path / "one.log")
        assert call.wait(20) == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_stopping_a_step_cancels_its_array(tmp_path, stop):
    (tmp_path / "hang0").touch()
    with started(TOY, "--nj=3", "--items=3", "--cmd=run_slurm.py --max-jobs-run 1", tmp_path, "out") as step:
        job = hanging_job(tmp_path)
        (os.killpg if stop == signal.SIGINT else os.kill)(step.pid, stop)  # Ctrl-C goes to the whole group
        assert step.wait(30) != 0
        wait_for(lambda: not queue("pending,running") and not is_running(job), 20)
    assert not (tmp_path / "done").exists()


def test_a_rerun_is_safe_from_the_jobs_of_a_killed_run(tmp_path):
    (tmp_path / "hang0").touch()
    arguments = ["--nj=1", "--cmd=run_slurm.py", tmp_path, tmp_path / "out"]
    with started(TOY, *arguments):
        first = hanging_job(tmp_path)
    with started(TOY, *arguments) as again:
        wait_for(lambda: hanging_job(tmp_path) != first)
        assert is_running(first)
        (tmp_path / "hang0").unlink()
        assert again.wait(30) == 0, again.stderr.read()
    assert squares(tmp_path / "out") == {"item0": 0, "item1": 1}


def test_a_recipe_on_slurm_agrees_with_local_runs_across_nj(tmp_path):
    corpus, work = make_corpus("audio", tmp_path / "corpus"), tmp_path / AWKWARD
    settings = [*LEAST["sre10"], "--systems=wccn-gi", "--set=backend.score_norm=s"]
    recipe("sre10", corpus, tmp_path / "one", *settings)
    recipe("sre10", corpus, tmp_path / "two", *settings, "--nj=2", "--cmd=run_local.py --max-jobs-run 2")
    run(
        "egs/sre10/run.sh", *settings, "--corpus", corpus, "--work", work, "--nj", 3, "--cmd", "run_slurm.py --mem 500M"
    )

    shared = ["features.train.write", "ubm.pooled.acc1", "statistics.pooled.train.write", "extractor.pooled.acc2"]
    too_small_to_share = ["ivectors.pooled.test.write", "raw.wccn-gi.evaluation.pooled.score"]
    for job in [*(f"{task}.3" for task in shared), *(f"{task}.1" for task in too_small_to_share)]:
        assert "# ended with status 0" in (work / f"log/{job}.log").read_text()
    for other in (tmp_path / "one", tmp_path / "two"):
        for condition in CONDITIONS:
            ours, theirs = (np.loadtxt(each / "scores/wccn-gi" / condition, usecols=2) for each in (work, other))
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3 * theirs.std())
        for key, row in read_results(other).items():
            assert float(read_results(work)[key]["eer"]) == pytest.approx(float(row["eer"]), abs=0.01)


def test_factor_analysis_on_slurm_agrees_with_a_local_run(tmp_path):
    corpus, work, condition = make_corpus("stereo", tmp_path / "corpus"), tmp_path / "work", "1conv4w-1conv4w"
    settings = overrides("systems.crim1={calibration: []}", "microphone.conditions=[]", "jfa.iterations=2")
    recipe("sre06", corpus, work, *LEAST["sre06"], *settings, "--systems=crim1")
    local = scores_in(work / "scores/crim1" / condition)
    run("egs/sre06/run.sh", "--work", work, "--nj", 2, "--stage", 7, "--cmd", "run_slurm.py --mem 500M")

    for job in ("backend.crim1.f.acc6.2", "enrolment.crim1.evaluation.f.write.1", "raw.crim1.evaluation.f.score.2"):
        assert "# ended with status 0" in (work / f"log/{job}.log").read_text()
    np.testing.assert_allclose(scores_in(work / "scores/crim1" / condition), local, atol=1e-3 * local.std())
