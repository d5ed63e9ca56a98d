#!/usr/bin/env python3
"""Make a lists folder from your own audio: a tree of speaker/[session/]file, any tree with a pattern, or a manifest.

Some speakers are set aside for evaluation, and the rest train. No target trial stays within one session.
With --trials, the corpus's own lists decide who is evaluated and how.
"""

import use_venv

import argparse
import random
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from audio_tree import read_tree
from genders import names_in, read_genders
from manifest import read_manifest
from official_trials import TrialList, leading_names, make_official_evaluation, read_trial_lists
from own_corpus import Corpus, Dropped, Entry, as_id, make_utterances
from path_pattern import PathPattern
from repeats import Repeat, describe, drop_repeats, find_repeats, join_sessions
from srekit.data.datadir import DataDir, by_session, by_speaker
from srekit.data.evaluation import Speaker, gender_of, make_evaluation, recurring_speakers
from srekit.data.folder import Lists, write_lists
from srekit.data.overview import overview
from srekit.data.validate import DEFAULT_RATE, Headers, read_valid_lists
from srekit.errors import EXAMPLES, SrekitError, run_main, some
from srekit.io.text import check_new, new_folder, write_lines
from srekit.io.trials import Trials, write_trials
from srekit.runner.convention import positive

EVALUATION_SHARE, MOST_EVALUATED = 4, 200  # one recurring speaker in four, up to this many
FEWEST_SPEAKERS = 2  # on either side of the split
FEW_TO_TRAIN = 30  # speakers; a system trained on fewer is much worse than one trained elsewhere
ELSEWHERE = (
    "use a system trained elsewhere: make the lists with --eval-only, "
    "and run egs/pretrained or give run.sh --model (docs/ten-speakers.md)"
)
ENROLL_UTTERANCES, MAX_TRIALS = 4, 1_000_000


@dataclass(frozen=True)
class Split:
    parts: dict[str, DataDir]
    conditions: dict[str, Trials]
    description: str


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of audio, or a manifest")
    parser.add_argument("lists", type=Path, help="a new folder, outside the folder of audio")
    parser.add_argument("--pattern", help="where a path names its speaker, such as '{speaker}_{session}_*'")
    parser.add_argument("--columns", help="a manifest's, where its header does not say, such as path=1,speaker=2")
    parser.add_argument("--spk2gender", type=Path, metavar="FILE", help="a gender table (default: CORPUS/spk2gender)")
    parser.add_argument("--gender-columns", metavar="COLUMNS", help="the gender table's, such as speaker=1,gender=3")
    parser.add_argument(
        "--side", type=str.upper, choices=["A", "B"], help="the channel of two-channel audio; A is left"
    )
    parser.add_argument("--rate", type=positive, default=DEFAULT_RATE, help="the recipe's, in Hz (default: 8000)")
    parser.add_argument("--eval-only", action="store_true", help="no train/: for egs/pretrained, or run.sh --model")
    official = parser.add_argument_group("official trials")
    official.add_argument("--trials", type=Path, action="append", default=[], metavar="FILE", help="once for each list")
    official.add_argument("--models", type=Path, metavar="FILE", help="`model utterance...`, if the trials need it")
    drawn = parser.add_argument_group("drawn trials, without --trials")
    drawn.add_argument("--eval-speakers", type=positive, metavar="N", help="default: a quarter, from 4 to 200")
    drawn.add_argument("--enroll-utterances", type=positive, metavar="N", help="for each model (default: 4)")
    drawn.add_argument("--max-trials", type=positive, metavar="N", help="default: a million")
    drawn.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed must be 0 or more")
    if args.trials and (args.eval_speakers or args.enroll_utterances or args.max_trials):
        parser.error(
            "--trials takes its lists as they are; leave out --eval-speakers, --enroll-utterances, --max-trials"
        )
    if args.eval_only and args.eval_speakers:
        parser.error("--eval-only evaluates every speaker; leave out --eval-speakers")
    if args.models and not args.trials:
        parser.error("--models defines the models of --trials; give both")
    if args.pattern and args.corpus.is_file():
        parser.error("--pattern is for a folder of audio; a manifest names its speakers itself")
    if args.columns and args.corpus.is_dir():
        parser.error("--columns is for a manifest; for a folder of audio, give --pattern")
    if not args.spk2gender and (args.corpus / "spk2gender").is_file():
        args.spk2gender = args.corpus / "spk2gender"
    if args.gender_columns and not args.spk2gender:
        parser.error("--gender-columns describes the table of --spk2gender; give both")
    return args


def as_text(name: str) -> str:
    """A file's name may hold line breaks, or bytes that are not text."""
    return name if name.isprintable() else ascii(name)


