#!/usr/bin/env python3
"""Add to a back end's WCCN the source normalisation (McLaren, §4) whose sources are the conditions of some copies."""

import use_venv

from dataclasses import replace
from pathlib import Path
from shutil import copy

import numpy as np

from srekit.adapt.copies import across_copies
from srekit.config import Config
from srekit.inputs import LABELS, TABLE, open_table, training_data
from srekit.io.models import ParameterSet, save_models
from srekit.maths.wccn import Wccn
from srekit.run.build import Build
from srekit.step import Input, Step
from srekit.trial_tables import BACKEND


def normalise(build: Build, config: Config, copies: Path, vectors: Path, backend: Path) -> None:
    data = training_data(copies.name, copies, open_table(vectors), None)
    wccn = ParameterSet.of_folders(backend).load("wccn", Wccn)
    across = across_copies(wccn(np.array([data.table[key] for key in data.keys])), data.utterances)
    for file in backend.glob("*.npz"):
        copy(file, build.folder)
    save_models(build.folder, {"wccn": replace(wccn, projection=wccn.projection @ across.projection)})


STEP = Step(
    __doc__,
    normalise,
    Input("copies", LABELS, "from 01_copies.py"),
    Input("vectors", TABLE, "of those copies"),
    BACKEND,
    output="out",
    keep=True,
    passes_on=["backend"],
)

if __name__ == "__main__":
    STEP.main()
