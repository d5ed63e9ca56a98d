#!/usr/bin/env python3
"""Run an array of jobs on this machine, as Kaldi's run.pl does, but never more at once than there are cores."""

import use_venv

from srekit.errors import run_main
from srekit.run.convention import launcher_parser, parse_array, pause, stop_on_signals
from srekit.run.local import run_array, start_shell
from srekit.run.machine import cores


def main() -> None:
    options, array = parse_array(launcher_parser(__doc__))
    slots = options.max_jobs_run or max(1, cores() // options.num_threads)
    stop_on_signals()
    run_array(array, slots, lambda number, log: start_shell(array.command(number), log), pause)


if __name__ == "__main__":
    run_main(main)
