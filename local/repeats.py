"""One recording under several names, which must not count as two sessions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import combinations, product

import numpy as np

from importing import Dropped, join_sessions
from own_corpus import Corpus, without_audio_suffixes
from srekit.data.datadir import DataDir, Utterance, by_speaker, grouped
from srekit.data.duplicates import (
    are_two_sides,
    file_identity,
    find_duplicates,
    find_overlaps,
    locate_segment,
    read_fingerprints,
)
from srekit.errors import some

CODEC_PADDING = 0.2  # seconds by which converting a file may lengthen it
MICROPHONE = re.compile(r"(?<![a-z])(mic|microphone|channel)[-_ ]?(\d+|[a-z])(?![a-z\d])", re.IGNORECASE)
REACH = 10_000  # of other speakers' utterances, each is compared with at least so many that are next in length

# Pairs of utterances, and whether they have the same samples. If not, they are parallel, or one is a lossy copy.
Repeats = dict[tuple[Utterance, Utterance], bool]


def describe(utterance: Utterance) -> str:
    side = "" if utterance.side is None else f" side {'AB'[utterance.side]}"
    return utterance.audio + side + (f" from {utterance.span[0]:g} s" if utterance.span else "")


def _namesakes(data: DataDir, seconds: dict[str, float]) -> Iterator[tuple[Utterance, Utterance]]:
    """Pair a speaker's recordings of one length, whose paths differ only in suffix or microphone, or not at all.

    Their fingerprints may differ, if a microphone was far away or had a clock of its own.
    """
    groups = grouped(
        data.values(), lambda entry: (entry.speaker, MICROPHONE.sub("", without_audio_suffixes(entry.audio)))
    )
    for group in groups.values():
        for ones, others in combinations(grouped(group, lambda entry: entry.recording).values(), 2):
            if abs(seconds[ones[0].id] - seconds[others[0].id]) <= CODEC_PADDING:
                yield from product(ones, others)


def find_repeats(corpus: Corpus) -> Repeats:
    """This decodes all the audio, and takes what cannot be decoded out of the corpus."""
    fingerprints, faults = read_fingerprints(corpus.data, corpus.rate)
    for fault in sorted(faults.values()):
        corpus.dropped.add("unfit audio", fault)
    data = corpus.data = {key: corpus.data[key] for key in fingerprints}
    headers = {key: corpus.headers[entry.audio, entry.side] for key, entry in data.items()}
    seconds = {key: header.seconds for key, header in headers.items()}
    by_length = sorted(data.values(), key=lambda entry: seconds[entry.id])
    pairs = set()
    for group, reach in [(by_length, REACH), *((own, len(own)) for own in by_speaker(by_length).values())]:
        table = {entry.id: fingerprints[entry.id] for entry in group}
        pairs |= {(min(pair), max(pair)) for pair in find_duplicates(table, table, reach)}
    same_samples = {
        (one, other): np.array_equal(fingerprints[one], fingerprints[other])
        for one, other in sorted(pairs)
        if not are_two_sides(data[one], data[other])
    }
    identify = cache(file_identity)
    segments = {key: locate_segment(data[key], header, identify) for key, header in headers.items()}
    same_samples |= dict.fromkeys(find_overlaps(segments, segments), True)
    repeats = {(data[one], data[other]): same for (one, other), same in same_samples.items() if one < other}
    return repeats | {pair: False for pair in _namesakes(data, seconds) if pair not in repeats}


def without_repeats(data: DataDir, repeats: Repeats, dropped: Dropped) -> DataDir:
    """Shared audio could end on both sides of the split, or of a trial.

    Segments of one session may overlap, though, and a named session may have many microphones. Named sessions that hold
    one recording become one session.
    """
    left = dict(data)

    def drop(utterance: Utterance, twin: Utterance, reason: str) -> None:
        if left.pop(utterance.id, None):
            dropped.add(reason, f"{describe(utterance)} (see {describe(twin)})")

    for pair, same_samples in repeats.items():
        kept, other = sorted(pair, key=lambda entry: (not entry.session, entry.recording, entry.id))
        if kept.speaker != other.speaker:
            for utterance, twin in (pair, pair[::-1]):
                drop(utterance, twin, "audio that is given to two speakers")
        elif same_samples and (kept.session_key != other.session_key or kept.span == other.span):
            drop(other, kept, "a repeat of other audio")
        elif not (same_samples or other.session):
            drop(other, kept, "a second microphone or format of one take (name their session to keep both)")
    if sessions := join_sessions(
        (one.session, other.session) for one, other in repeats if one.id in left and other.id in left
    ):
        examples = some([f"{old} = {new}" for old, new in sessions.items()])
        print(f"joined sessions that hold one take through two microphones, {len(sessions):,} time(s): {examples}")
    return {
        key: replace(entry, session=sessions[entry.session]) if entry.session in sessions else entry
        for key, entry in left.items()
    }
