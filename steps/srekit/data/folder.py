"""A lists folder: three data directories, the trials, and what each training utterance is for."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from srekit.data.datadir import (
    SECOND_ENTRY,
    DataDir,
    KeyedFile,
    Utterance,
    by_speaker,
    embeddings_file,
    one_word,
    owned_by,
    read_datadir,
    write_datadir,
)
from srekit.errors import Problems, SrekitError, some
from srekit.io.text import read_blocks, read_lines, read_text, write_lines, write_pairs
from srekit.io.trials import Trials, read_trials, write_trials

PARTS = ("train", "enroll", "test")
CALIBRATION_SETS = ("calibration1", "calibration2")  # trials within train/, of speakers whom their models never saw
ROLES = ("ubm", "subspace", "backend", "cohort", *CALIBRATION_SETS)
POOLED = "pooled"  # both genders together, in the place of m or f

Models = dict[str, list[str]]  # a model → the utterances that enrol it


@dataclass(frozen=True)
class Lists:
    parts: dict[str, DataDir]
    roles: dict[str, list[str]] = field(default_factory=dict)  # role → utterances of train/
    description: str = ""  # heads every table
    stereo: dict[str, str] = field(default_factory=dict)  # microphone utterance of train/ → its telephone twin
    ctms: dict[str, Path] = field(default_factory=dict)  # part → word time stamps
    calibration: dict[str, Models] = field(default_factory=dict)  # of the sets that come with trials
    trial_files: dict[str, Path] = field(default_factory=dict)  # by place: trials/all, calibration1/trials/all

    @property
    def embedded(self) -> bool:
        """Whether the lists give outside embeddings in place of audio."""
        return any(next(iter(data.values())).embedded for data in self.parts.values() if data)

    @property
    def conditions(self) -> dict[str, Path]:
        """The trial lists of the evaluation, by name."""
        return self.trials_in("trials")

    def trials_in(self, home: str) -> dict[str, Path]:
        """Return the trial lists of a top folder, which is trials/ or a calibration set, by name."""
        return {Path(place).name: path for place, path in self.trial_files.items() if place.startswith(home)}

    def models_in(self, home: str) -> Models:
        if home in self.calibration:
            return self.calibration[home]
        speakers = by_speaker(self.parts["enroll"].values())
        return {model: [utterance.id for utterance in group] for model, group in speakers.items()}

    def role(self, name: str, gender: str = POOLED) -> list[Utterance]:
        """The training utterances in a role: those in roles/, or else all but the stereo microphone recordings."""
        train = self.parts["train"]
        keys = self.roles.get(name) or [key for key in train if key not in self.stereo]
        return [train[key] for key in keys if gender in (POOLED, train[key].gender)]

    def without_training(self) -> "Lists":
        ctms = {part: path for part, path in self.ctms.items() if part != "train"}
        files = {f"trials/{name}": path for name, path in self.conditions.items()}
        return Lists(self.parts | {"train": {}}, description=self.description, ctms=ctms, trial_files=files)

    def model_genders(self) -> dict[str, str | None]:
        return {utterance.speaker: utterance.gender for utterance in self.parts["enroll"].values()}


def _visible_files(folder: Path) -> list[Path]:
    """List the files in a folder, less those that editors and desktops leave behind."""
    return sorted(filter(Path.is_file, set(folder.glob("[!.]*")) - set(folder.glob("*~"))))


def find_conditions(trials: Path) -> dict[str, Path]:
    return {"all": trials} if trials.is_file() else {path.name: path for path in _visible_files(trials)}


def _named_models(path: Path, speakers: set[str], checked: bool) -> list[str]:
    """Lists that were `checked` and copied name only speakers, so they are read only if their start does not."""
    with suppress(SrekitError, OSError):  # validation reports these
        first_words = re.findall(r"(?m)^\S+", next(read_blocks(path), (1, ""))[1]) if checked else []
        return first_words if checked and speakers.issuperset(first_words) else read_trials(path, Problems()).models
    return []


def _enrol_as_named(enroll: DataDir, trials: Path, checked: bool, problems: Problems) -> DataDir:
    """Make each utterance that trials name a model of its own. If they name its speaker too, it gets a second entry."""
    speakers = set(by_speaker(enroll.values()))
    files = find_conditions(trials).values() if enroll.keys() - speakers else ()
    named = {model for path in files for model in _named_models(path, speakers, checked)} & {*speakers, *enroll}
    if named <= speakers:
        return enroll
    groups = {entry.speaker for key, entry in enroll.items() if entry.speaker != key.removesuffix(SECOND_ENTRY)}
    if ambiguous := sorted(named & groups & enroll.keys()):
        fault = f"name utterances of enroll/, and {some(ambiguous)} could be either an utterance or a speaker"
        problems.add(trials, fault, "give the speakers of enroll/utt2spk ids that no utterance has")
    entries = dict(enroll)
    for key in named - speakers:
        entry = owned_by(key, enroll[key])
        if enroll[key].speaker in named:
            second = key + SECOND_ENTRY
            entry = replace(entry, id=second, recording=second if entry.embedded else entry.recording)
        entries[entry.id] = entry
    return dict(sorted(entries.items()))


def _check_in_train(table: KeyedFile, line_key: str, keys: Iterable[str], train: DataDir) -> None:
    for key in keys:
        if table.problems.is_unknown(key, train):
            table.report(line_key, f"{key} is not in train/; name only training utterances")


def _read_role(path: Path, train: DataDir, problems: Problems) -> list[str]:
    if path.name not in ROLES:
        problems.add(path, "is not a role", f"name it one of {', '.join(ROLES)}")
        return []
    listed = KeyedFile(path, "utterance", str, problems)
    if listed.usable and not listed:
        problems.add(path, "is empty", "list some utterances, or remove the file to use all of train/")
    for key, rest in listed.sound().items():
        if rest:
            listed.report(key, f"{key} is followed by {rest[:60]!r}; write one utterance on each line")
        _check_in_train(listed, key, [key], train)
    return sorted(listed.keys() & train.keys())


def _read_models(path: Path, train: DataDir, problems: Problems) -> Models:
    listed = KeyedFile(path, "model utterance...", str.split, problems)
    if not path.exists():
        problems.add(path, "is missing", "write `model utterance...` lines, naming utterances of train/")
    for model, keys in listed.sound().items():
        if not keys:
            listed.report(model, f"{model} has no utterance; write `model utterance...`")
        _check_in_train(listed, model, keys, train)
    return {model: sorted(set(keys or ())) for model, keys in sorted(listed.items())}


def write_models(path: Path, models: Models) -> None:
    write_pairs(path, ((model, " ".join(keys)) for model, keys in models.items()))


def read_stereo(path: Path, train: DataDir, problems: Problems) -> dict[str, str]:
    """A microphone utterance whose line is faulty gets an empty twin."""
    pairs = KeyedFile(path, "microphone-utterance telephone-utterance", one_word, problems)
    for microphone, telephone in pairs.sound().items():
        if not {microphone, telephone} <= train.keys():
            _check_in_train(pairs, microphone, [microphone, telephone], train)
        elif telephone in pairs or train[microphone].speaker != train[telephone].speaker:
            fault = f"{telephone} is not a telephone recording of {microphone}'s speaker"
            pairs.report(microphone, f"{fault}; pair each microphone recording with the same call's telephone side")
            pairs[microphone] = None
    if pairs and not path.with_name("utt2source").exists():
        problems.add(path, "the microphones have no names", "give them in train/utt2source")
    return {key: twin or "" for key, twin in sorted(pairs.items())}


def read_lists(folder: Path, problems: Problems | None = None) -> Lists:
    """Read everything but the audio and the trials themselves. Faults go to `problems`, or are raised.

    Give `problems` for a folder that has yet to be validated: only then is every trial's model sure to be looked at.
    """
    if not folder.is_dir():
        raise SrekitError(f"{folder}: no such folder; give a lists folder with train/, enroll/, test/ and trials/")
    if not any(os.path.lexists(folder / name) for name in (*PARTS, "trials")):
        raise SrekitError(f"{folder}: is not a lists folder; if it holds audio, make one with local/make_lists.py")
    found = Problems() if problems is None else problems
    present = PARTS if os.path.lexists(folder / "train") else PARTS[1:]
    parts = {part: read_datadir(folder / part, folder, found) if part in present else {} for part in PARTS}
    with_vectors = [part for part in PARTS if embeddings_file(folder / part)]
    for part in present:
        if with_vectors and part not in with_vectors:
            fault = f"is missing, though {with_vectors[0]}/ has embeddings; give them for every part"
            found.add(folder / part / "embeddings.scp", fault)
    parts["enroll"] = _enrol_as_named(parts["enroll"], folder / "trials", problems is None, found)

    train = parts["train"]
    roles = {path.name: _read_role(path, train, found) for path in _visible_files(folder / "roles")}
    stereo = read_stereo(folder / "train/stereo", train, found)
    ctms = {part: path for part in PARTS if (path := folder / part / "ctm").exists()}
    calibration = {
        name: _read_models(folder / name / "models", train, found)
        for name in CALIBRATION_SETS
        if (folder / name).is_dir()
    }
    homes = ["trials", *(f"{name}/trials" for name in calibration)]
    files = {f"{home}/{name}": path for home in homes for name, path in find_conditions(folder / home).items()}
    description = ""
    with found.catching(), suppress(FileNotFoundError):
        description = " ".join(read_text(folder / "description").split())
    lists = Lists(parts, roles, description, stereo, ctms, calibration, files)
    if not lists.conditions:
        found.add(folder / "trials", "holds no trial list", "write trials/<condition> with `model test label` lines")
    if problems is None:
        found.check()
    return lists


def write_lists(folder: Path, lists: Lists, trials: Mapping[str, Trials] = {}) -> None:
    """`trials` are named by their places in the folder, as in `Lists.trial_files`."""
    for place, listed in trials.items():
        write_trials(folder / place, listed)
    for part, data in lists.parts.items():
        write_datadir(folder / part, data)
    for role, keys in lists.roles.items():
        write_lines(folder / "roles" / role, sorted(keys))
    if lists.stereo:
        write_pairs(folder / "train/stereo", lists.stereo.items())
    for part, ctm in lists.ctms.items():
        write_lines(folder / part / "ctm", (line for _, line in read_lines(ctm)))
    for name, models in lists.calibration.items():
        write_models(folder / name / "models", models)
    if lists.description:
        write_lines(folder / "description", [lists.description])
