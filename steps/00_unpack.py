#!/usr/bin/env python3
"""Unpack a trained system, with a folder for each of its chains. Any step takes that in place of a trained part."""

import use_venv

from pathlib import Path
from typing import Any

from srekit.config import Config
from srekit.io.models import save_arrays
from srekit.model import FINGERPRINTS
from srekit.run.build import Build
from srekit.run.checksums import Checksums
from srekit.step import OutsideModel, Step
from srekit.stored import open_model


def content(checksums: Checksums, path: Path) -> dict[str, Any]:
    return {"model": open_model(path).model_dump() if path.is_dir() else checksums.of([path])}


def unpack(build: Build, config: Config, model: str) -> None:
    trained = open_model(Path(model))
    for key, parameters in trained.parameters.items():
        for name, read in parameters.items():
            save_arrays(build.folder.joinpath(*key, f"{name}.npz"), name, read())
    files = {key: {path.stem: path for path in build.folder.joinpath(*key).iterdir()} for key in trained.parameters}
    trained.model_copy(update={"not_run": {}}).describe(build.folder, build.folder, files, build.checksums)
    build.note(f"scored by {Path(model).name}, which is from {trained.data}")
    if not any(FINGERPRINTS in parameters for parameters in trained.parameters.values()):
        build.note(
            "the model does not know its training audio, so nothing has checked that these recordings are others"
        )


STEP = Step(
    __doc__,
    unpack,
    OutsideModel("model", content, "a file from export_model.py, or a work folder"),
    output="parts",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
