"""Whether a tree's top folders are speakers, and the other ways in which it could be read.

A wrong guess pairs two people in target trials, so a tree that leaves doubt is refused.
"""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from path_pattern import PathPattern
from srekit.errors import SrekitError, some

FEWEST_SPEAKERS = 4  # two to train on, and two to evaluate
MOST_GROUPS = 20  # a corpus has few subsets or dialects, and many speakers
LOPSIDED = 10  # times as many sub-folders in each top folder as there are top folders
SUBSET = re.compile(r"(train(ing)?|dev|test|eval|valid(ation)?|enroll?|(fe)?male)(?![a-z])", re.IGNORECASE)
SESSION = re.compile(
    r"(sess(ion)?|day|week|visit|call|meeting|interview|video|episode|chapter|rec(ording)?)(?![a-z])"
    r"|[a-z]+day\b|(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](19|20)\d\d",
    re.IGNORECASE,
)
COUNTER = re.compile(r"(take|part|seg(ment)?|chunk|clip|utt(erance)?|rec|audio|file|sample|track)?[-_ \d]*", re.I)

Place = tuple[str, ...]  # a file's folders from the root down, and its name


class Reading(NamedTuple):
    pattern: str
    speakers: list[str]


def _stem(place: Place) -> str:
    return place[-1].partition(".")[0]


def _most(flags: Sequence[bool]) -> bool:
    return 2 * sum(flags) > len(flags)


def _people_in_sub_folders(places: Sequence[Place], tops: int) -> str | None:
    """What suggests that top/sub/file is group/speaker/file, and not speaker/session/file."""
    folders = {place[:2] for place in places}
    if len(folders) <= tops or _most([bool(SESSION.match(sub)) or sub.startswith(top) for top, sub in folders]):
        return None
    if len({sub for _, sub in folders}) < 0.9 * len(folders):  # a person is in one group, but sessions share names
        return None
    if _most([len(sub) > 2 and sub in name and top not in name for top, sub, name in places]):
        return "files are named after their sub-folder and not the top folder, as they are after a speaker"
    if tops > MOST_GROUPS:
        return None
    stems = Counter(stem for _, stem in {(place[:2], _stem(place)) for place in places})
    prompts = sorted(stem for stem, count in stems.items() if 2 * count > len(folders) and not COUNTER.fullmatch(stem))
    if len(prompts) > 1:
        return f"the same file names ({some(prompts)}) recur in the sub-folders, as prompts do across speakers"
    if len(folders) > LOPSIDED * tops**2:
        return f"{tops} top folders hold {len(folders):,} sub-folders, as a few groups hold many speakers"
    return None


def find_doubt(places: Sequence[Place], fewest: int = FEWEST_SPEAKERS) -> str | None:
    """Why the tree may not be speaker/file or speaker/session/file."""
    if _most([len(place) == 1 for place in places]):
        return "the files are not in speakers' folders"
    tops: dict[str, list[Place]] = {}
    for place in places:
        if len(place) > 1:
            tops.setdefault(place[0], []).append(place)
    for top, within in tops.items():
        if _most([len(place) > 3 for place in within]):
            return f"the files in {top} lie deeper than speaker/session/file"
    if len(tops) < fewest:
        return f"it has {len(tops)} folder(s) with audio ({some(list(tops))}), and {fewest} speakers are needed"
    if _most([bool(SUBSET.match(top) or SESSION.match(top)) for top in tops]):
        return f"the top folders ({some(list(tops))}) are named like subsets or sessions"
    nested = [place for place in places if len(place) == 3]
    return _people_in_sub_folders(nested, len({place[0] for place in nested}))


def _patterns(places: Sequence[Place]) -> Iterator[str]:
    """One for each level of folders and, in a shallow tree, for each word of the file names. Likelier ones lead."""
    depth = Counter(len(place) - 1 for place in places).most_common(1)[0][0]
    if depth > 2:
        yield "**/{speaker}/{session}/*"
    if depth > 1:
        yield "**/{speaker}/*"
    for levels_below_session in range(1, depth - 2):
        yield "**/{speaker}/{session}/" + "*/" * levels_below_session + "*"
    if depth == 2 and SESSION.match(places[0][0]):
        yield "{session}/{speaker}/*"
    if depth:
        yield "{speaker}/{session}/**" if depth > 1 else "{speaker}/**"
    if depth < 2:
        marks = Counter(tuple(re.findall("[-_ ]", _stem(place))) for place in places).most_common(1)[0][0]
        before = ""
        for mark in marks:
            yield f"{before}{{speaker}}{mark}*"
            before += f"*{mark}"
        yield f"{before}{{speaker}}"


def find_readings(places: Sequence[Place]) -> list[Reading]:
    """The patterns that give several speakers, with more than a file each."""
    paths = ["/".join(place) for place in places]
    readings = []
    for text in _patterns(places):
        pattern = PathPattern(text)
        speakers = {labels["speaker"] for labels in map(pattern.labels, paths) if labels}
        if 1 < len(speakers) < len(paths):
            readings.append(Reading(text, sorted(speakers)))
    return readings


def _corpus_folders(root: Path, places: Sequence[Place]) -> list[str]:
    """The highest folders below the root whose own shape leaves no doubt."""
    below: dict[str, list[Place]] = {}
    for place in places:
        if len(place) > 2:
            below.setdefault(place[0], []).append(place[1:])
    folders = []
    for name, within in below.items():
        folders += _corpus_folders(root / name, within) if find_doubt(within) else [str(root / name)]
    return folders


def choose_pattern(root: Path, places: Sequence[Place], named: frozenset[str], fewest: int) -> PathPattern | None:
    """None if the top folders are the speakers. Names that trial lists give to speakers settle a doubt."""
    doubt = find_doubt(places, fewest)
    if not doubt:
        return None
    readings = find_readings(places)
    for reading in readings:
        if named and 2 * len(named.intersection(reading.speakers)) >= len(named):
            return PathPattern(reading.pattern)
    lines = [f"{root}: cannot tell who the speakers are: {doubt}; say where {'/'.join(places[0])} names its speaker"]
    for pattern, speakers in readings:
        lines.append(f"--pattern {shlex.quote(pattern)} gives {len(speakers):,} speakers: {some(speakers)}")
    if folders := _corpus_folders(root, places):
        lines.append(f"or give the folder that holds the speakers' folders, such as {some(folders)}")
    if not any("{session}" in reading.pattern for reading in readings):
        lines.append("a pattern can name the session too, as --pattern '{speaker}_{session}_*' does")
    raise SrekitError("\n  ".join(lines))
