#!/usr/bin/env python3
"""Run an array of jobs on Slurm, with Kaldi's calling convention, and wait for it. Ctrl-C cancels the array."""

import use_venv

import shlex
from dataclasses import replace

from srekit.errors import run_main
from srekit.run.convention import launcher_parser, parse_array, stop_on_signals
from srekit.run.slurm import array_limit, sbatch_options
from srekit.run.slurm_jobs import run_on_slurm


def main() -> None:
    parser = launcher_parser(__doc__)
    meaning = 'more for sbatch, such as --sbatch="-p short --time=2:00:00"; repeatable'
    parser.add_argument("--sbatch", type=shlex.split, action="extend", default=[], metavar="OPTIONS", help=meaning)
    options, array = parse_array(parser)
    stop_on_signals()
    sbatch = sbatch_options(options.sbatch)
    words = ["--output=/dev/null", "--ntasks=1", f"--cpus-per-task={options.num_threads}"]
    words += [f"--mem={options.mem}"] if options.mem else []
    throttle = f"%{options.max_jobs_run}" if options.max_jobs_run else ""
    limit = array_limit(sbatch.each_cluster)
    for start in range(0, len(array.numbers), limit):  # one after another, so that --max-jobs-run holds for them all
        part = replace(array, numbers=array.numbers[start : start + limit])
        array.check(run_on_slurm(part, sbatch, [*words, f"--array=0-{len(part.numbers) - 1}{throttle}"]))


if __name__ == "__main__":
    run_main(main)
