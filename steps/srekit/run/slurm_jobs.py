"""Running a launcher's jobs as one of Slurm's arrays, and saying why they wait and how they ended."""

import argparse
import re
import shlex
import signal
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from srekit.run.convention import JobArray, describe_status, outlast_lag, pause
from srekit.run.slurm import SlurmArray, Task, tell

POLL_SECONDS = (0.3, 10.0)  # between calls of squeue: a tenth of the time waited so far, within these bounds
QUEUEING = ("None", "Priority", "Resources", "JobArrayTaskLimit")  # reasons to be pending that pass by themselves
UNDER_WAY = ("RUNNING", "CONFIGURING", "COMPLETING", "REQUEUED", "RESIZING", "SIGNALING", "STAGE_OUT")  # states
QUIET_SECONDS = 60  # with no job running, before even the QUEUEING reasons are shown
FORGOTTEN = "FORGOTTEN"  # not a state of Slurm's: the job left the queue, and nothing says how
UNSTARTED = "UNSTARTED"  # the same, with no log: Slurm keeps no record of a task that is cancelled while pending
MORE_TIME = "raise it with --sbatch=--time=..., or raise --nj"
ENDINGS = {
    "COMPLETED": "wrote no log that this machine can see, so the nodes may not share its folder",
    "FAILED": "failed without finishing its log, so its disk may be full or not shared with the nodes",
    "CANCELLED": "was cancelled",
    "TIMEOUT": f"ran out of time ({MORE_TIME})",
    "OUT_OF_MEMORY": "ran out of memory (raise --mem, or lower the model sizes)",
    "NODE_FAIL": "was lost with its node",
    "BOOT_FAIL": "was given a node that failed to boot",
    "DEADLINE": "missed its deadline",
    "PREEMPTED": "was preempted",
    UNSTARTED: "was cancelled or lost before it started",
    FORGOTTEN: f"left the queue unfinished, and Slurm no longer says why (if it met its time limit, {MORE_TIME})",
}
TERMINATED = 128 + signal.SIGTERM  # the status of a job that Slurm stops, for whatever reason


def _describe_wait(task: Task, stalled: bool) -> str | None:
    """An administrator may lift any limit or hold, so none ends the launcher."""
    array = f"Slurm's array {task.array}"
    if task.state in (*ENDINGS, *UNDER_WAY):
        return None
    if task.state != "PENDING":  # such as SPECIAL_EXIT, REQUEUE_HOLD, RESV_DEL_HOLD, REVOKED or SUSPENDED
        hint = f"if it is held, `scontrol release {task.array}` frees it; or press Ctrl-C and run again"
        return f"{array} has a job that waits as {task.state} (reason: {task.reason}); {hint}"
    if task.reason not in QUEUEING:
        hint = "if that will not pass, press Ctrl-C and change --mem or the --sbatch options"
        return f"{array} is pending: {task.reason}; {hint}"
    return f"{array} is pending: {task.reason}" if stalled else None


def _wait(slurm: SlurmArray, size: int) -> list[str]:
    """Return the last state of each job, and show each wait once. Slurm may forget one long before another ends."""
    seen = dict.fromkeys(map(str, range(size)), "PENDING")
    shown = set()
    started = last_running = time.monotonic()
    while True:
        pause(min(max((time.monotonic() - started) / 10, POLL_SECONDS[0]), POLL_SECONDS[1]))
        tasks = slurm.tasks()
        for task in tasks:
            seen[task.place] = task.state
            if task.state == "RUNNING":
                last_running = time.monotonic()
        if all(task.state in ENDINGS for task in tasks):
            break
        stalled = time.monotonic() - last_running > QUIET_SECONDS
        for task in tasks:
            if (wait := _describe_wait(task, stalled)) and wait not in shown:
                shown.add(wait)
                tell(wait)
    if seen.values() - ENDINGS.keys():
        seen |= {place: state for place, state in slurm.accounted_states().items() if state in ENDINGS}
    return [state if state in ENDINGS else FORGOTTEN for state in seen.values()]


def _script(array: JobArray, mark: str) -> str:
    """Slurm's indices start at 0, whatever the jobs' numbers."""
    lines = ["#!/usr/bin/env bash", "case $SLURM_ARRAY_TASK_ID in"]
    for index, number in enumerate(array.numbers):
        log = shlex.quote(str(array.log(number).absolute()))
        lines.append(f"{index}) log={log} command={shlex.quote(array.command(number))} ;;")
    lines += [
        "esac",
        'exec >"$log" 2>&1 || exit',
        'echo "# $command"',
        'echo "# started $(date) on $SLURMD_NODENAME as ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"',
        'bash -o pipefail -c "$command"',
        "status=$?",
        f'echo "# ended with status $status after $SECONDS s ({mark})"',
        "exit $status\n",
    ]
    return "\n".join(lines)


def _status(log: Path, mark: str) -> int | None:
    """Return the exit status in the last line of a job's log, if that has been written."""
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 200))
        if match := re.search(rf"# ended with status (\d+) after \d+ s \({mark}\)".encode(), file.read()):
            return int(match[1])
    return None


def run_on_slurm(array: JobArray, options: argparse.Namespace, words: Sequence[str]) -> dict[int, str]:
    """Return how each job that failed ended. A job has succeeded when its whole log can be read here."""
    logs = list(map(array.log, array.numbers))
    for log in logs:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
    slurm = SlurmArray(logs[0].stem.removesuffix(f".{array.numbers[0]}"), options)
    mark = uuid.uuid4().hex[:8]  # tells these jobs' logs from those of a killed run's
    try:
        slurm.submit(_script(array, mark), *words)
        states = _wait(slurm, len(logs))
    except BaseException:
        if slurm.id:
            tell(f"cancelling Slurm's array {slurm.id}")
        slurm.cancel()
        raise
    if slurm.attempts > 1:  # held copies may be left
        slurm.cancel()
    if set(states) <= {"COMPLETED", FORGOTTEN}:
        ran = [log for log, state in zip(logs, states, strict=True) if state == "COMPLETED" or log.exists()]
        outlast_lag(lambda: None not in (_status(log, mark) for log in ran), logs[0].parent)
    failures = {}
    for index, (log, state) in enumerate(zip(logs, states, strict=True)):
        status = _status(log, mark) if state in ("COMPLETED", "FAILED", FORGOTTEN) else None
        if state == FORGOTTEN and status == TERMINATED:
            status = None
        if state == FORGOTTEN and not log.exists():
            state = UNSTARTED
        if status != 0:
            ending = describe_status(status) if status else ENDINGS[state]
            failures[array.numbers[index]] = f"(Slurm's {slurm.id}_{index}) {ending}"
    return failures
