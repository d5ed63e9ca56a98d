#!/usr/bin/env python3
"""Write a clean, sorted copy of a Kaldi data directory, without utterances whose lines, audio or vectors are faulty."""

import use_venv

import argparse
from dataclasses import replace
from pathlib import Path

from srekit.data.datadir import COMPLETE_LABELS, line_numbers
from srekit.data.editing import OWN_FILES, check_output, read_directory
from srekit.data.embedding_checks import check_vectors
from srekit.data.validate import DEFAULT_RATE, check_audio
from srekit.errors import Problems, run_main, some
from srekit.io.text import read_text
from srekit.run.convention import positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data directory; it is not changed")
    parser.add_argument("output", type=Path, help="a new folder")
    parser.add_argument("--rate", type=positive, default=DEFAULT_RATE, help="the recipe's, in Hz (default: 8000)")
    args = parser.parse_args()
    check_output(args.output, [args.data])
    # Leaving out utterances cannot mend a file that is not text.
    for name in sorted(OWN_FILES - {"spk2utt"} | {"wav.scp", "segments", "embeddings.scp", "stereo"}):
        if (args.data / name).exists():
            read_text(args.data / name)

    problems = Problems()
    directory = read_directory(args.data, problems)
    data = directory.data
    keys = set(check_audio(args.data, data, args.rate, problems))
    keys -= check_vectors(args.data, data, problems, [])[1]
    for label in COMPLETE_LABELS:
        keys &= {key for key, utterance in data.items() if getattr(utterance, label)} or keys
    fixed = directory.subset(keys)
    listed = line_numbers(args.data / "utt2spk") if data else {}
    notes = [f"found: {line}" for line in problems.lines()]
    if dropped := sorted(set(listed) - fixed.data.keys()):
        notes.append(f"left out {len(dropped):,} utterance(s): {some(dropped)}")
    print(replace(fixed, notes=notes + fixed.notes).write(args.output))


if __name__ == "__main__":
    run_main(main)
