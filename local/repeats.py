"""One recording under several names, which must not count as two sessions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from own_corpus import Corpus, Dropped, without_audio_suffixes
from srekit.data.datadir import DataDir, Utterance
from srekit.data.duplicates import are_two_sides, find_duplicates, read_fingerprints
from srekit.data.overlaps import find_overlaps, locate_segments

CODEC_PADDING = 0.2  # seconds by which converting a file may lengthen it
MICROPHONE = re.compile(r"(?<![a-z])(mic|microphone|channel)[-_ ]?(\d+|[a-z])(?![a-z\d])", re.IGNORECASE)


class Repeat(NamedTuple):
    first: Utterance
    second: Utterance
    same_samples: bool  # or else they are parallel recordings, or one is a lossy copy


def describe(utterance: Utterance) -> str:
    side = "" if utterance.side is None else f" side {'AB'[utterance.side]}"
    return utterance.audio + side + (f" from {utterance.span[0]:g} s" if utterance.span else "")


def _namesakes(corpus: Corpus) -> Iterator[tuple[Utterance, Utterance]]:
    """Pair a speaker's recordings of one length, whose paths differ only in suffix or microphone, or not at all.

    Their fingerprints may differ, if a microphone was far away or had a clock of its own.
    """
    groups: dict[tuple[str, str], dict[str, list[Utterance]]] = {}
    for utterance in corpus.data.values():
        name = MICROPHONE.sub("", without_audio_suffixes(utterance.audio))
        groups.setdefault((utterance.speaker, name), {}).setdefault(utterance.recording, []).append(utterance)
    for recordings in groups.values():
        for ones, others in combinations(recordings.values(), 2):
            if abs(corpus.header(ones[0]).seconds - corpus.header(others[0]).seconds) <= CODEC_PADDING:
                yield from product(ones, others)


def find_repeats(corpus: Corpus, rate: int, dropped: Dropped) -> list[Repeat]:
    """This decodes all the audio, and takes what cannot be decoded out of the corpus."""
    data = corpus.data
    fingerprints, errors = read_fingerprints(data, rate)
    for key, error in errors.items():
        dropped.setdefault("unfit audio", []).append(str(error))
        del data[key]
    segments = locate_segments(data, {key: corpus.header(utterance) for key, utterance in data.items()})
    same_samples = {
        (one, other): np.array_equal(fingerprints[one], fingerprints[other])
        for one, other in find_duplicates(fingerprints, fingerprints, onward=True)
        if one < other and not are_two_sides(data[one], data[other])
    }
    same_samples |= dict.fromkeys(find_overlaps(segments, segments), True)
    repeats = [Repeat(data[one], data[other], same) for (one, other), same in same_samples.items() if one < other]
    return repeats + [Repeat(one, other, False) for one, other in _namesakes(corpus)]


def _needless(repeat: Repeat) -> Iterator[tuple[Utterance, str]]:
    """What must go, and why. Segments of one session may overlap, and a named session may have many microphones."""
    kept, other = sorted(repeat[:2], key=lambda utterance: (not utterance.session, utterance.recording, utterance.id))
    if kept.speaker != other.speaker:
        yield from ((utterance, "audio that is given to two speakers") for utterance in (kept, other))
    elif repeat.same_samples:
        if kept.session_key != other.session_key or kept.span == other.span:
            yield other, "a repeat of other audio"
    elif not other.session:
        yield other, "a second microphone or format of one take (name their session to keep both)"


def drop_repeats(data: DataDir, repeats: Iterable[Repeat], dropped: Dropped) -> DataDir:
    """Shared audio could end on both sides of the split, or of a trial."""
    reasons: dict[str, tuple[str, Utterance]] = {}
    for repeat in repeats:
        for utterance, reason in _needless(repeat):
            reasons.setdefault(utterance.id, (reason, repeat.second if utterance is repeat.first else repeat.first))
    for key in sorted(reasons.keys() & data.keys()):
        reason, twin = reasons[key]
        dropped.setdefault(reason, []).append(f"{describe(data[key])} (see {describe(twin)})")
    return {key: utterance for key, utterance in data.items() if key not in reasons}


def join_sessions(data: DataDir, repeats: Sequence[Repeat]) -> tuple[DataDir, list[str]]:
    """Named sessions that hold one take become one session. Also returns each joined group, in words."""
    if not repeats:
        return data, []
    from scipy.cluster.hierarchy import DisjointSet  # takes longer to import than a small corpus does to list

    sessions = DisjointSet(sorted({utterance.session for utterance in data.values() if utterance.session}))
    for first, second, _ in repeats:
        if (
            first.speaker == second.speaker
            and first.session
            and second.session
            and first.id in data
            and second.id in data
        ):
            sessions.merge(first.session, second.session)
    groups = sorted(sorted(group) for group in sessions.subsets() if len(group) > 1)
    names = {session: group[0] for group in groups for session in group}
    renamed = {
        key: replace(utterance, session=names[utterance.session])
        for key, utterance in data.items()
        if utterance.session in names
    }
    return data | renamed, [" = ".join(group) for group in groups]
