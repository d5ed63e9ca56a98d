"""An output is the files that a step made, with a stamp that lists them and says what they were made from."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from srekit.errors import SrekitError
from srekit.io.text import read_pairs, write_lines, write_pairs
from srekit.run.checksums import Checksums, Version, read_once, status

STAMP = ".stamp.json"
FORMAT_VERSION = 3


class Output(BaseModel):
    """An output is a whole folder, unless its stamp has a name of its own. It is then only the files that it lists."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    stamp: Path = Field(exclude=True)
    maker: str = ""  # the script
    key: dict[str, str] = {}  # a digest of the settings, and of each input's content
    files: dict[str, Version] = {}
    read: dict[str, Version] = {}  # the files behind the key, which need not be read again while they keep their status
    made_in: str = ""  # where the folder stood when its scp files were written
    lineage: dict[str, tuple[str, str]] = {}  # for each step that trained a model behind it: which model, and where
    not_run: str | None = None  # why the data could not support it
    notes: list[str] = []  # for the table, its inputs' included
    facts: dict[str, Any] = {}  # what the step found, beyond its files
    seconds: float = 0

    @property
    def folder(self) -> Path:
        return self.stamp.parent

    @property
    def is_whole_folder(self) -> bool:
        return self.stamp.name == STAMP

    @classmethod
    def find(cls, folder: Path, stamp: str = STAMP) -> "Output | None":
        """A stamp that cannot be read gives an output that has no maker, and so is never up to date."""
        return read_once(_read_stamp, folder / stamp) if (folder / stamp).is_file() else None

    def but(self, **changes: Any) -> "Output":
        return self.model_copy(update=changes)

    def save(self) -> None:
        write_lines(self.stamp, [json.dumps({"format_version": FORMAT_VERSION, **self.model_dump()})])

    def versions(self, checksums: Checksums) -> dict[str, Version]:
        """Return the versions that its files have now."""
        paths = {name: str(self.folder / name) for name in self.files}
        for name, path in paths.items():
            if self.files[name][0] == status(path):
                checksums.known[path] = self.files[name]
        checksums.of(paths.values())
        return {name: checksums.known[path] for name, path in paths.items()}

    def changed_files(self, checksums: Checksums) -> list[str]:
        """Return the files that are missing, or not as they were written."""
        return [name for name, (_, checksum) in self.versions(checksums).items() if checksum != self.files[name][1]]

    def followed(self, checksums: Checksums) -> "Output":
        """Return the output with its scp files pointing into its own folder, after it was moved or copied."""
        here = str(self.folder)
        for path in (self.folder / name for name in self.files if name.endswith(".scp") and self.made_in != here):
            entries = read_pairs(path).items()
            moved = f"{self.made_in}/"
            write_pairs(
                path, ((key, entry.replace(moved, f"{here}/", entry.startswith(moved))) for key, entry in entries)
            )
        return self.but(files=self.versions(checksums), made_in=here)


def _read_stamp(stamp: Path) -> Output:
    with suppress(ValueError, TypeError, KeyError):
        record = json.loads(stamp.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise SrekitError(f"{stamp.parent}: format version {record['format_version']} needs a newer srekit")
        if record["format_version"] == FORMAT_VERSION:
            return Output(stamp=stamp, **record)
    return Output(stamp=stamp)