def find_entries(args: argparse.Namespace, official: Mapping[str, TrialList], dropped: Dropped) -> list[Entry]:
    if args.corpus.is_dir():
        pattern = PathPattern(args.pattern) if args.pattern else None
        fewest = FEWEST_SPEAKERS if args.eval_only else 2 * FEWEST_SPEAKERS
        named = leading_names(official.values()) or names_in(args.spk2gender)
        entries = read_tree(args.corpus, pattern, dropped, named, fewest)
    else:
        entries, ignored = read_manifest(args.corpus, args.columns)
        if ignored:
            print(f"ignored the column(s) {', '.join(ignored)}")
    return [replace(each, side="AB".index(args.side)) if args.side and each.side is None else each for each in entries]


def find_genders(table: Path, columns: str | None, entries: Sequence[Entry]) -> dict[str, str]:
    speakers = {as_id(name) for name in {entry.speaker for entry in entries}}
    genders = read_genders(table, speakers, columns)
    if speakers.isdisjoint(genders):
        others = f", but to {some(list(genders))}" if genders else ""
        fault = f"gives a gender to none of the speakers ({some(sorted(speakers))}){others}"
        raise SrekitError(f"{table}: {fault}; name them as the corpus does, or choose columns with --gender-columns")
    return genders


def show_speakers(data: DataDir) -> None:
    speakers = by_speaker(data.values())
    print(f"found {len(speakers):,} speakers and {len(data):,} utterances")
    for name, utterances in list(speakers.items())[:EXAMPLES]:
        sessions = {each.session for each in utterances if each.session}
        files = {each.audio for each in utterances}
        print(
            f"  {name}: {len(files):,} file(s), {len(sessions) or 'no'} named session(s), such as {as_text(min(files))}"
        )
    if len(speakers) > EXAMPLES:
        print(f"  and {len(speakers) - EXAMPLES:,} more")
    if unknown := sum(not each.session for each in data.values()):
        print(f"{unknown:,} utterances have no named session, so the results will say that targets may share one")


def without_repeats(data: DataDir, repeats: Sequence[Repeat], dropped: Dropped) -> DataDir:
    data, joined = join_sessions(drop_repeats(data, repeats, dropped), repeats)
    if joined:
        print(f"joined sessions that hold one take through two microphones, {len(joined):,} time(s): {some(joined)}")
    return data


