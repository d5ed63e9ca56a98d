"""How far a task's jobs have come: a bar on a terminal, and a plain line now and then in a log."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

UPDATE_SECONDS = 0.5
LINE_SECONDS = 30


def report_progress(path: Path, done: int) -> None:
    """Written in place, since replacing a file makes some file systems wait for the disk."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:  # noqa: PTH123
        file.write(b"%12d" % done)


@contextmanager
def showing_progress(name: str, folder: Path, total: int) -> Iterator[Callable[[], None]]:
    """Give a function to call often."""
    from tqdm import tqdm  # launched jobs import this module too, and start sooner without it

    tqdm.monitor_interval = 0  # no thread, since the step forks
    updated = printed = time.monotonic()

    def update() -> None:
        nonlocal updated, printed
        if time.monotonic() - updated < UPDATE_SECONDS:
            return
        updated = time.monotonic()
        with suppress(OSError, ValueError):  # a count may be read while it is written
            done = sum(int(path.read_bytes()) for path in folder.glob("progress.*"))
            bar.update(max(0, done - bar.n))
            if bar.disable and updated - printed > LINE_SECONDS:
                print(f"  {name}: {done} of {total}", file=sys.stderr, flush=True)
                printed = updated

    with tqdm(total=total, desc=f"  {name}", leave=False, disable=None, smoothing=0.1, miniters=0) as bar:
        yield update
