#!/usr/bin/env python3
"""Refuse evaluation audio that also stands in the training data, and trials whose two sides are one recording.

CHECKED keeps the fingerprints of the training audio, which a model carries even after the features are deleted.
"""

import use_venv

import shutil
from pathlib import Path

from srekit import inputs
from srekit.config import Config
from srekit.data.folder import PARTS, read_lists
from srekit.data.validate import check_duplicates
from srekit.errors import Problems
from srekit.io.models import read_rows
from srekit.io.trials import read_trials
from srekit.model import FINGERPRINTS
from srekit.run.build import Build
from srekit.step import Input, Step

FILE = f"{FINGERPRINTS}.npz"


def search(build: Build, config: Config, corpus: Path, features: Path, model: Path | None) -> None:
    problems = Problems()
    lists = read_lists(corpus, problems)  # with these, models are sought in all of each trial list
    problems.check()
    files = {part: features / part / FILE for part in PARTS if lists.parts[part]}
    if model:
        lists = lists.without_training()
        files["train"] = next(model.rglob(FILE), model)
    tables = {part: read_rows(file) for part, file in files.items() if file.is_file()}
    fingerprints = {part: {key: row["bits"] for key, row in table.items()} for part, table in tables.items()}
    trials = {name: read_trials(path) for name, path in lists.trial_files.items()}
    check_duplicates(corpus, lists, trials, fingerprints, problems)
    problems.check()
    if "train" in tables:
        shutil.copyfile(files["train"], build.folder / FILE)


STEP = Step(
    __doc__,
    search,
    Input("corpus", inputs.LISTS, "a lists folder"),
    Input(
        "features",
        inputs.files(*(f"{part}/{FILE}" for part in PARTS)),
        "holds train, enroll and test, from 01_features.py",
    ),
    Input("--model", inputs.files(f"*/*/*/{FILE}"), "from 00_unpack.py; its training audio stands for train/"),
    output="checked",
)

if __name__ == "__main__":
    STEP.main()
