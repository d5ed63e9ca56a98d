#!/usr/bin/env python3
"""Write a clean, sorted copy of a Kaldi data directory, without utterances whose lines, audio or vectors are faulty."""

import use_venv

import argparse
import re
from pathlib import Path

from srekit.data.editing import AUDIO, LABELS, read_directory
from srekit.data.validate import DEFAULT_RATE, check_sources
from srekit.errors import Problems, run_main, some
from srekit.io.text import check_new, read_pairs, read_text
from srekit.run.convention import positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data directory; it is not changed")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--rate", type=positive, default=DEFAULT_RATE, help="the recipe's, in Hz (default: 8000)")
    args = parser.parse_args()
    check_new(args.output, args.data)

    for path in args.data.glob("*"):
        if re.fullmatch(f"{LABELS}|{AUDIO}|embeddings.scp|stereo", path.name) and path.name != "spk2utt":
            read_text(path)  # leaving out utterances cannot mend a file that is not text
    directory = read_directory(args.data, problems := Problems())
    (sound,) = check_sources({args.data: directory.data}, args.rate, problems, {})
    keys = set(sound)
    for label in ("source", "corpus"):
        keys &= {key for key, utterance in directory.data.items() if getattr(utterance, label)} or keys
    for line in problems.lines():
        print(f"found: {line}")
    fixed = directory.subset(keys)
    if directory.data and (dropped := sorted(read_pairs(args.data / "utt2spk").keys() - fixed.data.keys())):
        print(f"left out {len(dropped):,} utterance(s): {some(dropped)}")
    fixed.write(args.output)


if __name__ == "__main__":
    run_main(main)
