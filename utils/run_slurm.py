#!/usr/bin/env python3
"""Run an array of jobs on Slurm, with Kaldi's calling convention, and wait for it. Ctrl-C cancels the array."""

import use_venv

import shlex

from srekit.errors import run_main
from srekit.run.convention import launcher_parser, parse_array, stop_on_signals
from srekit.run.slurm import SbatchOptions
from srekit.run.slurm_jobs import Submission


def main() -> None:
    parser = launcher_parser(__doc__)
    meaning = 'more for sbatch, such as --sbatch="-p short --time=2:00:00"; repeatable'
    parser.add_argument("--sbatch", type=shlex.split, action="extend", default=[], metavar="OPTIONS", help=meaning)
    options, array = parse_array(parser)
    stop_on_signals()
    sbatch = SbatchOptions.parse(options.sbatch)
    resources = ["--ntasks=1", f"--cpus-per-task={options.num_threads}"]
    resources += [f"--mem={options.mem}"] if options.mem else []
    limit = sbatch.array_limit()
    for start in range(0, len(array.numbers), limit):  # one after another, so that --max-jobs-run holds for them all
        submission = Submission(array, array.numbers[start : start + limit], sbatch)
        array.check(submission.run(resources, options.max_jobs_run))


if __name__ == "__main__":
    run_main(main)
