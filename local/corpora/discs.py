"""Where each corpus is, by the user's YAML file, and its files, found by name wherever its discs were copied to."""

import fnmatch
import re
from collections.abc import Collection
from pathlib import Path

import yaml

from importing import Dropped, walk
from srekit.data.datadir import grouped
from srekit.errors import SrekitError
from srekit.io.audio_source import are_copies
from srekit.io.text import read_text

DESCRIPTION = re.compile(r"(description|readme).*\.txt$")
SHAPE = "write `corpus: path` or `corpus: [path, path]` lines"


def segment_name(file: str) -> str:
    """`dir/ABCD.sph` → `abcd`."""
    return file.rpartition("/")[2].lower().removesuffix(".sph")


class Locations:
    """The entries of the YAML file. Values are taken as text, so that a name such as 00446 stays as written."""

    def __init__(self, file: Path, corpora: Collection[str]) -> None:
        try:
            root = yaml.compose(read_text(file), yaml.SafeLoader)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise SrekitError(f"{file}:{mark.line + 1 if mark else 1}: not valid YAML; {SHAPE}") from None
        if not isinstance(root, yaml.MappingNode):
            raise SrekitError(f"{file}: names no corpus; {SHAPE}")
        self.file = file
        self.lines: dict[str, int] = {}
        entries: dict[str, list[str]] = {name: [] for name in [*corpora, "description", "skip"]}
        for key, value in root.value:
            name = str(key.value)
            line = key.start_mark.line + 1
            items = value.value if isinstance(value, yaml.SequenceNode) else [value]
            if name not in entries:
                raise SrekitError(f"{file}:{line}: unknown entry `{name}`; the entries are {', '.join(entries)}")
            if self.lines.setdefault(name, line) != line:
                raise SrekitError(
                    f"{file}:{line}: `{name}` also stands on line {self.lines[name]}; list its paths once"
                )
            if not all(isinstance(item, yaml.ScalarNode) for item in items):
                raise SrekitError(f"{file}:{line}: cannot read `{name}`; {SHAPE}")
            entries[name] = [item.value for item in items if not item.tag.endswith(":null")]
        self.description = " ".join(" ".join(entries["description"]).split())
        self.skip = set(map(segment_name, entries["skip"]))
        self.paths = {
            name: [file.absolute().parent / Path(text).expanduser() for text in entries[name]] for name in corpora
        }

    def why_missing(self, name: str) -> str | None:
        if not (paths := self.paths[name]):
            return f"{self.file} gives no path for it"
        return None if any(map(Path.exists, paths)) else f"{paths[0]} does not exist"


class Discs:
    """The files of one entry, and an account of what is dropped from it. Case does not matter in their names."""

    def __init__(self, locations: Locations, name: str) -> None:
        if reason := locations.why_missing(name):
            raise SrekitError(f"`{name}` is needed, but {reason}; see docs/corpora.md for what to give")
        self.locations = locations
        self.name = name
        self.paths = locations.paths[name]
        self.dropped = Dropped()
        for path in self.paths:
            if not path.exists():
                raise SrekitError(
                    f"{locations.file}:{locations.lines[name]}: {path} does not exist; correct or remove it"
                )
        files = (file for path in self.paths for file in (walk(path) if path.is_dir() else [path]))
        self.files = grouped(files, lambda file: file.name.lower())
        self.segments = set(map(segment_name, fnmatch.filter(self.files, "*.sph")))

    def find(self, pattern: str) -> Path | None:
        """Find the file whose path ends in `pattern`. One that the entry itself names wins over those in folders.

        Discs repeat their documents, so equal copies count as one. The description of a table is not the table.
        """
        last = pattern.rpartition("/")[2]
        names = fnmatch.filter(self.files, last) if "*" in last else [last]
        files = [file for name in names if not DESCRIPTION.search(name) for file in self.files.get(name, ())]
        files = [file for file in files if Path(str(file).lower()).match(pattern)]
        files = [file for file in files if file in self.paths] or files
        for other in files[1:]:
            if not are_copies(files[0], other):
                cure = f"add the path of the one to use to the entry `{self.name}`, or give narrower folders"
                raise SrekitError(f"{files[0]} and {other} differ, and either could be {pattern}; {cure}")
        return files[0] if files else None

    def require(self, pattern: str) -> Path:
        if file := self.find(pattern):
            return file
        places = ", ".join(map(str, self.paths))
        raise SrekitError(f"{places}: no file named {pattern}; add its folder to the entry `{self.name}`")
