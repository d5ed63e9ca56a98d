"""A Kaldi data directory, read into one record an utterance."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from srekit.arrays import Floats
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import MAX_ENTRY, locate
from srekit.io.ctm import SIDES
from srekit.io.embeddings import join_embedding, scp_lines, split_embedding
from srekit.io.text import read_lines, write_pairs

GENDERS = {"m": "m", "male": "m", "male_masculine": "m", "f": "f", "female": "f", "female_feminine": "f"}
NO_GENDER = {"", "-", "?", "u", "x", "na", "n/a", "unknown", "other"}
NO_GENDER |= {"intersex", "transgender", "non-binary", "do_not_wish_to_say"}  # Common Voice's
AUGMENTED = "augmented"  # in utt2corpus: an altered copy, fit for training and for nothing else
EMBEDDINGS = "embeddings.scp"
EMBEDDING_FILES = (EMBEDDINGS, *(f"embeddings.{kind}" for kind in ("npz", "npy", "csv", "tsv", "csv.gz", "tsv.gz")))
SECOND_ENTRY = "@alone"  # ends the id under which an enrolment utterance is also a model of its own
WHOLE = (0, -1)  # the span that segments gives for a whole recording
LABEL_FILES = {"source": "utt2source", "session": "utt2session", "corpus": "utt2corpus"}
COMPLETE_LABELS = ("source", "corpus")  # given for every utterance or for none; sessions may be known in part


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
    source: str | None = None  # telephone, microphone, ...
    session: str | None = None  # None if it is not known
    corpus: str | None = None
    person: str | None = None  # in enroll/ and test/: who is behind `speaker`, as train/utt2spk would name them
    embedded: bool = False
    speakers: int | None = None  # how many voices its recording holds, from reco2num_spk
    words: Floats | None = field(default=None, compare=False)  # (start, end) in its recording, from time stamps
    line: int | None = field(default=None, compare=False, repr=False)  # in utt2spk, for messages

    @property
    def session_key(self) -> tuple[str, str]:
        """The speaker and the session. Where that is not known, the recording stands in for it."""
        return self.speaker, self.session or self.recording

    @property
    def origin(self) -> str:
        """The file or command that it is read from: for an embedding, the file that holds it among others."""
        return split_embedding(self.audio)[0] if self.embedded else self.audio


DataDir = dict[str, Utterance]  # sorted by id
LineReader = Callable[[Path], Iterable[tuple[int, str]]]


def person_of(utterance: Utterance) -> str:
    """A person may stand under several speaker ids, as copies at other speeds do."""
    return utterance.person or utterance.speaker


def owned_by(owner: str, utterance: Utterance) -> Utterance:
    """Give an utterance to a model or a test speaker, and keep who the person is."""
    return replace(utterance, speaker=owner, person=person_of(utterance))


def by_speaker(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    groups: dict[str, list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault(utterance.speaker, []).append(utterance)
    return dict(sorted(groups.items()))


def with_several_voices(data: DataDir) -> dict[str, int]:
    return {key: count for key, utterance in data.items() if (count := utterance.speakers or 1) > 1}


def by_session(utterances: Iterable[Utterance]) -> list[list[Utterance]]:
    groups: dict[tuple[str, str], list[Utterance]] = {}
    for utterance in utterances:
        groups.setdefault(utterance.session_key, []).append(utterance)
    return list(groups.values())


class KeyedFile(dict[str, Any]):
    """A `key value` file; a missing one is empty. A key whose line is faulty is reported and holds None.

    `parse` raises ValueError or KeyError for a value that is not of the `shape`, or else SrekitError("fault; cure").
    """

    def __init__(
        self, path: Path, shape: str, parse: Callable[[str], Any], problems: Problems, read: LineReader = read_lines
    ) -> None:
        self.path = path
        self.lines: dict[str, int] = {}
        self.usable = False
        if not path.exists():
            return
        with problems.catching():
            for number, line in list(read(path)):  # a file that cannot be read to its end gives nothing
                key, *rest = line.split(maxsplit=1)
                value = None
                try:
                    value = parse("".join(rest))
                except (ValueError, KeyError):
                    problems.add(path, f"cannot read {line[:120]!r}", f"write `{shape}`", number)
                except SrekitError as error:
                    problems.add(path, error, line=number)
                self.lines.setdefault(key, number)
                if self.setdefault(key, value) != value:
                    self[key] = None
                    problems.add(path, f"{key} also stands on line {self.lines[key]}", "keep one", number)
            self.usable = True

    def sound(self) -> list[str]:
        """The keys whose lines have no fault."""
        return [key for key, value in self.items() if value is not None]

    def require(self, keys: Iterable[str], problems: Problems, named_in: str) -> None:
        """A file that is present must cover every key."""
        if self.usable and not self:
            problems.add(self.path, "is empty", f"give it a line for each entry of {named_in}")
        if not any(self.values()):  # its own faults say enough
            return
        for key in keys:
            if key not in self:
                problems.add(self.path, f"no line for {key}", f"add it, or remove it from {named_in}")


def one_word(text: str) -> str:
    (word,) = text.split()
    return word


def parse_gender(text: str) -> str:
    """m, f, or nothing where the label says that it is not known."""
    return "" if text.lower() in NO_GENDER else GENDERS[text.lower()]


def _speaker_genders(folder: Path, speakers: KeyedFile, problems: Problems) -> dict[str, str | None]:
    """Read spk2gender, and utt2gender, which lhotse writes in its place. A speaker whose lines disagree has none."""
    genders: dict[str, str | None] = {}
    firsts: dict[str, tuple[str, str]] = {}  # the gender that each speaker is first given, and where
    for name, shape in (("spk2gender", "speaker m|f"), ("utt2gender", "utterance m|f")):
        table = KeyedFile(folder / name, shape, parse_gender, problems)
        for key, gender in table.items():
            speaker = key if name == "spk2gender" else speakers.get(key)
            if gender and speaker:
                first, place = firsts.setdefault(speaker, (gender, f"{name}:{table.lines[key]}"))
                genders.setdefault(speaker, gender)
                if gender != first:
                    genders[speaker] = None
                    fault = f"{key} is {gender}, but its speaker {speaker} is {first} in {place}"
                    problems.add(table.path, fault, "give each speaker of utt2spk one gender", table.lines[key])
    return genders


def line_numbers(path: Path, read: LineReader = read_lines) -> dict[str, int]:
    return {line.split()[0]: number for number, line in read(path)}


def _entry(text: str) -> str:
    if not 0 < len(text) <= MAX_ENTRY or text == "|":
        raise ValueError
    return text


def embeddings_file(folder: Path) -> Path | None:
    """The file that lists a data directory's embeddings, if it has them in place of audio."""
    return next((folder / name for name in EMBEDDING_FILES if (folder / name).exists()), None)


