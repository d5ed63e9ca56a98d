"""Evaluation speakers must not stand in train/. Where an id leaves that in doubt, only spk2person can settle it."""

import re
import unicodedata
from pathlib import Path

from srekit.data.datadir import DataDir, KeyedFile, by_speaker, one_word, person_of
from srekit.data.folder import Lists
from srekit.errors import Problems

EVALUATION_PARTS = ("enroll", "test")
_SEPARATOR = re.compile(r"[-_/]")


def spelling(name: str) -> str:
    """macOS and other systems encode accents differently."""
    return unicodedata.normalize("NFC", name)


def named_persons(folder: Path, data: DataDir) -> dict[str, str]:
    """Map each speaker to the person that spk2person names, or to "".

    A model that is made of one utterance inherits its speaker's id as its person, and that says nothing.
    """
    named = set(KeyedFile(folder / "spk2person", "", one_word, Problems()).values())
    return {
        utterance.speaker: spelling(utterance.person) if utterance.person and utterance.person in named else ""
        for utterance in data.values()
    }


def _stems(name: str) -> list[str]:
    """List the id, and each start of it that could be a speaker's: Kaldi's ids begin with theirs."""
    return [name, *(name[: separator.start()] for separator in _SEPARATOR.finditer(name, 0, 256))]


def check_speakers(folder: Path, lists: Lists, problems: Problems) -> None:
    train = lists.parts["train"].values()
    trained = {spelling(name) for utterance in train for name in (utterance.speaker, person_of(utterance))}
    for part in EVALUATION_PARTS:
        path = folder / part / "utt2spk"
        persons = named_persons(folder / part, lists.parts[part])
        for speaker, (first, *_) in by_speaker(lists.parts[part].values()).items():
            name = spelling(person_of(first))
            if persons[speaker] in trained:
                fault = f"{speaker} is {first.person}, who also speaks in train/"
                problems.add(path, fault, "keep each person to training or to evaluation", first.line)
            elif not persons[speaker] and (matches := [stem for stem in _stems(name) if stem in trained]):
                relation = "is also" if name in trained else f"begins with {matches[0]}, which is"
                cure = f"remove that speaker from train/, or if this is someone else, name them in {part}/spk2person"
                problems.add(path, f"{name} {relation} the id of a speaker in train/", cure, first.line)
