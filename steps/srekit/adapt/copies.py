"""Simulated copies of some speakers' recordings, for a recipe's calibration and for adaptation alike.

A copy is an utterance of its recording's speaker and session. Its source is its condition, such as `GSM-2`.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import AUGMENTED, Utterance, by_speaker
from srekit.data.evaluation import recurring_speakers
from srekit.frontend.channels import KINDS, VARIANTS, degrade
from srekit.frontend.features import FrontEnd
from srekit.maths.wccn import Wccn
from srekit.parts.cohort import in_turn
from srekit.parts.cosine import directions
from srekit.parts.recording import Recording

SPEAKER_RECORDINGS = 20  # at most, so that no one voice rules
MAX_COPIED = 60  # recordings; twice as many did no better
COPY_SECONDS, SHORT_SECONDS = (1.5, 16), (0.8, 4)  # the range of a degraded copy's length, and of a plain one's
STRENGTH = 0.2  # of the source normalisation; more helps a network a little, and costs i-vectors as much


def spread(speakers: Iterable[list[list[Utterance]]], most: int, least: int = 4) -> list[Utterance]:
    """Choose evenly from the speakers, and from their sessions. Speakers are thinned, so that each has the `least`."""
    groups = [in_turn(sessions)[:SPEAKER_RECORDINGS] for sessions in speakers]
    wanted = sum(len(group[:least]) for group in groups)
    return in_turn(groups[:: wanted // (most + 1) + 1])[:most]


def choose_copied(utterances: Sequence[Utterance]) -> dict[str, int]:
    """Return the ids to copy, each with its turn. Two sessions of a speaker have one turn, and so share conditions."""
    speakers = by_speaker(spread(recurring_speakers(utterances), MAX_COPIED, 2)).values()
    return {entry.id: first + place // 2 for first, group in enumerate(speakers) for place, entry in enumerate(group)}


def cut(recording: Recording, front_end: FrontEnd, seconds: float, rng: np.random.Generator) -> Floats:
    """Return at most so many seconds of samples, around some speech."""
    length = int(seconds * front_end.sample_rate)
    middle = rng.choice(np.flatnonzero(recording.speech(front_end))) * front_end.mfcc.shift
    return recording.samples(front_end.sample_rate)[: max(middle + length // 2, length)][-length:]


def copies_of(
    utterance: Utterance, recording: Recording, front_end: FrontEnd, turn: int
) -> Iterator[tuple[Utterance, Floats]]:
    """Give one copy of each kind, with its samples."""
    rng = np.random.default_rng(list(utterance.id.encode()))
    for number, kind in enumerate(KINDS):
        seconds = np.exp(rng.uniform(*np.log(COPY_SECONDS if number else SHORT_SECONDS)))
        variant = (turn + number) % VARIANTS
        samples = degrade(cut(recording, front_end, seconds, rng), front_end.sample_rate, kind, variant)
        yield (
            replace(utterance, id=f"{utterance.id}@{kind}", corpus=AUGMENTED, source=f"{kind}-{variant}"),
            samples.astype(np.float32),
        )


def condition_of(utterance: Utterance) -> tuple[int, int]:
    """Return the numbers of its kind and its variant. A recording that is no copy has the variant -1."""
    kind, _, variant = str(utterance.source).rpartition("-")
    return (KINDS.index(kind), int(variant)) if utterance.corpus == AUGMENTED else (0, -1)


def _class_means(vectors: Floats, labels: Sequence[tuple[object, object]]) -> Floats:
    """Return, for each vector, the mean of those with its label."""
    classes = np.unique(np.array(labels), axis=0, return_inverse=True)[1]
    belongs = np.eye(classes.max() + 1)[classes]  # (vectors, classes)
    return belongs @ (belongs.T @ vectors / belongs.sum(axis=0)[:, None])


def across_copies(vectors: Sequence[Floats] | Floats, utterances: Sequence[Utterance]) -> Wccn:
    """Return the source normalisation (McLaren, §4) that shrinks the directions in which conditions move a vector.

    It turns no axis, so a back end that was trained without it still holds.
    """
    unit = directions(vectors)
    within_sessions = unit - _class_means(unit, [utterance.session_key for utterance in utterances])
    shifts = _class_means(within_sessions, list(map(condition_of, utterances)))
    variances, axes = np.linalg.eigh(shifts.T @ shifts)
    return Wccn(0 * variances, axes / np.sqrt(1 + STRENGTH * variances / variances.mean()) @ axes.T)
