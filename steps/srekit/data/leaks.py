"""Evaluation speakers and audio must not stand in train/, which holds all training, cohort and calibration data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import chain
from pathlib import Path

from srekit.data.datadir import DataDir, KeyedFile, by_speaker, line_numbers, one_word
from srekit.data.folder import Lists
from srekit.data.same_audio import Stretch, find_identical, find_simultaneous
from srekit.data.same_file import pairs_on_one_file, sharing_audio
from srekit.errors import Problems

EVALUATION_PARTS = ("enroll", "test")
_SEPARATOR = re.compile(r"[-_/]")
_TAGGED_NUMBER = re.compile(r"[0-9]+[-_](?P<tag>[A-Za-z]{3,}[0-9]*)")
_NO_CORPUS = re.compile(
    r"enrol|model|train|test|eval|dev|sess|take|rec|utt|seg|mic|tel|call|spk|speaker", re.IGNORECASE
)


def spelling(name: str) -> str:
    """macOS and other systems encode accents differently."""
    return unicodedata.normalize("NFC", name)


def named_persons(folder: Path, data: DataDir) -> dict[str, str]:
    """Speaker → person, where spk2person says so. A model made of one utterance only inherits its speaker's id."""
    named = set(KeyedFile(folder / "spk2person", "", one_word, Problems()).values())
    return {each.speaker: spelling(each.person) for each in data.values() if each.person and each.person in named}


def _stems(name: str) -> Iterator[str]:
    """The id, and each start of it that could be a speaker's: Kaldi's ids begin with theirs."""
    yield name
    for separator in _SEPARATOR.finditer(name, 0, 256):
        yield name[: separator.start()]


def _numbered_by_corpus(names: Collection[str]) -> set[str]:
    """Ids like 1008_sre16. A word that follows most of the numbers names their corpus, whose numbering is its own."""
    tags = {name: match["tag"] for name in names if (match := _TAGGED_NUMBER.fullmatch(name))}
    counts = Counter(tags.values())
    return {name for name, tag in tags.items() if 2 * counts[tag] >= len(names) and not _NO_CORPUS.match(tag)}


def check_speakers(folder: Path, lists: Lists, problems: Problems) -> None:
    trained = {spelling(name) for each in lists.parts["train"].values() for name in (each.speaker, each.person) if name}
    for part in EVALUATION_PARTS:
        persons = named_persons(folder / part, lists.parts[part])
        firsts = {speaker: group[0] for speaker, group in by_speaker(lists.parts[part].values()).items()}
        ids = {speaker: spelling(first.person or speaker) for speaker, first in firsts.items()}
        foreign = _numbered_by_corpus(set(ids.values()))
        faults = []
        for speaker, name in ids.items():
            stems = [name] if name in foreign or speaker in persons else _stems(name)
            if not (match := next((stem for stem in stems if stem in trained), None)):
                continue
            if speaker in persons:
                fault = f"{speaker} is {firsts[speaker].person}, who also speaks in train/"
                cure = "keep each person to training or to evaluation"
            else:
                likeness = "is also" if match == name else f"begins with {match}, which is"
                fault = f"{name} {likeness} the id of a speaker in train/"
                cure = f"remove that speaker from train/, or if this is someone else, name them in {part}/spk2person"
            faults.append((firsts[speaker].id, fault, cure))
        lines = line_numbers(folder / part / "utt2spk") if faults else {}
        for key, fault, cure in faults:
            problems.add(folder / part / "utt2spk", fault, cure, lines[key])


def check_recordings(folder: Path, parts: Mapping[str, Mapping[str, Stretch]], rate: int, problems: Problems) -> None:
    """`parts` hold the utterances whose audio passed its checks, with the owner `train` or `evaluation`."""
    stretches = [stretch for part in parts.values() for stretch in part.values()]
    piped = sharing_audio(pairs_on_one_file(stretches))
    twins = {}  # evaluation utterance → a training utterance with its audio
    for pair in chain(piped, find_simultaneous(stretches), find_identical(stretches, rate)):
        evaluated, trained = sorted(pair, key=lambda each: each.owner)
        twins[evaluated.utterance] = trained.utterance
    for part in EVALUATION_PARTS:
        leaked = [each.utterance for each in parts[part].values() if each.utterance in twins]
        lines = line_numbers(folder / part / "utt2spk") if leaked else {}
        for each in leaked:
            fault = f"{each.id} shares audio with {twins[each].id} of train/"
            problems.add(folder / part / "utt2spk", fault, "keep evaluation audio out of train/", lines[each.id])
