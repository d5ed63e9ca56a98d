"""The YAML file that says where each corpus is."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import yaml

from corpora.discs import Discs, segment_name
from corpora.mixer import SpeakerList
from srekit.errors import Problems, SrekitError
from srekit.io.text import read_text

SETTINGS = ("description", "skip")


@dataclass(frozen=True)
class Locations:
    file: Path
    entries: dict[str, list[str]]
    lines: dict[str, int]

    @property
    def description(self) -> str:
        return " ".join(" ".join(self.entries.get("description", ())).split())

    @cached_property
    def speakers(self) -> SpeakerList:
        discs = self.open("speaker_list")
        return SpeakerList(discs.paths[0] if discs.paths[0].is_file() else discs.require("speaker_list"))

    def _paths(self, name: str) -> list[Path]:
        return [(self.file.parent / Path(text).expanduser()).absolute() for text in self.entries.get(name, ())]

    def why_missing(self, name: str) -> str | None:
        if not (paths := self._paths(name)):
            return f"{self.file} gives no path for it"
        return None if any(path.exists() for path in paths) else f"{paths[0]} does not exist"

    def open(self, name: str) -> Discs:
        if reason := self.why_missing(name):
            raise SrekitError(f"`{name}` is needed, but {reason}; see docs/corpora.md for what to give")
        for path in self._paths(name):
            if not path.exists():
                raise SrekitError(f"{self.file}:{self.lines[name]}: {path} does not exist; correct it or remove it")
        return Discs(name, self._paths(name), frozenset(map(segment_name, self.entries.get("skip", ()))))


def read_locations(path: Path, corpora: Collection[str]) -> Locations:
    """Values are taken as text, so that a name such as 00446 stays as written."""
    shape = "write `corpus: path` or `corpus: [path, path]` lines"
    try:
        root = yaml.compose(read_text(path), yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise SrekitError(f"{path}:{mark.line + 1 if mark else 1}: not valid YAML; {shape}") from None
    if not isinstance(root, yaml.MappingNode):
        raise SrekitError(f"{path}: names no corpus; {shape}")
    locations, problems, known = Locations(path, {}, {}), Problems(), [*corpora, *SETTINGS]
    for key, value in root.value:
        name, line = str(key.value), key.start_mark.line + 1
        items = value.value if isinstance(value, yaml.SequenceNode) else [value]
        if name not in known:
            problems.add(path, f"unknown entry `{name}`", f"the entries are {', '.join(known)}", line)
        elif name in locations.lines:
            problems.add(path, f"`{name}` also stands on line {locations.lines[name]}", "list its paths once", line)
        elif not all(isinstance(item, yaml.ScalarNode) for item in items):
            problems.add(path, f"cannot read `{name}`", shape, line)
        else:
            locations.entries[name] = [item.value for item in items if not item.tag.endswith(":null")]
            locations.lines[name] = line
    problems.check()
    return locations
