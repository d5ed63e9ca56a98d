"""Checksums of files of any size."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

import xxhash


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    state = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            state.update(block)
    return state.hexdigest()


class FileVersion(NamedTuple):
    status: str  # changes whenever the content does, and also when the file is only copied or touched
    checksum: str


def stream_checksum(file: IO[bytes]) -> str:
    state = xxhash.xxh3_64()
    while block := file.read(1 << 20):
        state.update(block)
    return state.hexdigest()


def file_version(path: Path | str, known: Sequence[str] | None = None) -> FileVersion:
    """The file is read unless its status is that of the `known` version. No program can set the change time back."""
    found = os.stat(path)  # noqa: PTH116  a Path takes longer to make than this call
    status = f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"
    if known and known[0] == status:
        return FileVersion(*known)
    with Path(path).open("rb", buffering=0) as file:
        return FileVersion(status, stream_checksum(file))
