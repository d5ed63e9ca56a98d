"""Running an array of jobs on this machine: as shell commands for run_local.py, or in forks of the step."""

import atexit
import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, Protocol

from srekit.errors import run_main
from srekit.run.convention import STOP_SIGNALS, JobArray, describe_status

POLL_SECONDS = 0.002
CAN_FORK = sys.platform == "linux"  # macOS's libraries do not survive a fork
PR_SET_PDEATHSIG = 1


class Process(Protocol):
    def poll(self) -> int | None: ...

    def terminate(self) -> None: ...


def start_shell(command: str, log: IO[str]) -> Process:
    return subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdin=subprocess.DEVNULL, stdout=log, stderr=log)


class Worker:
    """A copy of this process that runs one job after another, and ends when this one does.

    Its memory is ready, where a new process for each job would spend a fifth of its time on page faults.
    """

    def __init__(self) -> None:
        self.pipe, far_end = multiprocessing.Pipe()
        self.process = multiprocessing.get_context("fork").Process(target=self._serve, args=(far_end, os.getpid()))
        # A request to stop must wait: it would be lost in Python's fork hooks, or unwind the step's stack in the copy.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.process.start()
            atexit.register(self.process.kill)  # multiprocessing then waits for it
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        far_end.close()

    @staticmethod
    def _serve(pipe: Connection, parent: int) -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        while os.getppid() == parent:
            job, path = pipe.recv()
            sys.stdout = sys.stderr = Path(path).open("a", buffering=1, encoding="utf-8")  # noqa: SIM115
            for descriptor in (1, 2):
                os.dup2(sys.stdout.fileno(), descriptor)
            try:
                run_main(job)
            except SystemExit as ending:
                if ending.code:
                    print(ending.code)
                pipe.send(int(bool(ending.code)))


@dataclass
class WorkerJob:
    """A job that waits for one of the workers, which the steps of a run share."""

    alive: list[Worker]
    idle: list[Worker]
    request: tuple[Callable[[], None], str]  # the job, and its log
    worker: Any = None

    def poll(self) -> int | None:
        try:
            if not self.worker:
                self.worker = self.idle.pop()
                self.worker.pipe.send(self.request)
            if not self.worker.pipe.poll():
                return None
            status = self.worker.pipe.recv()
        except IndexError:
            return None if self.alive else 1
        except (EOFError, OSError):
            self.alive.remove(self.worker)
            self.worker.process.join()
            return self.worker.process.exitcode
        self.idle.append(self.worker)
        return status

    def terminate(self) -> None:
        if self.worker:
            self.worker.process.kill()
            self.worker.process.join()


def _close_log(log: Path, status: int, seconds: float) -> None:
    with suppress(OSError), log.open("a", encoding="utf-8") as file:  # the disk may be what failed the job
        print(f"# {describe_status(status)} after {seconds:.1f} s", file=file)


def run_array(
    array: JobArray, slots: int, start: Callable[[int, IO[str]], Process], wait: Callable[[float], None]
) -> None:
    """`start` is given a job's number and its open log. At most `slots` jobs run at once."""
    waiting = list(array.numbers)
    running: dict[int, tuple[Process, float]] = {}
    failures = {}
    try:
        while waiting or running:
            while waiting and len(running) < slots:
                path = array.log(number := waiting.pop(0))
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("w", buffering=1, encoding="utf-8", errors="surrogateescape") as log:
                    print(f"# {array.command(number)}\n# started {time.ctime()}", file=log)
                    running[number] = start(number, log), time.monotonic()
            wait(POLL_SECONDS)
            for number, (process, started) in list(running.items()):
                if (status := process.poll()) is not None:
                    del running[number]
                    _close_log(array.log(number), status, time.monotonic() - started)
                    if status:
                        failures[number] = describe_status(status)
    finally:
        for process, _ in running.values():
            process.terminate()
    array.check(failures)
