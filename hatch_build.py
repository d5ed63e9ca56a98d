"""Put the recipes in the wheel, inside the package, for `srekit init` to lay out. Put Silero VAD there too."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Named by kind, since runs leave their results among these folders.
FOLDERS = (".", "docs", "egs/*", "egs/*/conf", "egs/*/local", "local/**", "steps", "utils")
SUFFIXES = (".md", ".py", ".sh", ".yaml")
CHECKOUT_ONLY = ("hatch_build.py", "utils/run_tests.sh")

# Its makers' package asks for PyTorch, so it cannot be a dependency. frontend/silero.py checks the file's SHA-256.
SILERO = "silero-vad==6.3"
SILERO_FILE = "silero_vad_16k.safetensors"


class RecipesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.fetched = TemporaryDirectory()  # lasts until the wheel is written
        folder = Path(self.fetched.name)
        if not (network := os.environ.get("SREKIT_SILERO_VAD")):
            subprocess.check_call([sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder, SILERO])
            network = str(folder / "silero_vad/data" / SILERO_FILE)
            build_data["force_include"][str(next(folder.glob("*/licenses/LICENSE")))] = "srekit/silero_vad.LICENSE"
        build_data["force_include"][network] = f"srekit/{SILERO_FILE}"

        root = Path(self.root)
        for path in (path for folder in FOLDERS for path in root.glob(f"{folder}/[!.]*")):
            name = path.relative_to(root).as_posix()
            if version != "editable" and path.suffix in SUFFIXES and name not in CHECKOUT_ONLY:
                build_data["force_include"][str(path)] = f"srekit/tree/{name}"
