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
from functools import partial

import numpy as np
from threadpoolctl import threadpool_info

from srekit.errors import SrekitError
from srekit.io.ark import TableWriter
from srekit.io.text import write_lines
from srekit.run.step import Step, job_parser, run_step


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


def train(args, build):
    task = {"cues": args.cues, "width": args.width}
    for iteration in build.iterations(args.iterations):
        if iteration:
            build.run(f"acc{iteration}", square, range(args.items), iteration=iteration, **task)
        write_lines(build.checkpoint(iteration), [])
    build.gather_tables(build.run("last", square, range(args.items), iteration=0, **task), "squares")


def main():
    parser = job_parser(__doc__, cues="a folder", output="the output folder")
    for name, default in (("items", 2), ("iterations", 0), ("width", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    step = Step(parser)
    if (step.args.cues / "stop-in-fork").exists():
        os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGTERM))
    step.make("toy", partial(train, step.args), data=[step.args.items, step.args.width])


if __name__ == "__main__":
    run_step(main)
