"""The inside of a job."""

import importlib
import json
import os
import resource
import sys
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from srekit.errors import SrekitError, explain
from srekit.io.text import write_lines
from srekit.runner.convention import THREAD_VARIABLES, outlast_lag
from srekit.runner.folders import discard
from srekit.runner.machine import cores
from srekit.runner.progress import UPDATE_SECONDS, report_progress
from srekit.runner.tasks import load_task

LARGE_BLOCK = 31 << 20  # bytes; just under the most that glibc will learn to keep


@dataclass(frozen=True)
class Job:
    items: list[Any]  # this job's share
    folder: Path  # for its output
    threads: int
    progress: Path

    def __iter__(self) -> Iterator[Any]:
        """The items, counted on the step's progress bar."""
        reported = time.monotonic()
        for done, item in enumerate(self.items, 1):
            yield item
            if time.monotonic() - reported > UPDATE_SECONDS:
                report_progress(self.progress, done)
                reported = time.monotonic()


def run_job(task_file: Path, number: str) -> None:
    """The output folder takes the job's number as its name when it is whole.

    A job of a killed run may still be at work on some node, so two attempts at one job must not harm each other.
    """
    home = task_file.parent
    outlast_lag(task_file.exists, home)
    if (home / number).exists():
        print("finished in an earlier run")
        return
    task = load_task(task_file)
    function = getattr(importlib.import_module(task["module"]), task["function"])
    items, threads = json.loads((home / f"items.{number}").read_bytes()), min(task["threads"], cores())
    job = Job(items, home / f"{number}.{uuid.uuid4().hex[:8]}", threads, home / f"progress.{number}")
    witness = job.folder / ".attempt"
    try:
        job.folder.mkdir()
        witness.touch()
        with threadpool_limits(1):  # whatever the launcher has done with the environment
            function(job, **task["arguments"])
        report_progress(job.progress, len(items))
        witness.unlink()  # fails if a later run has discarded the first part of this one's output
        job.folder.rename(home / number)
    except (SrekitError, OSError, MemoryError) as error:
        discard(job.folder)  # on a full disk, this makes room for the message
        if (home / number).exists():
            print("finished by another attempt")
            return
        write_lines(home / f"error.{number}", [explain(error)])
        raise
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    print(f"{task['function']}: {len(items)} items, peak memory {peak} MB")


def run_launched_job(task_file: Path, number: str) -> None:
    """A launcher may drop the environment that keeps the wav.scp pipes, and libraries loaded late, to one thread."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    # Until it has seen a block this large freed, glibc hands each temporary array back to the kernel, and a tenth of a
    # job's time goes in page faults.
    np.empty(LARGE_BLOCK, np.uint8)
    run_job(task_file, number)
