#!/usr/bin/env python3
"""Fetch and check a pretrained speaker network, and keep a copy with the settings of its filter bank.

With network.precision=auto, the copy is in int8 if that is faster on this CPU and agrees with the exact one on --data.
"""

import use_venv

from pathlib import Path
from typing import Any

from srekit.adapt.precision import choose_precision
from srekit.config import Config
from srekit.inputs import audio
from srekit.io.models import save_models
from srekit.io.networks import OnnxFile
from srekit.parts.network import Embedder, fetch_network
from srekit.recordings import read_utterances
from srekit.run.build import Build
from srekit.run.checksums import Checksums
from srekit.step import Input, OutsideModel, Step


def content(checksums: Checksums, path: Path) -> dict[str, Any]:
    """A name on the hub is no file, so it needs no connection."""
    return {"files": checksums.of(OnnxFile(path).files() if path.is_file() else [])}


def fetch(build: Build, config: Config, source: str, data: Path | None) -> None:
    settings = config.network.but(name=source)
    embedder = Embedder(fetch_network(settings), settings, config.features)
    graph, note = choose_precision(embedder, list(read_utterances(data).values()) if data else [])
    save_models(build.folder, {"network": graph})
    build.note(*embedder.remarks, note)


STEP = Step(
    __doc__,
    fetch,
    OutsideModel("source", content, "an ONNX file, or a name on Hugging Face"),
    Input("--data", audio, "a Kaldi data directory of training audio"),
    output="network",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