def _read_embeddings(path: Path, lists: Path, problems: Problems) -> KeyedFile:
    """The location of each utterance's vector."""
    located = cache(lambda source: locate(_entry(source), lists))

    def parse(text: str) -> tuple[str, str | int | None]:
        source, place = split_embedding(text)
        return located(source), place

    table = KeyedFile(path, "utterance file.ark:offset", parse, problems, scp_lines)
    sources = {table[key][0] for key in table.sound()}
    for other in (path.with_name(name) for name in EMBEDDING_FILES if name != path.name):
        if other.exists() and other.resolve() not in map(Path.resolve, map(Path, sources)):
            problems.add(other, f"stands beside {path.name}, which does not name it", "keep the one that you mean")
    for key in table.sound():
        source, place = table[key]
        table[key] = join_embedding(source, place, key)
    return table


def _segment(text: str) -> tuple[str, tuple[float, float] | None]:
    recording, start, end = text.split()
    span = float(start), float(end)
    if not (0 <= span[0] < math.inf and (span[1] == -1 or span[0] < span[1] < math.inf)):
        raise ValueError
    return recording, None if span == WHOLE else span


def _file_and_side(text: str) -> tuple[str, int]:
    file, side = text.split()
    return file, SIDES[side.lower()]


def _count(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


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

    def read(name: str, shape: str, parse: Callable[[str], Any] = one_word) -> KeyedFile:
        return KeyedFile(folder / name, shape, parse, problems)

    vectors = embeddings_file(folder)
    speakers = read("utt2spk", "utterance speaker")
    if not lists:
        audio = speakers
    elif vectors:
        audio = _read_embeddings(vectors, lists, problems)
    else:
        audio = read("wav.scp", "recording path-or-command|", lambda text: locate(_entry(text), lists))
    segments = read("segments", "utterance recording start end`, with 0 <= `start` < `end", _segment)
    genders = _speaker_genders(folder, speakers, problems)
    persons = read("spk2person", "speaker-or-model person")
    sides = read("reco2file_and_channel", "recording file A|B", _file_and_side)
    counts = read("reco2num_spk", "recording number-of-speakers", _count)
    labels = {label: read(name, f"utterance {label}") for label, name in LABEL_FILES.items()}

    for required in (audio, speakers):
        if not required.path.exists():
            cure = f"a data directory needs utt2spk, and wav.scp or {EMBEDDINGS} (or .npz, .npy, .csv)"
            problems.add(required.path, "is missing", cure)
    declared = segments if segments.path.exists() and not vectors else audio
    declared.require(speakers.sound(), problems, "utt2spk")
    speakers.require(declared.sound(), problems, declared.path.name)
    if declared is segments and lists:
        audio.require(dict.fromkeys(segment[0] for segment in segments.values() if segment), problems, "segments")
    for label in COMPLETE_LABELS:
        labels[label].require(speakers.sound(), problems, "utt2spk")
    if speakers and labels["session"].sound() and labels["session"].keys().isdisjoint(speakers):
        cure = "start each line with an id of its first column"
        problems.add(labels["session"].path, "names no utterance of utt2spk", cure)
    if lists and audio and counts and counts.keys().isdisjoint(audio):
        problems.add(counts.path, "names no recording of wav.scp", "start each line with an id of its first column")
    if speakers and persons and persons.keys().isdisjoint(speakers.values()):
        problems.add(persons.path, "names no speaker of utt2spk", "start each line with an id of its second column")

    shared = Counter(segment[0] for segment in segments.values() if segment)  # several segments are taken for turns
    data: DataDir = {}
    unlisted = None if sides.path.exists() and not sides.usable else (None, None)  # the file and side
    for name in sorted(speakers | declared):
        speaker = speakers.get(name)
        recording, span = (declared is segments and segments.get(name)) or (name, None)
        channel = sides.get(recording, unlisted)
        if speaker and declared.get(name) and (source := audio.get(recording) if lists else name) and channel:
            data[name] = Utterance(
                name,
                speaker,
                recording,
                source,
                span,
                file=channel[0],
                side=channel[1],
                gender=genders.get(speaker),
                source=labels["source"].get(name),
                session=labels["session"].get(name),
                corpus=labels["corpus"].get(name),
                person=persons.get(speaker),
                embedded=bool(vectors),
                speakers=counts.get(recording) if shared[recording] < 2 else None,
                line=speakers.lines[name],
            )
        else:
            problems.excused |= {name, speaker or name}
    return data


def write_datadir(folder: Path, data: Mapping[str, Utterance]) -> None:
    """Write a sorted Kaldi data directory. utt2source and utt2corpus are written only if they cover it."""
    utterances = [data[name] for name in sorted(data)]
    segmented = any(utterance.span or utterance.recording != utterance.id for utterance in utterances)
    tables: dict[str, dict[str, str | None]] = defaultdict(dict)
    for speaker, group in by_speaker(utterances).items():
        tables["spk2utt"][speaker] = " ".join(utterance.id for utterance in group)
    for utterance in utterances:
        key = utterance.id
        recording = utterance.recording
        tables["utt2spk"][key] = utterance.speaker
        if utterance.embedded:
            tables[EMBEDDINGS][key] = utterance.audio
        else:
            tables["wav.scp"][recording] = utterance.audio
        if segmented:
            tables["segments"][key] = "{} {} {}".format(recording, *(utterance.span or WHOLE))
        if utterance.side is not None:
            tables["reco2file_and_channel"][recording] = f"{utterance.file or recording} {'AB'[utterance.side]}"
        if utterance.speakers:
            tables["reco2num_spk"][recording] = str(utterance.speakers)
        for label in ("gender", "person"):
            if value := getattr(utterance, label):
                tables[f"spk2{label}"][utterance.speaker] = value
        for label, name in LABEL_FILES.items():
            if (value := getattr(utterance, label)) or label in COMPLETE_LABELS:
                tables[name][key] = value
    for name, table in tables.items():
        if all(table.values()):
            write_pairs(folder / name, table.items())
