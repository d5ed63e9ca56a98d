#!/usr/bin/env python3
"""A step that sums squares by "EM" in jobs, and goes wrong as the files in a folder of cues ask.

A cue is named for an act and an iteration, such as `die2`, and is acted on by the job that has item 0.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "steps"))

import os
import signal
import time

import numpy as np
from threadpoolctl import threadpool_info

from srekit.errors import SrekitError
from srekit.io.ark import TableWriter
from srekit.io.text import write_lines
from srekit.step import Option, Step


def act(cues, iteration):
    if (cues / f"die{iteration}").exists():
        os.kill(os.getpid(), signal.SIGKILL)
    if (cues / f"refuse{iteration}").exists():
        raise SrekitError("item 0 is no good; mend it")
    if (cues / f"crash{iteration}").exists():
        raise RuntimeError("a bug")
    if (hang := cues / f"hang{iteration}").exists():
        write_lines(cues / "hanging", [str(os.getpid())])
        while hang.exists():
            time.sleep(0.05)


def square(job, cues, iteration, width):
    with TableWriter(job.folder, "squares") as writer:
        for item in job:
            if item == 0:
                act(cues, iteration)
            writer.write(f"item{item}", np.full(width, item**2, np.float32))
            with (cues / "done").open("a") as record:
                print(iteration, item, max(pool["num_threads"] for pool in threadpool_info()), file=record)


def train(build, config, cues, items, iterations, width):
    if (cues / "stop-in-fork").exists():
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
    done, _ = build.resume(lambda: None)
    for iteration in range(done + 1, iterations + 1):
        build.run(f"acc{iteration}", square, range(items), cues=cues, iteration=iteration, width=width)
        build.checkpoint(iteration, None)
    build.write_tables(square, range(items), cues=cues, iteration=0, width=width)


STEP = Step(
    __doc__,
    train,
    Option("cues", "a folder", type=Path),
    Option("--items", "how many numbers to square", type=int, default=2),
    Option("--iterations", "before the table is written", type=int, default=0),
    Option("--width", "of each entry", type=int, default=1),
    output="out",
)

if __name__ == "__main__":
    STEP.main()
