"""A Kaldi data directory, read into one record an utterance."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from srekit.arrays import Floats
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import locate
from srekit.io.ctm import SIDES
from srekit.io.embeddings import EMBEDDING_FILES, EMBEDDINGS, join_embedding, scp_lines, split_embedding
from srekit.io.text import write_pairs

GENDERS = {"m": "m", "male": "m", "male_masculine": "m", "f": "f", "female": "f", "female_feminine": "f"}
GENDERS |= dict.fromkeys(["", "-", "?", "u", "x", "na", "n/a", "unknown", "other"], "")
GENDERS |= dict.fromkeys(["intersex", "transgender", "non-binary", "do_not_wish_to_say"], "")  # Common Voice's
ADAPTED = "adapted:"  # before a speaker or an utterance of the audio that a model was adapted to
AUGMENTED = "augmented"  # in utt2corpus: an altered copy, fit for training and for nothing else
SECOND_ENTRY = "@alone"  # ends the id under which an enrolment utterance is also a model of its own
WHOLE = (0, -1)  # the span that segments gives for a whole recording
MAX_ENTRY = 1 << 16  # characters in a path or command

Key = TypeVar("Key")
Item = TypeVar("Item")


@dataclass(frozen=True, slots=True)
class Utterance:
    id: str
    speaker: str  # in enroll/, the model
    recording: str
    audio: str  # the wav.scp entry, or if `embedded`, the vector's location
    span: tuple[float, float] | None = None  # seconds; an end of -1 is the end of the recording
    file: str | None = None  # the name that ctm lines know the recording by
    side: int | None = None  # 0 is A
    gender: str | None = None  # m or f
    source: str | None = None  # telephone, microphone, ...; like the corpus, it is known for all or for none
    session: str | None = None  # None if it is not known
    corpus: str | None = None
    person: str | None = None  # in enroll/ and test/: who is behind `speaker`, as train/utt2spk would name them
    embedded: bool = False
    speakers: int | None = None  # how many voices its recording holds, from reco2num_spk
    words: Floats | None = field(default=None, compare=False)  # (start, end) in its recording, from time stamps
    line: int | None = field(default=None, compare=False, repr=False)  # in utt2spk or a manifest, for messages

    @property
    def session_key(self) -> tuple[str, str]:
        """The speaker and the session. Where that is not known, the recording stands in for it."""
        return self.speaker, self.session or self.recording

    @property
    def origin(self) -> str:
        """The file or command that it is read from: for an embedding, the file that holds it among others."""
        return split_embedding(self.audio)[0] if self.embedded else self.audio


DataDir = dict[str, Utterance]  # sorted by id
Tables = dict[str, dict[str, str]]  # the name of a file → the key of each line → the rest of that line


def person_of(utterance: Utterance) -> str:
    """A person may stand under several speaker ids, as copies at other speeds do."""
    return utterance.person or utterance.speaker


def owned_by(owner: str, utterance: Utterance) -> Utterance:
    """Give an utterance to a model or a test speaker, and keep who the person is."""
    return replace(utterance, speaker=owner, person=person_of(utterance))


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    return dict(sorted(grouped(utterances, attrgetter("speaker")).items()))


def by_session(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    return list(grouped(utterances, attrgetter("session_key")).values())


def with_several_voices(data: DataDir) -> dict[str, int]:
    return {key: count for key, utterance in data.items() if (count := utterance.speakers or 1) > 1}


class KeyedFile(dict[str, Any]):
    """A `key value` file; a missing one is empty. A key whose line is faulty is reported and holds None.

    `parse` raises ValueError or KeyError for a value that is not of the `shape`, or else SrekitError("fault; cure").
    """

    usable = False  # whether it is there, and could be read to its end

    def __init__(self, path: Path, shape: str, parse: Callable[[str], Any], problems: Problems) -> None:
        self.path = path
        self.problems = problems
        self.lines: dict[str, int] = {}
        if not path.exists():
            return
        with problems.catching():
            for number, line in list(scp_lines(path)):
                key = line.split(maxsplit=1)[0]
                value = None
                try:
                    value = parse(line[len(key) :].lstrip())
                except (ValueError, KeyError):
                    problems.add(path, f"cannot read {line[:120]!r}", f"write `{shape}`", number)
                except SrekitError as error:
                    problems.add(path, error, line=number)
                self.lines.setdefault(key, number)
                if self.setdefault(key, value) != value:
                    self[key] = None
                    problems.add(path, f"{key} also stands on line {self.lines[key]}", "keep one", number)
            self.usable = True

    def sound(self) -> dict[str, Any]:
        """Return the entries whose lines have no fault."""
        return {key: value for key, value in self.items() if value is not None}

    def report(self, key: str, fault: str) -> None:
        self.problems.add(self.path, fault, line=self.lines.get(key))

    def require(self, keys: Iterable[str], named_in: str) -> None:
        """A file that is present must cover every key. Where all its lines are faulty, that says enough."""
        if self.usable and not self:
            self.report("", f"is empty; give it a line for each entry of {named_in}")
        for key in keys if any(self.values()) else ():
            if key not in self:
                self.report(key, f"no line for {key}; add it, or remove it from {named_in}")


def report_faults(path: Path, faults: Mapping[str, str], problems: Problems) -> None:
    """Report each fault at the line of its key in a table. One that several keys share is said once."""
    firsts: dict[str, int] = {}
    for number, line in scp_lines(path) if faults else ():
        if fault := faults.get(line.split()[0]):
            firsts.setdefault(fault, number)
    for fault, number in firsts.items():
        problems.add(path, fault, line=number)


def one_word(text: str) -> str:
    (word,) = text.split()
    return word


def parse_gender(text: str) -> str:
    """Return m, f, or nothing where the label says that it is not known."""
    return GENDERS[text.lower()]


def _entry(text: str) -> str:
    if not 0 < len(text) <= MAX_ENTRY or text == "|":
        raise ValueError
    return text


def as_span(start: float, end: float) -> tuple[float, float] | None:
    if not (0 <= start < end < math.inf or (end == -1 and 0 <= start < math.inf)):
        raise SrekitError(f"it runs from {start:g} to {end:g} s; give 0 <= start < end")
    return None if (start, end) == WHOLE else (start, end)


def _segment(text: str) -> tuple[str, tuple[float, float] | None]:
    recording, start, end = text.split()
    return recording, as_span(float(start), float(end))


def _file_and_side(text: str) -> tuple[str, int]:
    file, side = text.split()
    return file, SIDES[side.lower()]


def _count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def embeddings_file(folder: Path) -> Path | None:
    """Return the file that lists a data directory's embeddings, if it has them in place of audio."""
    return next(filter(Path.exists, map(folder.joinpath, EMBEDDING_FILES)), None)


