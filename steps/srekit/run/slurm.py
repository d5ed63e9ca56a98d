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
    array: str  # its id
    place: str  # its index there
    state: str
    reason: str  # why it is pending


def tell(message: str) -> None:
    with suppress(OSError):  # the step that reads this may have been killed
        print(f"  {message}", file=sys.stderr, flush=True)


def call(cluster: str, program: str, *words: str, script: str = "") -> str:
    """The `cluster` is as -M takes it, and empty for the local one."""
    command = [program, f"--clusters={cluster}", *words] if cluster else [program, *words]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FILTERS)}
    try:
        done = subprocess.run(
            command, input=script, env=environment, capture_output=True, encoding="utf-8", errors="surrogateescape"
        )
    except FileNotFoundError:
        raise SrekitError(f"{program} is not on PATH; run this where you submit Slurm jobs") from None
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


def sbatch_options(words: Sequence[str]) -> argparse.Namespace:
    """Hold apart those of the user's options that the other commands must know of."""
    parser = argparse.ArgumentParser(prog="--sbatch", add_help=False, allow_abbrev=False)
    add = parser.add_argument
    add("-M", "--clusters", "--cluster", default=os.getenv("SBATCH_CLUSTERS") or os.getenv("SLURM_CLUSTERS", ""))
    add("-J", "--job-name", default=os.getenv("SBATCH_JOB_NAME"))
    add("-H", "--hold", action="store_true")
    add("-W", "--wait", action="store_true")  # the launcher does the waiting
    options, others = parser.parse_known_args(words)
    options.others = others
    # scontrol takes one cluster at a time. For `all`, the local one stands in.
    options.each_cluster = [""] if options.clusters == "all" else options.clusters.split(",")
    return options


def array_limit(clusters: Sequence[str]) -> int:
    config = "".join(patiently(partial(call, cluster, "scontrol", "show", "config")) for cluster in clusters)
    limits = re.findall(r"(?:^MaxArraySize *= |max_array_tasks=)(\d+)", config, re.M)
    if "0" in limits:
        raise SrekitError("this Slurm has job arrays turned off (MaxArraySize is 0); use another launcher")
    return min([MAX_ARRAY, *map(int, limits)])


class SlurmArray:
    """One of Slurm's job arrays.

    A submission that times out may still be accepted, even after the next one. So each goes in on hold, under a name
    that no other array has, and only the one whose id is known is released.
    """

    def __init__(self, title: str, options: argparse.Namespace) -> None:
        self.options = options
        self.name = f"{options.job_name or title}-{uuid.uuid4().hex[:8]}".replace(",", "_")  # commas part names
        self.selection = f"--user={os.getuid()}", f"--name={self.name}"  # of all its submissions
        self.attempts = 0
        self.id = self.cluster = ""

    def submit(self, script: str, *words: str) -> None:
        """The user's options come after the `words`, and so take their place."""
        words = (*words, *self.options.others, f"--job-name={self.name}", "--hold", "--parsable")
        self.id, self.cluster = patiently(partial(self._find_or_send, words, script))
        if not self.options.hold:
            try:
                patiently(partial(call, self.cluster, "scontrol", "release", self.id))
            except NoAnswer:
                raise
            except SrekitError as error:  # as when an unanswered release took effect; a hold shows in the queue
                tell(str(error))

    def _find_or_send(self, words: Sequence[str], script: str) -> tuple[str, str]:
        """Return the id and the cluster of a submission that was accepted, with or without an answer."""
        self.attempts += 1
        for cluster in self.options.each_cluster if self.attempts > 1 else ():
            if found := self._queue(cluster):
                return found[0].array, cluster
        answer = call(self.options.clusters, "sbatch", *words, script=script)
        if not (match := re.search(r"^(\d+)(?:;(\S+))?$", answer, re.M)):
            raise SrekitError(f"sbatch gave no job id, but {answer!r}; check the --sbatch options")
        return match[1], match[2] or self.options.each_cluster[0]

    def _queue(self, cluster: str) -> list[Task]:
        queue = call(cluster, "squeue", *self.selection, "--all", "--array", "--states=all", "-h", "-o", "%F %K %T %r")
        return list(map(Task._make, re.findall(r"^(\d+) (\d+) (\w+) ?(.*)", queue, re.M)))

    def tasks(self) -> list[Task]:
        """Slurm forgets a task some minutes after it has ended."""
        return [task for task in patiently(partial(self._queue, self.cluster), SrekitError) if task.array == self.id]

    def accounted_states(self) -> dict[str, str]:
        """Return how the tasks ended, if this Slurm keeps accounts."""
        listing = ["--allocations", "--noheader", "--parsable2", "--format=JobID,State"]
        try:
            accounts = call(self.cluster, "sacct", f"--jobs={self.id}", *listing)
        except SrekitError:
            return {}
        return dict(re.findall(r"^\d+_(\d+)\|(\w+)", accounts, re.M))

    def cancel(self) -> None:
        """Cancel whatever is left of it, and of the held copies that unanswered submissions made."""
        try:
            patiently(partial(call, self.options.clusters, "scancel", *self.selection), stopping=True)
        except SrekitError as error:
            tell(f"{error}; if squeue still lists {self.name}, run that command again")
