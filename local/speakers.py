"""A user's speakers, as make_lists.py, identify.py and adapt.py take them: a tree, a manifest or a data directory."""

import argparse
import sys
from pathlib import Path

from audio_tree import read_tree
from genders import names_in, read_genders
from manifest import read_manifest
from own_corpus import Corpus, Entry, as_id, is_audio
from srekit.data.datadir import Utterance
from srekit.errors import SrekitError
from srekit.recordings import read_utterances


def add_speaker_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pattern", help="where a path names its speaker, such as '{speaker}_{session}_*'")
    parser.add_argument("--columns", help="a manifest's, where its header does not say, such as path=1,speaker=2")
    parser.add_argument("--side", type=str.upper, choices=["A", "B"], help="of two-channel audio; A is left")


def side_of(args: argparse.Namespace) -> int | None:
    return "AB".index(args.side) if args.side else None


def gender_table(corpus: Path) -> Path | None:
    return corpus / "spk2gender" if (corpus / "spk2gender").is_file() else None


def read_speakers(path: Path, args: argparse.Namespace, rate: int) -> list[Utterance]:
    """In a flat folder, each file is a speaker of its own. `args` are those of `add_speaker_options`."""
    if (path / "utt2spk").is_file():
        return list(read_utterances(path).values())
    corpus = Corpus(path, rate)
    table = gender_table(path)
    visible = sorted(path.absolute().glob("[!.]*"))
    if not path.is_dir():
        entries, _ = read_manifest(path, args.columns)
    elif args.pattern or any(map(Path.is_dir, visible)):
        entries = read_tree(path, args.pattern, corpus.dropped, names_in(table), fewest=2)
    else:
        entries = [Entry(file, file.stem) for file in visible if is_audio(file.name)]
    corpus.fill(
        entries, read_genders(table, {as_id(entry.speaker) for entry in entries}) if table else {}, side_of(args)
    )
    for line in corpus.dropped.summary():
        print(line, file=sys.stderr)
    if not corpus.data:
        raise SrekitError(f"{path}: holds no audio; give a tree of speaker/file, a manifest or a Kaldi data directory")
    return list(corpus.data.values())