def _read_embeddings(path: Path, lists: Path, problems: Problems) -> KeyedFile:
    """Read the location of each utterance's vector."""
    located = cache(lambda source: locate(_entry(source), lists))

    def parse(text: str) -> tuple[str, str | int | None]:
        source, place = split_embedding(text)
        return located(source), place

    table = KeyedFile(path, "utterance file.ark:offset", parse, problems)
    sources = set()
    for key, (source, place) in table.sound().items():
        sources.add(source)
        table[key] = join_embedding(source, place, key)
    for other in filter(Path.exists, map(path.with_name, EMBEDDING_FILES)):
        if other != path and other.resolve() not in map(Path.resolve, map(Path, sources)):
            problems.add(other, f"stands beside {path.name}, which does not name it", "keep the one that you mean")
    return table


def _speaker_genders(genders: KeyedFile, by_utterance: KeyedFile, speakers: KeyedFile) -> dict[str, str | None]:
    """Join spk2gender and utt2gender, which lhotse writes in its place. A speaker whose lines disagree has none."""
    places = {speaker: f"spk2gender:{genders.lines[speaker]}" for speaker in genders if genders[speaker]}
    disputed = []
    for key, gender in by_utterance.items():
        if not (gender and (speaker := speakers.get(key))):
            continue
        if speaker not in places:
            genders[speaker] = gender
            places[speaker] = f"utt2gender:{by_utterance.lines[key]}"
        elif gender != genders[speaker]:
            disputed.append(speaker)
            fault = f"{key} is {gender}, but its speaker {speaker} is {genders[speaker]} in {places[speaker]}"
            by_utterance.report(key, f"{fault}; give each speaker of utt2spk one gender")
    return genders | dict.fromkeys(disputed)


