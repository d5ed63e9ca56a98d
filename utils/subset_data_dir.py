#!/usr/bin/env python3
"""Write part of a Kaldi data directory to a new folder."""

import use_venv

import argparse
import random
from collections.abc import Collection
from pathlib import Path

from srekit.data.datadir import line_numbers
from srekit.data.editing import check_output, read_directory
from srekit.errors import Problems, SrekitError, run_main
from srekit.run.convention import positive


def listed(path: Path, known: Collection[str], what: str) -> set[str]:
    """The first word of each line, so that any Kaldi table can serve as the list."""
    problems = Problems()
    lines = line_numbers(path)
    for name, line in lines.items():
        if name not in known:
            problems.add(path, f"unknown {what} {name}", f"list only {what}s of the data directory", line)
    problems.check()
    return set(lines)


def drawn(count: int, known: Collection[str], what: str, seed: int) -> set[str]:
    if count > len(known):
        raise SrekitError(f"there are only {len(known)} {what}s; ask for fewer")
    return set(random.Random(seed).sample(sorted(known), count))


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
    check_output(args.output, [args.data])
    problems = Problems()
    directory = read_directory(args.data, problems)
    problems.check()

    field, what = ("id", "utterance") if args.utt_list or args.utterances else ("speaker", "speaker")
    known = {getattr(utterance, field) for utterance in directory.data.values()}
    if path := args.spk_list or args.utt_list:
        chosen = listed(path, known, what)
    elif count := args.speakers or args.utterances:
        chosen = drawn(count, known, what, args.seed)
    else:
        chosen = {utterance.speaker for utterance in directory.data.values() if utterance.gender == args.gender}
    keys = {key for key, utterance in directory.data.items() if (getattr(utterance, field) in chosen) != args.exclude}
    print(directory.subset(keys).write(args.output))


if __name__ == "__main__":
    run_main(main)
