"""Slurm's commands, as a launcher needs them: free of the user's filters, and patient with a busy controller."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from srekit.errors import SrekitError
from srekit.run.convention import pause

OUTAGE_SECONDS = 900  # for which the controller may fail to answer
CANCEL_SECONDS = 30  # the same, once the launcher has been asked to stop
RETRY_SECONDS = (1.0, 30.0)  # between attempts: the time waited so far, within these bounds
MAX_ARRAY = 1000  # each job's command stands in the batch script, whose size Slurm limits too
UNANSWERED = re.compile(
    "timed out|unable to contact|zero bytes|connection|communication|temporarily|try again|standby", re.IGNORECASE
)
FILTERS = ("SQUEUE_", "SCANCEL_", "SCONTROL_", "SACCT_", "SBATCH_WAIT")  # variables that hide jobs or block a call

Answer = TypeVar("Answer")


class NoAnswer(SrekitError):
    """The controller did not reply. It may have done what was asked, or may yet do it."""


class Task(NamedTuple):
    state: str
    reason: str  # why it is pending


def tell(message: str) -> None:
    with suppress(OSError):  # the step that reads this may have been killed
        print(f"  {message}", file=sys.stderr, flush=True)


def call(*command: str, script: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FILTERS)}
    try:
        done = subprocess.run(
            command, input=script, env=environment, capture_output=True, encoding="utf-8", errors="surrogateescape"
        )
    except FileNotFoundError:
        raise SrekitError(f"{command[0]} is not on PATH; run this where you submit Slurm jobs") from None
    if done.returncode:
        failure = NoAnswer if UNANSWERED.search(done.stderr) else SrekitError
        raise failure(f"`{shlex.join(command)}` failed: {done.stderr.strip()}")
    return done.stdout


def patiently(request: Callable[[], Answer], passing: type[SrekitError] = NoAnswer, stopping: bool = False) -> Answer:
    """Repeat a request for as long as it fails with a `passing` error, up to a limit."""
    seconds, sleep = (CANCEL_SECONDS, time.sleep) if stopping else (OUTAGE_SECONDS, pause)
    started, told = time.monotonic(), False
    while True:
        try:
            return request()
        except passing as error:
            if (waited := time.monotonic() - started) >= seconds:
                raise
            if not told:
                tell(f"Slurm does not answer; trying again for up to {seconds} s ({str(error).rpartition(': ')[2]})")
                told = True
        sleep(min(max(waited, RETRY_SECONDS[0]), RETRY_SECONDS[1]))


def _on(clusters: str) -> list[str]:
    return [f"--clusters={clusters}"] if clusters else []


@dataclass(frozen=True)
class SbatchOptions:
    """The user's options for sbatch. Those that the other commands must know of are held apart."""

    clusters: str  # as -M takes them; empty for the local one
    job_name: str | None
    hold: bool
    others: list[str]

    @classmethod
    def parse(cls, words: Sequence[str]) -> "SbatchOptions":
        parser = argparse.ArgumentParser(prog="--sbatch", add_help=False, allow_abbrev=False)
        clusters = os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS", "")
        parser.add_argument("-M", "--clusters", "--cluster", default=clusters)
        parser.add_argument("-J", "--job-name", default=os.environ.get("SBATCH_JOB_NAME"))
        parser.add_argument("-H", "--hold", action="store_true")
        parser.add_argument("-W", "--wait", action="store_true")  # the launcher does the waiting
        known, others = parser.parse_known_args(words)
        return cls(known.clusters, known.job_name, known.hold, others)

    @property
    def each_cluster(self) -> list[str]:
        """scontrol takes one cluster at a time. For `all`, the local one stands in."""
        return [""] if self.clusters == "all" else self.clusters.split(",")

    def array_limit(self) -> int:
        limits = [MAX_ARRAY]
        for cluster in self.each_cluster:
            config = patiently(partial(call, "scontrol", *_on(cluster), "show", "config"))
            limits += map(int, re.findall(r"(?:^MaxArraySize *= |max_array_tasks=)(\d+)", config, re.M))
        if not min(limits):
            raise SrekitError("this Slurm has job arrays turned off (MaxArraySize is 0); use another launcher")
        return min(limits)


