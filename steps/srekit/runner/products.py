"""A product is a folder that a step made, with a stamp that says from what.

The stamp decides whether the folder is up to date, and keeps results of different descent from being mixed.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from srekit.errors import NotRun, SrekitError, some
from srekit.io.ark import Table, read_scp
from srekit.io.models import Model, load_model
from srekit.io.text import read_pairs, read_text, write_lines, write_pairs
from srekit.runner.config import Config

STAMP = ".stamp.json"
FORMAT_VERSION = 1
FRAME_COUNTS = "utt2num_frames"


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def rehome(locations: Mapping[str, str], folder: Path, depth: int) -> dict[str, str]:
    """Point scp entries into `folder`, keeping the last `depth` parts of each path."""
    home = str(folder.absolute())
    return {key: "/".join([home, *location.split("/")[-depth:]]) for key, location in locations.items()}


@dataclass(frozen=True)
class Product:
    path: Path
    name: str  # such as ubm/pooled
    id: str  # new each time the folder is made
    data: str  # digest of the lists that went in
    settings: dict[str, Any]  # dotted key → value, its ancestors' included
    ancestors: dict[str, str]  # name → id
    made_in: str = ""  # where the folder stood when its scp files were written
    files: dict[str, int] = field(default_factory=dict)  # name → bytes
    not_run: str | None = None
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0
    format_version: int = FORMAT_VERSION

    @classmethod
    def find(cls, path: Path) -> "Product | None":
        if not (path / STAMP).is_file():
            return None
        try:
            stamp = json.loads(read_text(path / STAMP))
            if stamp["format_version"] > FORMAT_VERSION:
                raise SrekitError(f"{path}: format version {stamp['format_version']} needs a newer srekit")
            return cls(path, **stamp)
        except (ValueError, TypeError, KeyError):
            raise SrekitError(f"{path / STAMP}: is damaged; remove {path} and run again") from None

    @classmethod
    def open(cls, path: Path) -> "Product":
        product = cls.find(path)
        if product is None:
            raise SrekitError(f"{path}: no step has made this; run the earlier stages first")
        product.check_files()
        return product

    def save(self) -> None:
        stamp = {key: value for key, value in asdict(self).items() if key != "path"}
        write_lines(self.path / STAMP, [json.dumps(stamp, indent=1)])

    def missing_files(self) -> list[str]:
        return [name for name in self.files if not (self.path / name).is_file()]

    def check_files(self) -> None:
        cure = f"remove {self.path} and run again to remake it"
        if missing := self.missing_files():
            raise SrekitError(f"{self.path}: lacks {some(missing)}; {cure}")
        moved = self.made_in != str(self.path.absolute())  # and so perhaps half way through `follow_move`
        for name, size in self.files.items():
            if (found := (self.path / name).stat().st_size) != size and not (moved and name.endswith(".scp")):
                fault = "is truncated" if found < size else "was changed"
                raise SrekitError(f"{self.path / name}: {fault} ({found} bytes, where {size} were written); {cure}")

    def follow_move(self) -> "Product":
        """Mend the scp files of a folder that was moved or copied, for the sake of Kaldi's programs."""
        if self.made_in == str(self.path.absolute()):
            return self
        files = dict(self.files)
        for stem in self.facts.get("entries", {}):
            write_pairs(scp := self.path / f"{stem}.scp", self.table(stem).locations.items())
            files[scp.name] = scp.stat().st_size
        moved = replace(self, made_in=str(self.path.absolute()), files=files)
        moved.save()
        return moved

    def table(self, stem: str) -> Table:
        """A table of this very folder, wherever it stands now."""
        locations = read_scp(self.path / f"{stem}.scp")
        if len(locations) != self.facts["entries"][stem]:
            raise SrekitError(f"{self.path / stem}.scp: has lost or gained lines; remove {self.path} and run again")
        return Table(rehome(locations, self.path, depth=2))

    def model(self, stem: str, kind: type[Model]) -> Model:
        return load_model(self.path / f"{stem}.npz", kind)

    def speech_frames(self, keys: Iterable[str] | None = None) -> dict[str, int]:
        """Frame counts of those of the utterances that have speech. One that was never processed is an error."""
        if self.not_run:
            raise NotRun(self.not_run)
        counts = read_pairs(self.path / FRAME_COUNTS)
        keys = list(counts if keys is None else keys)
        if unknown := [key for key in keys if key not in counts]:
            raise SrekitError(f"{self.path}: made for other lists, without {some(unknown)}; run its stage again")
        return {key: int(counts[key]) for key in keys if counts[key] != "0"}

    def is_current(self, work: Path, config: Config) -> bool:
        """Whether the settings, and the ancestors in `work`, are still those that it was made from.

        An ancestor that was deleted, as features are to save space, outdates nothing until it is made again.
        """
        return all(config.get(key) == value for key, value in self.settings.items()) and all(
            not (ancestor := Product.find(work / name)) or ancestor.id == made_from
            for name, made_from in self.ancestors.items()
        )


def common_descent(inputs: Sequence[Product]) -> dict[str, str]:
    """The inputs and all their ancestors, which must agree."""
    ancestors: dict[str, str] = {}
    witnesses: dict[str, Product] = {}
    for product in inputs:
        descent = {**product.ancestors, product.name: product.id}
        if clashes := [name for name, made_from in descent.items() if ancestors.get(name, made_from) != made_from]:
            witness = witnesses[clashes[0]]
            names = some([name for name in clashes if witnesses[name] is witness])
            raise SrekitError(
                f"{witness.path} and {product.path} come from different versions of {names}; "
                "run the stages between them again"
            )
        ancestors |= descent
        witnesses = dict.fromkeys(descent, product) | witnesses
    return ancestors
