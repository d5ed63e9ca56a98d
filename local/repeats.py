"""One recording under several names, which must not count as two sessions."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import combinations, product
from typing import NamedTuple

from own_corpus import Corpus, Dropped, without_audio_suffixes
from srekit.data.datadir import DataDir, Utterance
from srekit.data.same_audio import find_overlaps, find_second_microphones, stretch_of

CODEC_PADDING = 0.2  # seconds by which converting a file may lengthen it
MICROPHONE = re.compile(r"(?<![a-z])(mic|microphone|channel)[-_ ]?(\d+|[a-z])(?![a-z\d])", re.IGNORECASE)


class Repeat(NamedTuple):
    first: Utterance
    second: Utterance
    same_samples: bool  # or else one take, through two microphones or in two formats


def describe(utterance: Utterance) -> str:
    side = "" if utterance.side is None else f" side {'AB'[utterance.side]}"
    return utterance.audio + side + (f" from {utterance.span[0]:g} s" if utterance.span else "")


def _namesakes(corpus: Corpus) -> Iterator[tuple[Utterance, Utterance]]:
    """A speaker's recordings of one length, whose paths differ only in suffix or microphone, or not at all."""
    files: dict[tuple[str, str], dict[str, list[Utterance]]] = {}
    folder_of_take = cache(partial(MICROPHONE.sub, ""))
    for each in corpus.data.values():
        folder, _, name = without_audio_suffixes(each.audio).rpartition("/")
        take = f"{folder_of_take(folder)}/{MICROPHONE.sub('', name)}"
        recordings = files.setdefault((each.speaker, take), {})
        recordings.setdefault(each.recording, []).append(each)
    for recordings in files.values():
        for ones, others in combinations(recordings.values(), 2):
            if abs(corpus.header(ones[0]).seconds - corpus.header(others[0]).seconds) <= CODEC_PADDING:
                yield from product(ones, others)


def find_repeats(corpus: Corpus, rate: int) -> list[Repeat]:
    """Copies are sought among all speakers, and second microphones within each."""
    stretches = [stretch_of(each, key, corpus.header(each)) for key, each in corpus.data.items()]
    repeats = [Repeat(one.utterance, other.utterance, True) for one, other in find_overlaps(stretches, rate)]
    repeats += [Repeat(one.utterance, other.utterance, False) for one, other in find_second_microphones(stretches)]
    return repeats + [Repeat(one, other, False) for one, other in _namesakes(corpus)]


def _needless(repeat: Repeat) -> Iterator[tuple[Utterance, str]]:
    """What must go, and why. Segments of one session may overlap, and a named session may have many microphones."""
    kept, other = sorted(repeat[:2], key=lambda each: (not each.session, each.recording, each.id))
    if kept.speaker != other.speaker:
        yield from ((each, "audio that is given to two speakers") for each in (kept, other))
    elif repeat.same_samples:
        if kept.session_key != other.session_key or kept.span == other.span:
            yield other, "a repeat of other audio"
    elif not other.session:
        yield other, "a second microphone or format of one take (name their session to keep both)"


def drop_repeats(data: DataDir, repeats: Iterable[Repeat], dropped: Dropped) -> DataDir:
    """Shared audio could end on both sides of the split, or of a trial."""
    reasons: dict[str, tuple[str, Utterance]] = {}
    for repeat in repeats:
        for each, reason in _needless(repeat):
            reasons.setdefault(each.id, (reason, repeat.second if each is repeat.first else repeat.first))
    for key in sorted(reasons.keys() & data.keys()):
        reason, twin = reasons[key]
        dropped.setdefault(reason, []).append(f"{describe(data[key])} (see {describe(twin)})")
    return {key: each for key, each in data.items() if key not in reasons}


def join_sessions(data: DataDir, repeats: Sequence[Repeat]) -> tuple[DataDir, list[str]]:
    """Named sessions that hold one take become one session. Also returns each joined group, in words."""
    if not repeats:
        return data, []
    from scipy.cluster.hierarchy import DisjointSet  # takes longer to import than a small corpus does to list

    sessions = DisjointSet(sorted({each.session for each in data.values() if each.session}))
    for first, second, _ in repeats:
        if first.speaker == second.speaker and all(each.session and each.id in data for each in (first, second)):
            sessions.merge(first.session, second.session)
    groups = sorted(sorted(group) for group in sessions.subsets() if len(group) > 1)
    names = {session: group[0] for group in groups for session in group}
    renamed = {key: replace(each, session=names[each.session]) for key, each in data.items() if each.session in names}
    return data | renamed, [" = ".join(group) for group in groups]
