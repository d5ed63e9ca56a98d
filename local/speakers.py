"""A user's speakers, as identify.py and adapt.py take them: a tree, a manifest or a Kaldi data directory."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from audio_tree import read_tree
from genders import names_in, read_genders
from manifest import read_manifest
from own_corpus import Dropped, Entry, as_id, make_utterances
from path_pattern import PathPattern
from srekit.data.datadir import Utterance, read_datadir
from srekit.errors import SrekitError, some
from srekit.io.containers import AUDIO_SUFFIXES


def add_speaker_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pattern", help="where a path names its speaker, such as '{speaker}_{session}_*'")
    parser.add_argument("--columns", help="a manifest's, where its header does not say, such as path=1,speaker=2")
    parser.add_argument("--side", type=str.upper, choices=["A", "B"], help="of two-channel audio")


def side_of(args: argparse.Namespace) -> int | None:
    return "AB".index(args.side) if args.side else None


def _entries(path: Path, args: argparse.Namespace, dropped: Dropped) -> list[Entry]:
    if not path.is_dir():
        return read_manifest(path, args.columns)[0]
    visible = sorted(path.absolute().glob("[!.]*"))
    if args.pattern or any(each.is_dir() for each in visible):
        named = names_in(path / "spk2gender" if (path / "spk2gender").is_file() else None)
        return read_tree(path, PathPattern(args.pattern) if args.pattern else None, dropped, named, fewest=2)
    return [Entry(each, each.stem) for each in visible if each.suffix.lower() in AUDIO_SUFFIXES]


def read_speakers(path: Path, args: argparse.Namespace, rate: int) -> list[Utterance]:
    """In a flat folder, each file is a speaker of its own. `args` are those of `add_speaker_options`."""
    if (path / "utt2spk").is_file():
        return list(read_datadir(path, path.absolute().parent).values())
    dropped: Dropped = {}
    entries = [
        replace(each, side=side_of(args)) if each.side is None else each for each in _entries(path, args, dropped)
    ]
    table = path / "spk2gender"
    genders = read_genders(table, {as_id(each.speaker) for each in entries}) if table.is_file() else {}
    utterances = list(make_utterances(entries, genders, path, rate, dropped).data.values())
    for reason, names in dropped.items():
        print(f"dropped {len(names):,}, {reason}: {some(names)}", file=sys.stderr)
    if not utterances:
        raise SrekitError(f"{path}: holds no audio; give a tree of speaker/file, a manifest or a Kaldi data directory")
    return utterances
