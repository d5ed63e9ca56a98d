"""Saving figures and pages into a folder of the user's, where nothing may be lost."""

import hashlib
from pathlib import Path

from srekit.run.build import Build
from srekit.run.cache import Cache
from srekit.run.jobs import Launcher
from srekit.run.output import Output


def save_files(folder: Path, name: str, files: dict[str, bytes], keep: bool) -> None:
    """Save the files as one output. The earlier one of this name goes to outdated/ if edited, or if one to `keep`."""

    def fill(build: Build) -> None:
        for file_name, content in files.items():
            (build.folder / file_name).write_bytes(content)

    folder = folder.resolve()
    key = {"the content": hashlib.sha256(b"".join(files.values())).hexdigest()}
    wanted = Output(stamp=folder / f".{name}.stamp.json", maker=name, key=key)
    Cache(folder, Launcher(folder)).make(wanted, fill, keep)
