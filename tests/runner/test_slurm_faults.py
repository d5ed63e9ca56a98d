"""run_slurm.py on a stand-in for Slurm's commands, which fails in ways that tests/slurm/ cannot make the real one."""

import itertools
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from in_process import call
from processes import TOY, started, write_script

from srekit.run import convention, slurm, slurm_jobs

TIMED_OUT = "error: Socket timed out on send/recv operation"


class StandIn:
    """`faults` has an entry for each call in turn: the request is `lost`, its answer is (`mute`), or it comes `late`.

    A released array runs at the first look at the queue, unless `queues` has something else to show.
    """

    def __init__(self, faults=(), queues=(), accounts=None, refusal=None):
        self.faults, self.queues, self.accounts, self.refusal = list(faults), list(queues), accounts, refusal
        self.arrays, self.late, self.calls, self.runs = {}, [], [], 0

    def run(self, command, input, env, **_):
        self.calls.append(command)
        fault = self.faults.pop(0) if self.faults else None
        options = dict(word.partition("=")[::2] for word in command)
        late, self.late = self.late, []

        def serve():
            return getattr(self, command[0])(command, options, input, env)

        if fault == "late":
            self.late.append(serve)
        status, text = serve() if fault in (None, "mute") else (1, "")
        for request in late:
            request()
        status, text = (1, TIMED_OUT) if fault else (status, text)
        return SimpleNamespace(returncode=status, stdout="" if status else text, stderr=text if status else "")

    def sbatch(self, command, options, script, env):
        if self.refusal:
            return 1, self.refusal
        number, size = str(100 + len(self.arrays)), int(options["--array"].partition("-")[2]) + 1
        state = "held" if "--hold" in options else "released"
        self.arrays[number] = SimpleNamespace(name=options["--job-name"], script=script, size=size, state=state)
        return 0, f"{number}\n"

    def scontrol(self, command, options, script, env):
        if "release" in options and self.arrays[command[-1]].state == "held":
            self.arrays[command[-1]].state = "released"
        return 0, "MaxArraySize = 1001\n"

    def squeue(self, command, options, script, env):
        if any(name.startswith("SQUEUE_") for name in env):
            return 0, ""
        if self.queues:
            if self.queues[0].startswith("0 RUNNING"):
                Path("a.1.log").touch()
            return 0, "".join(f"100 {line}\n" for line in self.queues.pop(0).splitlines())
        for array in (each for each in self.arrays.values() if each.state == "released"):
            array.state, self.runs = "done", self.runs + 1
            for index in range(array.size):
                subprocess.run(["bash", "-c", array.script], env=env | {"SLURM_ARRAY_TASK_ID": str(index)})
        return 0, "".join(
            f"{number} {index} {'COMPLETED None' if array.state == 'done' else 'PENDING JobHeldUser'}\n"
            for number, array in self.arrays.items()
            if array.name == options["--name"]
            for index in range(array.size)
        )

    def scancel(self, command, options, script, env):
        for number, array in self.arrays.items():
            if array.state != "done" and (number in options or array.name == options.get("--name")):
                array.state = "cancelled"
        return 0, ""

    def sacct(self, command, options, script, env):
        return (0, self.accounts) if self.accounts else (1, "Slurm accounting storage is disabled")


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Time passes by ten seconds whenever it is looked at."""
    clock = SimpleNamespace(monotonic=itertools.count(step=10).__next__, sleep=lambda _: None)
    for module in (slurm, slurm_jobs, convention):
        monkeypatch.setattr(module, "time", clock)
    for module in (slurm, slurm_jobs):
        monkeypatch.setattr(module, "pause", clock.sleep)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.chdir(tmp_path)

    def launch(stand_in, *options, jobs=1):
        monkeypatch.setattr(slurm, "subprocess", stand_in)
        return call("utils/run_slurm.py", *options, f"JOB=1:{jobs}", "a.JOB.log", "true")

    return launch


@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([None, "lost", "mute", "late"]), max_size=8))
def test_an_array_runs_exactly_once_whichever_calls_time_out(launch, faults):
    stand_in = StandIn(faults)
    assert launch(stand_in)[1] == 0
    assert stand_in.runs == 1
    assert {array.state for array in stand_in.arrays.values()} <= {"done", "cancelled"}


def test_an_array_accepted_without_an_answer_is_found(launch):
    said, status = launch(stand_in := StandIn([None, "mute"]))
    assert (status, len(stand_in.arrays)) == (0, 1)
    assert "Slurm does not answer; trying again" in said


def test_a_copy_accepted_after_the_search_for_it_never_runs(launch):
    assert launch(stand_in := StandIn([None, "late"]))[1] == 0
    assert [array.state for array in stand_in.arrays.values()] == ["cancelled", "done"]


def test_a_refusal_is_final_and_an_outage_has_a_limit(launch):
    stand_in = StandIn(refusal="error: invalid partition specified")
    assert "invalid partition" in launch(stand_in)[1]
    assert [command[0] for command in stand_in.calls] == ["scontrol", "sbatch", "scancel"]
    said, error = launch(StandIn([None, None, None] + ["lost"] * 1000))
    assert TIMED_OUT in error
    assert "run that command again" in said


def test_the_users_squeue_filters_hide_no_job(launch):
    os.environ["SQUEUE_PARTITION"] = "another"
    assert launch(StandIn()) == ("", 0)


def test_why_a_job_waits_is_shown_once(launch):
    waits = ["0 PENDING Priority\n", *["0 PENDING ReqNodeNotAvail, Reserved for maintenance\n"] * 2]
    said, status = launch(StandIn(queues=waits))
    assert (status, len(said.splitlines())) == (0, 1)
    assert said.startswith("  Slurm's array 100 is pending: ReqNodeNotAvail, Reserved for maintenance; if")
    assert launch(StandIn(queues=waits[:1] * 9)) == ("  Slurm's array 100 is pending: Priority\n", 0)


@pytest.mark.parametrize("state", ["SPECIAL_EXIT", "REQUEUE_HOLD", "RESV_DEL_HOLD", "REVOKED", "SUSPENDED"])
def test_a_held_job_is_reported_once_and_waited_for(launch, state):
    queues = ["0 CONFIGURING None\n", *[f"0 {state} JobHeldUser\n1 RUNNING None\n"] * 3, "0 COMPLETING None\n"]
    said, status = launch(StandIn(queues=queues), jobs=2)
    assert (status, len(said.splitlines())) == (0, 1)
    assert f"waits as {state} (reason: JobHeldUser); if it is held, `scontrol release 100`" in said


@pytest.mark.parametrize(
    ("first_seen", "accounts", "ending"),
    [
        ("TIMEOUT", None, "ran out of time"),
        ("RUNNING", "100_0|TIMEOUT\n100_1|CANCELLED by 7\n", "ran out of time"),
        ("PENDING", None, "was cancelled or lost before it started"),
        ("RUNNING", None, "left the queue unfinished, and Slurm no longer says why (if it met its time limit"),
    ],
)
def test_how_a_job_ended_that_slurm_has_purged(launch, first_seen, accounts, ending):
    queues = [f"0 {first_seen} None\n1 RUNNING None\n", "1 RUNNING None\n", "1 CANCELLED None\n"]
    error = launch(StandIn(queues=queues, accounts=accounts), jobs=2)[1]
    assert f"job 1 (Slurm's 100_0) {ending}" in error
    assert "job 2 (Slurm's 100_1) was cancelled" in error


@pytest.mark.parametrize("option", ["-M far", "-Mfar", "--clusters=far", "--cluster far", None])
def test_every_command_goes_to_the_chosen_cluster(launch, option):
    os.environ["SBATCH_CLUSTERS"] = "near" if option else "far"
    stand_in = StandIn([None, "late"])
    assert launch(stand_in, f"--sbatch=-p short {option or ''} --comment 'two words'")[1] == 0
    assert {command[0] for command in stand_in.calls} == {"scontrol", "sbatch", "squeue", "scancel"}
    assert all("--clusters=far" in command for command in stand_in.calls)
    assert "-p|short|--comment|two words" in "|".join(stand_in.calls[1])


def test_a_step_shows_what_its_launcher_says_while_it_waits(tmp_path):
    launcher = write_script(
        tmp_path / "launcher",
        "import os, sys, time\n"
        "print('pending: no such node', file=sys.stderr, flush=True)\n"
        "for _ in range(600):\n"
        "    time.sleep(0.05)\n"
        f"    if os.path.exists({str(tmp_path / 'seen')!r}):\n"
        "        sys.exit('error: gave up')\n",
    )
    with started(TOY, "--cmd", launcher, tmp_path, tmp_path / "out") as step:
        assert "pending: no such node\n" in iter(step.stderr.readline, "")
        (tmp_path / "seen").touch()
        assert step.stderr.read().startswith("error: out/write: gave up\n")
