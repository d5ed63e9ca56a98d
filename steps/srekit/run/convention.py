"""Kaldi's calling convention for launchers. Only the standard library is used, so that launchers start fast.

launcher [--mem 4G] [--num-threads N] [--max-jobs-run N] [JOB=1:N] log/name.JOB.log command...
"""

import argparse
import os
import re
import select
import shlex
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from srekit.errors import EXAMPLES, SrekitError

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
SHELL_OPERATORS = {"|", "||", "&&", ";", "<", ">", ">>", "2>", "2>>", "2>&1"}
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
LAG_SECONDS = 90  # NFS may take a minute to show one machine what another has written


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def positive(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


@dataclass(frozen=True)
class JobArray:
    variable: str | None  # usually JOB; a lone job has none
    numbers: range
    log_pattern: str
    words: list[str]

    def _fill(self, text: str, number: int) -> str:
        return text.replace(self.variable, str(number)) if self.variable else text

    def log(self, number: int) -> Path:
        return Path(self._fill(self.log_pattern, number))

    def command(self, number: int) -> str:
        """A line for bash. An operator that stands as a word of its own is syntax; all else is literal."""
        words = (self._fill(word, number) for word in self.words)
        return " ".join(word if word in SHELL_OPERATORS else shlex.quote(word) for word in words)

    def check(self, failures: Mapping[int, str]) -> None:
        """`failures` says how each job that failed ended."""
        if failures:
            lines = [
                f"job {number} {ending}" + (f"; see {self.log(number)}" if self.log(number).exists() else "")
                for number, ending in sorted(failures.items())
            ]
            raise SrekitError("\n  ".join([f"{len(lines)} of {len(self.numbers)} job(s) failed:", *lines[:EXAMPLES]]))


def launcher_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, usage="%(prog)s [options] [JOB=1:N] LOG COMMAND...")
    parser.add_argument("--mem", help="memory for each job, such as 4G")
    parser.add_argument("--num-threads", type=positive, default=1, help="cores for each job")
    parser.add_argument("--max-jobs-run", type=positive, help="most jobs to run at once")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def parse_array(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, JobArray]:
    options = parser.parse_args()
    words, variable, numbers = options.words, None, range(1, 2)
    if words and (match := re.fullmatch(r"([A-Za-z_]\w*)=(\d+)(?::(\d+))?", words[0])):
        words, variable, numbers = words[1:], match[1], range(int(match[2]), int(match[3] or match[2]) + 1)
        words = parser.parse_args(words, options).words  # options may follow the range
    if len(words) < 2 or not numbers:
        parser.error("give a range of jobs that is not empty, a log file and a command")
    if variable and len(numbers) > 1 and variable not in words[0]:
        parser.error(f"the log's name must hold {variable}, or the jobs would overwrite one another's")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(options.num_threads)))  # for the jobs to inherit
    return options, JobArray(variable, numbers, words[0], words[1:])


def describe_status(status: int) -> str:
    """`status` is a process's, negative for a signal, or the shell's, 128 more than the signal."""
    number = -status if status < 0 else status - 128
    if number not in set(signal.Signals):
        return f"exited with status {status}"
    hint = " (often for lack of memory: lower --nj or the model sizes)" if number == signal.SIGKILL else ""
    return f"was killed by {signal.Signals(number).name}{hint}"


def stop_on_signals() -> None:
    """Make each request to stop a KeyboardInterrupt. Later ones are ignored, so that the jobs do get cancelled."""

    def stop(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)


def pause(seconds: float) -> None:
    """Sleep in a launcher. A step reads its launcher's stderr, so if nobody does, the step was killed: stop too."""
    time.sleep(seconds)
    watcher = select.poll()
    watcher.register(sys.stderr, select.POLLOUT)
    if any(events & (select.POLLERR | select.POLLHUP) for _, events in watcher.poll(0)):
        raise KeyboardInterrupt


def outlast_lag(arrived: Callable[[], bool], folder: Path) -> bool:
    """Wait until what another machine wrote in `folder` has `arrived`, or until it is plain that it will not."""
    deadline, delay = time.monotonic() + LAG_SECONDS, 0.05
    while not arrived():
        if time.monotonic() > deadline:
            return False
        time.sleep(delay := min(2 * delay, 2))
        with suppress(OSError):
            list(folder.iterdir())  # makes an NFS client look again
    return True
