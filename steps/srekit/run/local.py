"""Running an array of jobs on this machine: as shell commands for run_local.py, or as forks of the step."""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Protocol

from srekit.errors import run_main
from srekit.run.convention import STOP_SIGNALS, JobArray, describe_status

POLL_SECONDS = 0.005
CAN_FORK = sys.platform == "linux"  # macOS's libraries do not survive a fork
PR_SET_PDEATHSIG = 1


class Process(Protocol):
    def poll(self) -> int | None: ...

    def terminate(self) -> None: ...


def start_shell(command: str, log: IO[str]) -> Process:
    return subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdin=subprocess.DEVNULL, stdout=log, stderr=log)


class Fork:
    """A copy of this process that runs `main`. It has nothing left to import, and ends when this one does."""

    def __init__(self, main: Callable[[], None], log: IO[str]) -> None:
        self.process = multiprocessing.get_context("fork").Process(target=self._run, args=(main, os.getpid(), log))
        # A request to stop must wait: it would be lost in Python's fork hooks, or unwind the step's stack in the copy.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            self.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @staticmethod
    def _run(main: Callable[[], None], parent: int, log: IO[str]) -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != parent:
            sys.exit(1)
        for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log.fileno(), 1), (log.fileno(), 2)):
            os.dup2(source, target)
        sys.stdout = sys.stderr = log
        run_main(main)

    def poll(self) -> int | None:
        return self.process.exitcode

    def terminate(self) -> None:
        self.process.kill()
        self.process.join()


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
