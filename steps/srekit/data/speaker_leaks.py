"""Evaluation speakers must not stand in train/. Where an id leaves that in doubt, only spk2person can settle it."""

import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from srekit.data.datadir import DataDir, KeyedFile, by_speaker, line_numbers, one_word
from srekit.data.folder import Lists
from srekit.errors import Problems

EVALUATION_PARTS = ("enroll", "test")
_SEPARATOR = re.compile(r"[-_/]")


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


def check_speakers(folder: Path, lists: Lists, problems: Problems) -> None:
    trained = {spelling(name) for each in lists.parts["train"].values() for name in (each.speaker, each.person) if name}
    for part in EVALUATION_PARTS:
        persons = named_persons(folder / part, lists.parts[part])
        firsts = {speaker: group[0] for speaker, group in by_speaker(lists.parts[part].values()).items()}
        ids = {speaker: spelling(first.person or speaker) for speaker, first in firsts.items()}
        faults = []
        for speaker, name in ids.items():
            stems = [name] if speaker in persons else _stems(name)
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
