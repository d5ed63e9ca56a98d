#!/usr/bin/env python3
"""Make a lists folder from your own audio: a tree of speaker/[occasion/]file, or a CSV or TSV manifest.

Some speakers are set aside for evaluation, and the rest train. No target trial stays within one occasion.
"""

import use_venv

import argparse
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

from manifest import read_manifest
from own_corpus import Dropped, Entry, as_id, make_utterances, read_tree
from srekit.data.datadir import DataDir, by_speaker, parse_gender
from srekit.data.evaluation import Speaker, gender_of, make_evaluation, recurring_speakers
from srekit.data.folder import Lists, write_lists
from srekit.data.overview import overview
from srekit.data.validate import DEFAULT_RATE, read_valid_lists
from srekit.errors import Problems, SrekitError, run_main, some
from srekit.io.text import check_new, new_folder, read_lines, write_lines
from srekit.io.trials import write_trials
from srekit.runner.convention import positive

EVALUATION_SHARE, MOST_EVALUATED = 4, 200  # one recurring speaker in four, up to this many
FEWEST_SPEAKERS = 2  # with more than one occasion, on either side of the split


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with a folder for each speaker, or a manifest")
    parser.add_argument("lists", type=Path, help="a new folder")
    parser.add_argument("--spk2gender", type=Path, metavar="FILE", help="`speaker m|f` (default: CORPUS/spk2gender)")
    parser.add_argument(
        "--side", type=str.upper, choices=["A", "B"], help="the channel of two-channel audio; A is left"
    )
    parser.add_argument("--eval-speakers", type=positive, metavar="N", help="default: a quarter, from 4 to 200")
    parser.add_argument("--enroll-utterances", type=positive, default=4, metavar="N", help="a model (default: 4)")
    parser.add_argument("--max-trials", type=positive, default=1_000_000, metavar="N", help="default: a million")
    parser.add_argument("--rate", type=positive, default=DEFAULT_RATE, help="the recipe's, in Hz (default: 8000)")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed must be 0 or more")
    return args


def read_speaker_genders(path: Path) -> dict[str, str]:
    """Unlike Kaldi's spk2gender, this one names speakers as their folders do, so spaces may be part of a name."""
    genders: dict[str, str] = {}
    problems = Problems()
    for number, line in read_lines(path):
        try:
            speaker, label = line.rsplit(maxsplit=1)
            if (gender := parse_gender(label)) and genders.setdefault(as_id(speaker), gender) != gender:
                problems.add(path, f"{speaker} is both m and f", "keep one line", number)
        except (ValueError, KeyError):
            problems.add(path, f"cannot read {line[:120]!r}", "write `speaker m|f`", number)
    problems.check()
    return genders


def find_entries(args: argparse.Namespace, dropped: Dropped) -> list[Entry]:
    if args.corpus.is_dir():
        entries = read_tree(args.corpus, dropped)
    else:
        entries, ignored = read_manifest(args.corpus)
        if ignored:
            print(f"ignored the column(s) {', '.join(ignored)}")
    if not any(entry.session for entry in entries):
        print("no occasions are named, so each file counts as one; if files were cut from one recording, name it")
    side = None if args.side is None else "AB".index(args.side)
    return [replace(entry, side=side) if entry.side is None else entry for entry in entries]


def choose_speakers(data: DataDir, count: int | None, seed: int) -> list[Speaker]:
    """A random share of each gender's recurring speakers."""
    recurring = recurring_speakers(data.values())
    most = len(recurring) - FEWEST_SPEAKERS
    if most < FEWEST_SPEAKERS:
        names = list(by_speaker(data.values()))
        found = f"found {len(names)} speaker(s) with audio ({some(names) or 'none'}), {len(recurring)} of them with"
        cure = "give a folder that holds speaker/[occasion/]file, or a manifest, with more speakers or recordings"
        raise SrekitError(f"{found} two or more occasions, and {2 * FEWEST_SPEAKERS} such are needed; {cure}")
    count = count or min(max(len(recurring) // EVALUATION_SHARE, 4), len(recurring) // 2, MOST_EVALUATED)
    if not FEWEST_SPEAKERS <= count <= most:
        raise SrekitError(
            f"{len(recurring)} speakers have two or more occasions; give --eval-speakers from 2 to {most}"
        )
    random.Random(seed).shuffle(recurring)
    recurring.sort(key=gender_of)
    chosen = [recurring[(2 * place + 1) * len(recurring) // (2 * count)] for place in range(count)]
    return sorted(chosen, key=lambda speaker: speaker[0][0].speaker)


def main() -> None:
    args = parse_arguments()
    check_new(args.lists)
    dropped: Dropped = {}
    labels = args.spk2gender or args.corpus / "spk2gender"
    genders = read_speaker_genders(labels) if args.spk2gender or labels.is_file() else {}
    data = make_utterances(find_entries(args, dropped), genders, args.corpus, args.rate, dropped)
    for reason, names in dropped.items():
        print(f"dropped {len(names):,}, {reason}: {some([as_text(name) for name in names])}")

    speakers = choose_speakers(data, args.eval_speakers, args.seed)
    by_gender = Counter(map(gender_of, speakers))
    same_gender = "" not in by_gender and min(by_gender.values()) > 1
    evaluation = make_evaluation(speakers, args.enroll_utterances, same_gender, args.max_trials, args.seed)
    evaluated = {speaker[0][0].speaker for speaker in speakers}
    train = {key: each for key, each in data.items() if each.speaker not in evaluated}
    if unused := sorted(data.keys() - train.keys() - evaluation.enroll.keys() - evaluation.test.keys()):
        dropped["in no trial"] = [data[key].audio for key in unused]
        print(f"dropped {len(unused):,}, in no trial under --max-trials")
    kind = "same-gender trials" if same_gender else "trials regardless of gender"
    description = (
        f"{as_text(args.corpus.resolve().name)}: {len(speakers)} evaluation speakers, {kind}, seed {args.seed}"
    )
    parts = {"train": train, "enroll": evaluation.enroll, "test": evaluation.test}
    with new_folder(args.lists) as folder:
        write_lists(folder, Lists(parts, description=description))
        write_trials(folder / "trials/all", evaluation.trials)
        if dropped:
            write_lines(folder / "dropped", (f"{why}: {as_text(name)}" for why in dropped for name in dropped[why]))
    print(description, *overview(*read_valid_lists(args.lists, args.rate)), f"{args.lists}: ready", sep="\n")


def as_text(name: str) -> str:
    """A file's name may hold line breaks, or bytes that are not text."""
    return name if name.isprintable() else ascii(name)


if __name__ == "__main__":
    run_main(main)