class SlurmArray:
    """One of Slurm's job arrays.

    A submission that times out may still be accepted, even after the next one. So each goes in on hold, under a name
    that no other array has, and only the one whose id is known is released.
    """

    def __init__(self, title: str, options: SbatchOptions) -> None:
        self.options = options
        self.name = f"{options.job_name or title}-{uuid.uuid4().hex[:8]}".replace(",", "_")  # commas part names
        self.id = self.cluster = ""
        self._unanswered = 0  # submissions that may or may not have been accepted

    def submit(self, script: str, size: int, throttle: int | None, defaults: Sequence[str]) -> None:
        command = ["sbatch", *defaults, *self.options.others, *_on(self.options.clusters), f"--job-name={self.name}"]
        command += ["--hold", "--parsable", f"--array=0-{size - 1}" + (f"%{throttle}" if throttle else "")]
        self.id, self.cluster = patiently(lambda: self._find() or self._send(command, script))
        if not self.options.hold:
            try:
                patiently(partial(call, "scontrol", *_on(self.cluster), "release", self.id))
            except NoAnswer:
                raise
            except SrekitError as error:  # as when an unanswered release took effect; a hold shows in the queue
                tell(str(error))

    def _send(self, command: Sequence[str], script: str) -> tuple[str, str]:
        self._unanswered += 1
        try:
            answer = call(*command, script=script)
        except SrekitError as error:
            if not isinstance(error, NoAnswer):
                self._unanswered -= 1
            raise
        if not (match := re.search(r"^(\d+)(?:;(\S+))?$", answer, re.M)):
            raise SrekitError(f"sbatch gave no job id, but {answer!r}; check the --sbatch options")
        self._unanswered -= 1
        return match[1], match[2] or self.options.each_cluster[0]

    def _find(self) -> tuple[str, str] | None:
        """The id and cluster of a submission that was accepted without an answer."""
        for cluster in self.options.each_cluster if self._unanswered else ():
            queue = call("squeue", *_on(cluster), "--all", f"--name={self.name}", "-h", "-o", "%F")
            if match := re.search(r"^\d+$", queue, re.M):
                return match[0], cluster
        return None

    def _queue(self) -> str:
        listing = ["--array", "--states=all", "-h", "-o", "%K %T %r"]
        try:
            return call("squeue", *_on(self.cluster), f"--jobs={self.id}", *listing)
        except SrekitError as error:
            if "Invalid job id" not in str(error):
                raise
            return ""

    def tasks(self) -> dict[int, Task]:
        """By index. Slurm forgets a task some minutes after it has ended."""
        lines = re.findall(r"^(\d+) (\w+) ?(.*)", patiently(self._queue, SrekitError), re.M)
        return {int(index): Task(state, reason) for index, state, reason in lines}

    def accounted_states(self) -> dict[int, str]:
        """How the tasks ended, if this Slurm keeps accounts."""
        listing = ["--allocations", "--noheader", "--parsable2", "--format=JobID,State"]
        try:
            accounts = call("sacct", *_on(self.cluster), f"--jobs={self.id}", *listing)
        except SrekitError:
            return {}
        return {int(index): state for index, state in re.findall(r"^\d+_(\d+)\|(\w+)", accounts, re.M)}

    def cancel(self) -> None:
        if self.id and self._scancel(*_on(self.cluster), self.id):
            tell(f"cancelled Slurm's array {self.id}")

    def cancel_strays(self) -> None:
        """Remove the held copies that unanswered submissions left. Call it once the array itself is done with."""
        if self._unanswered:
            self._scancel(*_on(self.options.clusters), f"--user={os.getuid()}", f"--name={self.name}")

    def _scancel(self, *selection: str) -> bool:
        try:
            patiently(partial(call, "scancel", *selection), stopping=True)
        except SrekitError as error:
            tell(f"{error}; if squeue still lists {self.name}, run that command again")
            return False
        return True
