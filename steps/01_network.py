#!/usr/bin/env python3
"""Fetch and check the pretrained network, if a chosen system takes its embeddings. It is kept in the work folder."""

import use_venv

from srekit.pipeline.extractors import fetch_extractors
from srekit.pipeline.stage import Stage
from srekit.runner.step import run_step


def main() -> None:
    stage = Stage(__doc__, "network")
    fetch_extractors(stage)


if __name__ == "__main__":
    run_step(main)
