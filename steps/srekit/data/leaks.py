"""Evaluation speakers and audio must not stand in train/, which holds all training, cohort and calibration data."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path

from srekit.data.datadir import by_speaker, line_numbers
from srekit.data.folder import Lists
from srekit.data.same_audio import find_overlaps, stretch_of
from srekit.errors import Problems
from srekit.io.audio import Header

EVALUATION_PARTS = ("enroll", "test")


def _spelling(name: str) -> str:
    """macOS and other systems encode accents differently."""
    return unicodedata.normalize("NFC", name)


def _stems(name: str) -> Iterator[str]:
    """The id, and each start of it that could be a speaker's: Kaldi's ids begin with theirs."""
    yield name
    yield from (name[: separator.start()] for separator in re.finditer(r"[-_/]", name[:256]))


def check_speakers(folder: Path, lists: Lists, problems: Problems) -> None:
    trained = {_spelling(each.person or each.speaker) for each in lists.parts["train"].values()}
    for part in EVALUATION_PARTS:
        faults = []
        for speaker, (first, *_) in by_speaker(lists.parts[part].values()).items():
            if first.person:
                if _spelling(first.person) in trained:
                    fault = f"{speaker} is {first.person}, who also speaks in train/"
                    faults.append((first.id, fault, "keep each person to training or to evaluation"))
            elif match := next((stem for stem in _stems(_spelling(speaker)) if stem in trained), None):
                likeness = "is also" if match == _spelling(speaker) else f"begins with {match}, which is"
                cure = f"remove that speaker from train/, or if this is someone else, name them in {part}/spk2person"
                faults.append((first.id, f"{speaker} {likeness} the id of a speaker in train/", cure))
        lines = line_numbers(folder / part / "utt2spk") if faults else {}
        for key, fault, cure in faults:
            problems.add(folder / part / "utt2spk", fault, cure, lines[key])


def check_recordings(
    folder: Path, lists: Lists, headers: Mapping[str, Mapping[str, Header | None]], rate: int, problems: Problems
) -> None:
    """`headers` holds, for each part, the utterances whose audio passed its checks."""
    stretches = [
        stretch_of(lists.parts[part][key], "train" if part == "train" else "evaluation", header)
        for part, passed in headers.items()
        for key, header in passed.items()
    ]
    twins = {}  # evaluation utterance → a training utterance with its audio
    for pair in find_overlaps(stretches, rate):
        evaluated, trained = sorted(pair, key=lambda each: each.owner)
        twins[evaluated.utterance] = trained.utterance
    if not twins:
        return
    for part in EVALUATION_PARTS:
        leaked = [each for each in lists.parts[part].values() if each in twins]
        lines = line_numbers(folder / part / "utt2spk") if leaked else {}
        for each in leaked:
            fault = f"{each.id} shares audio with {twins[each].id} of train/"
            problems.add(folder / part / "utt2spk", fault, "keep evaluation audio out of train/", lines[each.id])
