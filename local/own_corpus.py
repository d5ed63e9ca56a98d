"""A user's own corpus as utterances: checking its files and labels, and giving it ids."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from srekit.data.datadir import DataDir, Utterance
from srekit.data.validate import SEGMENT_OVERSHOOT, Headers
from srekit.errors import Problems, SrekitError, explain, some
from srekit.io.audio import Header, SideNeeded, read_header
from srekit.io.containers import without_audio_suffix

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


@dataclass(frozen=True)
class Corpus:
    data: DataDir
    headers: Headers

    def header(self, utterance: Utterance) -> Header:
        return self.headers[utterance.audio, utterance.side]


def as_id(name: str) -> str:
    if name.isascii() and name.isprintable() and " " not in name:  # as nearly all are
        return name
    printable = "".join(letter if letter.isprintable() else "_" for letter in " ".join(name.split()))
    return unicodedata.normalize("NFC", printable).replace(" ", "_")


def as_text(name: str) -> str:
    """A file's name may hold line breaks, or bytes that are not text."""
    return name if name.isprintable() else ascii(name)


def summary_of(dropped: Dropped) -> list[str]:
    return [f"dropped {len(names):,}, {reason}: {some(list(map(as_text, names)))}" for reason, names in dropped.items()]


def speaker_ids(entries: Sequence[Entry]) -> set[str]:
    return {as_id(entry.speaker) for entry in entries}


def without_audio_suffixes(name: str) -> str:
    """Converters often add their suffix to the old one, as in SX1.WAV.wav."""
    stem = without_audio_suffix(name)
    return name if stem == name else without_audio_suffixes(stem)


def _usable(
    entries: Sequence[Entry], where: Path, rate: int, dropped: Dropped, problems: Problems
) -> Iterator[tuple[Entry, Header]]:
    """What the user can mend with an option or in the manifest is a problem. Audio that is unfit is dropped."""
    header_of = cache(read_header)  # a file may hold many segments
    for entry in entries:
        name = os.fspath(entry.path)
        try:
            if re.search("[\n\r\ufeff\ud800-\udfff]|[|\\s]$", name):
                raise SrekitError(f"{name!a}: wav.scp cannot hold this name; rename it")
            if not entry.path.is_file():
                raise SrekitError(f"{name}: is not a file")
            header = header_of(name, rate, entry.side)
        except SideNeeded:
            cure = "choose one with --side A or B, or in a manifest's side column"
            problems.add(where, f"{name} has more than one channel", cure, entry.line)
        except (SrekitError, OSError) as error:
            dropped.setdefault("unfit audio", []).append(explain(error))
        else:
            if entry.span and max(entry.span) > header.seconds + SEGMENT_OVERSHOOT:
                fault = f"{name} ends earlier, at {header.seconds:.2f} s"
                problems.add(where, fault, "give start and end in seconds, within the recording", entry.line)
            else:
                yield entry, header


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


def make_utterances(
    entries: Sequence[Entry],
    genders: Mapping[str, str],
    where: Path,
    rate: int,
    dropped: Dropped,
    side: int | None = None,
) -> Corpus:
    """Ids are `speaker-[session-]file[-side][-start]`, whatever the order of the entries.

    `side` is for the entries that name none.
    """
    entries = [replace(entry, side=side) if side is not None and entry.side is None else entry for entry in entries]
    problems = Problems()
    _check_labels(entries, where, problems)
    usable = list(_usable(entries, where, rate, dropped, problems))
    problems.check()
    genders = {as_id(entry.speaker): entry.gender for entry in entries if entry.gender} | dict(genders)
    segmented = any(entry.span for entry in entries)
    utterance_id, recording_id, session_id = _Names(), _Names(), _Names()
    data, headers = {}, {}
    usable.sort(
        key=lambda pair: (pair[0].path.parts, pair[0].side or 0, pair[0].span or (), pair[0].speaker, pair[0].session)
    )
    file_sessions = {(entry.speaker, entry.path): entry.session for entry, _ in usable if entry.session}
    for number, (entry, header) in enumerate(usable):
        speaker, stem = as_id(entry.speaker), as_id(entry.path.stem)
        side = entry.side if header.channels > 1 else None
        recording = stem + ("" if side is None else f"-{'AB'[side]}")
        start = f"{round(entry.span[0] * 100):07}" if entry.span else ""
        key = utterance_id(number, _joined(speaker, as_id(entry.session), recording, start))
        named = as_id(entry.session or file_sessions.get((entry.speaker, entry.path), "")).casefold()
        session = session_id((speaker, named), _joined(speaker, named)) if named else None
        recording = recording_id((entry.path, side), recording) if segmented else key
        data[key] = Utterance(
            key,
            speaker,
            recording,
            os.fspath(entry.path),
            entry.span,
            side=side,
            gender=genders.get(speaker),
            source=as_id(entry.source).casefold() or None,
            session=session,
            corpus=as_id(entry.corpus).casefold() or None,
        )
        headers[data[key].audio, side] = header
    return Corpus(dict(sorted(data.items())), headers)
