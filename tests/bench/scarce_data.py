#!/usr/bin/env python3
"""egs/fusion's defaults on two-second utterances and on 30 training speakers, beside its members and sre10's wccn-gi.

Each is judged on speakers held out of libri8k's train/, in two folds: scarce_data.py LIBRI8K NEW_FOLDER
"""

import use_venv

import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from helpers import read_results, run
from srekit.data.datadir import by_session
from srekit.data.evaluation import gender_of, recurring_speakers
from srekit.data.folder import read_lists, write_lists
from srekit.io.audio import read_duration

SPEAKERS, UTTERANCES_A_SESSION = 30, 6


def two_seconds(lists):
    def cut(data):
        return {key: replace(each, span=(0, min(2, read_duration(each.audio, 8000)))) for key, each in data.items()}

    return replace(lists, parts={part: cut(data) for part, data in lists.parts.items()})


def thirty_speakers(lists):
    speakers = recurring_speakers(lists.parts["train"].values())
    kept = [each for gender in "fm" for each in [one for one in speakers if gender_of(one) == gender][: SPEAKERS // 2]]
    sessions = by_session(each for speaker in kept for session in speaker for each in session)
    train = {each.id: each for session in sessions for each in session[:UTTERANCES_A_SESSION]}
    return replace(lists, parts=lists.parts | {"train": dict(sorted(train.items()))})


def main(libri8k, folder):
    for fold in (1, 2):
        run("utils/hold_out.py", libri8k, held_out := folder / f"fold{fold}", "--fold", fold)
        for change in (two_seconds, thirty_speakers):
            write_lists(corpus := folder / f"{change.__name__}{fold}", change(read_lists(held_out)))
            (corpus / "trials").symlink_to(held_out / "trials")
            for recipe, systems in {"fusion": "all", "sre10": "wccn-gi"}.items():
                work = folder / f"{corpus.name}-{recipe}"
                run(f"egs/{recipe}/run.sh", "--corpus", corpus, "--work", work, "--systems", systems)
                for (system, _), row in read_results(work).items():
                    print(
                        corpus.name,
                        system,
                        *(row[name] for name in ("eer", "min_dcf06", "cllr", "min_cllr")),
                        flush=True,
                    )


if __name__ == "__main__":
    main(*(Path(each).resolve() for each in sys.argv[1:]))
