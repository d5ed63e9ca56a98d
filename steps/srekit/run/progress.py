"""How far a task's jobs have come: a bar on a terminal, and a plain line now and then in a log."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from srekit.run.convention import say

UPDATE_SECONDS = 0.5
LINE_SECONDS = 30


def _at_most_every(seconds: float, function: Callable[..., None]) -> Callable[..., None]:
    called = time.monotonic()

    def call(*arguments: object) -> None:
        nonlocal called
        if time.monotonic() - called > seconds:
            function(*arguments)
            called = time.monotonic()

    return call


def progress_reporter(path: Path, total: int) -> Callable[[int], None]:
    """Return the function by which a job says how many of its `total` items it has done."""

    def write(done: int) -> None:
        """The file is written in place, since replacing one makes some file systems wait for the disk."""
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:  # noqa: PTH123
            file.write(b"%12d" % done)

    now_and_then = _at_most_every(UPDATE_SECONDS, write)
    return lambda done: write(done) if done == total else now_and_then(done)


@contextmanager
def showing_progress(name: str, folder: Path, total: int) -> Iterator[Callable[..., None]]:
    """Give a function to call often. It takes the items that this process has done, and adds those of its jobs."""
    from tqdm import tqdm  # launched jobs import this module too, and start sooner without it

    tqdm.monitor_interval = 0  # no thread, since the step forks
    print_line = _at_most_every(LINE_SECONDS, say)

    def update(done: int = 0) -> None:
        with suppress(OSError, ValueError):  # a count may be read while it is written
            done += sum(int(path.read_bytes()) for path in folder.glob("progress.*"))
            bar.update(max(0, done - bar.n))
            if bar.disable:
                print_line(f"  {name}: {done} of {total}")

    with tqdm(total=total, desc=f"  {name}", leave=False, disable=None, delay=1, smoothing=0.1, miniters=0) as bar:
        yield _at_most_every(UPDATE_SECONDS, update)
