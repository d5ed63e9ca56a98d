"""A data directory with all its companion files, for the tools that make one directory from others."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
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
from srekit.io.ctm import read_ctm
from srekit.io.text import check_new, new_folder, read_lines, write_pairs

# The files that `write_datadir` writes anew.
OWN_FILES = {
    "utt2spk",
    "spk2utt",
    "spk2gender",
    "utt2gender",
    "spk2person",
    "reco2file_and_channel",
    *LABEL_FILES.values(),
}
# Kaldi's other tables, and the fields of an utterance that may be their key.
OTHER_TABLES = dict.fromkeys(["text", "feats.scp", "vad.scp", "utt2*", "stereo"], "id")
OTHER_TABLES |= {"cmvn.scp": "speaker", "spk2*": "speaker", "reco2*": "recording", "ctm": "file recording id"}


def _key_fields(name: str) -> list[str]:
    return next((fields.split() for pattern, fields in OTHER_TABLES.items() if fnmatch(name, pattern)), [])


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
    tables: dict[str, dict[str, str]]  # the other tables, by file name
    notes: list[str]  # what is not carried over

    def subset(self, keys: Collection[str]) -> "Directory":
        """A microphone recording goes with its twin: alone, it would pass for ordinary training data."""
        widowed = {key for key, twin in self.tables["stereo"].items() if key in keys and twin not in keys}
        data = {key: utterance for key, utterance in self.data.items() if key in keys and key not in widowed}
        tables = {}
        for name, table in self.tables.items():
            wanted = {getattr(utterance, field) for field in _key_fields(name) for utterance in data.values()}
            tables[name] = {key: value for key, value in table.items() if key.split()[0] in wanted}
        notes = [f"left out {len(widowed)} microphone utterance(s) whose stereo twin is not kept"] if widowed else []
        return Directory(data, tables, self.notes + notes)

    def write(self, folder: Path) -> str:
        """Write a new folder, and return a report."""
        if not self.data:
            raise SrekitError("\n  ".join(["no utterance is left, so nothing was written", *self.notes]))
        with new_folder(folder) as temporary:
            write_datadir(temporary, self.data)
            for name, table in self.tables.items():
                if table:
                    write_pairs(temporary / name, table.items())
        speakers = by_speaker(self.data.values())
        return "\n".join([*self.notes, f"{folder}: {len(self.data):,} utterances, {len(speakers):,} speakers"])


def _ctm_table(path: Path, problems: Problems) -> dict[str, str]:
    """Key the lines by `file side`. A value is the rest of the first such line, and then the later ones whole."""
    read_ctm(path, problems)
    rests: dict[str, list[str]] = {}
    for _, line in read_lines(path):
        if not line.startswith(";;"):  # a faulty line is kept, for its owner to mend
            words = line.split(maxsplit=2)
            rests.setdefault(" ".join(words[:2]), []).append("".join(words[2:]))
    return {key: f"\n{key} ".join(lines) for key, lines in rests.items()}


def read_directory(folder: Path, problems: Problems) -> Directory:
    """Relative audio paths may start from the folder's parent, which is its lists folder if it has one."""
    data = read_datadir(folder, folder.absolute().parent, problems)
    sources = [*EMBEDDING_FILES, "embeddings.ids"] if embeddings_file(folder) else ["wav.scp", "segments"]
    tables = {"stereo": read_stereo(folder / "stereo", data, problems), "ctm": {}}
    skipped = []
    for path in sorted(folder.glob("[!.]*")):
        if path.name in {*OWN_FILES, *sources, "stereo"}:
            continue
        if path.name == "ctm":
            tables["ctm"] = _ctm_table(path, problems)
        elif path.is_file() and _key_fields(path.name):
            table = KeyedFile(path, "key value", str, problems)
            tables[path.name] = {key: table[key] for key in table.sound()}
        else:
            skipped.append(path.name)
    return Directory(data, tables, [f"not copied from {folder}: {', '.join(skipped)}"] if skipped else [])


def combine(directories: Mapping[Path, Directory]) -> Directory:
    """Equal ids must mean equal things. Speakers of one id are one speaker, as in Kaldi."""
    problems = Problems()

    def merged(what: str, entries: Iterable[tuple[Path, str, Any]]) -> dict[str, Any]:
        firsts: dict[str, tuple[Path, Any]] = {}
        for folder, key, value in dict.fromkeys(entries):
            home, first = firsts.setdefault(key, (folder, value))
            if first != value:
                problems.add(folder, f"{what} {key} differs from that in {home}", "rename or correct one")
        problems.check()
        return {key: value for key, (_, value) in firsts.items()}

    listed = [(folder, entry) for folder, directory in directories.items() for entry in directory.data.values()]
    for label, name in (("source", "utt2source"), ("corpus", "utt2corpus"), ("embedded", EMBEDDINGS)):
        if having := {folder for folder, entry in listed if getattr(entry, label)}:
            for folder in sorted(directories.keys() - having):
                problems.add(folder, f"has no {name}, and {min(having)} has", "give one to every directory, or to none")
    genders = merged(
        "the gender of", ((folder, entry.speaker, entry.gender) for folder, entry in listed if entry.gender)
    )
    persons = merged(
        "the person of", ((folder, entry.speaker, entry.person) for folder, entry in listed if entry.person)
    )
    listed = [
        (folder, replace(entry, gender=genders.get(entry.speaker), person=persons.get(entry.speaker)))
        for folder, entry in listed
    ]
    data = merged("utterance", ((folder, entry.id, entry) for folder, entry in listed))
    merged("recording", ((folder, entry.recording, (entry.audio, entry.file, entry.side)) for folder, entry in listed))
    tables = {}
    notes = [note for directory in directories.values() for note in directory.notes]
    for name in sorted({name for directory in directories.values() for name in directory.tables}):
        # A speaker's statistics change with their utterances.
        if name == "cmvn.scp" or any(name not in directory.tables for directory in directories.values()):
            notes.append(f"not copied, since it would not cover the result: {name}")
        else:
            entries = ((folder, *entry) for folder in directories for entry in directories[folder].tables[name].items())
            tables[name] = merged(f"{name}'s", entries)
    return Directory(dict(sorted(data.items())), tables, notes)
