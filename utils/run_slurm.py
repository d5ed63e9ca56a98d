#!/usr/bin/env python3
"""Run an array of jobs on Slurm, with Kaldi's calling convention, and wait for it. Ctrl-C cancels the array."""

import use_venv

import argparse
import re
import shlex
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

from srekit.errors import SrekitError, run_main
from srekit.runner.convention import (
    STOP_SIGNALS,
    JobArray,
    describe_status,
    launcher_parser,
    outlast_lag,
    parse_array,
    pause,
    stop_on_signals,
)

MAX_ARRAY = 1000  # each job's command stands in the batch script, whose size Slurm limits too
POLL_SECONDS = (0.3, 10.0)  # between calls of squeue: a tenth of the time waited so far, within these bounds
OUTAGE_SECONDS = 900  # for which the controller may fail to answer
FORGOTTEN = "FORGOTTEN"  # not a state of Slurm's: squeue no longer lists the job
ENDINGS = {
    "COMPLETED": "wrote no log that this machine can see, so the nodes may not share its folder",
    "FAILED": "failed without finishing its log, so its disk may be full or not shared with the nodes",
    "CANCELLED": "was cancelled",
    "TIMEOUT": "ran out of time (raise it with --sbatch=--time=..., or raise --nj)",
    "OUT_OF_MEMORY": "ran out of memory (raise --mem, or lower the model sizes)",
    "NODE_FAIL": "was lost with its node",
    "BOOT_FAIL": "was given a node that failed to boot",
    "DEADLINE": "missed its deadline",
    "PREEMPTED": "was preempted",
    FORGOTTEN: "was cancelled or lost: it left the queue unfinished",
}


def slurm(*command: str, script: str = "") -> str:
    try:
        done = subprocess.run(
            command, input=script, capture_output=True, encoding="utf-8", errors="surrogateescape", check=False
        )
    except FileNotFoundError:
        raise SrekitError(f"{command[0]} is not on PATH; run this where you submit Slurm jobs") from None
    if done.returncode:
        raise SrekitError(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout


def array_limit() -> int:
    limits = re.findall(r"(?:^MaxArraySize *= |max_array_tasks=)(\d+)", slurm("scontrol", "show", "config"), re.M)
    if not (limit := min([MAX_ARRAY, *map(int, limits)])):
        raise SrekitError("this Slurm has job arrays turned off (MaxArraySize is 0); use another launcher")
    return limit


class Submission:
    """Those jobs of the array that go into one of Slurm's. Its indices start at 0, whatever their numbers."""

    def __init__(self, array: JobArray, numbers: range) -> None:
        self.array, self.numbers, self.id = array, numbers, ""
        self.cluster: list[str] = []
        self.mark = uuid.uuid4().hex[:8]  # tells these jobs' logs from those of a killed run's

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

    def submit(self, options: argparse.Namespace) -> None:
        for number in self.numbers:
            self.array.log(number).parent.mkdir(parents=True, exist_ok=True)
            self.array.log(number).unlink(missing_ok=True)
        throttle = f"%{options.max_jobs_run}" if options.max_jobs_run else ""
        name = self.array.log(self.numbers[0]).stem.removesuffix(f".{self.numbers[0]}")
        command = ["sbatch", f"--job-name={name}", "--output=/dev/null", "--ntasks=1"]
        command += [f"--cpus-per-task={options.num_threads}", *([f"--mem={options.mem}"] if options.mem else [])]
        command += [word for words in options.sbatch for word in words]
        command += ["--parsable", f"--array=0-{len(self.numbers) - 1}{throttle}"]
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # an array can be cancelled only once its id is known
        try:
            answer = slurm(*command, script=self.script())
            if not (match := re.search(r"^(\d+)(?:;(\S+))?$", answer, re.M)):
                raise SrekitError(f"sbatch gave no job id, but {answer!r}; check the --sbatch options")
            self.id, self.cluster = match[1], [f"--clusters={match[2]}"] if match[2] else []
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def states(self) -> dict[int, str]:
        try:
            queue = slurm("squeue", *self.cluster, f"--jobs={self.id}", "--array", "--states=all", "-h", "-o", "%K %T")
        except SrekitError as error:
            if "Invalid job id" not in str(error):
                raise
            queue = ""
        listed = dict(re.findall(r"^(\d+) (\w+)", queue, re.M))
        return {number: listed.get(str(index), FORGOTTEN) for index, number in enumerate(self.numbers)}

    def wait(self) -> dict[int, str]:
        started = answered = time.monotonic()
        while True:
            pause(min(max((time.monotonic() - started) / 10, POLL_SECONDS[0]), POLL_SECONDS[1]))
            try:
                states, answered = self.states(), time.monotonic()
            except SrekitError:
                if time.monotonic() - answered > OUTAGE_SECONDS:
                    raise
                continue
            if all(state in ENDINGS for state in states.values()):
                return states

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
            if status != 0:
                ending = describe_status(status) if status else ENDINGS[state]
                failures[number] = f"(Slurm's {self.id}_{index}) {ending}"
        return failures

    def run(self, options: argparse.Namespace) -> dict[int, str]:
        try:
            self.submit(options)
            states = self.wait()
        except BaseException:
            if self.id:
                slurm("scancel", *self.cluster, self.id)
                print(f"cancelled Slurm's array {self.id}", file=sys.stderr)
            raise
        return self.failures(states)


def main() -> None:
    parser = launcher_parser(__doc__)
    meaning = 'more for sbatch, such as --sbatch="-p short --time=2:00:00"; repeatable'
    parser.add_argument("--sbatch", type=shlex.split, action="append", default=[], metavar="OPTIONS", help=meaning)
    options, array = parse_array(parser)
    stop_on_signals()
    limit = array_limit()
    for start in range(0, len(array.numbers), limit):  # one after another, so that --max-jobs-run holds for them all
        array.check(Submission(array, array.numbers[start : start + limit]).run(options))


if __name__ == "__main__":
    run_main(main)
