"""Telling files apart by their content, while reading each as seldom as possible."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, TypeVar

import xxhash

from srekit.errors import SrekitError
from srekit.io.pipes import open_source

READERS = 4  # threads, which mostly wait for the disk
SHARES = 256  # of the files; a task for each would cost more than hashing a short one

Version = tuple[str, str]  # a file's status and its checksum
Value = TypeVar("Value")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def status(path: str | Path) -> str:
    """Return text that changes whenever the content does, since no program can set the change time back."""
    try:
        found = os.stat(path)  # noqa: PTH116  a Path takes longer to make than this call
    except OSError:
        return ""
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns} {found.st_ino}"


def stream_checksum(file: IO[bytes]) -> str:
    state = xxhash.xxh3_64()
    while block := file.read(1 << 20):
        state.update(block)
    return state.hexdigest()


def _file_checksum(path: str) -> str:
    """A file that cannot be read has no checksum, and is reported by the step that needs it."""
    try:
        with Path(path).open("rb", buffering=0) as file:
            return stream_checksum(file)
    except OSError:
        return ""


@dataclass(frozen=True)
class Checksums:
    """The versions of the files that a run has met, or that stamps have told it of."""

    known: dict[str, Version] = field(default_factory=dict)
    asked: dict[str, Version] = field(default_factory=dict)  # of this copy; others may share what is known
    commands: dict[str, str] = field(default_factory=dict)

    def of_command(self, command: str) -> str:
        """Return the checksum of what a `command |` prints. It is run once."""
        if command not in self.commands:
            with suppress(SrekitError, OSError), open_source(command) as output:
                self.commands[command] = stream_checksum(output)
        return self.commands.setdefault(command, "")

    def of(self, paths: Iterable[str | Path]) -> list[str]:
        """Return each file's checksum. A file is read only if its status is not the known one."""
        names = list(map(str, paths))
        statuses = {name: status(name) for name in names}
        changed = [name for name in statuses if self.known.get(name, [None])[0] != statuses[name]]

        def read(start: int) -> None:
            for name in changed[start::SHARES]:
                self.known[name] = statuses[name], _file_checksum(name)

        with ThreadPoolExecutor(READERS) as pool:
            list(pool.map(read, range(min(SHARES, len(changed)))))
        self.asked.update({name: self.known[name] for name in statuses})
        return [self.known[name][1] for name in names]


@lru_cache(maxsize=64)
def _read(reader: Callable[[Path], Any], path: Path, statuses: tuple[str, ...]) -> Any:
    return reader(path)


def read_once(reader: Callable[[Path], Value], path: Path) -> Value:
    """Parse a file or a folder, unless this process has done so since it last changed. Do not alter the result."""
    return _read(reader, path, tuple(map(status, path.rglob("*") if path.is_dir() else [path])))
