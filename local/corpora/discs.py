"""A corpus's files, found by name wherever its discs were copied to."""

import filecmp
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from srekit.errors import SrekitError

DESCRIPTION = re.compile(r"(description|readme).*\.txt$", re.IGNORECASE)


def _raise(error: OSError) -> None:
    raise error


def _walk(root: Path, seen: set[Path]) -> Iterator[Path]:
    """Links are followed, as trees of links to mounted discs are common, but each folder is entered once."""
    for folder, folders, names in os.walk(root, onerror=_raise, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "lost+found")
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def segment_name(file: str) -> str:
    """`dir/ABCD.sph` → `abcd`."""
    return file.rpartition("/")[2].lower().removesuffix(".sph")


class Discs:
    """Names are matched without regard to case. A file that is itself one of `paths` wins over those in folders."""

    def __init__(self, corpus: str, paths: Sequence[Path], skip: frozenset[str] = frozenset()) -> None:
        self.corpus, self.paths, self.skip = corpus, paths, skip
        self._by_name: dict[str, list[Path]] = {}
        seen: set[Path] = set()
        for path in paths:
            for file in _walk(path, seen) if path.is_dir() else [path]:
                self._by_name.setdefault(file.name.lower(), []).append(file)

    def matching(self, pattern: str) -> list[Path]:
        """The files whose paths end in `pattern`. Its last part may hold `*`."""
        *folders, name = pattern.lower().split("/")
        names = [each for each in self._by_name if fnmatchcase(each, name)] if "*" in name else [name]
        files = [file for each in names for file in self._by_name.get(each, ())]
        ending = "/".join(["", *folders]) if folders else ""
        return [file for file in files if file.parent.as_posix().lower().endswith(ending)]

    def find(self, pattern: str) -> Path | None:
        """Discs repeat their documents, so equal copies count as one. The description of a table is not the table."""
        files = [file for file in self.matching(pattern) if not DESCRIPTION.search(file.name)]
        files = [file for file in files if file in self.paths] or files
        for other in files[1:]:
            if not filecmp.cmp(files[0], other, shallow=False):
                cure = f"add the path of the one to use to the entry `{self.corpus}`, or give narrower folders"
                raise SrekitError(f"{files[0]} and {other} differ, and either could be {pattern}; {cure}")
        return files[0] if files else None

    def require(self, pattern: str) -> Path:
        if file := self.find(pattern):
            return file
        places = ", ".join(map(str, self.paths))
        raise SrekitError(f"{places}: no file named {pattern}; add its folder to the entry `{self.corpus}`")
