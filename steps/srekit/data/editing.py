"""A data directory with all its companion files, for the tools that make one directory from others."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from srekit.data.datadir import (
    EMBEDDING_FILES,
    EMBEDDINGS,
    LABEL_FILES,
    DataDir,
    KeyedFile,
    by_speaker,
    embeddings_file,
    read_datadir,
    write_datadir,
)
from srekit.data.folder import read_stereo
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import SIDES, read_ctm
from srekit.io.text import check_new, new_folder, read_lines, write_lines, write_pairs

AUDIO_FILES = {"wav.scp", "segments"}  # embeddings take their place
OWN_FILES = {*AUDIO_FILES, EMBEDDINGS, "utt2spk", "spk2utt", "spk2gender", "spk2person", "reco2file_and_channel"}
OWN_FILES |= {"ctm", "stereo", "utt2gender", *LABEL_FILES.values()}
# Kaldi's other tables, and the field of an utterance that is their key.
OTHER_TABLES = {"text": "id", "feats.scp": "id", "vad.scp": "id", "utt2*": "id", "cmvn.scp": "speaker"}
OTHER_TABLES |= {"spk2*": "speaker", "reco2*": "recording"}


def _key_field(name: str) -> str | None:
    return next((field for pattern, field in OTHER_TABLES.items() if fnmatch(name, pattern)), None)


def check_output(output: Path, inputs: Iterable[Path]) -> None:
    check_new(output)
    for folder in inputs:
        if output.resolve().is_relative_to(folder.resolve()):
            raise SrekitError(
                f"{output}: lies inside the input {folder}, which is never changed; name a folder outside it"
            )


@dataclass(frozen=True)
class Directory:
    data: DataDir
    stereo: dict[str, str]
    ctm: dict[tuple[str, int], list[str]]  # (file, side) → lines
    tables: dict[str, dict[str, str]]  # by file name
    notes: list[str]  # what is not carried over

    def subset(self, keys: Collection[str]) -> "Directory":
        """A microphone recording goes with its twin: alone, it would pass for ordinary training data."""
        widowed = {key for key, twin in self.stereo.items() if key in keys and twin not in keys}
        data = {key: each for key, each in self.data.items() if key in keys and key not in widowed}
        names = {name for each in data.values() for name in (each.file, each.recording, each.id)}
        tables = {}
        for name, table in self.tables.items():
            wanted = {getattr(each, str(_key_field(name))) for each in data.values()}
            tables[name] = {key: value for key, value in table.items() if key in wanted}
        notes = [f"left out {len(widowed)} microphone utterance(s) whose stereo twin is not kept"] if widowed else []
        stereo = {key: twin for key, twin in self.stereo.items() if key in data}
        ctm = {key: lines for key, lines in self.ctm.items() if key[0] in names}
        return Directory(data, stereo, ctm, tables, self.notes + notes)

    def write(self, folder: Path) -> str:
        """Write a new folder, and return a report."""
        if not self.data:
            raise SrekitError("\n  ".join(["no utterance is left, so nothing was written", *self.notes]))
        with new_folder(folder) as temporary:
            write_datadir(temporary, self.data)
            for name, table in (self.tables | {"stereo": self.stereo}).items():
                if table:
                    write_pairs(temporary / name, table.items())
            if self.ctm:
                write_lines(temporary / "ctm", (line for key in sorted(self.ctm) for line in self.ctm[key]))
        speakers = by_speaker(self.data.values())
        return "\n".join([*self.notes, f"{folder}: {len(self.data):,} utterances, {len(speakers):,} speakers"])


def _ctm_lines(path: Path, problems: Problems) -> dict[tuple[str, int], list[str]]:
    read_ctm(path, problems)
    ctm: dict[tuple[str, int], list[str]] = {}
    for _, line in read_lines(path):
        if not line.startswith(";;"):  # a faulty line is kept, for its owner to mend
            file, side, *_ = [*line.split(maxsplit=2), ""]
            ctm.setdefault((file, SIDES.get(side.lower(), 0)), []).append(line)
    return ctm


def read_directory(folder: Path, problems: Problems) -> Directory:
    """Relative audio paths may start from the folder's parent, which is its lists folder if it has one."""
    data = read_datadir(folder, folder.absolute().parent, problems)
    own_files = {*OWN_FILES, *EMBEDDING_FILES, "embeddings.ids"} - AUDIO_FILES if embeddings_file(folder) else OWN_FILES
    tables, skipped = {}, []
    for path in sorted(folder.glob("[!.]*")):
        if path.name in own_files:
            continue
        if path.is_file() and _key_field(path.name):
            table = KeyedFile(path, "key value", str, problems)
            tables[path.name] = {key: value for key, value in table.items() if value is not None}
        else:
            skipped.append(path.name)
    stereo = read_stereo(folder / "stereo", data, problems)
    ctm = _ctm_lines(folder / "ctm", problems) if (folder / "ctm").exists() else {}
    return Directory(data, stereo, ctm, tables, [f"not copied from {folder}: {', '.join(skipped)}"] if skipped else [])


