"""A tree of audio files, whose paths name the speakers and sessions."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from own_corpus import Dropped, Entry
from path_pattern import PathPattern
from srekit.data.datadir import parse_gender
from srekit.errors import SrekitError
from srekit.io.containers import without_audio_suffix
from tree_shape import Place, choose_pattern


def _walk(folder: Path, above: Place, ancestors: frozenset[Path]) -> Iterator[Place]:
    """Links are followed, except back to an ancestor."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if not (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):  # a link may loop
            yield (*above, entry.name)
        elif (real := Path(entry).resolve()) not in ancestors:
            yield from _walk(Path(entry), (*above, entry.name), ancestors | {real})


def read_tree(root: Path, pattern: str | None, dropped: Dropped, named: frozenset[str], fewest: int) -> list[Entry]:
    """Without a pattern the top folders are the speakers, unless the tree leaves that in doubt."""
    home = root.absolute()
    given = PathPattern(pattern) if pattern else None
    places = []
    for place in _walk(home, (), frozenset([home.resolve()])):
        if without_audio_suffix(place[-1]) != place[-1]:
            places.append(place)
        elif len(place) > 1:  # tables and notes lie beside the speakers' folders
            dropped.setdefault("not audio by its suffix", []).append(str(home.joinpath(*place)))
    if not places:
        raise SrekitError(f"{root}: holds no audio; give a folder of files with suffixes such as .wav, .flac or .m4a")
    chosen = given or choose_pattern(root, places, named, fewest)
    unmatched = f"not matched by the pattern {chosen.text}" if chosen else "not in a speaker's folder"
    entries = []
    for place in places:
        path = home.joinpath(*place)
        labels: dict[str, Any] | None = (
            chosen.labels("/".join(place)) if chosen else dict(zip(("speaker", "session"), place[:-1], strict=False))
        )
        if labels:
            entries.append(Entry(path, gender=parse_gender(labels.pop("gender", "")), **labels))
        else:
            dropped.setdefault(unmatched, []).append(str(path))
    if not entries:
        raise SrekitError(f"{root}: every file is {unmatched}; write it to fit paths such as {'/'.join(places[0])}")
    return entries
