"""Finding tracks that hold one take, while decoding few of them.

Twins are equally long, so the headers tell which pairs are worth hearing. Each clue gives a queue of such pairs, the
likeliest first. A queue is followed for as long as it turns up twins, and dropped after a fixed effort that finds none.
"""

from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.errors import SrekitError
from srekit.frontend.likeness import LEAST_RESEMBLANCE, RATE, fingerprint, is_silent, middle
from srekit.io.audio import read_audio

EXACT, PADDED = 0.002, 0.3  # seconds by which twins differ: in one format, and after an encoder's padding
PATIENCE = 400  # effort, in units of about a millisecond: that of hearing one short WAV
MOST_EFFORT = 20  # counted for one track, so that some are heard however long they are
CROWD, CROWDED_EFFORT = 100, 10  # a length that so many tracks share is a poor clue, and uses up patience sooner
LOSSLESS = ("wav", "sph", "flac", "ark")

Likeness = Callable[[Floats, Floats], bool]
Tag = TypeVar("Tag")


class Track(NamedTuple):
    """One channel of a recording."""

    source: str  # a file, or an entry of an ark
    side: int | None
    seconds: float

    @property
    def name(self) -> str:
        return self.source.rpartition("/")[2]

    @property
    def format(self) -> str:
        return self.name.rpartition(".")[2].partition(":")[0].lower()

    @property
    def effort(self) -> float:
        return min(1 + self.seconds / (30 if self.format in LOSSLESS else 1.5), MOST_EFFORT)


class Listener:
    """Compares some of the `tracks`, and counts the effort since it last found twins.

    Until it finds any, it spends only a `share` of the usual patience.
    """

    def __init__(self, likeness: Likeness, tracks: Iterable[Track], share: float = 1) -> None:
        self._likeness = likeness
        self._lengths = sorted(track.seconds for track in tracks)
        self._patience = PATIENCE * share
        self._effort = 0.0
        self._hear = lru_cache(PATIENCE)(self._decode)

    def _decode(self, track: Track) -> tuple[Floats, Floats] | None:
        """An excerpt and its fingerprint. Silence has none, nor has damaged audio, which stage 1 reports."""
        crowd = bisect(self._lengths, track.seconds + EXACT) - bisect(self._lengths, track.seconds - EXACT)
        self._effort += max(track.effort, CROWDED_EFFORT) if crowd > CROWD else track.effort
        with suppress(SrekitError, OSError):
            if not is_silent(excerpt := middle(read_audio(track.source, RATE, track.side))):
                return excerpt, fingerprint(excerpt)
        return None

    def _are_twins(self, one: Track, other: Track) -> bool:
        ours, theirs = self._hear(one), self._hear(other)
        self._effort += 0.003
        if not (ours and theirs and ours[1] @ theirs[1] > LEAST_RESEMBLANCE):
            return False
        self._effort += 1
        return self._likeness(ours[0], theirs[0])

    def twins_among(self, queue: Iterable[tuple[Track, Track, Tag]]) -> Iterator[Tag]:
        """The tags of the pairs that are twins."""
        self._effort = 0.0
        for one, other, tag in queue:
            if self._are_twins(one, other):
                self._effort, self._patience = 0.0, PATIENCE
                yield tag
            elif self._effort > self._patience:
                return


def number(labels: Iterable[Hashable]) -> Ints:
    """Equal labels get equal numbers."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)


def crowding(seconds: Floats, tolerance: float) -> Ints:
    """How many are as long as each. The rarer a length, the less likely it is shared by chance."""
    ordered = np.sort(seconds)
    return np.searchsorted(ordered, seconds + tolerance, "right") - np.searchsorted(ordered, seconds - tolerance)


def _equally_long(
    seconds: Floats, tolerance: float, same: Ints, different: Sequence[Ints], names: Ints
) -> Iterator[tuple[int, int]]:
    """Pairs with one label in `same` and two in each of `different`. Neighbours by length, then name, come first."""
    if not all(labels.any() for labels in different):
        return
    order, crowds = np.lexsort((names, seconds, same)), crowding(seconds, tolerance)
    places = np.arange(len(order))
    for distance in range(1, PATIENCE):
        places = places[places + distance < len(order)]
        first, second = order[places], order[places + distance]
        wanted = (same[first] == same[second]) & (seconds[second] - seconds[first] <= tolerance)
        places = places[wanted]
        if not len(places):
            return
        for labels in different:
            wanted &= labels[first] != labels[second]
        first, second = first[wanted], second[wanted]
        rank = np.lexsort((seconds[second] - seconds[first], crowds[first]))
        yield from zip(first[rank].tolist(), second[rank].tolist(), strict=True)


def find_twins(
    tracks: Sequence[Track], owners: Iterable[Hashable], speakers: Iterable[str], likeness: Likeness, share: float
) -> list[list[Track]]:
    """Groups of tracks that are alike, each in the order given. Tracks of one owner are not compared.

    `share` is the `Listener`'s.
    """
    seconds = np.array([track.seconds for track in tracks])
    names = [track.name for track in tracks]
    alphabetical = np.argsort(np.array(sorted(range(len(names)), key=names.__getitem__)))
    owner, formats = number(owners), number(track.format for track in tracks)
    stems, speaker = number(name.partition(".")[0] for name in names), number(speakers)
    clues = [stems, speaker, np.zeros_like(speaker)] if speaker.any() else [stems, speaker]

    listener = Listener(likeness, tracks, share)
    groups: dict[int, list[int]] = {}  # each twin → its group
    for same in clues:
        for tolerance, different in ((PADDED, [owner, formats]), (EXACT, [owner])):
            pairs = _equally_long(seconds, tolerance, same, different, alphabetical)
            queue = ((tracks[i], tracks[j], (i, j)) for i, j in pairs if j not in groups.get(i, ()))
            for one, other in listener.twins_among(queue):
                joined = sorted(groups.get(one, [one]) + groups.get(other, [other]))
                groups |= dict.fromkeys(joined, joined)
    return [[tracks[each] for each in group] for first, group in sorted(groups.items()) if first == group[0]]
