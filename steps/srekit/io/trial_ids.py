"""Matching the ids of a score file to those of its key, where the two spell them differently."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from unicodedata import normalize

import numpy as np

from srekit.arrays import Ints
from srekit.io.containers import without_audio_suffix

Sides = Mapping[str, tuple[str, str]]  # test → its segment and side, where a file has a side column


def name_with_side(segment: str, side: str) -> str:
    return f"{without_audio_suffix(segment)}-{side}" if side else segment


def _spellings(names: Sequence[str], sides: Sides, left: Iterable[int], way: str) -> dict[str, int]:
    """Spell the names that are `left` in one way, and leave out any spelling that two of them then share."""
    numbers = defaultdict(list)
    for number in left:
        name = names[number]
        if way != "exact":
            segment, side = sides.get(name, (name, ""))
            name = (
                name_with_side(segment, side) if way == "with side" else normalize("NFC", without_audio_suffix(segment))
            )
        numbers[name].append(number)
    return {spelling: found[0] for spelling, found in numbers.items() if len(found) == 1}


def match_ids(given: Sequence[str], wanted: Sequence[str], given_sides: Sides, wanted_sides: Sides) -> Ints:
    """Find each given id's position among the wanted ones, or -1. A spelling that fits two ids matches neither."""
    positions = np.full(len(given), -1, np.int32)
    for way in ["with side"] if given_sides and wanted_sides else ["exact", "with side", "bare"]:
        sought = _spellings(wanted, wanted_sides, set(range(len(wanted))).difference(positions.tolist()), way)
        for spelling, number in _spellings(given, given_sides, np.flatnonzero(positions < 0).tolist(), way).items():
            positions[number] = sought.get(spelling, -1)
    return positions
