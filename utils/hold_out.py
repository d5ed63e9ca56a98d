#!/usr/bin/env python3
"""Make development lists from train/ alone, so that settings can be chosen without touching the evaluation.

The speakers with two or more sessions (train/utt2session) are dealt into folds, and one fold is held out. The first
utterances of each of its sessions enrol a model, and the rest are tests for the other sessions' models. A
recording whose session is not known is treated as one, and the results then say that targets may share a session.
"""

import use_venv

import argparse
from pathlib import Path

from srekit.data.datadir import AUGMENTED, person_of
from srekit.data.evaluation import gender_of, make_evaluation, recurring_speakers
from srekit.data.folder import Lists, read_lists, write_lists
from srekit.data.overview import session_note
from srekit.data.protocol import trials_among
from srekit.errors import SrekitError, run_main
from srekit.io.text import check_new, new_folder
from srekit.io.trials import read_trials
from srekit.run.convention import positive

MAX_TRIALS = 10_000_000  # all pairs of a thousand speakers' recordings would be hundreds of millions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", type=Path)
    parser.add_argument("output", type=Path, help="a new lists folder")
    parser.add_argument("--folds", type=positive, default=2)
    parser.add_argument("--fold", type=positive, default=1, help="the one to hold out")
    parser.add_argument("--enroll-utterances", type=positive, default=4, help="for each model (default: 4)")
    parser.add_argument("--max-trials", type=positive, default=MAX_TRIALS, metavar="N", help="default: ten million")
    args = parser.parse_args()
    check_new(args.output, args.lists)
    lists = read_lists(args.lists)
    whole = lists.parts["train"]
    if any(utterance.corpus == AUGMENTED for utterance in whole.values()):
        raise SrekitError(f"{args.lists}: holds augmented copies; hold speakers out first, then augment the result")
    recurring = recurring_speakers(utterance for key, utterance in whole.items() if key not in lists.stereo)
    held_out = sorted(recurring, key=gender_of)[args.fold - 1 :: args.folds] if args.fold <= args.folds else []
    if len(held_out) < 2:
        raise SrekitError(f"fold {args.fold} of {args.folds} has under two speakers with two sessions; lower --folds")
    evaluation = make_evaluation(held_out, args.enroll_utterances, same_gender=True, max_trials=args.max_trials)

    people = {utterance.person for utterance in evaluation.enroll.values()}
    train = {key: utterance for key, utterance in whole.items() if person_of(utterance) not in people}
    if not train:
        raise SrekitError("no speaker would be left for training; raise --folds")
    parts = {"train": train, "enroll": evaluation.enroll, "test": evaluation.test}
    roles = {role: kept for role, keys in lists.roles.items() if (kept := [key for key in keys if key in train])}
    stereo = {key: twin for key, twin in lists.stereo.items() if key in train}
    ctms = dict.fromkeys(parts, lists.ctms["train"]) if "train" in lists.ctms else {}
    trials = {"trials/held-out": evaluation.trials}
    calibration = {}
    for home, given in lists.calibration.items():
        models = {model: keys for model, keys in given.items() if all(key in train for key in keys)}
        for name, path in lists.trials_in(home).items():
            if remaining := trials_among(read_trials(path), models, train):
                trials[f"{home}/trials/{name}"] = remaining
                calibration[home] = models
    origin = lists.description or args.lists.resolve().name
    description = f"speakers held out of train/ (fold {args.fold} of {args.folds}) of {origin}"
    development = Lists(parts, roles, description, stereo, ctms, calibration)
    with new_folder(args.output) as folder:
        write_lists(folder, development, trials)
    counts = f"{len(evaluation.trials.models)} models, {len(evaluation.trials):,} trials"
    print(f"{args.output}: {len(held_out)} speakers held out, {counts}")
    if note := session_note(development, evaluation.trials):
        print(note)


if __name__ == "__main__":
    run_main(main)
