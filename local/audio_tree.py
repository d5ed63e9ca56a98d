"""A tree of audio files, whose paths name the speakers and sessions.

A wrong guess at the speakers pairs two people in target trials, so where a tree leaves them in doubt we ask for a
pattern, such as `*/{speaker}/{session}/*`. Paths here start from the tree's root.
"""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import mode

from importing import Dropped, walk
from own_corpus import Entry, as_id, is_audio
from srekit.data.datadir import GENDERS, grouped
from srekit.errors import SrekitError, some

FIELDS = dict.fromkeys(["speaker", "session", "source"], "[^/]+?")
FIELDS["gender"] = f"(?i:{'|'.join(map(re.escape, sorted(filter(None, GENDERS), key=len, reverse=True)))})"
WILDCARDS = {"**/": "(?:[^/]+/)*?", "**": ".+", "*": "[^/]*?", "?": "[^/]"}

# Names that say what a folder is.
SUBSET = r"(train(ing)?|dev|test|eval|valid(ation)?|enroll?|(fe)?male)(?![a-z])"
SPEAKER = r"(id|spk|speaker|person|subject|participant)[-_ ]?\d"
SESSION = (
    r"(sess(ion)?|(mon|tues|wednes|thurs|fri|satur|sun)?day|week|visit|call|meeting|interview|video|episode|chapter"
    r"|rec(ording)?)(?![a-z])|(19|20)\d\d[-_.]?(0[1-9]|1[0-2])[-_.]?[0-3]\d|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
)
# Paths that say that they are speaker/session/file: by either name, as VoxCeleb's do, or as LibriSpeech's do.
SPEAKER_FIRST = rf"(\d+)/(\d+)/\1-\2-\d|{SPEAKER}|[^/]+/({SESSION})"


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    """Each field and wildcard takes as little as it can. A pattern without a slash is of file names at any depth."""
    text = unicodedata.normalize("NFC", re.sub("/$", "/**", pattern).removeprefix("./"))
    expression = "" if "/" in pattern else "(?:[^/]+/)*"
    for token in re.findall(r"(?s)\{[^{}]*\}|\*\*/?|.", text):
        field = token[1:-1]
        if token[0] not in "{}":
            expression += WILDCARDS.get(token, re.escape(token))
        elif field not in FIELDS:
            raise SrekitError(f"--pattern {pattern}: {token} is not a field; write {{{'}, {'.join(FIELDS)}}} or *")
        else:
            expression += f"(?P={field})" if f"(?P<{field}>" in expression else f"(?P<{field}>{FIELDS[field]})"
    if "{speaker}" not in text:
        raise SrekitError(f"--pattern {pattern}: names no speaker; put {{speaker}} where the path has their name")
    return re.compile(expression, re.DOTALL)


def labels_of(path: str, pattern: str | None) -> dict[str, str]:
    """Return the fields of a path, if it matches without its suffix or with it. By default its folders give them."""
    if not pattern:
        return dict(zip(("speaker", "session"), path.split("/")[:-1], strict=False))
    path = unicodedata.normalize("NFC", path)
    match = _compile(pattern).fullmatch(path.rpartition(".")[0]) or _compile(pattern).fullmatch(path)
    return match.groupdict() if match else {}


def _most(expression: str, names: Collection[str]) -> bool:
    return 2 * len(list(filter(re.compile(expression, re.IGNORECASE).match, names))) > len(names)


