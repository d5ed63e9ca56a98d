"""Finding utterances that share audio, under whatever names they stand."""

import hashlib
import math
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from srekit.data.datadir import Utterance
from srekit.errors import SrekitError
from srekit.io.audio import Header, read_audio
from srekit.io.audio_source import audio_file, parse_archived, parse_sph2pipe
from srekit.io.checksum import file_digest

GLANCE_BYTES = 4096


@dataclass(frozen=True, slots=True)
class Stretch:
    """Where an utterance's samples come from."""

    utterance: Utterance
    owner: str  # stretches of one owner are not compared
    origin: Path | str  # a file, or a command
    side: int | None  # None: the only channel, which serves as either side
    start: float
    end: float


def stretch_of(utterance: Utterance, owner: str, header: Header | None) -> Stretch:
    """`header` is that of the utterance's file, if it has one."""
    file, side, limits = audio_file(utterance.audio), utterance.side, (0.0, -1.0)
    if call := parse_sph2pipe(utterance.audio):
        side, limits = side if call.side is None else call.side, call.span or limits
    if header and header.channels == 1:
        side = None
    elif side is None or utterance.embedded:  # a later command picks the side, or it is one entry of an ark
        file = None
    start, end = utterance.span or (0, -1)
    ends = (math.inf if end < 0 else limits[0] + end, math.inf if limits[1] < 0 else limits[1])
    origin = file or " ".join(utterance.audio.removesuffix("|").split())
    if archived := parse_archived(utterance.audio):
        origin = f"{archived[0].resolve()}:{archived[1]}"
    return Stretch(utterance, owner, origin, side, limits[0] + start, min(ends))


def _glance(path: Path) -> bytes:
    with path.open("rb") as file:
        places = (0, path.stat().st_size // 2)  # files often begin alike, with a header and silence
        return hashlib.sha256(b"".join(os.pread(file.fileno(), GLANCE_BYTES, place) for place in places)).digest()


def _is_silent(path: Path, rate: int) -> bool:
    try:
        return not any(read_audio(str(path), rate, side).any() for side in (0, 1))
    except SrekitError:
        return False


def _contested(stretches: Iterable[Stretch], trait: Callable[..., Hashable]) -> Iterator[list[Stretch]]:
    """The groups whose origins agree in a trait, and that have more than one owner."""
    groups: dict[Hashable, list[Stretch]] = {}
    trait = cache(trait)
    for stretch in stretches:
        groups.setdefault(trait(stretch.origin), []).append(stretch)
    return (group for group in groups.values() if len({stretch.owner for stretch in group}) > 1)


def _same_origin(stretches: list[Stretch], rate: int) -> Iterator[list[Stretch]]:
    """Groups with one command, one file or copies of it. Only files that are alike at a glance are read whole."""
    yield from _contested((each for each in stretches if isinstance(each.origin, str)), str)
    files = (each for each in stretches if isinstance(each.origin, Path))
    for sized in _contested(files, lambda path: path.stat().st_size):
        for alike in _contested(sized, _glance):
            if len({Path(origin).resolve() for origin in {each.origin for each in alike}}) == 1:
                yield alike
                continue
            for copies in _contested(alike, file_digest):
                # Two recordings of digital silence are equal without being copies.
                yield from _contested(copies, Path.resolve) if _is_silent(Path(copies[0].origin), rate) else [copies]


def find_overlaps(stretches: list[Stretch], rate: int) -> Iterator[tuple[Stretch, Stretch]]:
    """Pairs, of different owners, that share samples. The two sides of a call share none."""
    for group in _same_origin(stretches, rate):
        running: list[Stretch] = []
        for stretch in sorted(group, key=lambda each: each.start):
            running = [each for each in running if each.end > stretch.start]
            for other in running:
                if other.owner != stretch.owner and {other.side, stretch.side} != {0, 1}:
                    yield other, stretch
            running.append(stretch)
