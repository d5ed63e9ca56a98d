"""Trials and scores as arrays on disk, for stages to hand on without parsing millions of lines again."""

from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.io.models import read_arrays, save_arrays
from srekit.io.trials import Trials

INDEXES = ("model_index", "test_index", "labels", "lines")


def save_trials(path: Path, trials: Trials) -> None:
    names = {"models": np.array(trials.models, str), "tests": np.array(trials.tests, str)}
    save_arrays(path, "Trials", names | {name: getattr(trials, name) for name in INDEXES})


def load_trials(path: Path) -> Trials:
    arrays = read_arrays(path, "Trials")
    return Trials(arrays["models"].tolist(), arrays["tests"].tolist(), *(arrays[name] for name in INDEXES))


def save_scores(path: Path, scores: Floats) -> None:
    save_arrays(path, "Scores", {"scores": scores})


def load_scores(path: Path) -> Floats:
    return read_arrays(path, "Scores")["scores"]
