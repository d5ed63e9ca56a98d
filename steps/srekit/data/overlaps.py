"""Finding utterances that overlap in one recording, from the lists and the files' bytes. Nothing is decoded or run."""

import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from srekit.data.datadir import DataDir, Utterance
from srekit.io.audio import Header
from srekit.io.audio_source import audio_file, files_of, parse_archived, parse_sph2pipe
from srekit.io.pipes import is_pipe

SAMPLE_BYTES = 1024


class Segment(NamedTuple):
    """This is where an utterance's samples come from."""

    origin: Hashable  # a file, an entry of an ark, a command, or the values of an embedding
    side: int | None  # None is the only channel, which serves as either side
    start: float
    end: float
    inputs: list[Hashable]  # the origins that a command is made from


def _identity(path: str) -> Hashable:
    """Links and copies of a file share this. Two recordings of silence are equal without being copies."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  a Path takes as long to make
        status = os.fstat(file.fileno())
        # Files often begin alike, with a header and silence, and a cover picture may fill their middle.
        middle, late = (os.pread(file.fileno(), SAMPLE_BYTES, status.st_size * tenths // 10) for tenths in (5, 9))
    if middle[:16] in middle[1:] and late[:16] in late[1:]:  # they repeat themselves, as silence and tones do
        return status.st_dev, status.st_ino
    return status.st_size, hash(middle + late)


def side_of(utterance: Utterance) -> int | None:
    call = parse_sph2pipe(utterance.audio)
    return call.side if call and call.side is not None else utterance.side


def locate_segments(data: DataDir, headers: Mapping[str, Header | None]) -> dict[str, Segment]:
    """`headers` has the utterances to locate, each with the header of its file if it has one."""
    identity = cache(_identity)
    segments = {}
    for key, header in headers.items():
        utterance = data[key]
        side = None if header and header.channels == 1 else side_of(utterance)
        start, end = utterance.span or (0, -1)
        end = math.inf if end < 0 else end
        origin: Hashable
        inputs: list[Hashable] = []
        if archived := parse_archived(utterance.audio):
            origin = os.path.realpath(archived[0]), archived[1]
        elif header and (side is not None or header.channels == 1):  # or else a later command picks the side
            origin = identity(audio_file(utterance.audio) or "")
            if (call := parse_sph2pipe(utterance.audio)) and call.span:
                offset, limit = call.span
                start += offset
                end = min(end + offset, math.inf if limit < 0 else limit)
        elif is_pipe(utterance.audio):
            stages = tuple(" ".join(stage.split()) for stage in utterance.audio.split("|")[:-1])
            origin = stages
            inputs += [stages[:count] for count in range(1, len(stages))]
            inputs += [identity(file) for file in files_of(utterance.audio) if not utterance.embedded]
        else:
            origin = utterance.audio
        if header and end > header.seconds - 0.01:
            end = math.inf
        segments[key] = Segment(origin, side, start, end, inputs)
    return segments


def _made_from(commands: Mapping[str, Segment], others: Mapping[str, Segment]) -> Iterator[tuple[str, str]]:
    """Whatever a command takes from audio of one channel, it shares with an utterance that is all of that audio."""
    whole = defaultdict(list)
    for key, segment in others.items():
        if (segment.side, segment.start, segment.end) == (None, 0, math.inf):
            whole[segment.origin].append(key)
    for key, segment in commands.items():
        yield from ((key, other) for origin in segment.inputs for other in whole.get(origin, ()))


def find_overlaps(ours: Mapping[str, Segment], theirs: Mapping[str, Segment]) -> list[tuple[str, str]]:
    """Return the pairs, one of ours and one of theirs, that share samples. The two sides of a call share none."""
    pairs = [*_made_from(ours, theirs), *(pair[::-1] for pair in _made_from(theirs, ours))]
    listed = [(segment, key, table) for table, part in enumerate([ours, theirs]) for key, segment in part.items()]
    # For each table and origin, these are the segments that have begun and not yet ended.
    running: dict[tuple[int, Hashable], list[tuple[Segment, str]]] = defaultdict(list)
    for segment, key, table in sorted(listed, key=lambda row: row[0].start):
        if others := running.get((1 - table, segment.origin)):
            others[:] = [row for row in others if row[0].end > segment.start]
            for other, name in others:
                if {segment.side, other.side} != {0, 1}:
                    pairs.append((name, key) if table else (key, name))
        running[table, segment.origin].append((segment, key))
    return pairs
