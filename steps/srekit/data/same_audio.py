"""Finding utterances that share audio, under whatever names they stand."""

import math
import os
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations, product
from pathlib import Path

from srekit.data.datadir import Utterance, person_of
from srekit.data.twins import Likeness, Track, find_twins
from srekit.errors import SrekitError
from srekit.frontend.likeness import is_copy, is_same_take
from srekit.io.audio import Header, read_audio
from srekit.io.audio_source import audio_file, parse_archived, parse_sph2pipe
from srekit.io.checksum import file_digest

GLANCE_BYTES = 4096
THOROUGH_SPEAKERS, LEAST_SHARE = 3, 0.01  # more speakers share the patience of these, down to this share each


@dataclass(frozen=True, slots=True)
class Stretch:
    """Where an utterance's samples come from."""

    utterance: Utterance
    owner: str  # stretches of one owner are not compared
    origin: str  # a file, a command or an entry of an ark
    mark: int | None  # of a file, as its `Header` has it; None for any other origin
    side: int | None  # None: the only channel, which serves as either side
    start: float
    end: float
    track: Track | None  # None where no header tells its length

    def overlaps(self, other: "Stretch") -> bool:
        return self.start < other.end and other.start < self.end


Pair = tuple[Stretch, Stretch]


_real_ark = lru_cache(maxsize=1024)(os.path.realpath)  # thousands of entries stand in each


def stretch_of(utterance: Utterance, owner: str, header: Header | None) -> Stretch:
    """`header` is that of the utterance's file, if it has one."""
    archived, side, limits = parse_archived(utterance.audio), utterance.side, (0.0, -1.0)
    file = None if archived else audio_file(utterance.audio)
    if call := parse_sph2pipe(utterance.audio):
        side, limits = side if call.side is None else call.side, call.span or limits
    if header and header.channels == 1:
        side = None
    elif side is None or utterance.embedded:  # a later command picks the side, or it is one entry of an ark
        file = None
    start, end = utterance.span or (0, -1)
    ends = (math.inf if end < 0 else limits[0] + end, math.inf if limits[1] < 0 else limits[1])
    if archived:
        origin = f"{_real_ark(archived[0])}:{archived[1]}"
    else:
        origin = file or " ".join(utterance.audio.removesuffix("|").split())
    track = None
    if header and header.seconds < math.inf and (file or archived):
        track = Track(origin, side, header.seconds)
    mark = (header.mark if header else 0) if file else None
    return Stretch(utterance, owner, origin, mark, side, limits[0] + start, min(ends), track)


def _glance(path: str) -> int:
    """A checksum of the middle, since files often begin alike, with a header and silence."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return zlib.crc32(os.pread(descriptor, GLANCE_BYTES, os.fstat(descriptor).st_size // 2))
    finally:
        os.close(descriptor)


def _is_silent(path: str, rate: int) -> bool:
    try:
        return not any(read_audio(path, rate, side).any() for side in (0, 1))
    except SrekitError:
        return False


def _contested(stretches: Iterable[Stretch], trait: Callable[[str], Hashable] | None = None) -> Iterator[list[Stretch]]:
    """The groups whose origins agree in their marks and in a trait, and that have more than one owner."""
    groups: dict[Hashable, list[Stretch]] = {}
    trait = trait and cache(trait)
    for stretch in stretches:
        groups.setdefault((stretch.mark, trait and trait(stretch.origin)), []).append(stretch)
    return (group for group in groups.values() if len(group) > 1 and len({each.owner for each in group}) > 1)


def _same_origin(stretches: list[Stretch], rate: int) -> Iterator[list[Stretch]]:
    """Groups with one command, one file or copies of it. Only files that are alike at a glance are read whole."""
    yield from _contested((each for each in stretches if each.mark is None), str)
    for marked in _contested(each for each in stretches if each.mark is not None):
        for alike in _contested(marked, _glance):
            if len({os.path.realpath(origin) for origin in {each.origin for each in alike}}) == 1:
                yield alike
                continue
            for copies in _contested(alike, lambda path: file_digest(Path(path))):
                # Two recordings of digital silence are equal without being copies.
                yield from _contested(copies, os.path.realpath) if _is_silent(copies[0].origin, rate) else [copies]


def find_identical(stretches: list[Stretch], rate: int) -> Iterator[Pair]:
    """Pairs, of different owners, that overlap in one file, in its byte-identical copies or in one command."""
    for group in _same_origin(stretches, rate):
        running: list[Stretch] = []
        for stretch in sorted(group, key=lambda each: each.start):
            running = [each for each in running if each.end > stretch.start]
            for other in running:
                if other.owner != stretch.owner and {other.side, stretch.side} != {0, 1}:
                    yield other, stretch
            running.append(stretch)


def _alike(stretches: list[Stretch], likeness: Likeness, share: float = 1) -> Iterator[Pair]:
    """Pairs that cover the same time in twin tracks. The one that stands first in `stretches` comes first."""
    by_track: dict[Track, list[Stretch]] = {}
    for stretch in stretches:
        if stretch.track:
            by_track.setdefault(stretch.track, []).append(stretch)
    owners = [
        group[0].owner if len({each.owner for each in group}) == 1 else track for track, group in by_track.items()
    ]
    speakers = [person_of(group[0].utterance) for group in by_track.values()]
    for twins in find_twins(list(by_track), owners, speakers, likeness, share):
        for first, second in combinations(twins, 2):
            for one, other in product(by_track[first], by_track[second]):
                if one.owner != other.owner and one.overlaps(other):
                    yield one, other


def find_overlaps(stretches: list[Stretch], rate: int) -> Iterator[Pair]:
    """Pairs, of different owners, that share samples, in any encoding. The two sides of a call share none."""
    identical = dict.fromkeys(find_identical(stretches, rate))
    yield from identical
    yield from (pair for pair in _alike(stretches, is_copy) if pair not in identical and pair[::-1] not in identical)


def find_simultaneous(stretches: list[Stretch]) -> Iterator[Pair]:
    """Pairs, of different owners and tracks, that hold one take: through two microphones, or as a copy."""
    return _alike(stretches, is_same_take)


def find_second_microphones(stretches: list[Stretch]) -> Iterator[Pair]:
    """As `find_simultaneous`, within each speaker. The likeliest pairs of every speaker are heard."""
    speakers: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        speakers.setdefault(stretch.utterance.speaker, []).append(stretch)
    share = max(THOROUGH_SPEAKERS / max(len(speakers), THOROUGH_SPEAKERS), LEAST_SHARE)
    for own in speakers.values():
        yield from _alike(own, is_same_take, share)
