"""Recordings that several releases hold: an evaluation's stay out of training, and the others train once."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from corpora.corpus import TWO_SPEAKERS, Corpus, Side
from corpora.discs import segment_name
from corpora.evaluation import Evaluation
from corpora.mixer import SHARED_FILE_NAMES
from srekit.data.datadir import Utterance

SAMPLE_BYTES = 1 << 16

Identify = Callable[[Utterance], Hashable]


def _fingerprint(audio: str) -> tuple[int, bytes]:
    """The size and a stretch from the middle: a file that is used again may get a new name and header."""
    size = Path(audio).stat().st_size
    with Path(audio).open("rb") as file:
        file.seek(size // 2)
        return size, hashlib.sha256(file.read(SAMPLE_BYTES)).digest()


def recording_identifier() -> Identify:
    """Make a function that gives equal values for utterances that are the same side of the same recording."""
    fingerprints: dict[str, Hashable] = {}

    def identify(utterance: Utterance) -> Hashable:
        file = segment_name(utterance.audio) if utterance.corpus in SHARED_FILE_NAMES else utterance.audio
        if file not in fingerprints:
            fingerprints[file] = _fingerprint(utterance.audio)
        return fingerprints[file], utterance.side

    return identify


def drop_overlap(corpora: Collection[Corpus], evaluation: Evaluation, identify: Identify) -> None:
    """Whoever speaks on a reused side is an evaluation speaker, whatever the lists call them."""
    heard = {identify(each) for each in (evaluation.enroll | evaluation.test).values()}
    training = [each for corpus in corpora for each in corpus.sides.values()]
    reused = {each for each in training if identify(each) in heard}
    people = evaluation.people | {each.speaker for each in reused}
    for corpus in corpora:
        corpus.drop("audio that the evaluation uses again", lambda _, each: each in reused)
        corpus.drop("speaker of the evaluation", lambda _, each: each.speaker in people)


def drop_copies(corpora: Collection[Corpus], identify: Identify) -> None:
    """Of the copies of a side, keep the first whose call is known, or else the first. Their sessions become one."""
    listed = [(corpus, side) for corpus in corpora for side in corpus.sides]
    listed.sort(key=lambda entry: entry[1] not in entry[0].calls)
    copies: defaultdict[Hashable, list[tuple[Corpus, Side]]] = defaultdict(list)
    for corpus, side in listed:
        copies[identify(corpus.sides[side])].append((corpus, side))

    sessions = DisjointSet(corpus.sides[side].session for corpus, side in listed)
    for group in copies.values():
        kept, *others = (corpus.sides[side] for corpus, side in group)
        if any(other.speaker != kept.speaker for other in others):
            for corpus, side in group:
                corpus.remove(side, TWO_SPEAKERS)
            continue
        for corpus, side in group[1:]:
            sessions.merge(kept.session, corpus.sides[side].session)
            corpus.remove(side, f"copy of a side that {kept.corpus} has")
    for corpus in corpora:
        corpus.sides = {side: replace(each, session=sessions[each.session]) for side, each in corpus.sides.items()}
