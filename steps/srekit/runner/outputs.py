"""A stage output is a folder that a step made, with a stamp that says from what.

The stamp decides whether the folder is up to date, and keeps results of different provenance from being mixed.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from srekit.errors import SrekitError, some
from srekit.io.checksum import file_version
from srekit.io.text import read_text, write_lines, write_pairs

if TYPE_CHECKING:  # run.sh reads a stamp before its steps start, and should not wait for NumPy
    from pydantic import BaseModel

    from srekit.io.ark import Table

STAMP = ".stamp.json"
FORMAT_VERSION = 2

Outcome = TypeVar("Outcome", bound="BaseModel")


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def rehome(locations: Mapping[str, str], folder: Path, depth: int) -> dict[str, str]:
    """Point scp entries into `folder`, keeping the last `depth` parts of each path."""
    home = str(folder.absolute())
    return {key: "/".join([home, *location.split("/")[-depth:]]) for key, location in locations.items()}


def _from_version1(stamp: dict[str, Any]) -> dict[str, Any]:
    outcome, name = stamp.pop("facts"), stamp["name"].removeprefix("results/")
    return stamp | {"name": name, "tables": outcome.pop("entries", {}), "outcome": outcome}


@dataclass(frozen=True)
class StageOutput:
    path: Path
    name: str  # such as ubm/pooled
    id: str  # new each time the folder is made
    data: str  # digest of the lists that went in
    settings: dict[str, Any]  # its ancestors' included
    ancestors: dict[str, str]  # name → id
    maker: str = ""  # the script
    made_in: str = ""  # where the folder stood when its scp files were written
    files: dict[str, int] = field(default_factory=dict)  # name → bytes
    versions: dict[str, Sequence[str]] = field(default_factory=dict)  # name → its `FileVersion`
    tables: dict[str, int] = field(default_factory=dict)  # name → entries
    not_run: str | None = None
    notes: list[str] = field(default_factory=list)
    outcome: dict[str, Any] = field(default_factory=dict)  # see `read_outcome`
    seconds: float = 0.0
    format_version: int = FORMAT_VERSION

    @classmethod
    def find(cls, path: Path) -> "StageOutput | None":
        if not (path / STAMP).is_file():
            return None
        try:
            stamp = json.loads(read_text(path / STAMP))
            if stamp["format_version"] > FORMAT_VERSION:
                raise SrekitError(f"{path}: format version {stamp['format_version']} needs a newer srekit")
            return cls(path, **_from_version1(stamp) if stamp["format_version"] == 1 else stamp)
        except (ValueError, TypeError, KeyError):
            raise SrekitError(f"{path / STAMP}: is damaged; remove {path} and run again") from None

    @classmethod
    def open(cls, path: Path) -> "StageOutput":
        output = cls.find(path)
        if output is None:
            raise SrekitError(f"{path}: no step has made this; run the earlier stages first")
        return output.checked()

    def save(self) -> None:
        stamp = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "path"}
        write_lines(self.path / STAMP, [json.dumps(stamp | {"format_version": FORMAT_VERSION}, indent=1)])

    def read_outcome(self, kind: type[Outcome]) -> Outcome:
        """What the stage found, beyond its files."""
        return kind.model_validate(self.outcome)

    def missing_files(self) -> list[str]:
        return [name for name in self.files if not (self.path / name).is_file()]

    def measured(self, names: Sequence[str]) -> "StageOutput":
        """With these files as they are now."""
        sizes = {name: (self.path / name).stat().st_size for name in names}
        versions = {name: list(file_version(self.path / name, self.versions.get(name))) for name in names}
        return replace(self, files=self.files | sizes, versions={**self.versions, **versions})

    def checked(self) -> "StageOutput":
        """Refuse a file that is not as it was written. One that was only copied or touched gets its new status."""
        cure = f"remove {self.path} and run again to remake it"
        if missing := self.missing_files():
            raise SrekitError(f"{self.path}: lacks {some(missing)}; {cure}")
        moved = self.made_in != str(self.path.absolute())  # and so perhaps half way through `follow_move`
        names = [name for name in self.files if not (moved and name.endswith(".scp"))]
        for name in names:
            if (found := (self.path / name).stat().st_size) != (size := self.files[name]):
                fault = "is truncated" if found < size else "was changed"
                raise SrekitError(f"{self.path / name}: {fault} ({found} bytes, where {size} were written); {cure}")
        now = self.measured(names)
        for name, (_, checksum) in self.versions.items():
            if now.versions[name][1] != checksum:
                raise SrekitError(f"{self.path / name}: was changed or replaced since it was written; {cure}")
        return now

    def holds_only_its_own(self) -> bool:
        """Whether deleting the folder would lose nothing that a user put there, or changed."""
        present = {str(path.relative_to(self.path)) for path in self.path.rglob("*") if not path.is_dir()} - {STAMP}
        try:
            own = {name: size for name, size in self.files.items() if name in present}
            replace(
                self, files=own, versions={name: self.versions[name] for name in own.keys() & self.versions}
            ).checked()
        except SrekitError:
            return False
        return present <= own.keys()

    def follow_move(self) -> "StageOutput":
        """Mend the scp files of a folder that was moved or copied, for the sake of Kaldi's programs."""
        if self.made_in == str(self.path.absolute()):
            return self
        for name in self.tables:
            write_pairs(self.path / f"{name}.scp", self.table(name).locations.items())
        scps = [name for name in self.files if name.endswith(".scp")]
        return replace(self.measured(scps), made_in=str(self.path.absolute()))

    def table(self, name: str) -> "Table":
        """A table of this very folder, wherever it stands now."""
        from srekit.io.ark import Table, read_scp

        locations = read_scp(self.path / f"{name}.scp")
        if len(locations) != self.tables[name]:
            raise SrekitError(f"{self.path / name}.scp: has lost or gained lines; remove {self.path} and run again")
        return Table(rehome(locations, self.path, depth=2))


def common_provenance(inputs: Sequence[StageOutput]) -> dict[str, str]:
    """The inputs and all their ancestors, which must agree."""
    ancestors: dict[str, str] = {}
    witnesses: dict[str, StageOutput] = {}
    for output in inputs:
        provenance = {**output.ancestors, output.name: output.id}
        if clashes := [name for name, made_from in provenance.items() if ancestors.get(name, made_from) != made_from]:
            witness = witnesses[clashes[0]]
            names = some([name for name in clashes if witnesses[name] is witness])
            raise SrekitError(
                f"{witness.path} and {output.path} come from different versions of {names}; "
                "run the stages between them again"
            )
        ancestors |= provenance
        witnesses = dict.fromkeys(provenance, output) | witnesses
    return ancestors
