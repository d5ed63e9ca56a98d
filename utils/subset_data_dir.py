#!/usr/bin/env python3
"""Write part of a Kaldi data directory to a new folder."""

import use_venv

import argparse
import random
from pathlib import Path

from srekit.data.editing import read_directory
from srekit.errors import Problems, SrekitError, run_main
from srekit.io.text import check_new, read_lines
from srekit.run.convention import positive


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a data directory; it is not changed")
    parser.add_argument("output", type=Path, help="a new folder")
    choice = parser.add_mutually_exclusive_group(required=True)
    choice.add_argument("--spk-list", type=Path, metavar="FILE", help="these speakers")
    choice.add_argument("--utt-list", type=Path, metavar="FILE", help="these utterances")
    choice.add_argument("--speakers", type=positive, metavar="N", help="this many speakers, at random")
    choice.add_argument("--utterances", type=positive, metavar="N", help="this many utterances, at random")
    choice.add_argument("--gender", choices=["m", "f"], help="the speakers of this gender")
    parser.add_argument("--exclude", action="store_true", help="keep all but the chosen ones")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    check_new(args.output, args.data)

    directory = read_directory(args.data, problems := Problems())
    problems.check()
    what = "utterance" if args.utt_list or args.utterances else "speaker"
    owners = {key: key if what == "utterance" else entry.speaker for key, entry in directory.data.items()}
    known = set(owners.values())
    if path := args.spk_list or args.utt_list:
        chosen = set()
        for number, line in read_lines(path):
            chosen.add(name := line.split()[0])  # so that any Kaldi table can serve
            if name not in known:
                problems.add(path, f"unknown {what} {name}", f"list only {what}s of the data directory", number)
        problems.check()
    elif count := args.speakers or args.utterances:
        if count > len(known):
            raise SrekitError(f"there are only {len(known)} {what}s; ask for fewer")
        chosen = set(random.Random(args.seed).sample(sorted(known), count))
    else:
        chosen = {entry.speaker for entry in directory.data.values() if entry.gender == args.gender}
    directory.subset({key for key, owner in owners.items() if (owner in chosen) != args.exclude}).write(args.output)


if __name__ == "__main__":
    run_main(main)
