"""Finding shared audio behind commands, whose text tells which files they read but not what they take from them."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import combinations, islice, product

import numpy as np
import soxr

from srekit.arrays import Floats
from srekit.data.same_audio import Pair, Stretch
from srekit.errors import SrekitError
from srekit.frontend.likeness import RATE, common_take, is_silent
from srekit.io.audio import read_audio, read_header
from srekit.io.audio_source import files_of
from srekit.io.pipes import is_pipe

PAIRS_OF_A_FILE = 100  # a noise file may stand in thousands of commands
PATIENCE = 30  # pairs that are run in a row without sharing audio
SLACK = 0.01  # seconds
MOST_SPEED_CHANGE = 1.3


def _is_command(stretch: Stretch) -> bool:
    return stretch.mark is None and is_pipe(stretch.utterance.audio) and not stretch.utterance.embedded


def _is_whole_file(stretch: Stretch) -> bool:
    if not stretch.track or stretch.mark is None:
        return False
    return stretch.side is None and stretch.start == 0 and stretch.end >= stretch.track.seconds - SLACK


def pairs_on_one_file(stretches: list[Stretch]) -> Iterator[Pair]:
    """A command and another owner's stretch that read one file.

    Files that are someone's only source come first, and rare ones before common: the others are mostly noises.
    """
    if not any(map(_is_command, stretches)):
        return
    files = cache(files_of)
    readers: dict[tuple[int, int], list[Stretch]] = {}
    for stretch in stretches:
        if _is_command(stretch) or stretch.mark is not None:
            for status in map(os.stat, files(stretch.utterance.audio)):
                readers.setdefault((status.st_dev, status.st_ino), []).append(stretch)

    def rank(group: list[Stretch]) -> tuple[bool, int, int]:
        return not any(map(_is_whole_file, group)), min(len(files(each.utterance.audio)) for each in group), len(group)

    for group in sorted((group for group in readers.values() if len(group) > 1), key=rank):
        by_owner: dict[str, list[Stretch]] = {}
        for stretch in group:
            by_owner.setdefault(stretch.owner, []).append(stretch)
        for ours, theirs in combinations(by_owner.values(), 2):
            for one, other in islice(product(ours, theirs), PAIRS_OF_A_FILE):
                if one.origin != other.origin and (_is_command(one) or _is_command(other)):
                    yield one, other


def _passes_whole_file(stretch: Stretch, samples: Floats) -> bool:
    """Whether it reads one file of one channel, and gives out all of it."""
    files = files_of(stretch.utterance.audio)
    if len(files) != 1 or stretch.utterance.span:
        return False
    header = read_header(files[0], 0, 0)
    return header.channels == 1 and abs(header.seconds - len(samples) / RATE) < SLACK


def _has_own_source(stretch: Stretch, samples: Floats, other: Stretch) -> bool:
    """Whether its sound comes from a file that `other` does not read. The file that they share is then a noise."""
    for file in set(files_of(stretch.utterance.audio)) - set(files_of(other.utterance.audio)):
        with suppress(SrekitError):  # a command may name files that are not audio
            if common_take(samples, read_audio(file, RATE, 0), None) is not None:
                return True
    return False


def _span(stretch: Stretch, samples: Floats) -> Floats:
    start, end = stretch.utterance.span or (0, -1)
    return np.array([start, min(len(samples) / RATE, math.inf if end < 0 else end)])


def _outputs_overlap(one: Stretch, ours: Floats, other: Stretch, theirs: Floats) -> bool:
    if is_silent(ours) or is_silent(theirs):
        return False
    if _passes_whole_file(one, ours) or _passes_whole_file(other, theirs):
        return True
    speed, delay = 1.0, common_take(ours, theirs, None)
    if delay is None and 1 / MOST_SPEED_CHANGE < len(ours) / len(theirs) < MOST_SPEED_CHANGE:
        speed = len(ours) / len(theirs)
        delay = common_take(ours, soxr.resample(theirs, len(theirs), len(ours)))
    if delay is None or (_has_own_source(one, ours, other) and _has_own_source(other, theirs, one)):
        return False
    starts, ends = np.column_stack([_span(one, ours), _span(other, theirs) * speed + delay / RATE])
    return bool(ends.min() - starts.max() > SLACK)


def sharing_audio(pairs: Iterable[Pair]) -> Iterator[Pair]:
    """Those of `pairs_on_one_file` that share audio. Commands are run only where their text leaves that open."""
    hear = lru_cache(8)(read_audio)
    fruitless = 0
    for pair in pairs:
        one, other = pair
        try:
            shared = _is_whole_file(one) or _is_whole_file(other)
            if not shared:
                ours, theirs = (hear(each.utterance.audio, RATE, each.utterance.side) for each in pair)
                shared = _outputs_overlap(one, ours, other, theirs)
        except (SrekitError, OSError):  # stage 1 reports a command that fails
            shared = False
        fruitless = 0 if shared else fruitless + 1
        if shared:
            yield pair
        elif fruitless == PATIENCE:
            return
