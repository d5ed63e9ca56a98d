"""Turning speakers into an evaluation: a model for each session, tests, and trials that cross sessions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from srekit.arrays import Ints
from srekit.data.datadir import DataDir, Utterance, by_session, by_speaker, person_of
from srekit.io.trials import NONTARGET, TARGET, Trials, indexed_trials

Session = list[Utterance]
Speaker = list[Session]


@dataclass(frozen=True)
class Evaluation:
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


def make_evaluation(
    speakers: Sequence[Speaker], enroll_utterances: int, same_gender: bool, max_trials: int = 2**62, seed: int = 0
) -> Evaluation:
    """The first utterances of each session enrol a model. The rest, or else the same ones, test the other models.

    Each model has an equal share of `max_trials`, of which targets take up to half.
    """
    rng = np.random.default_rng(seed)
    sessions = [(number, session) for number, speaker in enumerate(speakers) for session in speaker]
    tested = [
        (each, number, place)
        for place, (number, session) in enumerate(sessions)
        for each in session[enroll_utterances:] or session
    ]
    tests, test_speakers, test_sessions = [row[0] for row in tested], *np.array([row[1:] for row in tested]).T
    genders = np.array([gender_of(speaker) if same_gender else "" for speaker in speakers])
    pools = {gender: np.flatnonzero(genders[test_speakers] == gender) for gender in set(genders)}
    starts = np.searchsorted(test_speakers, np.arange(len(speakers) + 1))  # of each speaker's tests

    def owned_by(owner: str, utterance: Utterance) -> Utterance:
        return replace(utterance, speaker=owner, person=person_of(utterance))

    enrolled = _sample(len(sessions), max(1, max_trials // 2), rng)
    share, models, chosen = max(2, max_trials // len(enrolled)), [], []
    enroll: DataDir = {}
    for place in enrolled:
        number, session = sessions[place]
        model, own, pool = f"model-{session[0].id}", np.arange(*starts[number : number + 2]), pools[genders[number]]
        enroll |= {each.id: owned_by(model, each) for each in session[:enroll_utterances]}
        targets = own[test_sessions[own] != place]
        targets = targets[_sample(len(targets), share // 2, rng)]
        others = _sample(len(pool) - len(own), share - len(targets), rng)
        others = pool[others + len(own) * (pool[others] >= own[0])]  # stepping over the speaker's own
        models.append(model)
        chosen.append(np.sort(np.concatenate([targets, others])))
    model_index, test_index = np.repeat(np.arange(len(models)), list(map(len, chosen))), np.concatenate(chosen)
    is_target = np.array([sessions[place][0] for place in enrolled])[model_index] == test_speakers[test_index]
    labels = np.where(is_target, TARGET, NONTARGET)
    trials = indexed_trials(models, [each.id for each in tests], model_index, test_index, labels)
    used = set(trials.tests)
    return Evaluation(enroll, {each.id: owned_by(each.id, each) for each in tests if each.id in used}, trials)
