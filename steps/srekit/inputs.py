"""The kinds of input that steps take. For each: which of its files a step may read, and how to read them.

A kind is a function from a path to all of its content that counts. That goes into the key of the step's output.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import DataDir, read_datadir
from srekit.data.derived_trials import split_excerpt
from srekit.data.folder import PARTS
from srekit.errors import NotRun, Problems, SrekitError
from srekit.frontend.features import FrontEnd
from srekit.io.ark import Table, read_scp
from srekit.io.audio_source import files_of
from srekit.io.embeddings import split_embedding
from srekit.io.models import read_rows, save_rows
from srekit.io.pipes import is_pipe
from srekit.io.text import read_lines, write_lines
from srekit.parts.recording import Quality
from srekit.parts.training import TrainingData
from srekit.run.checksums import Checksums, digest, read_once

CONF = "conf.yaml"  # the settings that an output hands on to the steps that read it
QUALITY = "quality.npz"
NO_SPEECH = "no_speech"
FRAME_COUNTS = "utt2num_frames"
TABLE_NAMES = ("stats", "ivectors", "embeddings", "xvector", "ivector")  # the last two are Kaldi's

Kind = Callable[[Checksums, Path], dict[str, Any]]


def entry_checksums(checksums: Checksums, entries: Iterable[str]) -> dict[str, str]:
    """Return each entry of an scp with checksums in place of its files, so that a copy elsewhere is the same.

    A command that names no file can only be judged by its output.
    """
    named = {entry: files_of(entry) for entry in entries}
    paths = list({path for own in named.values() for path in own})
    known = dict(zip(paths, checksums.of(paths), strict=True))
    versions = {}
    for entry, own in named.items():
        versions[entry] = checksums.of_command(entry) if is_pipe(entry) and not own else entry
        for path in own:
            versions[entry] = versions[entry].replace(path, "") + f" {known[path]}"
    return versions


def _layout(scp: Path) -> tuple[str, list[str]]:
    """Return a digest of where each entry of a table lies within its files, and those files."""
    numbers: dict[str, int] = {}
    places = [(key, *split_embedding(entry)) for key, entry in read_scp(scp).items()]
    return digest([(key, numbers.setdefault(file, len(numbers)), place) for key, file, place in places]), list(numbers)


def _content(patterns: Sequence[str], checksums: Checksums, path: Path) -> dict[str, Any]:
    found = sorted({file for pattern in patterns for file in path.glob(pattern)}) if path.is_dir() else [path]
    content: dict[str, Any] = {}
    for file in filter(Path.is_file, found):
        (content[str(file.relative_to(path))],) = checksums.of([file])
        if file.suffix == ".scp":
            layout, arks = read_once(_layout, file)
            content[str(file.relative_to(path))] = [layout, *entry_checksums(checksums, arks).values()]
    return content


def files(*patterns: str) -> Kind:
    """Return the kind that is one file, or these files of a folder. An scp stands for the data that it points to."""
    return partial(_content, patterns)


def audio_checksums(checksums: Checksums, data: DataDir) -> dict[str, str]:
    """Return a checksum of the audio, or of the embedding, behind each utterance."""
    versions = entry_checksums(checksums, {utterance.origin for utterance in data.values()})
    return {
        key: f"{entry.audio.replace(entry.origin, versions[entry.origin])} {entry.side} {entry.span}"
        for key, entry in data.items()
    }


def audio(checksums: Checksums, folder: Path, with_paths: bool = False) -> dict[str, Any]:
    """The kind that is a data directory's audio. It may move, and its labels do not count."""
    data = read_datadir(folder, folder.parent, Problems())  # the faults are left for the step to report
    content = files("ctm", "reco2file_and_channel")(checksums, folder)
    names = [(entry.recording, Path(entry.origin).name) for entry in data.values() if "ctm" in content]  # ctm uses them
    paths = [entry.audio for entry in data.values() if with_paths]
    return content | {"audio": audio_checksums(checksums, data), "names": names, "paths": paths}


LABEL_FILES = (
    "utt2spk",
    "utt2gender",
    "utt2source",
    "utt2session",
    "utt2corpus",
    "spk2gender",
    "spk2person",
    "segments",
    "reco2num_spk",
)
LIST_FILES = ("trials", "trials/*", "roles/*", "calibration?/models", "calibration?/trials", "calibration?/trials/*")

FILE = files("[!.]*")
LABELS = files(*LABEL_FILES, "stereo", "models")
LISTS = files(*(f"{part}/{name}" for part in PARTS for name in LABEL_FILES), *LIST_FILES, "train/stereo", "description")
FEATURES = files("feats.scp", "vad.scp", "cepstra.scp", QUALITY, NO_SPEECH, CONF)
TABLE = files(*(f"{name}.scp" for name in TABLE_NAMES), "models.scp", "spk2gender", QUALITY, NO_SPEECH, CONF)
PARAMETERS = files("*.npz", "*/*.npz", "utt2fold", CONF)
FOLDER = files("[!.]*", "*/[!.]*")


def corpus(checksums: Checksums, folder: Path) -> dict[str, Any]:
    """The kind that is a user's whole lists folder, with its audio and where that stands."""
    content = LISTS(checksums, folder) | {"name": folder.name}
    for part in PARTS:
        content[part] = [audio(checksums, folder / part, with_paths=True), checksums.of([folder / part / "wav.scp"])]
    return content


