"""Matching the ids of a score file to those of its key, where the two spell them differently."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from srekit.arrays import Ints
from srekit.io.containers import without_audio_suffix

Sides = Mapping[str, tuple[str, str]]  # test → its segment and side, where a file has a side column


def name_with_side(segment: str, side: str) -> str:
    return f"{without_audio_suffix(segment)}-{side}" if side else segment


def _unique(spellings: Mapping[int, str]) -> dict[str, int]:
    counts = Counter(spellings.values())
    return {spelling: number for number, spelling in spellings.items() if counts[spelling] == 1}


def match_ids(given: Sequence[str], wanted: Sequence[str], given_sides: Sides, wanted_sides: Sides) -> Ints:
    """For each given id, its position among the wanted ones, or -1. A spelling that fits two ids matches neither."""

    def exact(name: str, sides: Sides) -> str:
        return name

    def with_side(name: str, sides: Sides) -> str:
        return name_with_side(*sides[name]) if name in sides else name

    def bare(name: str, sides: Sides) -> str:
        return without_audio_suffix(sides[name][0] if name in sides else name)

    positions = np.full(len(given), -1, np.int32)
    left_given, left_wanted = dict(enumerate(given)), dict(enumerate(wanted))
    for spell in [with_side] if given_sides and wanted_sides else [exact, with_side, bare]:
        if not left_wanted:
            break
        offered = _unique({number: spell(name, given_sides) for number, name in left_given.items()})
        sought = _unique({number: spell(name, wanted_sides) for number, name in left_wanted.items()})
        for spelling in offered.keys() & sought.keys():
            positions[offered[spelling]] = sought[spelling]
            del left_given[offered[spelling]], left_wanted[sought[spelling]]
    return positions
