"""Running a launcher's jobs as one of Slurm's arrays, and saying why they wait and how they ended."""

import re
import shlex
import signal
import time
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress

from srekit.run.convention import JobArray, describe_status, outlast_lag, pause
from srekit.run.slurm import SbatchOptions, SlurmArray, Task, tell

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


class Submission:
    """Those jobs of the array that go into one of Slurm's. Its indices start at 0, whatever their numbers."""

    def __init__(self, array: JobArray, numbers: range, options: SbatchOptions) -> None:
        self.array, self.numbers = array, numbers
        self.slurm = SlurmArray(array.log(numbers[0]).stem.removesuffix(f".{numbers[0]}"), options)
        self.mark = uuid.uuid4().hex[:8]  # tells these jobs' logs from those of a killed run's
        self.shown: set[Task] = set()

    def run(self, resources: Sequence[str], throttle: int | None) -> dict[int, str]:
        """Return how each job that failed ended."""
        for number in self.numbers:
            self.array.log(number).parent.mkdir(parents=True, exist_ok=True)
            self.array.log(number).unlink(missing_ok=True)
        try:
            self.slurm.submit(self.script(), len(self.numbers), throttle, ["--output=/dev/null", *resources])
            states = self.wait()
        except BaseException:
            self.slurm.cancel()
            raise
        finally:
            self.slurm.cancel_strays()
        return self.failures(states)

    def script(self) -> str:
        lines = ["#!/usr/bin/env bash", "case $SLURM_ARRAY_TASK_ID in"]
        for index, number in enumerate(self.numbers):
            log, command = shlex.quote(str(self.array.log(number).absolute())), shlex.quote(self.array.command(number))
            lines.append(f"{index}) log={log} command={command} ;;")
        lines += [
            "esac",
            'exec >"$log" 2>&1 || exit',
            'echo "# $command"',
            'echo "# started $(date) on $SLURMD_NODENAME as ${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"',
            'bash -o pipefail -c "$command"',
            "status=$?",
            f'echo "# ended with status $status after $SECONDS s ({self.mark})"',
            "exit $status",
        ]
        return "\n".join(lines) + "\n"

    def wait(self) -> dict[int, str]:
        """The last state of each job. Slurm may forget one job long before another ends."""
        seen: dict[int, str] = {}
        started = last_running = time.monotonic()
        while True:
            pause(min(max((time.monotonic() - started) / 10, POLL_SECONDS[0]), POLL_SECONDS[1]))
            tasks = self.slurm.tasks()
            seen |= {index: task.state for index, task in tasks.items()}
            if all(task.state in ENDINGS for task in tasks.values()):
                break
            if any(task.state == "RUNNING" for task in tasks.values()):
                last_running = time.monotonic()
            self.show_waits(tasks.values(), stalled=time.monotonic() - last_running > QUIET_SECONDS)
        ended = {index: state for index, state in seen.items() if state in ENDINGS}
        if len(ended) < len(self.numbers):
            ended |= {index: state for index, state in self.slurm.accounted_states().items() if state in ENDINGS}
        return {number: ended.get(index, FORGOTTEN) for index, number in enumerate(self.numbers)}

    def show_waits(self, tasks: Iterable[Task], stalled: bool) -> None:
        """Each wait is shown once. An administrator may lift any limit or hold, so none ends the launcher."""
        array = f"Slurm's array {self.slurm.id}"
        for task in sorted(set(tasks) - self.shown):
            if task.state in ENDINGS or task.state in UNDER_WAY:
                continue
            if task.state != "PENDING":  # such as SPECIAL_EXIT, REQUEUE_HOLD, RESV_DEL_HOLD, REVOKED or SUSPENDED
                cure = f"if it is held, `scontrol release {self.slurm.id}` frees it; or press Ctrl-C and run again"
                tell(f"{array} has a job that waits as {task.state} (reason: {task.reason}); {cure}")
            elif task.reason not in QUEUEING:
                cure = "if that will not pass, press Ctrl-C and change --mem or the --sbatch options"
                tell(f"{array} is pending: {task.reason}; {cure}")
            elif stalled:
                tell(f"{array} is pending: {task.reason}")
            else:
                continue
            self.shown.add(task)

    def status(self, number: int) -> int | None:
        """The exit status in the last line of a job's log, if that has been written."""
        with suppress(OSError), (log := self.array.log(number)).open("rb") as file:
            file.seek(max(0, log.stat().st_size - 200))
            if match := re.search(rb"# ended with status (\d+) after \d+ s \(%s\)" % self.mark.encode(), file.read()):
                return int(match[1])
        return None

    def failures(self, states: dict[int, str]) -> dict[int, str]:
        """A job has succeeded when its whole log can be read here."""
        if set(states.values()) <= {"COMPLETED", FORGOTTEN}:
            ran = [number for number in states if states[number] == "COMPLETED" or self.array.log(number).exists()]
            outlast_lag(lambda: None not in map(self.status, ran), self.array.log(self.numbers[0]).parent)
        failures = {}
        for index, (number, state) in enumerate(states.items()):
            status = self.status(number) if state in ("COMPLETED", "FAILED", FORGOTTEN) else None
            if state == FORGOTTEN and status == TERMINATED:
                status = None
            if state == FORGOTTEN and not self.array.log(number).exists():
                state = UNSTARTED
            if status != 0:
                ending = describe_status(status) if status else ENDINGS[state]
                failures[number] = f"(Slurm's {self.slurm.id}_{index}) {ending}"
        return failures
