#!/usr/bin/env python3
"""Train each system's transforms and back end: WCCN and PLDA (McLaren, §2.2 to §4), or JFA (Kenny, §3)."""

import use_venv

from srekit.pipeline.backends import train_backends
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "ivectors", "backend", options=("statistics",))
    train_backends(stage)


if __name__ == "__main__":
    run_step(main)
