"""Whether target trials cross sessions. Those that do not are too easy, since the channel gives the speaker away."""

from collections.abc import Callable, Hashable

import numpy as np

from srekit.arrays import Bools
from srekit.data.datadir import Utterance, by_speaker
from srekit.data.folder import Lists
from srekit.io.trials import TARGET, Trials


def targets_sharing(lists: Lists, trials: Trials, trait: Callable[[Utterance], Hashable | None]) -> Bools:
    """(trials,) the targets whose test has the `trait` of one of the model's utterances. None is no trait."""
    models, tests = by_speaker(lists.parts["enroll"].values()), lists.parts["test"]
    traits = [trait(tests[name]) if name in tests else None for name in trials.tests]
    numbers = {value: number for number, value in enumerate(traits)}
    enrolled = [
        model * len(traits) + numbers[value]
        for model, name in enumerate(trials.models)
        for value in map(trait, models.get(name, ()))
        if value is not None and value in numbers
    ]
    tested = np.array([numbers[value] for value in traits], np.int64)
    targets = np.flatnonzero(shared := trials.labels == TARGET)
    pairs = trials.model_index[targets].astype(np.int64) * len(traits) + tested[trials.test_index[targets]]
    shared[targets] = np.isin(pairs, enrolled)
    return shared


def _lacking_a_session(lists: Lists, trials: Trials, rows: Bools) -> Bools:
    """Of these trials, those whose test, or any utterance of whose model, has no session."""
    models = {each.speaker for each in lists.parts["enroll"].values() if each.session}
    models -= {each.speaker for each in lists.parts["enroll"].values() if not each.session}
    tests = {key for key, each in lists.parts["test"].items() if each.session}
    model_known = np.array([name in models for name in trials.models], bool)
    test_known = np.array([name in tests for name in trials.tests], bool)
    return ~(model_known[trials.model_index[rows]] & test_known[trials.test_index[rows]])


def session_note(lists: Lists, trials: Trials) -> str | None:
    """A sentence for the results of evaluation trials, unless every target is known to cross sessions."""
    is_target = trials.labels == TARGET
    within = targets_sharing(lists, trials, lambda each: each.session)
    within |= targets_sharing(lists, trials, lambda each: each.audio)  # segments of one recording
    unknown = _lacking_a_session(lists, trials, is_target & ~within)
    findings = []
    if within.any():
        findings.append(f"{within.sum():,} share a session")
    if unknown.any():
        findings.append(f"{unknown.sum():,} may share a session (utt2session does not say)")
    if not findings:
        return None
    return f"Of {is_target.sum():,} target trials, {' and '.join(findings)}, so the error rates may be too low."
