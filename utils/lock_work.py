#!/usr/bin/env python3
"""Lock a work folder through a descriptor that the calling shell holds open: lock_work.py DESCRIPTOR WORK."""

import use_venv

import sys
from pathlib import Path

from srekit.errors import run_main
from srekit.runner.folders import lock

if __name__ == "__main__":
    run_main(lambda: lock(int(sys.argv[1]), Path(sys.argv[2])))
