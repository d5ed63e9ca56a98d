#!/usr/bin/env python3
"""Fetch and check a pretrained speaker network, and keep a copy with the settings of its filter bank."""

import use_venv

from pathlib import Path
from typing import Any

from srekit.config import Config
from srekit.io.models import save_models
from srekit.parts.network import Embedder, NetworkSettings, fetch_network, network_files
from srekit.run.build import Build
from srekit.run.checksums import Checksums
from srekit.step import OutsideModel, Step


def content(checksums: Checksums, path: Path) -> dict[str, Any]:
    return {"files": checksums.of(network_files(NetworkSettings(name=str(path))))}


def fetch(build: Build, config: Config, source: str) -> None:
    settings = config.network.but(name=source)
    graph = fetch_network(settings)
    save_models(build.folder, {"network": graph})
    build.note(*Embedder(graph, settings, config.features).remarks)


STEP = Step(
    __doc__,
    fetch,
    OutsideModel("source", content, "an ONNX file, or a name on Hugging Face"),
    output="network",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
