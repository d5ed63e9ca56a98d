"""A tree of audio files, whose paths name the speakers and sessions."""

import os
from collections.abc import Iterator
from pathlib import Path

from own_corpus import Dropped, Entry
from path_pattern import PathPattern
from srekit.data.datadir import parse_gender
from srekit.errors import SrekitError
from srekit.io.containers import without_audio_suffix
from tree_shape import FEWEST_SPEAKERS, Place, choose_pattern


def _walk(folder: Path, above: Place, ancestors: frozenset[Path]) -> Iterator[Place]:
    """Links are followed, except back to an ancestor."""
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if not (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):  # a link may loop
            yield (*above, entry.name)
        elif (real := Path(entry).resolve()) not in ancestors:
            yield from _walk(Path(entry), (*above, entry.name), ancestors | {real})


def _find_audio(root: Path, dropped: Dropped) -> list[Place]:
    places = []
    for place in _walk(root, (), frozenset([root.resolve()])):
        if without_audio_suffix(place[-1]) != place[-1]:
            places.append(place)
        elif len(place) > 1:  # tables and notes lie beside the speakers' folders
            dropped.setdefault("not audio by its suffix", []).append(os.fspath(root.joinpath(*place)))
    return places


def _labels_by_folder(place: Place) -> dict[str, str] | None:
    """speaker/file or speaker/session/file."""
    return dict(zip(("speaker", "session"), place[:-1], strict=False)) or None


def read_tree(
    root: Path,
    pattern: PathPattern | None,
    dropped: Dropped,
    named_speakers: frozenset[str] = frozenset(),
    fewest: int = FEWEST_SPEAKERS,
) -> list[Entry]:
    """Without a pattern the top folders are the speakers, unless the tree's shape leaves that in doubt."""
    home = root.absolute()
    places = _find_audio(home, dropped)
    if not places:
        raise SrekitError(f"{root}: holds no audio; give a folder of files with suffixes such as .wav, .flac or .m4a")
    pattern = pattern or choose_pattern(root, places, named_speakers, fewest)
    unmatched = f"not matched by the pattern {pattern.text}" if pattern else "not in a speaker's folder"
    entries = []
    for place in places:
        path = home.joinpath(*place)
        labels = pattern.labels("/".join(place)) if pattern else _labels_by_folder(place)
        if labels:
            gender = parse_gender(labels.get("gender", ""))
            entries.append(Entry(path, labels["speaker"], labels.get("session", ""), gender, labels.get("source", "")))
        else:
            dropped.setdefault(unmatched, []).append(os.fspath(path))
    if not entries:
        raise SrekitError(f"{root}: every file is {unmatched}; write it to fit paths such as {'/'.join(places[0])}")
    return entries
