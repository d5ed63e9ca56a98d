"""A lists folder: three data directories, the trials, and what each training utterance is for."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from srekit.data.calibration import CALIBRATION_SETS, CalibrationSet, read_models, write_models
from srekit.data.datadir import (
    EMBEDDINGS,
    DataDir,
    KeyedFile,
    Utterance,
    embeddings_file,
    one_word,
    read_datadir,
    write_datadir,
)
from srekit.data.named_models import enrol_as_named
from srekit.errors import Problems, SrekitError
from srekit.io.text import read_lines, read_text, write_lines, write_pairs
from srekit.io.trials import Trials, write_trials

PARTS = ("train", "enroll", "test")
ROLES = ("ubm", "subspace", "backend", "cohort", *CALIBRATION_SETS)
POOLED = "pooled"  # both genders together, in the place of m or f


@dataclass(frozen=True)
class Lists:
    parts: dict[str, DataDir]
    conditions: dict[str, Path] = field(default_factory=dict)  # name → trial list
    roles: dict[str, list[str]] = field(default_factory=dict)  # role → utterances of train/
    description: str = ""  # heads every table
    stereo: dict[str, str] = field(default_factory=dict)  # microphone utterance of train/ → its telephone twin
    ctms: dict[str, Path] = field(default_factory=dict)  # part → word time stamps
    calibration: dict[str, CalibrationSet] = field(default_factory=dict)

    @property
    def embedded(self) -> bool:
        """Whether the lists give outside embeddings in place of audio."""
        return any(next(iter(data.values())).embedded for data in self.parts.values() if data)

    def role(self, name: str, gender: str = POOLED) -> list[Utterance]:
        """The training utterances in a role: those in roles/, or else all but the stereo microphone recordings."""
        train = self.parts["train"]
        keys = self.roles.get(name) or [key for key in train if key not in self.stereo]
        return [train[key] for key in keys if gender in (POOLED, train[key].gender)]

    def without_training(self) -> "Lists":
        ctms = {part: path for part, path in self.ctms.items() if part != "train"}
        return replace(self, parts=self.parts | {"train": {}}, roles={}, stereo={}, ctms=ctms, calibration={})

    def trial_files(self) -> dict[str, Path]:
        """Every trial list, those for calibration too, by its place in a lists folder."""
        files = {f"trials/{name}": path for name, path in self.conditions.items()}
        for home, calibration in self.calibration.items():
            files |= {f"{home}/trials/{name}": path for name, path in calibration.conditions.items()}
        return files

    def model_genders(self) -> dict[str, str | None]:
        return {utterance.speaker: utterance.gender for utterance in self.parts["enroll"].values()}


def visible_files(folder: Path) -> list[Path]:
    """Files in a folder, less those that editors and desktops leave behind."""
    return sorted(path for path in folder.glob("[!.]*") if path.is_file() and not path.name.endswith("~"))


def find_conditions(trials: Path) -> dict[str, Path]:
    return {"all": trials} if trials.is_file() else {path.name: path for path in visible_files(trials)}


def _nothing(text: str) -> bool:
    if text:
        raise ValueError
    return True


def _read_roles(folder: Path, train: DataDir, problems: Problems) -> dict[str, list[str]]:
    roles = {}
    for path in visible_files(folder):
        if path.name not in ROLES:
            problems.add(path, "is not a role", f"name it one of {', '.join(ROLES)}")
            continue
        listed = KeyedFile(path, "utterance", _nothing, problems)
        for key in listed:
            if problems.is_unknown(key, train):
                problems.add(path, f"{key} is not in train/", "list only training utterances", listed.lines[key])
        if listed.usable and not listed:
            problems.add(path, "is empty", "list some utterances, or remove the file to use all of train/")
        roles[path.name] = sorted(listed.keys() & train.keys())
    return roles


def read_stereo(path: Path, train: DataDir, problems: Problems) -> dict[str, str]:
    """A microphone utterance whose line is faulty gets an empty twin."""
    pairs = KeyedFile(path, "microphone-utterance telephone-utterance", one_word, problems)
    wrong = set()
    for microphone, telephone in pairs.items():
        line = pairs.lines[microphone]
        if unknown := [key for key in (microphone, telephone) if key and problems.is_unknown(key, train)]:
            problems.add(path, f"{unknown[0]} is not in train/", "name only training utterances", line)
        elif microphone not in train or telephone not in train:
            continue
        elif telephone in pairs or train[microphone].speaker != train[telephone].speaker:
            fault = f"{telephone} is not a telephone recording of {microphone}'s speaker"
            problems.add(path, fault, "pair each microphone recording with the same call's telephone side", line)
            wrong.add(microphone)
    if pairs and not path.with_name("utt2source").exists():
        problems.add(path, "the microphones have no names", "give them in train/utt2source")
    return {key: "" if key in wrong else twin or "" for key, twin in sorted(pairs.items())}


def read_lists(folder: Path, problems: Problems | None = None) -> Lists:
    """Read everything but the audio and the trials themselves. Faults go to `problems`, or are raised.

    Give `problems` for a folder that has yet to be validated: only then is every trial's model sure to be looked at.
    """
    if not folder.is_dir():
        raise SrekitError(f"{folder}: no such folder; give a lists folder with train/, enroll/, test/ and trials/")
    if not any(os.path.lexists(folder / name) for name in (*PARTS, "trials")):
        raise SrekitError(f"{folder}: is not a lists folder; if it holds audio, make one with local/make_lists.py")
    found = Problems() if problems is None else problems
    present = [part for part in PARTS if part != "train" or os.path.lexists(folder / part)]
    parts = {part: read_datadir(folder / part, folder, found) if part in present else {} for part in PARTS}
    with_vectors = [part for part in PARTS if embeddings_file(folder / part)]
    for part in present:
        if with_vectors and part not in with_vectors:
            fault = f"is missing, though {with_vectors[0]}/ has embeddings"
            found.add(folder / part / EMBEDDINGS, fault, "give them for every part")
    conditions = find_conditions(folder / "trials")
    parts["enroll"] = enrol_as_named(parts["enroll"], list(conditions.values()), problems is None, found)
    if not conditions:
        found.add(folder / "trials", "holds no trial list", "write trials/<condition> with `model test label` lines")
    roles = _read_roles(folder / "roles", parts["train"], found)
    stereo = read_stereo(folder / "train/stereo", parts["train"], found)
    ctms = {part: path for part in PARTS if (path := folder / part / "ctm").exists()}
    calibration = {
        name: CalibrationSet(read_models(home / "models", parts["train"], found), find_conditions(home / "trials"))
        for name in CALIBRATION_SETS
        if (home := folder / name).is_dir()
    }
    description = ""
    with found.catching(), suppress(FileNotFoundError):
        description = " ".join(read_text(folder / "description").split())
    if problems is None:
        found.check()
    return Lists(parts, conditions, roles, description, stereo, ctms, calibration)


def write_lists(folder: Path, lists: Lists, trials: Mapping[str, Trials] = {}) -> None:
    """`trials` are named by their places in the folder, as in `Lists.trial_files`."""
    for name, listed in trials.items():
        write_trials(folder / name, listed)
    for part, data in lists.parts.items():
        write_datadir(folder / part, data)
    for role, keys in lists.roles.items():
        write_lines(folder / "roles" / role, sorted(keys))
    if lists.stereo:
        write_pairs(folder / "train/stereo", lists.stereo.items())
    for part, ctm in lists.ctms.items():
        write_lines(folder / part / "ctm", (line for _, line in read_lines(ctm)))
    for name, calibration in lists.calibration.items():
        write_models(folder / name / "models", calibration.models)
    if lists.description:
        write_lines(folder / "description", [lists.description])
