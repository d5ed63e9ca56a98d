#!/usr/bin/env python3
"""Check a lists folder, and start a work folder with a clean copy of it (lists/) and the settings (config.yaml).

If the work folder has settings already, they take the place of the first --conf.
"""

import use_venv

from pathlib import Path

from srekit.pipeline.lists import start_work
from srekit.pipeline.stage import WorkStep
from srekit.runner.step import job_parser, run_step


def main() -> None:
    parser = job_parser(__doc__, corpus="the lists folder", work="the work folder")
    parser.add_argument("--conf", type=Path, action="append", required=True, help="a base.yaml, then any overlays")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change one setting")
    parser.add_argument("--systems", help="comma-separated systems to run, or `all`")
    parser.add_argument("--model", type=Path, help="evaluate this trained system, and train none")
    start_work(WorkStep(parser), use_venv.add_extra)


if __name__ == "__main__":
    run_step(main)