def combine(directories: Mapping[Path, Directory]) -> Directory:
    """Equal ids must mean equal things. Speakers of one id are one speaker, as in Kaldi."""
    problems = Problems()

    def merged(what: str, entries: Callable[[Directory], Iterable[tuple[Any, Any]]]) -> dict[Any, Any]:
        values: dict[Any, Any] = {}
        homes: dict[Any, Path] = {}
        for folder, directory in directories.items():
            for key, value in entries(directory):
                if values.setdefault(key, value) != value:
                    problems.add(folder, f"{what} {key} differs from that in {homes[key]}", "rename or correct one")
                homes.setdefault(key, folder)
        return values

    def of_speakers(label: str) -> dict[str, str]:
        def labelled(directory: Directory) -> Iterable[tuple[str, str]]:
            return {each.speaker: value for each in directory.data.values() if (value := getattr(each, label))}.items()

        return merged(f"the {label} of", labelled)

    for label, name in (("source", "utt2source"), ("corpus", "utt2corpus"), ("embedded", EMBEDDINGS)):
        having = [folder for folder, each in directories.items() if getattr(next(iter(each.data.values())), label)]
        for folder in (folder for folder in directories if having and folder not in having):
            problems.add(folder, f"has no {name}, and {having[0]} has", "give one to every directory, or to none")
    genders, persons = of_speakers("gender"), of_speakers("person")

    def utterances(directory: Directory) -> Iterable[tuple[str, Any]]:
        for key, each in directory.data.items():
            yield key, replace(each, gender=genders.get(each.speaker), person=persons.get(each.speaker))

    def recordings(directory: Directory) -> Iterable[tuple[str, Any]]:
        return {each.recording: (each.audio, each.file, each.side) for each in directory.data.values()}.items()

    data = merged("utterance", utterances)
    problems.check()
    merged("recording", recordings)
    stereo = merged("the twin of", lambda directory: directory.stereo.items())
    ctm = merged("the ctm of", lambda directory: directory.ctm.items())
    names = [set(each.tables) for each in directories.values()]
    everywhere = set.intersection(*names) - {"cmvn.scp"}  # a speaker's statistics change with their utterances
    tables = {name: merged(f"{name}'s", partial(_entries, name)) for name in sorted(everywhere)}
    problems.check()
    notes = [note for each in directories.values() for note in each.notes]
    if partly := set.union(*names) - everywhere:
        notes.append(f"not copied, since they would not cover the result: {', '.join(sorted(partly))}")
    return Directory(dict(sorted(data.items())), stereo, ctm, tables, notes)


def _entries(name: str, directory: Directory) -> Iterable[tuple[str, str]]:
    return directory.tables[name].items()
