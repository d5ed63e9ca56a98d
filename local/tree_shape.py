"""Who the speakers of a tree are. A wrong guess pairs two people in target trials, so where in doubt we ask."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from own_corpus import as_id
from path_pattern import PathPattern
from srekit.errors import SrekitError, some

# Names that say what a folder is.
SUBSET = r"(train(ing)?|dev|test|eval|valid(ation)?|enroll?|(fe)?male)(?![a-z])"
SPEAKER = r"(id|spk|speaker|person|subject|participant)[-_ ]?\d"
SESSION = (
    r"(sess(ion)?|(mon|tues|wednes|thurs|fri|satur|sun)?day|week|visit|call|meeting|interview|video|episode|chapter"
    r"|rec(ording)?)(?![a-z])|(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
)
# Paths that say that they are speaker/session/file: by either name, as VoxCeleb's do, or as LibriSpeech's do.
SPEAKER_FIRST = rf"(\d+)/(\d+)/\1-\2-\d|{SPEAKER}|[^/]+/({SESSION})"

Place = tuple[str, ...]  # a file's folders from the root down, and its name


def _most(pattern: str, names: Sequence[str]) -> bool:
    return 2 * sum(bool(re.match(pattern, name, re.IGNORECASE)) for name in names) > len(names)


def _find_doubt(places: Sequence[Place], fewest: int) -> str | None:
    """Say why the tree may not be speaker/file or speaker/session/file."""
    tops: dict[str, list[str]] = {}
    for top, *below in places:
        tops.setdefault(top if below else "", []).append("/".join(below))
    if 2 * len(tops.pop("", ())) > len(places):
        return "the files are not in speakers' folders"
    for top, paths in tops.items():
        if _most(".*/.*/", paths):
            return f"the files in {top} lie deeper than speaker/session/file"
    if len(tops) < fewest:
        return f"it has {len(tops)} folder(s) with audio ({some(list(tops))}), and {fewest} speakers are needed"
    if _most(f"{SUBSET}|{SESSION}", list(tops)):
        return f"the top folders ({some(list(tops))}) are named like subsets or sessions"
    folders = {place[:2]: "/".join(place) for place in places if len(place) == 3}
    subs = [sub for _, sub in folders]
    recur = 2 * len(set(subs)) <= len(subs) and not _most(SPEAKER, subs)  # as sessions' names do, and people's not
    if len(folders) > len(tops) and not recur and not _most(SPEAKER_FIRST, list(folders.values())):
        return f"the sub-folders ({some(subs)}) could be sessions of a speaker, or speakers of a group"
    return None


def _patterns(places: Sequence[Place]) -> Iterator[str]:
    """One for each level of folders and, in a shallow tree, for each word of the file names. Likelier ones lead."""
    depth = Counter(len(place) - 1 for place in places).most_common(1)[0][0]
    if depth > 2:
        yield "**/{speaker}/{session}/*"
    if depth > 1:
        yield "**/{speaker}/*"
    for levels_below_session in range(1, depth - 2):
        yield "**/{speaker}/{session}/" + "*/" * levels_below_session + "*"
    if depth == 2 and re.match(SESSION, places[0][0], re.IGNORECASE):
        yield "{session}/{speaker}/*"
    if depth:
        yield "{speaker}/{session}/**" if depth > 1 else "{speaker}/**"
    if depth < 2:
        marks = Counter(tuple(re.findall("[-_ ]", Path(place[-1]).stem)) for place in places).most_common(1)[0][0]
        before = ""
        for mark in marks:
            yield f"{before}{{speaker}}{mark}*"
            before += f"*{mark}"
        yield f"{before}{{speaker}}"


def choose_pattern(root: Path, places: Sequence[Place], named: frozenset[str], fewest: int) -> PathPattern | None:
    """Return None if the top folders are the speakers. The names in trial lists or a gender table settle a doubt."""
    if not (doubt := _find_doubt(places, fewest)):
        return None
    paths = list(map("/".join, places))
    lines = [f"{root}: cannot tell who the speakers are: {doubt}; say where {paths[0]} names its speaker"]
    confirmed: dict[frozenset[str], PathPattern] = {}
    for pattern in map(PathPattern, _patterns(places)):
        speakers = frozenset(as_id(labels["speaker"]) for labels in map(pattern.labels, paths) if labels)
        if len(speakers) > 1 and (len(speakers) < len(paths) or "/" in pattern.text):
            option = f"--pattern {shlex.quote(pattern.text)}"
            lines.append(f"{option} gives {len(speakers):,} speakers: {some(sorted(speakers))}")
            if 2 * len(named & speakers) >= min(len(named), len(speakers)) > 0:
                confirmed.setdefault(speakers, pattern)
    if len(confirmed) == 1:
        return confirmed.popitem()[1]
    raise SrekitError("\n  ".join([*lines, "a pattern can name the session too, as '{speaker}_{session}_*' does"]))
