"""A data directory with all its companion files, for the tools that make one directory from others.

Whatever is not carried over is named on standard output.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from srekit.data.datadir import (
    DataDir,
    KeyedFile,
    Tables,
    embeddings_file,
    grouped,
    read_datadir,
    tables_of,
    write_datadir,
)
from srekit.data.folder import read_stereo
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm
from srekit.io.embeddings import EMBEDDINGS
from srekit.io.text import new_folder, read_lines

# The other tables that are carried over, and the fields of an utterance that may be their key.
KEYS = {
    r"(feats|vad)\.scp|stereo|text|utt2.*": ["id"],
    r"cmvn\.scp|spk2.*": ["speaker"],
    "reco2.*": ["recording"],
    "ctm": ["file", "recording", "id"],
}
# What these files say is in the utterances.
LABELS = "utt2(spk|gender|source|session|corpus)|spk2(utt|gender|person)|reco2file_and_channel"
AUDIO = r"wav\.scp|segments"
VECTORS = r"embeddings\.(scp|ids|np[yz]|[ct]sv(\.gz)?)"


class Directory(NamedTuple):
    data: DataDir
    tables: Tables  # beyond what the utterances say

    def subset(self, keys: Collection[str]) -> "Directory":
        """A microphone recording goes with its twin: alone, it would pass for ordinary training data."""
        if widowed := {key for key, twin in self.tables["stereo"].items() if key in keys and twin not in keys}:
            print(f"left out {len(widowed)} microphone utterance(s) whose stereo twin is not kept")
        data = {key: utterance for key, utterance in self.data.items() if key in keys and key not in widowed}
        tables = {}
        for name, table in self.tables.items():
            fields = next(KEYS[pattern] for pattern in KEYS if re.fullmatch(pattern, name)) if table else []
            wanted = {getattr(utterance, field) for field in fields for utterance in data.values()}
            tables[name] = {key: value for key, value in table.items() if key.split()[0] in wanted}
        return Directory(data, tables)

    def write(self, folder: Path) -> None:
        if not self.data:
            raise SrekitError("no utterance is left, so nothing was written")
        with new_folder(folder) as temporary:
            write_datadir(temporary, *self)
        speakers = {utterance.speaker for utterance in self.data.values()}
        print(f"{folder}: {len(self.data):,} utterances, {len(speakers):,} speakers")


def _ctm_table(path: Path, problems: Problems) -> dict[str, str]:
    """Key the lines by `file side`. A value is the rest of the first such line, and then the later ones whole."""
    read_ctm(path, problems)  # a faulty line is reported, and kept for its owner to mend
    rows = (line.split(maxsplit=2) for _, line in read_lines(path) if not line.startswith(";;"))
    sides = grouped(rows, lambda row: " ".join(row[:2]))
    return {key: f"\n{key} ".join("".join(row[2:]) for row in own) for key, own in sides.items()}


def read_directory(folder: Path, problems: Problems) -> Directory:
    """Relative audio paths may start from the folder's parent, which is its lists folder if it has one."""
    data = read_datadir(folder, folder.absolute().parent, problems)
    tables = {"stereo": read_stereo(folder / "stereo", data, problems), "ctm": {}}
    already_read = f"stereo|{LABELS}|{VECTORS if embeddings_file(folder) else AUDIO}"
    for path in sorted(folder.glob("[!.]*")):
        if path.name == "ctm":
            tables["ctm"] = _ctm_table(path, problems)
        elif re.fullmatch(already_read, path.name):
            continue
        elif path.is_file() and re.fullmatch("|".join(KEYS), path.name):
            tables[path.name] = KeyedFile(path, "key value", str, problems).sound()
        else:
            print(f"not copied: {path}")
    return Directory(data, tables)


def combine(directories: Mapping[Path, Directory]) -> Directory:
    """Equal ids must mean equal things. Speakers of one id are one speaker, as in Kaldi."""
    problems = Problems()
    combined: Tables = {}
    files = {folder: tables_of(data) | others for folder, (data, others) in directories.items()}
    for name in sorted(set[str]().union(*files.values())):
        tables = {folder: own[name] for folder, own in files.items() if name in own}
        having = [folder for folder, table in tables.items() if table]
        if having and name in ("utt2source", "utt2corpus", EMBEDDINGS):
            for folder in sorted(directories.keys() - having):
                problems.add(folder, f"has no {name}, and {having[0]} has", "give one to every directory, or to none")
        elif name == "cmvn.scp" or len(tables) < len(directories):  # a speaker's statistics change with their audio
            print(f"not copied, since it would not cover the result: {name}")
            continue
        combined[name] = {}
        for folder, table in tables.items():
            for key, value in table.items():
                if combined[name].setdefault(key, value) != value:
                    first = next(other for other in tables if key in tables[other])
                    problems.add(folder / name, f"{key} differs from that in {first}", "rename or correct one")
    problems.check()
    return Directory({key: entry for own in directories.values() for key, entry in own.data.items()}, combined)
