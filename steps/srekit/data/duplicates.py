"""Finding utterances that hold the same audio: by their places in the files, or by the fingerprints of their samples.

Both searches take two tables by utterance, and return the pairs that they find, one of ours and one of theirs.
"""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import WHOLE, DataDir, Utterance, grouped
from srekit.errors import SrekitError, explain
from srekit.frontend.fingerprint import fingerprint, unpack
from srekit.io.audio import Header, cut_span, read_audio
from srekit.io.audio_source import files_of, parse_source

SAMPLE_BYTES = 1024
LEAST_SIMILARITY = 0.3  # that of unrelated recordings has a standard deviation of 1/32
OUR_BLOCK = 8192
THEIR_BLOCK = 1024
THREADS = 4  # each holds a decoded recording

Pairs = list[tuple[str, str]]


class Segment(NamedTuple):
    """This is where an utterance's samples come from."""

    origin: Hashable  # a file, an entry of an ark, a command, or the values of an embedding
    side: int | None = None  # None is the only channel, which serves as either side
    start: float = 0
    end: float = math.inf
    inputs: tuple[Hashable, ...] = ()  # the origins that a command is made from


def file_identity(path: str, offset: int | None = None) -> Hashable:
    """Links and copies of a file, or of an entry of an ark, share this.

    Two recordings of silence are equal without being copies.
    """
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  a Path takes as long to make
        status = os.fstat(file.fileno())
        # Files often begin alike, with a header and silence, and a cover picture may fill their middle.
        middle, late = (os.pread(file.fileno(), SAMPLE_BYTES, status.st_size * tenths // 10) for tenths in (5, 9))
    if middle[:64] in middle[1:] and late[:64] in late[1:]:  # they repeat themselves, as silence and tones do
        return status.st_dev, status.st_ino, offset
    return status.st_size, hash(middle + late), offset


def locate_segment(utterance: Utterance, header: Header | None, identify: Callable[..., Hashable]) -> Segment:
    """This takes the `header` of the utterance's file, if it has one, and a cache of `file_identity`."""
    source = parse_source(utterance.audio)
    is_mono = header and header.channels == 1
    side = None if is_mono else source.side_or(utterance.side)
    start, end = utterance.span or WHOLE
    if end < 0 or (header and end > header.seconds - 0.01):
        end = math.inf
    if is_mono or (header and side is not None):  # or else a command picks the side
        offset, limit = source.span or WHOLE
        end = min(end + offset, math.inf if limit < 0 else limit)
        return Segment(identify(source.file, source.offset), side, start + offset, end)
    stages = tuple(" ".join(stage.split()) for stage in utterance.audio.split("|")[:-1])
    earlier = (stages[:count] for count in range(1, len(stages)))
    return Segment(stages, side, start, end, (*earlier, *map(identify, files_of(utterance.audio))))


def _made_from(commands: Mapping[str, Segment], others: Mapping[str, Segment]) -> Iterator[tuple[str, str]]:
    """Whatever a command takes from audio of one channel, it shares with an utterance that is all of that audio."""
    keys = grouped(others, lambda key: others[key][:4])
    for key, segment in commands.items():
        yield from ((key, other) for origin in segment.inputs for other in keys.get(Segment(origin)[:4], ()))


def find_overlaps(ours: Mapping[str, Segment], theirs: Mapping[str, Segment]) -> Pairs:
    """Find those that share samples. The two sides of a call share none."""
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


def find_duplicates(ours: Mapping[str, Floats], theirs: Mapping[str, Floats], reach: int | None = None) -> Pairs:
    """Find copies of one recording, and its parallel recordings.

    With a `reach`, the two are one table, and an entry is sure to be compared only with so many that follow it.
    """
    our_keys = list(ours)
    their_keys = list(theirs)
    our_values = np.array(list(ours.values()))  # (N, 64)
    their_values = np.array(list(theirs.values()))
    pairs = []
    for top in range(0, len(ours), OUR_BLOCK):
        vectors = unpack(our_values[top : top + OUR_BLOCK])
        places = range(len(theirs))
        for left in (places[top : top + OUR_BLOCK + reach] if reach else places)[::THEIR_BLOCK]:
            alike = vectors @ unpack(their_values[left : left + THEIR_BLOCK]).T > LEAST_SIMILARITY
            pairs += [(our_keys[top + row], their_keys[left + column]) for row, column in np.argwhere(alike)]
    return sorted(pairs)


def are_two_sides(one: Utterance | None, other: Utterance | None) -> bool:
    """The sides of a call are different speakers' audio, however strong the echo between them."""
    if not (one and other):
        return False
    first, second = parse_source(one.audio), parse_source(other.audio)
    is_one_call = first[:2] == second[:2] if first.file else first == second  # by the file and offset, or the command
    return is_one_call and {first.side_or(one.side), second.side_or(other.side)} == {0, 1}


def read_fingerprints(data: DataDir, rate: int) -> tuple[dict[str, Floats], dict[str, str]]:
    """Decode the audio, as stage 1 would. Return the fingerprints, and the fault of each recording that has none."""
    fingerprints = {}
    faults = {}

    def decode(utterances: list[Utterance]) -> None:
        try:
            samples = read_audio(utterances[0].audio, rate, utterances[0].side)
        except (SrekitError, OSError) as error:
            faults.update({utterance.recording: explain(error) for utterance in utterances})
        else:
            for utterance in utterances:
                fingerprints[utterance.id] = fingerprint(cut_span(samples, rate, utterance.span), rate)

    recordings = grouped(
        (entry for entry in data.values() if not entry.embedded), lambda entry: (entry.audio, entry.side)
    )
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(decode, recordings.values()))
    return dict(sorted(fingerprints.items())), faults
