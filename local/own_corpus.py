"""A user's own corpus as utterances: finding the audio in a tree, giving it ids, and leaving out what cannot serve."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srekit.data.datadir import DataDir, Utterance
from srekit.data.same_audio import find_overlaps, stretch_of
from srekit.data.validate import SEGMENT_OVERSHOOT
from srekit.errors import Problems, SrekitError, explain
from srekit.io.audio import Header, SideNeeded, read_header

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".sph", ".aif", ".aiff", ".w64", ".rf64"}

Dropped = dict[str, list[str]]  # reason → what was dropped for it


@dataclass(frozen=True)
class Entry:
    """A file of a tree, or a row of a manifest. Names are as the user wrote them."""

    path: Path
    speaker: str
    session: str = ""
    gender: str = ""
    source: str = ""
    corpus: str = ""
    side: int | None = None
    span: tuple[float, float] | None = None
    line: int | None = None


def as_id(name: str) -> str:
    printable = "".join(letter if letter.isprintable() else "_" for letter in " ".join(name.split()))
    return unicodedata.normalize("NFC", printable).replace(" ", "_")


def _files(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    """Links are followed, except back to an ancestor."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__MACOSX":
            continue
        if not path.is_dir():
            yield path
        elif (real := path.resolve()) not in ancestors:
            yield from _files(path, ancestors | {real})


def read_tree(root: Path, dropped: Dropped) -> list[Entry]:
    """speaker/file, or speaker/occasion/file with any further folders in between."""
    entries, root = [], root.absolute()
    for path in _files(root, frozenset([root.resolve()])):
        *folders, _ = path.relative_to(root).parts
        if path.suffix.lower() not in AUDIO_SUFFIXES:
            if folders:
                dropped.setdefault("not WAV, FLAC, Ogg, MP3 or SPHERE by its suffix", []).append(str(path))
        elif not folders:
            dropped.setdefault("not in a speaker's folder", []).append(str(path))
        else:
            entries.append(Entry(path, folders[0], session="".join(folders[1:2])))
    return entries


def _usable(
    entries: Sequence[Entry], where: Path, rate: int, dropped: Dropped, problems: Problems
) -> Iterator[tuple[Entry, Header]]:
    """What the user can mend with an option or in the manifest is a problem. Audio that is unfit is dropped."""
    headers: dict[tuple[Path, int | None], Header] = {}
    for entry in entries:
        name = os.fspath(entry.path)
        try:
            if re.search("[\n\r\ufeff\ud800-\udfff]|[|\\s]$", name):
                raise SrekitError(f"{name!a}: wav.scp cannot hold this name; rename it")
            if not entry.path.is_file():
                raise SrekitError(f"{name}: is not a file")
            if (key := (entry.path, entry.side)) not in headers:
                headers[key] = read_header(name, rate, entry.side)
        except SideNeeded:
            cure = "choose one with --side A or B, or in a manifest's side column"
            problems.add(where, f"{name} has more than one channel", cure, entry.line)
        except (SrekitError, OSError) as error:
            dropped.setdefault("unfit audio", []).append(explain(error))
        else:
            if entry.span and max(entry.span) > headers[key].seconds + SEGMENT_OVERSHOOT:
                fault = f"{name} ends earlier, at {headers[key].seconds:.2f} s"
                problems.add(where, fault, "give start and end in seconds, within the recording", entry.line)
            else:
                yield entry, headers[key]


def _check_labels(entries: Sequence[Entry], where: Path, problems: Problems) -> None:
    spellings: dict[str, str] = {}
    genders: dict[str, str] = {}
    for entry in entries:
        speaker = unicodedata.normalize("NFC", " ".join(entry.speaker.split()))
        if (first := spellings.setdefault(as_id(speaker).casefold(), speaker)) != speaker:
            cure = "spell one person's name one way, and give two people names that differ in more than case or spaces"
            problems.add(where, f"speakers {first!r} and {speaker!r} may be one person", cure, entry.line)
        if entry.gender and genders.setdefault(speaker, entry.gender) != entry.gender:
            problems.add(where, f"{speaker} is both m and f", "give each speaker one gender", entry.line)
    for label in ("source", "corpus"):
        if len(blank := [entry for entry in entries if not getattr(entry, label)]) < len(entries):
            for entry in blank:
                problems.add(where, f"no {label}", f"fill the {label} column in every row, or in none", entry.line)


