"""A calibration set: trials among utterances of train/, whose speakers are kept from the models that score them."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from srekit.data.datadir import KeyedFile
from srekit.errors import Problems
from srekit.io.text import write_pairs

CALIBRATION_SETS = ("calibration1", "calibration2")


@dataclass(frozen=True)
class CalibrationSet:
    models: dict[str, list[str]]  # model → its utterances
    conditions: dict[str, Path]  # name → trial list


def _utterances(text: str) -> list[str]:
    if not text:
        raise ValueError
    return text.split()


def read_models(path: Path, utterances: Collection[str], problems: Problems) -> dict[str, list[str]]:
    listed = KeyedFile(path, "model utterance...", _utterances, problems)
    if not path.exists():
        problems.add(path, "is missing", "write `model utterance...` lines, naming utterances of train/")
    for model, keys in listed.items():
        for key in keys or ():
            if problems.is_unknown(key, utterances):
                problems.add(path, f"{key} is not in train/", "name only training utterances", listed.lines[model])
    return {model: sorted(set(keys or ())) for model, keys in sorted(listed.items())}


def write_models(path: Path, models: dict[str, list[str]]) -> None:
    write_pairs(path, ((model, " ".join(keys)) for model, keys in models.items()))
