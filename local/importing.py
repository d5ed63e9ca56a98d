"""What the makers of lists folders share: finding files, accounting for what is dropped, and publishing the lists."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from srekit.data.overview import overview
from srekit.data.validate import DEFAULT_RATE, Headers, read_valid_lists
from srekit.errors import SrekitError, some
from srekit.io.text import new_folder


def as_text(name: str) -> str:
    """A file's name may hold line breaks, or bytes that are not text."""
    return name if name.isprintable() else ascii(name)


class Dropped(dict[str, list[str]]):
    """Reason → what was left out for it."""

    def add(self, reason: str, name: object) -> None:
        self.setdefault(reason, []).append(as_text(str(name)))

    def summary(self) -> list[str]:
        return [f"dropped {len(names):,}, {reason}: {some(names)}" for reason, names in self.items()]


def walk(folder: Path, ancestors: Collection[Path] = ()) -> Iterator[Path]:
    """Yield the visible files in order. Links are followed, except back to an ancestor."""
    real = folder.resolve()
    for entry in () if real in ancestors else sorted(os.scandir(folder), key=os.fspath):
        path = folder / entry.name
        if not re.fullmatch(r"(?s)\..*|__MACOSX|lost\+found", entry.name):
            is_folder = path.is_dir() if entry.is_symlink() else entry.is_dir()  # a link may loop
            yield from walk(path, {real, *ancestors}) if is_folder else [path]


def join_sessions(pairs: Iterable[tuple[str | None, str | None]]) -> dict[str | None, str]:
    """Pairs of named sessions hold one recording. Return the new name of each that is joined to another."""
    if not (named := list(filter(all, pairs))):
        return {}
    from scipy.cluster.hierarchy import DisjointSet  # takes longer to import than a small corpus does to list

    sessions = DisjointSet(session for pair in named for session in pair)
    for pair in named:
        sessions.merge(*pair)
    return {session: sessions[session] for session in sessions if sessions[session] != session}


@contextmanager
def publishing(
    folder: Path, hint: str = "", rate: int = DEFAULT_RATE, headers: Headers | None = None
) -> Iterator[Path]:
    """Give a temporary folder, which becomes `folder` only if it then holds valid lists."""
    with new_folder(folder) as temporary:
        yield temporary
        try:
            print(*overview(*read_valid_lists(temporary, rate, headers)), sep="\n")
        except SrekitError as error:
            message = f"{folder} was not written, as it would not be valid: {error}{hint}"
            raise SrekitError(message.replace(f"{temporary}/", "")) from None
