"""Evaluation audio must not stand in train/, and no trial may test a model on its own enrolment audio."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from srekit.data.datadir import by_speaker
from srekit.data.folder import Lists
from srekit.data.speaker_leaks import EVALUATION_PARTS
from srekit.errors import Problems
from srekit.io.trials import Trials

LINES_SHOWN = 100

Clue = TypeVar("Clue")  # what tells that two utterances share audio: their place in a file, or their fingerprints
Search = Callable[[Mapping[str, Clue], Mapping[str, Clue]], list[tuple[str, str]]]


def _check_trials(
    path: Path, trials: Trials, models: Mapping[str, Sequence[str]], shared: Mapping[str, list[str]], problems: Problems
) -> None:
    """`models` gives each model's utterances, and `shared` the tests that share audio with each of those."""
    tests = {name: number for number, name in enumerate(trials.tests)}
    examples = {}  # by the code of a trial
    for number, model in enumerate(trials.models):
        for key in models.get(model, ()):
            for test in filter(tests.__contains__, shared.get(key, ())):
                examples[number * len(tests) + tests[test]] = f"{test} shares audio with {key} of model {model}"
    if examples and len(faulty := np.flatnonzero(np.isin(codes := trials.codes(), list(examples)))):
        fault = f"{len(faulty):,} trial(s) test a model on its own enrolment audio: {examples[codes[faulty[0]]]}"
        cure = "pair each model only with other recordings than those that it is enrolled on"
        if len(faulty) <= LINES_SHOWN:
            cure = f"delete line(s) {', '.join(map(str, trials.lines[faulty]))}"
        problems.add(path, fault, cure, trials.lines[faulty[0]])


def check_leaks(
    folder: Path,
    lists: Lists,
    trials: Mapping[str, Trials],
    clues: Mapping[str, Mapping[str, Clue]],
    search: Search[Clue],
    problems: Problems,
) -> None:
    """`clues` has a table for each part. Enrolment and test may share audio as long as no trial pairs them."""
    train = clues.get("train", {})
    for part in EVALUATION_PARTS:
        for key, other in sorted(dict(search(clues[part], train)).items()):
            fault = f"{key} shares audio with {other} of train/"
            cure = "keep evaluation audio out of train/"
            problems.add(folder / part / "utt2spk", fault, cure, lists.parts[part][key].line)
    homes: dict[str, dict[Path, Trials]] = defaultdict(dict)  # trials/ and each calibration set have their own models
    for name, path in lists.trial_files().items():
        if name in trials:
            homes[name.partition("/")[0]][path] = trials[name]
    for home, conditions in homes.items():
        models: Mapping[str, Sequence[str]]
        if home in lists.calibration:
            models = lists.calibration[home].models
            enrolled = {key: train[key] for keys in models.values() for key in keys if key in train}
            tested = {key: train[key] for listed in conditions.values() for key in listed.tests if key in train}
            pairs = search(enrolled, tested)
        else:
            speakers = by_speaker(lists.parts["enroll"].values())
            models = {model: [utterance.id for utterance in group] for model, group in speakers.items()}
            pairs = search(clues["enroll"], clues["test"])
        shared = defaultdict(list)
        for key, test in pairs:
            shared[key].append(test)
        for path, listed in conditions.items():
            _check_trials(path, listed, models, shared, problems)
