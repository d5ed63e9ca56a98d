"""Evaluation audio must not stand in train/, which holds all training, cohort and calibration data."""

from collections.abc import Mapping
from itertools import chain
from pathlib import Path

from srekit.data.datadir import line_numbers
from srekit.data.same_audio import Stretch, find_identical, find_simultaneous
from srekit.data.same_file import pairs_on_one_file, sharing_audio
from srekit.data.speaker_leaks import EVALUATION_PARTS
from srekit.errors import Problems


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
