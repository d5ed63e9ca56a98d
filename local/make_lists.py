#!/usr/bin/env python3
"""Make a lists folder from your own audio: a tree of speaker/[session/]file, any tree with a pattern, or a manifest.

Some speakers are set aside for evaluation, and the rest train. No target trial stays within one session.
With --trials, the corpus's own lists decide who is evaluated and how.
"""

import use_venv

import argparse
import random
from collections import Counter
from pathlib import Path

from audio_tree import read_tree
from genders import names_in, read_genders
from importing import as_text, publishing
from manifest import read_manifest
from official_trials import SELF_TRIALS, OfficialTrials
from own_corpus import Corpus, as_id
from repeats import describe, find_repeats, without_repeats
from speakers import add_speaker_options, gender_table, side_of
from srekit.data.datadir import DataDir, by_session, by_speaker
from srekit.data.evaluation import Speaker, gender_of, make_evaluation, recurring_speakers
from srekit.data.folder import Lists, write_lists
from srekit.data.validate import DEFAULT_RATE
from srekit.errors import EXAMPLES, SrekitError, run_main, some
from srekit.io.text import check_new, write_lines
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


def read_corpus(args: argparse.Namespace, corpus: Corpus, named: set[str]) -> None:
    if args.corpus.is_dir():
        fewest = FEWEST_SPEAKERS * (1 if args.eval_only else 2)
        entries = read_tree(args.corpus, args.pattern, corpus.dropped, named or names_in(args.spk2gender), fewest)
    else:
        entries, ignored = read_manifest(args.corpus, args.columns)
        if ignored:
            print(f"ignored the column(s) {', '.join(ignored)}")
    names = {as_id(entry.speaker) for entry in entries}
    genders = read_genders(args.spk2gender, names, args.gender_columns) if args.spk2gender else {}
    if args.spk2gender and names.isdisjoint(genders):
        fault = (
            f"gives a gender to none of the speakers ({some(sorted(names))}), but to {some(list(genders)) or 'nobody'}"
        )
        raise SrekitError(f"{args.spk2gender}: {fault}; name them as the corpus does, or give --gender-columns")
    corpus.fill(entries, genders, side_of(args))

    speakers = by_speaker(corpus.data.values())
    print(f"found {len(speakers):,} speakers and {len(corpus.data):,} utterances")
    for name, utterances in list(speakers.items())[:EXAMPLES]:
        sessions = len({utterance.session for utterance in utterances} - {None}) or "no"
        files = {utterance.audio for utterance in utterances}
        print(f"  {name}: {len(files):,} file(s), {sessions} named session(s), such as {as_text(min(files))}")
    if unknown := sum(not utterance.session for utterance in corpus.data.values()):
        print(f"{unknown:,} utterances have no named session, so the results will say that targets may share one")


def choose_speakers(args: argparse.Namespace, data: DataDir) -> list[Speaker]:
    """Take a random share of each gender's recurring speakers, or with --eval-only everyone."""
    recurring = recurring_speakers(data.values())
    if args.eval_only:  # a speaker with a single session has no target trials, but still serves as an impostor
        speakers = list(map(by_session, by_speaker(data.values()).values()))
        if len(speakers) < FEWEST_SPEAKERS or not recurring:
            raise SrekitError("an evaluation needs two speakers, and one with two or more sessions; add some")
        return speakers
    total = len(recurring)
    most = total - FEWEST_SPEAKERS
    if most < FEWEST_SPEAKERS:
        fault = f"{total} speaker(s) have two or more sessions, and {2 * FEWEST_SPEAKERS} such are needed"
        cure = "add speakers or sessions or, if a tree's sub-folders are not sessions, give --pattern '{speaker}/**'"
        raise SrekitError(f"{fault} to train and evaluate; {cure}; or {ELSEWHERE}")
    count = args.eval_speakers or min(max(total // EVALUATION_SHARE, 4), total // 2, MOST_EVALUATED)
    if not FEWEST_SPEAKERS <= count <= most:
        raise SrekitError(f"{total} speakers have two or more sessions; give --eval-speakers from 2 to {most}")
    random.Random(args.seed).shuffle(recurring)
    recurring.sort(key=gender_of)
    chosen = [recurring[(2 * place + 1) * total // (2 * count)] for place in range(count)]
    return sorted(chosen, key=lambda speaker: speaker[0][0].speaker)


def split(args: argparse.Namespace, corpus: Corpus, official: OfficialTrials) -> tuple[Lists, dict[str, Trials]]:
    """Return the lists, and the trials by their places in the folder."""
    repeats = find_repeats(corpus)
    dropped = corpus.dropped
    data = corpus.data
    if official:
        enroll, test, trials = official.evaluation(args.models, corpus, repeats)
        evaluated = {utterance.person for utterance in [*enroll.values(), *test.values()]}
        kind = "official trials"
        if SELF_TRIALS in dropped:
            kind += f" less {len(dropped[SELF_TRIALS]):,} that compare a recording with itself"
    else:
        data = without_repeats(data, repeats, dropped)
        speakers = choose_speakers(args, data)
        genders = Counter(map(gender_of, speakers))
        same_gender = "" not in genders and min(genders.values()) > 1
        enroll, test, drawn = make_evaluation(
            speakers, args.enroll_utterances or ENROLL_UTTERANCES, same_gender, args.max_trials or MAX_TRIALS, args.seed
        )
        trials = {"trials/all": drawn}
        evaluated = {speaker[0][0].speaker for speaker in speakers}
        kind = f"{'same-gender trials' if same_gender else 'trials regardless of gender'}, seed {args.seed}"

    used = set(map(describe, [*enroll.values(), *test.values()]))
    train = {}
    for key, utterance in data.items():
        if utterance.speaker in evaluated and describe(utterance) not in used:
            dropped.add("of an evaluation speaker but in no trial", describe(utterance))
        elif utterance.speaker not in evaluated and not args.eval_only:
            train[key] = utterance
    train = without_repeats(train, repeats, dropped) if official else train
    if not args.eval_only and (left := len(by_speaker(train.values()))) < FEWEST_SPEAKERS:
        fault = f"the trials name {len(evaluated):,} speakers, which leaves {'only one' if left else 'nobody'}"
        raise SrekitError(f"{fault} to train on; add other speakers' audio to the corpus, or {ELSEWHERE}")
    description = f"{as_text(args.corpus.resolve().name)}: {len(evaluated):,} evaluation speakers, {kind}"
    return Lists({"train": train, "enroll": enroll, "test": test}, description=description), trials


def main() -> None:
    args = parse_arguments()
    check_new(args.lists, args.corpus)
    official = OfficialTrials(args.trials)
    corpus = Corpus(args.corpus, args.rate)
    try:
        read_corpus(args, corpus, official.leading_names())
        lists, trials = split(args, corpus, official)
    finally:  # what was dropped often explains a refusal
        for line in corpus.dropped.summary():
            print(line)

    print(lists.description)
    with publishing(args.lists, rate=args.rate, headers=corpus.headers) as folder:
        write_lists(folder, lists, trials)
        if lines := [f"{reason}: {name}" for reason, names in corpus.dropped.items() for name in names]:
            write_lines(folder / "dropped", lines)
    print(f"{args.lists}: ready")
    if 0 < (count := len(by_speaker(lists.parts["train"].values()))) < FEW_TO_TRAIN:
        print(f"{count} speakers are too few to train a good system on; {ELSEWHERE}")


if __name__ == "__main__":
    run_main(main)