class Vectors(Table):
    """A table of vectors of one size. A matrix of one row will do."""

    @cached_property
    def size(self) -> int:
        return Table.__getitem__(self, next(iter(self))).size

    def __getitem__(self, key: str) -> Floats:
        array = super().__getitem__(key)
        if array.shape not in ((self.size,), (1, self.size)):
            fault = f"{key}: {self.locations[key]}: has shape {array.shape}"
            raise SrekitError(f"{fault}; give one vector for each utterance, and all of one size")
        return array.ravel()


def _find_scp(path: Path, names: Sequence[str]) -> Path:
    found = [scp for name in names if (scp := path / f"{name}.scp").is_file()] if path.is_dir() else [path]
    if len(found) != 1:
        fault = f"must hold {'one of ' * (len(names) > 1)}{'.scp, '.join(names)}.scp"
        raise SrekitError(f"{path}: {fault}; see --help for the order of the arguments")
    return found[0]


def open_table(*paths: Path, name: str | None = None) -> Table:
    """Open some scp files, or folders with one in each, as one table. Of two entries with one key, the later counts.

    The table must have the `name`, if one is given. Otherwise it holds what an extractor gives.
    """
    scps = [_find_scp(path, [name] if name else TABLE_NAMES) for path in paths]
    if name and scps[0].stem != name:
        raise SrekitError(f"{scps[0]}: is not a {name}.scp; see --help for the order of the arguments")
    locations = {key: location for scp in scps for key, location in read_once(read_scp, scp).items()}
    return Table(locations) if name or scps[0].stem == "stats" else Vectors(locations)


def read_qualities(*folders: Path, name: str = QUALITY) -> dict[str, Quality]:
    """Tables that were made elsewhere have none."""
    paths = filter(Path.is_file, (folder / name for folder in folders))
    return {key: quality for path in paths for key, quality in read_once(read_rows, path).items()}


def read_names(path: Path) -> list[str]:
    """Return the first word of each line."""
    return [line.split()[0] for _, line in read_lines(path)]


def read_silent(folder: Path) -> list[str]:
    """Return the ids that a table lacks because they have no speech."""
    return read_names(folder / NO_SPEECH) if (folder / NO_SPEECH).is_file() else []


def write_table_facts(folder: Path, qualities: Mapping[str, Quality], silent: Iterable[str]) -> None:
    save_rows(folder / QUALITY, qualities)
    write_lines(folder / NO_SPEECH, sorted(silent))


def select(table: Mapping[str, Any], names: Path | None) -> list[str]:
    """Return the ids of a table, or those of a file of `names` that it has, whole or as excerpts."""
    return (
        [name for name in read_names(names) if name in table or split_excerpt(name)[0] in table]
        if names
        else list(table)
    )


def _labels(folder: Path) -> DataDir:
    return read_datadir(folder, None)


def read_labels(folder: Path) -> DataDir:
    return read_once(_labels, folder)


def training_data(name: str, data: Path, table: Mapping[str, Floats], utterances: Path | None) -> TrainingData:
    """Return the labelled utterances that the table has."""
    labels = read_labels(data)
    if not (keys := [key for key in select(labels, utterances) if key in table]):
        raise NotRun(
            f"no training utterance of {name} has speech, or none has the same id in {data.name}/utt2spk and the table"
        )
    return TrainingData(name, [labels[key] for key in keys], table)


@dataclass(frozen=True)
class Features(Mapping[str, Floats]):
    """The speech frames of each utterance or excerpt. Deltas cost less to compute here than to store."""

    feats: Table
    vad: Table
    front_end: FrontEnd

    @classmethod
    def open(cls, path: Path, front_end: FrontEnd) -> "Features":
        vad = open_table(path, name="vad") if (path / "vad.scp").exists() else Table({})
        return cls(Table(read_once(read_scp, _find_scp(path, ["feats"]))), vad, front_end)

    def __getitem__(self, name: str) -> Floats:
        """Kaldi's features have all the frames, and ours only those of speech."""
        key, frames = (name, None) if name in self.feats else split_excerpt(name)
        features = self.feats[key]
        if features.ndim != 2:
            raise SrekitError(f"{key}: is not a matrix of frames; give a table of features")
        features = self.front_end.with_deltas(features.astype(np.float32, copy=False)) if len(features) else features
        if self.vad and (count := self.count_frames(key)) != len(features):
            if count and len(self.vad[key]) != len(features):
                sizes = f"{len(features)} frames, but {len(self.vad[key])} in vad.scp"
                raise SrekitError(f"{key}: has {sizes}; make both again")
            features = features[self.vad[key] > 0] if count else features[:0]
        return features[:frames]

    def count_frames(self, key: str) -> int:
        """Kaldi's compute-vad may leave out an utterance without speech."""
        return int(np.count_nonzero(self.vad.get(key, ()))) if self.vad else len(self.feats[key])

    def __contains__(self, key: object) -> bool:
        return key in self.feats

    def __iter__(self) -> Iterator[str]:
        return iter(self.feats)

    def __len__(self) -> int:
        return len(self.feats)