def choose_speakers(data: DataDir, count: int | None, seed: int) -> list[Speaker]:
    """A random share of each gender's recurring speakers."""
    recurring = recurring_speakers(data.values())
    most = len(recurring) - FEWEST_SPEAKERS
    if most < FEWEST_SPEAKERS:
        fault = f"{len(recurring)} speaker(s) have two or more sessions, and {2 * FEWEST_SPEAKERS} such are needed"
        cure = "add speakers or sessions or, if a tree's sub-folders are not sessions, give --pattern '{speaker}/**'"
        raise SrekitError(f"{fault} to train and evaluate; {cure}; or {ELSEWHERE}")
    count = count or min(max(len(recurring) // EVALUATION_SHARE, 4), len(recurring) // 2, MOST_EVALUATED)
    if not FEWEST_SPEAKERS <= count <= most:
        raise SrekitError(f"{len(recurring)} speakers have two or more sessions; give --eval-speakers from 2 to {most}")
    random.Random(seed).shuffle(recurring)
    recurring.sort(key=gender_of)
    chosen = [recurring[(2 * place + 1) * len(recurring) // (2 * count)] for place in range(count)]
    return sorted(chosen, key=lambda speaker: speaker[0][0].speaker)


def all_speakers(data: DataDir) -> list[Speaker]:
    """One with a single session has no target trials, but still serves as an impostor."""
    speakers = [by_session(group) for group in by_speaker(data.values()).values()]
    if len(speakers) < FEWEST_SPEAKERS or not recurring_speakers(data.values()):
        raise SrekitError("an evaluation needs two speakers, and one with two or more sessions; add some")
    return speakers


def drawn_split(args: argparse.Namespace, data: DataDir, repeats: Sequence[Repeat], dropped: Dropped) -> Split:
    data = without_repeats(data, repeats, dropped)
    speakers = all_speakers(data) if args.eval_only else choose_speakers(data, args.eval_speakers, args.seed)
    by_gender = Counter(map(gender_of, speakers))
    same_gender = "" not in by_gender and min(by_gender.values()) > 1
    enroll_utterances, max_trials = args.enroll_utterances or ENROLL_UTTERANCES, args.max_trials or MAX_TRIALS
    evaluation = make_evaluation(speakers, enroll_utterances, same_gender, max_trials, args.seed)
    evaluated = {speaker[0][0].speaker for speaker in speakers}
    train = {key: each for key, each in data.items() if each.speaker not in evaluated}
    if unused := sorted(data.keys() - train.keys() - evaluation.enroll.keys() - evaluation.test.keys()):
        dropped["in no trial under --max-trials"] = [describe(data[key]) for key in unused]
    kind = "same-gender trials" if same_gender else "trials regardless of gender"
    parts = {"train": train, "enroll": evaluation.enroll, "test": evaluation.test}
    return Split(parts, {"all": evaluation.trials}, f"{len(speakers)} evaluation speakers, {kind}, seed {args.seed}")


def official_split(
    args: argparse.Namespace, lists: Mapping[str, TrialList], data: DataDir, repeats: Sequence[Repeat], dropped: Dropped
) -> Split:
    evaluation = make_official_evaluation(lists, args.models, data, repeats)
    evaluated = {data[key].speaker for key in evaluation.used}
    others = {key: each for key, each in data.items() if each.speaker not in evaluated}
    train = {} if args.eval_only else without_repeats(others, repeats, dropped)
    if not args.eval_only and (left := len(by_speaker(train.values()))) < FEWEST_SPEAKERS:
        fault = (
            f"the trials name {len(evaluated):,} speakers, which leaves {'only one' if left else 'nobody'} to train on"
        )
        raise SrekitError(f"{fault}; add other speakers' audio to the corpus, or {ELSEWHERE}")
    if unused := sorted(data.keys() - others.keys() - evaluation.used):
        dropped["of an evaluation speaker but in no trial"] = [describe(data[key]) for key in unused]
    for listed in lists.values():
        if listed.restated:
            print(f"{listed.path}: {listed.restated:,} line(s) repeat an earlier trial, which counts once")
    description = f"{len(evaluated):,} evaluation speakers, official trials"
    if evaluation.left_out:
        dropped["trials that compare a recording with itself"] = evaluation.left_out
        description += f" less {len(evaluation.left_out):,} that compare a recording with itself"
    return Split(
        {"train": train, "enroll": evaluation.enroll, "test": evaluation.test}, evaluation.conditions, description
    )


def make_split(args: argparse.Namespace, dropped: Dropped) -> tuple[Corpus, Split]:
    official = read_trial_lists(args.trials)
    entries = find_entries(args, official, dropped)
    genders = find_genders(args.spk2gender, args.gender_columns, entries) if args.spk2gender else {}
    corpus = make_utterances(entries, genders, args.corpus, args.rate, dropped)
    show_speakers(corpus.data)
    repeats = find_repeats(corpus, args.rate, dropped)
    if official:
        return corpus, official_split(args, official, corpus.data, repeats, dropped)
    return corpus, drawn_split(args, corpus.data, repeats, dropped)


def write_valid_lists(
    target: Path, split: Split, description: str, dropped: Dropped, rate: int, headers: Headers
) -> list[str]:
    """The folder appears only if it passes validation. Returns its overview."""
    with new_folder(target) as folder:
        write_lists(folder, Lists(split.parts, description=description))
        for name, trials in split.conditions.items():
            write_trials(folder / "trials" / name, trials)
        if dropped:
            write_lines(folder / "dropped", (f"{why}: {as_text(name)}" for why in dropped for name in dropped[why]))
        try:
            return list(overview(*read_valid_lists(folder, rate, headers)))
        except SrekitError as error:
            problems = str(error).replace(f"{folder}/", "")
            raise SrekitError(f"{target} was not written, as it would not be valid: {problems}") from None


def main() -> None:
    args = parse_arguments()
    check_new(args.lists)
    if args.lists.resolve().is_relative_to(args.corpus.resolve()):
        raise SrekitError(f"{args.lists}: lies inside {args.corpus}, which is only read; name a folder outside it")
    dropped: Dropped = {}
    try:
        corpus, split = make_split(args, dropped)
    finally:  # what was dropped often explains a refusal
        for reason, names in dropped.items():
            print(f"dropped {len(names):,}, {reason}: {some([as_text(name) for name in names])}")
    description = f"{as_text(args.corpus.resolve().name)}: {split.description}"
    summary = write_valid_lists(args.lists, split, description, dropped, args.rate, corpus.headers)
    print(description, *summary, f"{args.lists}: ready", sep="\n")
    if 0 < (count := len(by_speaker(split.parts["train"].values()))) < FEW_TO_TRAIN:
        print(f"{count} speakers are too few to train a good system on; {ELSEWHERE}")


if __name__ == "__main__":
    run_main(main)
