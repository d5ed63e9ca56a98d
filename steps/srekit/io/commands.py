"""Finding the files that a shell command names, as far as that can be told without running it."""

# pathlib is slow for every word of a long list, and raises on a word too long to be a name.
# ruff: noqa: PTH111, PTH113, PTH118, PTH207

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from srekit.io.ark import split_location


def split_words(command: str) -> list[str]:
    """Split it as the shell would, with `|` and other signs as words. A command with an unclosed quote has none."""
    if not re.search(r"""['"\\;&<>()]""", command):  # most need no lexer, which is slow
        return re.findall(r"\|+|[^\s|]+", command)
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    with suppress(ValueError):
        return list(lexer)
    return []


def expand(word: str) -> str:
    return os.path.expanduser(os.path.expandvars(re.sub(r"\$PWD\b|\$\{PWD}", ".", word)))


def named_files(command: str, home: str = "", programs: bool = False) -> Iterator[str]:
    """Yield the existing files that a command reads if it starts in `home`. Their paths are absolute, or from there."""
    folder = ""
    previous = "|"
    for word in split_words(command.replace("\0", "").removesuffix("|")):
        is_program = re.fullmatch(r"[|;&<()]*[|;&(]|[A-Z_]+=.*", previous)
        if previous == "cd":
            folder = os.path.join(folder, expand(word))
        elif not re.fullmatch("&?>+", previous) and (not is_program or (programs and "/" in word)):
            yield from list(_in_argument(word, home, folder)) or _in_argument(word, home, "")  # a subshell may be over
        previous = word


def _in_argument(word: str, home: str, folder: str) -> Iterator[str]:
    """An argument may be a file, an ark entry, a wildcard, an option with a value, a command, or a list of those."""
    for name in (word, split_location(expand(word))[0]) if re.search("[$~:]", word) else [word]:
        if os.path.isfile(os.path.join(home, path := os.path.join(folder, name))):
            yield path
            return
    if len(parts := re.sub(r"^[\w-]+=", ",", word).split(",")) > 1:
        yield from (file for part in parts for file in _in_argument(part, home, folder))
    elif len(words := split_words(word)) > 1:
        yield from (file for part in words[1:] for file in _in_argument(part, home, folder))
    elif re.search(r"[*?[]", name):
        yield from sorted(glob.glob(os.path.join(glob.escape(folder), name), root_dir=home or None))
