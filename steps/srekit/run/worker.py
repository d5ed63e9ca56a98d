"""The inside of a job. Its task and its result are pickles, which never leave the step's hidden folder."""

import os
import pickle
import resource
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from srekit.errors import SrekitError, explain
from srekit.io.text import replacing, write_lines
from srekit.run.convention import THREAD_VARIABLES, outlast_lag
from srekit.run.folders import discard
from srekit.run.machine import cores
from srekit.run.progress import progress_reporter

RESULT = "result.pickle"
LARGE_BLOCK = 31 << 20  # bytes; just under the most that glibc will learn to keep


def dump(value: object, path: Path) -> None:
    with replacing(path) as temporary, temporary.open("wb") as file:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)


def prepare_process() -> None:
    """Keep to one BLAS thread, whatever a launcher has done with the environment: all parallel work is in jobs."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    threadpool_limits(1)
    # Until it has seen a block this large freed, glibc hands each temporary array back to the kernel, and a tenth of a
    # job's time goes in page faults.
    np.empty(LARGE_BLOCK, np.uint8)


@dataclass(frozen=True)
class Job:
    items: Sequence[Any]  # this job's share
    folder: Path  # for the files that it writes
    threads: int
    report: Callable[[int], None]

    def __iter__(self) -> Iterator[Any]:
        """Give the items, and count them on the step's progress bar."""
        for done, item in enumerate(self.items, 1):
            yield item
            self.report(done)


@dataclass(frozen=True)
class Task:
    function: Callable[..., Any]
    arguments: dict[str, Any]
    threads: int

    def run(self, items: Sequence[Any], output: Path, report: Callable[[int], None]) -> None:
        """The `output` folder appears when the job is whole.

        A job of a killed run may still be at work on some node, so two attempts at one job must not harm each other.
        """
        job = Job(items, output.with_suffix(f".{uuid.uuid4().hex[:8]}"), min(self.threads, cores()), report)
        witness = job.folder / ".attempt"
        try:
            job.folder.mkdir(parents=True)
            witness.touch()
            dump(self.function(job, **self.arguments), job.folder / RESULT)
            witness.unlink()  # fails if a later run has discarded the first part of this one's output
            job.folder.rename(output)
        except (SrekitError, OSError, MemoryError):
            discard(job.folder)  # on a full disk, this makes room for the message
            if not output.exists():
                raise


def run_job(folder: Path, number: str) -> None:
    """Run one job of the task in this folder, in a process of its own."""
    outlast_lag((folder / "task").exists, folder)
    if (folder / number).exists():
        print("finished in an earlier run")
        return
    items = load(folder / f"items.{number}")
    try:
        load(folder / "task").run(items, folder / number, progress_reporter(folder / f"progress.{number}", len(items)))
    except (SrekitError, OSError, MemoryError) as error:
        write_lines(folder / f"error.{number}", [explain(error)])
        raise
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"{len(items)} items, peak memory {peak} MB")