def _joined(*names: str) -> str:
    """Files are often named after their folders already."""
    joined = ""
    for name in filter(None, names):
        joined = name if not joined or name.startswith(f"{joined}-") else f"{joined}-{name}"
    return joined


class _Names:
    """Gives each thing an id of its own, by numbering those that would share one."""

    def __init__(self) -> None:
        self.given: dict[object, str] = {}
        self.asked: Counter[str] = Counter()

    def __call__(self, thing: object, wanted: str) -> str:
        if thing not in self.given:
            name = wanted
            while name in self.asked:
                self.asked[wanted] += 1
                name = f"{wanted}-{self.asked[wanted]}"
            self.given[thing], self.asked[name] = name, 1
        return self.given[thing]


def _drop_shared_audio(data: DataDir, headers: Mapping[str, Header], rate: int, dropped: Dropped) -> None:
    """Shared audio could end on both sides of the split, or of a trial. Only segments of one occasion may overlap."""
    reasons = {}
    for earlier, later in find_overlaps([stretch_of(each, key, headers[key]) for key, each in data.items()], rate):
        one, other = earlier.utterance, later.utterance
        if one.speaker != other.speaker:
            reasons[one.id] = reasons[other.id] = "audio that is given to two speakers"
        elif one.occasion != other.occasion or one.span == other.span:
            reasons.setdefault(other.id, "a repeat of other audio")
    for key, reason in sorted(reasons.items()):
        each = data.pop(key)
        dropped.setdefault(reason, []).append(each.audio + (f" from {each.span[0]:g} s" if each.span else ""))


def make_utterances(
    entries: Sequence[Entry], genders: Mapping[str, str], where: Path, rate: int, dropped: Dropped
) -> DataDir:
    """Ids are `speaker-[occasion-]file[-side][-start]`, whatever the order of the entries."""
    problems = Problems()
    _check_labels(entries, where, problems)
    usable = list(_usable(entries, where, rate, dropped, problems))
    problems.check()
    genders = {as_id(entry.speaker): entry.gender for entry in entries if entry.gender} | dict(genders)
    segmented = any(entry.span for entry in entries)
    utterance_id, recording_id, session_id = _Names(), _Names(), _Names()
    data, headers = {}, {}
    usable.sort(
        key=lambda pair: (pair[0].path, pair[0].side or 0, pair[0].span or (), pair[0].speaker, pair[0].session)
    )
    for number, (entry, header) in enumerate(usable):
        speaker, stem, named = as_id(entry.speaker), as_id(entry.path.stem), as_id(entry.session).casefold()
        side = entry.side if header.channels > 1 else None
        recording = stem + ("" if side is None else f"-{'AB'[side]}")
        start = f"{round(entry.span[0] * 100):07}" if entry.span else ""
        key = utterance_id(number, _joined(speaker, as_id(entry.session), recording, start))
        # Without a named occasion each file is one, whatever its side or format.
        session = session_id((speaker, named or entry.path.with_suffix("")), _joined(speaker, named or stem))
        recording = recording_id((entry.path, side), recording) if segmented else key
        source, corpus = (as_id(label).casefold() or None for label in (entry.source, entry.corpus))
        labels: dict[str, Any] = {
            "gender": genders.get(speaker),
            "source": source,
            "corpus": corpus,
            "session": session,
        }
        data[key] = Utterance(key, speaker, recording, os.fspath(entry.path), entry.span, None, side, **labels)
        headers[key] = header
    _drop_shared_audio(data, headers, rate, dropped)
    return dict(sorted(data.items()))