def read_datadir(folder: Path, lists: Path | None, problems: Problems | None = None) -> DataDir:
    """Read the utterances that are whole, and report the rest.

    Relative audio paths may start from `lists`. Without that, only the labels are read, and utt2spk is enough.
    """
    if problems is None:
        whole = read_datadir(folder, lists, problems := Problems())
        problems.check()
        return whole
    if not folder.is_dir():
        problems.add(folder, "no such folder", "make it a Kaldi data directory, with wav.scp and utt2spk")
        return {}

    def read(name: str, shape: str, parse: Callable[[str], Any] = one_word, keys: Collection[str] = ()) -> KeyedFile:
        """A file that names none of the `keys` probably has its columns swapped."""
        table = KeyedFile(folder / name, shape, parse, problems)
        if keys and any(table.values()) and table.keys().isdisjoint(keys):
            problems.add(table.path, f"names no {shape.split()[0]} of this directory", f"write `{shape}`")
        return table

    vectors = embeddings_file(folder)
    audio = speakers = read("utt2spk", "utterance speaker")
    if lists and vectors:
        audio = _read_embeddings(vectors, lists, problems)
    elif lists:
        audio = read("wav.scp", "recording path-or-command|", lambda text: locate(_entry(text), lists))
    for path in sorted({audio.path, speakers.path}):
        if not path.exists():
            cure = f"a data directory needs utt2spk, and wav.scp or {EMBEDDINGS} (or .npz, .npy, .csv)"
            problems.add(path, "is missing", cure)

    segments = read("segments", "utterance recording start end", _segment)
    segment_counts = Counter(recording for recording, _ in segments.sound().values())
    declared = segments if segments.path.exists() and not vectors else audio
    genders = _speaker_genders(
        read("spk2gender", "speaker m|f", parse_gender), read("utt2gender", "utterance m|f", parse_gender), speakers
    )
    persons = read("spk2person", "speaker-or-model person", keys=speakers.values())
    sides = read("reco2file_and_channel", "recording file A|B", _file_and_side)
    voices = read("reco2num_spk", "recording number-of-speakers", _count, audio if lists else ())
    sessions = read("utt2session", "utterance session", keys=speakers)
    sources = read("utt2source", "utterance source")
    corpora = read("utt2corpus", "utterance corpus")
    listed = speakers.sound()
    for table in (declared, sources, corpora):
        table.require(listed, "utt2spk")
    speakers.require(declared.sound(), declared.path.name)
    if declared is segments and lists:
        audio.require(segment_counts, "segments")

    data = {}
    for name in sorted(speakers | declared):
        speaker = speakers.get(name)
        recording, span = (declared is segments and segments.get(name)) or (name, None)
        channel = sides.get(recording, (None, None))  # the file and the side
        if speaker and declared.get(name) and (entry := audio.get(recording) if lists else name) and channel:
            data[name] = Utterance(
                name,
                speaker,
                recording,
                entry,
                span,
                file=channel[0],
                side=channel[1],
                gender=genders.get(speaker) or None,
                source=sources.get(name),
                session=sessions.get(name),
                corpus=corpora.get(name),
                person=persons.get(speaker),
                embedded=bool(vectors),
                speakers=voices.get(recording) if segment_counts[recording] < 2 else None,  # several are its turns
                line=speakers.lines[name],
            )
        else:
            problems.excused |= {name, speaker or name}
    return data


def tables_of(data: DataDir) -> Tables:
    """Give each file of the data directory. One that says nothing is empty."""
    utterances = data.values()

    def table(key: str, value: str) -> dict[str, str]:
        return {name: str(cell) for name, cell in map(attrgetter(key, value), utterances) if cell}

    embedded = any(utterance.embedded for utterance in utterances)
    return {
        EMBEDDINGS if embedded else "wav.scp": table("recording", "audio"),
        "utt2spk": table("id", "speaker"),
        "utt2source": table("id", "source"),
        "utt2session": table("id", "session"),
        "utt2corpus": table("id", "corpus"),
        "spk2gender": table("speaker", "gender"),
        "spk2person": table("speaker", "person"),
        "reco2num_spk": table("recording", "speakers"),
        "segments": {entry.id: "{} {} {}".format(entry.recording, *entry.span or WHOLE) for entry in utterances},
        "reco2file_and_channel": {
            entry.recording: f"{entry.file or entry.recording} {'AB'[entry.side]}"
            for entry in utterances
            if entry.side is not None
        },
    }


def write_datadir(folder: Path, data: DataDir, others: Mapping[str, dict[str, str]] = {}) -> None:
    """Write a sorted Kaldi data directory, with any `others` of its tables."""
    tables = {**tables_of(data), **others}
    speakers = by_speaker(data[key] for key in sorted(data))
    tables["spk2utt"] = {speaker: " ".join(entry.id for entry in group) for speaker, group in speakers.items()}
    if not any(entry.span or entry.recording != entry.id for entry in data.values()):
        del tables["segments"]
    for name, table in tables.items():
        if table:
            write_pairs(folder / name, table.items())