def _find_doubt(paths: Sequence[str], fewest: int) -> str | None:
    """Say why the tree may not be speaker/file or speaker/session/file."""
    if _most("[^/]*$", paths):
        return "the files are not in speakers' folders"
    tops = grouped((path for path in paths if "/" in path), lambda path: path.partition("/")[0])
    for top, below in tops.items():
        if _most("([^/]*/){3}", below):
            return f"the files in {top} lie deeper than speaker/session/file"
    if len(tops) < fewest:
        return f"it has {len(tops)} folder(s) with audio ({some(list(tops))}), and {fewest} speakers are needed"
    if _most(f"{SUBSET}|{SESSION}", tops):
        return f"the top folders ({some(list(tops))}) are named like subsets or sessions"
    folders = {path.rpartition("/")[0]: path for path in paths if path.count("/") == 2}
    subs = [folder.partition("/")[2] for folder in folders]
    recur = 2 * len(set(subs)) <= len(subs) and not _most(SPEAKER, subs)  # as sessions' names do, and people's not
    if len(folders) > len(tops) and not recur and not _most(SPEAKER_FIRST, folders.values()):
        return f"the sub-folders ({some(subs)}) could be sessions of a speaker, or speakers of a group"
    return None


def _patterns(paths: Sequence[str]) -> Iterator[str]:
    """Give one for each level of folders and, in a shallow tree, each word of the file names. Likelier ones lead."""
    depth = mode(path.count("/") for path in paths)
    if depth > 2:
        yield "**/{speaker}/{session}/*"
    if depth > 1:
        yield "**/{speaker}/*"
    for levels_below_session in range(1, depth - 2):
        yield "**/{speaker}/{session}/" + "*/" * levels_below_session + "*"
    if depth == 2 and _most(SESSION, paths):
        yield "{session}/{speaker}/*"
    yield "{speaker}/{session}/**" if depth > 1 else "{speaker}/**"
    if depth < 2:
        before = ""
        for mark in mode(re.sub("[^-_ ]", "", Path(path).stem) for path in paths):
            yield f"{before}{{speaker}}{mark}*"
            before += f"*{mark}"
        yield f"{before}{{speaker}}"


def choose_pattern(root: Path, paths: Sequence[str], named: set[str], fewest: int) -> str | None:
    """Return None if the top folders are the speakers. The names in trial lists or a gender table settle a doubt."""
    if not (doubt := _find_doubt(paths, fewest)):
        return None
    lines = [f"{root}: cannot tell who the speakers are: {doubt}; say where {paths[0]} names its speaker"]
    confirmed: dict[frozenset[str], str] = {}
    for pattern in _patterns(paths):
        speakers = frozenset(as_id(labels["speaker"]) for path in paths if (labels := labels_of(path, pattern)))
        if len(speakers) > 1 and (len(speakers) < len(paths) or "/" in pattern):
            lines.append(f"--pattern {shlex.quote(pattern)} gives {len(speakers):,} speakers: {some(sorted(speakers))}")
            if 2 * len(named & speakers) >= min(len(named), len(speakers)) > 0:
                confirmed.setdefault(speakers, pattern)
    if len(confirmed) == 1:
        return confirmed.popitem()[1]
    raise SrekitError("\n  ".join([*lines, "a pattern can name the session too, as '{speaker}_{session}_*' does"]))


def read_tree(root: Path, pattern: str | None, dropped: Dropped, named: set[str], fewest: int) -> list[Entry]:
    home = root.absolute()
    files = {}
    for file in walk(home):
        if is_audio(file.name):
            files["/".join(file.parts[len(home.parts) :])] = file
        elif file.parent != home:  # tables and notes lie beside the speakers' folders
            dropped.add("not audio by its suffix", file)
    if not files:
        raise SrekitError(f"{root}: holds no audio; give a folder of files with suffixes such as .wav, .flac or .m4a")
    pattern = pattern or choose_pattern(root, list(files), named, fewest)
    unmatched = f"not matched by the pattern {pattern}" if pattern else "not in a speaker's folder"
    entries = []
    for path, file in files.items():
        if labels := labels_of(path, pattern):
            entries.append(Entry(file, **labels))  # type: ignore[arg-type]
        else:
            dropped.add(unmatched, file)
    if not entries:
        raise SrekitError(f"{root}: every file is {unmatched}; write it to fit paths such as {min(files)}")
    return entries
