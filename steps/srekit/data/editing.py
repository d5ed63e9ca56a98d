"""A data directory with all its companion files, for the tools that make one directory from others.

Whatever is not carried over is named on standard output.
"""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from srekit.data.datadir import DataDir, KeyedFile, Tables, by_speaker, grouped, read_datadir, tables_of, write_datadir
from srekit.data.folder import read_stereo
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm
from srekit.io.embeddings import EMBEDDINGS
from srekit.io.text import new_folder, read_lines

# The tables that are carried over, and the fields of an utterance that may be their key.
KEYS = {
    r"(embeddings|feats|vad)\.scp|segments|stereo|text|utt2.*": ["id"],
    r"cmvn\.scp|spk2.*": ["speaker"],
    r"wav\.scp|reco2.*": ["recording"],
    "ctm": ["file", "recording", "id"],
}
DERIVED = r"spk2utt|utt2gender|embeddings\.(ids|np[yz]|[ct]sv(\.gz)?)"  # what these say is in the other tables


class Directory(NamedTuple):
    data: DataDir
    tables: Tables  # those of the data too

    def subset(self, keys: Collection[str]) -> "Directory":
        """A microphone recording goes with its twin: alone, it would pass for ordinary training data."""
        if widowed := {key for key, twin in self.tables["stereo"].items() if key in keys and twin not in keys}:
            print(f"left out {len(widowed)} microphone utterance(s) whose stereo twin is not kept")
        data = {key: utterance for key, utterance in self.data.items() if key in keys and key not in widowed}
        tables = {}
        for pattern, fields in KEYS.items():
            wanted = {getattr(utterance, field) for field in fields for utterance in data.values()}
            for name in filter(re.compile(pattern).fullmatch, self.tables):
                tables[name] = {key: value for key, value in self.tables[name].items() if key.split()[0] in wanted}
        return Directory(data, tables)

    def write(self, folder: Path) -> None:
        if not self.data:
            raise SrekitError("no utterance is left, so nothing was written")
        with new_folder(folder) as temporary:
            write_datadir(temporary, *self)
        print(f"{folder}: {len(self.data):,} utterances, {len(by_speaker(self.data.values())):,} speakers")


def _ctm_table(path: Path, problems: Problems) -> dict[str, str]:
    """Key the lines by `file side`. A value is the rest of the first such line, and then the later ones whole."""
    read_ctm(path, problems)  # a faulty line is reported, and kept for its owner to mend
    rows = (line.split(maxsplit=2) for _, line in read_lines(path) if not line.startswith(";;"))
    sides = grouped(rows, lambda row: " ".join(row[:2]))
    return {key: f"\n{key} ".join("".join(row[2:]) for row in own) for key, own in sides.items()}


def read_directory(folder: Path, problems: Problems) -> Directory:
    """Relative audio paths may start from the folder's parent, which is its lists folder if it has one."""
    data = read_datadir(folder, folder.absolute().parent, problems)
    tables = tables_of(data) | {"stereo": read_stereo(folder / "stereo", data, problems), "ctm": {}}
    unread = ["wav.scp", "segments"] if EMBEDDINGS in tables else []
    for path in sorted(folder.glob("[!.]*")):
        name = path.name
        if name in unread or not (path.is_file() and re.fullmatch("|".join([*KEYS, DERIVED]), name)):
            print(f"not copied: {path}")
        elif name == "ctm":
            tables[name] = _ctm_table(path, problems)
        elif name == "reco2num_spk" or not (name in tables or re.fullmatch(DERIVED, name)):  # the data lack some counts
            tables[name] = KeyedFile(path, "key value", str, problems).sound()
    return Directory(data, tables)


def combine(directories: Mapping[Path, Directory]) -> Directory:
    """Equal ids must mean equal things. Speakers of one id are one speaker, as in Kaldi."""
    problems = Problems()
    combined: Tables = {}
    for name in sorted({name for directory in directories.values() for name in directory.tables}):
        tables = {folder: own.tables[name] for folder, own in directories.items() if name in own.tables}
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
