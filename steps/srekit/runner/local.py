"""Running an array of jobs on this machine: as shell commands for run_local.py, or as forks of the step."""

import ctypes
import os
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, NoReturn, Protocol

from srekit.runner.convention import STOP_SIGNALS, JobArray, describe_status

POLL_SECONDS = 0.005
CAN_FORK = sys.platform == "linux"  # macOS's libraries do not survive a fork
PR_SET_PDEATHSIG = 1


class Process(Protocol):
    def poll(self) -> int | None: ...

    def terminate(self) -> None: ...


def start_shell(command: str, log: IO[str]) -> Process:
    return subprocess.Popen(["bash", "-o", "pipefail", "-c", command], stdin=subprocess.DEVNULL, stdout=log, stderr=log)


class Fork:
    """A copy of this process that runs `main`, which must end in SystemExit. It has nothing left to import."""

    def __init__(self, main: Callable[[], NoReturn], log: IO[str]) -> None:
        # A request to stop must wait: it would be lost in Python's fork hooks, or unwind the step's stack in the copy.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            parent, self.pid = os.getpid(), os.fork()
            if not self.pid:
                self._run(main, parent, log)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _run(self, main: Callable[[], NoReturn], parent: int, log: IO[str]) -> NoReturn:
        status = 1
        try:
            self._detach(parent, log)
            main()
        except SystemExit as ending:
            if isinstance(ending.code, int):
                status = ending.code
            else:
                print(ending.code, file=log)
        except BaseException:
            traceback.print_exc(file=log)
        finally:
            os._exit(status)  # the step's own clean-up must not run twice

    @staticmethod
    def _detach(parent: int, log: IO[str]) -> None:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))  # end with the step
        if os.getppid() != parent:
            sys.exit(1)
        for source, target in ((os.open(os.devnull, os.O_RDONLY), 0), (log.fileno(), 1), (log.fileno(), 2)):
            os.dup2(source, target)
        sys.stdout = sys.stderr = log

    def poll(self) -> int | None:
        pid, status = os.waitpid(self.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None

    def terminate(self) -> None:
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)


def _close_log(log: Path, status: int, seconds: float) -> None:
    with suppress(OSError), log.open("a", encoding="utf-8") as file:  # the disk may be what failed the job
        print(f"# {describe_status(status)} after {seconds:.1f} s", file=file)


def run_array(
    array: JobArray, slots: int, start: Callable[[int, IO[str]], Process], wait: Callable[[float], None]
) -> None:
    """`start` is given a job's number and its open log. At most `slots` jobs run at once."""
    waiting, running, failures = list(array.numbers), dict[int, tuple[Process, float]](), {}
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
