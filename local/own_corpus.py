"""A user's own corpus as utterances: checking its files and labels, and giving it ids."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from importing import Dropped
from srekit.data.datadir import DataDir, Utterance, parse_gender
from srekit.data.validate import SEGMENT_OVERSHOOT, Headers
from srekit.errors import Problems, SrekitError, explain
from srekit.io.audio import SideNeeded, read_header
from srekit.io.containers import without_audio_suffix


class Entry(NamedTuple):
    """A file of a tree, or a row of a manifest. Its labels are as the user wrote them."""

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
    name = unicodedata.normalize("NFC", "_".join(name.split()))
    return name if name.isprintable() else "".join(letter if letter.isprintable() else "_" for letter in name)


def is_audio(name: str) -> bool:
    return without_audio_suffix(name) != name


def without_audio_suffixes(name: str) -> str:
    """Converters often add their suffix to the old one, as in SX1.WAV.wav."""
    return without_audio_suffixes(without_audio_suffix(name)) if is_audio(name) else name


def _joined(*names: str) -> str:
    """Files are often named after their folders already."""
    joined = ""
    for name in filter(None, names):
        joined = name if not joined or name.startswith(f"{joined}-") else f"{joined}-{name}"
    return joined


class _Names(dict[object, str]):
    """Gives each thing an id of its own, by numbering those that would share one."""

    def __init__(self) -> None:
        self.asked: Counter[str] = Counter()

    def __call__(self, thing: object, wanted: str) -> str:
        if thing not in self:
            name = wanted
            while name in self.asked:
                self.asked[wanted] += 1
                name = f"{wanted}-{self.asked[wanted]}"
            self[thing] = name
            self.asked[name] = 1
        return self[thing]


def _check_labels(entries: Sequence[Entry], where: Path, problems: Problems) -> dict[str, str]:
    """Return the genders that they give, by speaker id."""
    spellings: dict[str, str] = {}
    genders: dict[str, str] = {}
    for entry in entries:
        speaker = unicodedata.normalize("NFC", " ".join(entry.speaker.split()))
        if (first := spellings.setdefault(as_id(speaker).casefold(), speaker)) != speaker:
            cure = "spell one person's name one way, and give two people names that differ in more than case or spaces"
            problems.add(where, f"speakers {first!r} and {speaker!r} may be one person", cure, entry.line)
        if (gender := parse_gender(entry.gender)) and genders.setdefault(as_id(speaker), gender) != gender:
            problems.add(where, f"{speaker} is both m and f", "give each speaker one gender", entry.line)
    for label in ("source", "corpus"):
        blank = [entry for entry in entries if not getattr(entry, label)]
        for entry in blank if len(blank) < len(entries) else ():
            problems.add(where, f"no {label}", f"fill the {label} column in every row, or in none", entry.line)
    return genders


class Corpus:
    """The utterances of a tree or a manifest, which are fit for a recipe of this `rate`."""

    def __init__(self, path: Path, rate: int) -> None:
        self.path = path
        self.rate = rate
        self.data: DataDir = {}
        self.headers: Headers = {}
        self.dropped = Dropped()

    def _usable(self, entries: Sequence[Entry], default_side: int | None, problems: Problems) -> Iterator[Entry]:
        """What the user can mend with an option or in the manifest is a problem. Audio that is unfit is dropped."""
        for entry in entries:
            name = str(entry.path)
            side = default_side if entry.side is None else entry.side
            try:
                if re.search("[\n\r\ufeff\ud800-\udfff]|[|\\s]$", name):
                    raise SrekitError(f"{name!a}: wav.scp cannot hold this name; rename it")
                if not entry.path.is_file():
                    raise SrekitError(f"{name}: is not a file")
                header = self.headers.get((name, side)) or read_header(name, self.rate, side)
            except SideNeeded:
                cure = "choose one with --side A or B, or in a manifest's side column"
                problems.add(self.path, f"{name} has more than one channel", cure, entry.line)
            except (SrekitError, OSError) as error:
                self.dropped.add("unfit audio", explain(error))
            else:
                if max(entry.span or [0]) > header.seconds + SEGMENT_OVERSHOOT:
                    fault = f"{name} ends earlier, at {header.seconds:.2f} s"
                    problems.add(self.path, fault, "give start and end in seconds, within the recording", entry.line)
                entry_side = side if header.channels > 1 else None
                self.headers[name, side] = self.headers[name, entry_side] = header
                yield entry._replace(side=entry_side)

    def fill(self, entries: Sequence[Entry], genders: Mapping[str, str], side: int | None = None) -> None:
        """Ids are `speaker-[session-]file[-side][-start]`, whatever the order of the entries.

        `side` is for the entries that name none.
        """
        problems = Problems()
        genders = {**_check_labels(entries, self.path, problems), **genders}
        usable = sorted(
            self._usable(entries, side, problems),
            key=lambda entry: (entry.path.parts, entry.side or 0, entry.span or (), entry.speaker, entry.session),
        )
        problems.check()
        segmented = any(entry.span for entry in entries)
        file_sessions = {(entry.speaker, entry.path): entry.session for entry in usable if entry.session}
        utterance_id, recording_id, session_id = _Names(), _Names(), _Names()
        for number, entry in enumerate(usable):
            speaker = as_id(entry.speaker)
            recording = as_id(entry.path.stem) + ("" if entry.side is None else f"-{'AB'[entry.side]}")
            start = f"{round(entry.span[0] * 100):07}" if entry.span else ""
            key = utterance_id(number, _joined(speaker, as_id(entry.session), recording, start))
            session = as_id(entry.session or file_sessions.get((entry.speaker, entry.path), "")).casefold()
            self.data[key] = Utterance(
                key,
                speaker,
                recording_id((entry.path, entry.side), recording) if segmented else key,
                str(entry.path),
                entry.span,
                side=entry.side,
                gender=genders.get(speaker),
                source=as_id(entry.source).casefold() or None,
                session=session_id((speaker, session), _joined(speaker, session)) if session else None,
                corpus=as_id(entry.corpus).casefold() or None,
            )
        self.data = dict(sorted(self.data.items()))
