#!/usr/bin/env python3
"""Make a lists folder from your own audio: a tree of speaker/[session/]file, any tree with a pattern, or a manifest.

Some speakers are set aside for evaluation, and the rest train. No target trial stays within one session.
With --trials, the corpus's own lists decide who is evaluated and how.
"""

import use_venv

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from audio_tree import read_tree
from genders import names_in, read_genders
from manifest import read_manifest
from official_trials import SELF_TRIALS, Conditions, leading_names, make_official_evaluation, read_trial_lists
from own_corpus import Corpus, Dropped, as_text, make_utterances, speaker_ids, summary_of
from repeats import Repeat, describe, drop_repeats, find_repeats, join_sessions
from speakers import add_speaker_options, gender_table, side_of
from srekit.data.datadir import DataDir, by_session, by_speaker
from srekit.data.editing import check_output
from srekit.data.evaluation import Speaker, gender_of, make_evaluation, recurring_speakers
from srekit.data.folder import Lists, write_lists
from srekit.data.overview import overview
from srekit.data.validate import DEFAULT_RATE, read_valid_lists
from srekit.errors import EXAMPLES, SrekitError, run_main, some
from srekit.io.text import new_folder, write_lines
from srekit.io.trials import Trials
from srekit.run.convention import positive

EVALUATION_SHARE, MOST_EVALUATED = 4, 200  # one recurring speaker in four, up to this many
FEWEST_SPEAKERS = 2  # on either side of the split
FEW_TO_TRAIN = 30  # speakers; a system trained on fewer is much worse than one trained elsewhere
ELSEWHERE = (
    "use a system trained elsewhere: make the lists with --eval-only, "
    "and run egs/pretrained or give run.sh --model (docs/models.md)"
)
ENROLL_UTTERANCES, MAX_TRIALS = 4, 1_000_000

Split = tuple[Lists, dict[str, Trials]]  # with the trial lists, by their places in the folder


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of audio, or a manifest")
    parser.add_argument("lists", type=Path, help="a new folder, outside the folder of audio")
    add_speaker_options(parser)
    parser.add_argument("--spk2gender", type=Path, metavar="FILE", help="a gender table (default: CORPUS/spk2gender)")
    parser.add_argument("--gender-columns", metavar="COLUMNS", help="the gender table's, such as speaker=1,gender=3")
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
    args.spk2gender = args.spk2gender or gender_table(args.corpus)
    draws = args.eval_speakers or args.enroll_utterances or args.max_trials
    for is_wrong, message in (
        (args.seed < 0, "--seed must be 0 or more"),
        (args.trials and draws, "--trials takes its lists as they are; leave out the options for drawn trials"),
        (args.eval_only and args.eval_speakers, "--eval-only evaluates every speaker; leave out --eval-speakers"),
        (args.models and not args.trials, "--models defines the models of --trials; give both"),
        (
            args.columns if args.corpus.is_dir() else args.pattern,
            "give --pattern for a folder, --columns for a manifest",
        ),
        (
            args.gender_columns and not args.spk2gender,
            "--gender-columns describes the table of --spk2gender; give both",
        ),
    ):
        if is_wrong:
            parser.error(message)
    return args


def read_corpus(args: argparse.Namespace, official: Conditions, dropped: Dropped) -> Corpus:
    if args.corpus.is_dir():
        named = leading_names(official) or names_in(args.spk2gender)
        entries = read_tree(args.corpus, args.pattern, dropped, named, FEWEST_SPEAKERS * (1 if args.eval_only else 2))
    else:
        entries, ignored = read_manifest(args.corpus, args.columns)
        if ignored:
            print(f"ignored the column(s) {', '.join(ignored)}")
    speakers = speaker_ids(entries)
    genders = read_genders(args.spk2gender, speakers, args.gender_columns) if args.spk2gender else {}
    if args.spk2gender and speakers.isdisjoint(genders):
        others = some(list(genders)) or "nobody"
        fault = f"gives a gender to none of the speakers ({some(sorted(speakers))}), but to {others}"
        raise SrekitError(f"{args.spk2gender}: {fault}; name them as the corpus does, or give --gender-columns")
    return make_utterances(entries, genders, args.corpus, args.rate, dropped, side_of(args))


