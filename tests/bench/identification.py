#!/usr/bin/env python3
"""Time utils/identify.py on 100 models and 1,000 tests of a work folder, and set its scores beside the recipe's."""

import use_venv

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from srekit.data.datadir import by_speaker, write_datadir
from srekit.data.folder import read_lists
from srekit.verify import Verifier

SPEAKERS, TESTS = 100, 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a finished work folder, such as the fusion recipe's on libri8k")
    work = parser.parse_args().work
    lists, verifier = read_lists(work / "lists"), Verifier(work)
    models = dict(list(by_speaker(lists.parts["enroll"].values()).items())[:SPEAKERS])
    with tempfile.TemporaryDirectory() as scratch:
        model, enrolled, tests = (Path(scratch, name) for name in ("model.npz", "enrolled", "tests"))
        write_datadir(enrolled, {each.id: each for group in models.values() for each in group})
        write_datadir(tests, dict(list(lists.parts["test"].items())[:TESTS]))
        subprocess.run([sys.executable, use_venv.ROOT / "utils/export_model.py", work, model], check=True)
        command = [sys.executable, use_venv.ROOT / "utils/identify.py", model, enrolled, tests]
        started = time.monotonic()
        printed = subprocess.run([*command, f"--top={SPEAKERS}"], check=True, capture_output=True, text=True).stdout
        seconds = time.monotonic() - started

    rows = [line.split("\t") for line in printed.splitlines()]
    found = {(name, test): float(score) for test, name, score, _ in rows if name != "NA"}
    differences = []
    for name, test, text in map(str.split, (work / "scores" / verifier.model.name / verifier.condition).open()):
        if (name, test) in found:  # a ratio is bounded, and a raw score is not
            bounded = verifier.calibration.bounded(models[name][0].gender, np.array(float(text)))
            differences.append(min(abs(found[name, test] - bounded), abs(found[name, test] - float(text))))
    print(f"{len(models)} speakers against {len({row[0] for row in rows}):,} tests in {seconds:.1f} s")
    print(f"largest difference from the recipe's {len(differences):,} scores of these pairs: {max(differences):.1e}")


if __name__ == "__main__":
    main()
