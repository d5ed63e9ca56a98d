"""Turning speakers into an evaluation: a model for each session, tests, and trials that cross sessions."""

from collections.abc import Collection, Iterable, Sequence, Sized
from itertools import chain
from typing import NamedTuple

import numpy as np

from srekit.arrays import Ints
from srekit.data.datadir import DataDir, Utterance, by_session, by_speaker, owned_by
from srekit.io.trials import NONTARGET, TARGET, Trials

Session = list[Utterance]
Speaker = list[Session]


class Evaluation(NamedTuple):
    enroll: DataDir
    test: DataDir
    trials: Trials


def recurring_speakers(utterances: Iterable[Utterance]) -> list[Speaker]:
    """Those with two or more sessions, who alone can have target trials."""
    speakers = (by_session(group) for group in by_speaker(utterances).values())
    return [sessions for sessions in speakers if len(sessions) > 1]


def gender_of(speaker: Speaker) -> str:
    return speaker[0][0].gender or ""


def _sample(size: int, count: int, rng: np.random.Generator) -> Ints:
    """At most `count` of the numbers under `size`, in order."""
    return np.arange(size) if size <= count else np.sort(rng.choice(size, count, replace=False))


def _owners(groups: Collection[Sized]) -> Ints:
    """Number the groups, and give each of their members in turn its group's number."""
    return np.repeat(np.arange(len(groups)), list(map(len, groups)))


def make_evaluation(
    speakers: Sequence[Speaker], enroll_utterances: int, same_gender: bool, max_trials: int = 2**62, seed: int = 0
) -> Evaluation:
    """The first utterances of each session enrol a model. The rest, or else the same ones, test the other models.

    Each model has an equal share of `max_trials`, of which targets take up to half.
    """
    rng = np.random.default_rng(seed)
    sessions = list(chain(*speakers))
    session_speakers = _owners(speakers)
    tested = [session[enroll_utterances:] or session for session in sessions]
    tests = list(chain(*tested))
    test_sessions = _owners(tested)
    test_speakers = session_speakers[test_sessions]
    genders = np.array([gender_of(speaker) if same_gender else "" for speaker in speakers])
    pools = {gender: np.flatnonzero(genders[test_speakers] == gender) for gender in set(genders)}

    enrolled = _sample(len(sessions), max(1, max_trials // 2), rng)
    share = max(2, max_trials // len(enrolled))
    enroll: DataDir = {}
    chosen = {}  # the tests of each model
    for session in enrolled:
        speaker = session_speakers[session]
        model = f"model-{sessions[session][0].id}"
        enroll |= {utterance.id: owned_by(model, utterance) for utterance in sessions[session][:enroll_utterances]}
        own = np.arange(*np.searchsorted(test_speakers, [speaker, speaker + 1]))
        targets = own[test_sessions[own] != session]
        targets = targets[_sample(len(targets), share // 2, rng)]
        pool = pools[genders[speaker]]
        others = _sample(len(pool) - len(own), share - len(targets), rng)
        others = pool[others + len(own) * (pool[others] >= own[0])]  # stepping over the speaker's own
        chosen[model] = np.sort(np.concatenate([targets, others]))
    model_index = _owners(chosen.values())
    used, test_index = np.unique(np.concatenate(list(chosen.values())), return_inverse=True)
    test = {utterance.id: owned_by(utterance.id, utterance) for utterance in map(tests.__getitem__, used)}
    is_target = session_speakers[enrolled][model_index] == test_speakers[used][test_index]
    labels = np.where(is_target, np.int8(TARGET), NONTARGET)
    lines = np.arange(1, len(labels) + 1)
    return Evaluation(enroll, test, Trials(list(chosen), list(test), model_index, test_index, labels, lines))