def show_speakers(data: DataDir) -> None:
    speakers = by_speaker(data.values())
    print(f"found {len(speakers):,} speakers and {len(data):,} utterances")
    for name, utterances in list(speakers.items())[:EXAMPLES]:
        sessions = {utterance.session for utterance in utterances} - {None}
        files = {utterance.audio for utterance in utterances}
        print(
            f"  {name}: {len(files):,} file(s), {len(sessions) or 'no'} named session(s), such as {as_text(min(files))}"
        )
    if unknown := sum(not utterance.session for utterance in data.values()):
        print(f"{unknown:,} utterances have no named session, so the results will say that targets may share one")


def without_repeats(data: DataDir, repeats: Sequence[Repeat], dropped: Dropped) -> DataDir:
    data, joined = join_sessions(drop_repeats(data, repeats, dropped), repeats)
    if joined:
        print(f"joined sessions that hold one take through two microphones, {len(joined):,} time(s): {some(joined)}")
    return data


def drop_unused(data: DataDir, parts: dict[str, DataDir], dropped: Dropped, reason: str) -> None:
    used = {describe(utterance) for part in parts.values() for utterance in part.values()}
    if unused := [name for name in map(describe, data.values()) if name not in used]:
        dropped[reason] = unused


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
    evaluation = make_evaluation(
        speakers, args.enroll_utterances or ENROLL_UTTERANCES, same_gender, args.max_trials or MAX_TRIALS, args.seed
    )
    evaluated = {speaker[0][0].speaker for speaker in speakers}
    train = {key: utterance for key, utterance in data.items() if utterance.speaker not in evaluated}
    kind = "same-gender trials" if same_gender else "trials regardless of gender"
    parts = {"train": train, "enroll": evaluation.enroll, "test": evaluation.test}
    drop_unused(data, parts, dropped, "in no trial under --max-trials")
    description = f"{len(speakers)} evaluation speakers, {kind}, seed {args.seed}"
    return Lists(parts, description=description), {"trials/all": evaluation.trials}


def official_split(
    args: argparse.Namespace, lists: Conditions, data: DataDir, repeats: Sequence[Repeat], dropped: Dropped
) -> Split:
    enroll, test, conditions = make_official_evaluation(lists, args.models, data, repeats, dropped)
    evaluated = {utterance.person for utterance in [*enroll.values(), *test.values()]}
    others = {key: utterance for key, utterance in data.items() if utterance.speaker not in evaluated}
    parts = {"train": others, "enroll": enroll, "test": test}
    drop_unused(data, parts, dropped, "of an evaluation speaker but in no trial")
    parts["train"] = {} if args.eval_only else without_repeats(others, repeats, dropped)
    if not args.eval_only and (left := len(by_speaker(parts["train"].values()))) < FEWEST_SPEAKERS:
        fault = (
            f"the trials name {len(evaluated):,} speakers, which leaves {'only one' if left else 'nobody'} to train on"
        )
        raise SrekitError(f"{fault}; add other speakers' audio to the corpus, or {ELSEWHERE}")
    less = f" less {len(dropped[SELF_TRIALS]):,} that compare a recording with itself" if SELF_TRIALS in dropped else ""
    return Lists(parts, description=f"{len(evaluated):,} evaluation speakers, official trials{less}"), conditions


def main() -> None:
    args = parse_arguments()
    check_output(args.lists, [args.corpus])
    dropped: Dropped = {}
    try:
        official = read_trial_lists(args.trials)
        corpus = read_corpus(args, official, dropped)
        show_speakers(corpus.data)
        repeats = find_repeats(corpus, args.rate, dropped)
        if official:
            lists, trials = official_split(args, official, corpus.data, repeats, dropped)
        else:
            lists, trials = drawn_split(args, corpus.data, repeats, dropped)
    finally:  # what was dropped often explains a refusal
        for line in summary_of(dropped):
            print(line)
    description = f"{as_text(args.corpus.resolve().name)}: {lists.description}"
    with new_folder(args.lists) as folder:  # it appears only if it passes validation
        write_lists(folder, replace(lists, description=description), trials)
        if dropped:
            write_lines(folder / "dropped", (f"{why}: {as_text(name)}" for why in dropped for name in dropped[why]))
        try:
            summary = list(overview(*read_valid_lists(folder, args.rate, corpus.headers)))
        except SrekitError as error:
            problems = str(error).replace(f"{folder}/", "")
            raise SrekitError(f"{args.lists} was not written, as it would not be valid: {problems}") from None
    print(description, *summary, f"{args.lists}: ready", sep="\n")
    if 0 < (count := len(by_speaker(lists.parts["train"].values()))) < FEW_TO_TRAIN:
        print(f"{count} speakers are too few to train a good system on; {ELSEWHERE}")


if __name__ == "__main__":
    run_main(main)
