"""The files that a shell command names, as far as that can be told without running it."""

# pathlib is slow for every word of a long list, and raises on a word too long to be a name.
# ruff: noqa: PTH111, PTH113, PTH117, PTH118, PTH207

import glob
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from srekit.io.ark import split_location

MAX_NESTING = 4  # of commands quoted inside commands

_BARE = r"""[^\s'"|;&<>()`\\]"""
_QUOTED = r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*\""""
_PIECE = re.compile(rf"{_BARE}+|{_QUOTED}")
_TOKEN = re.compile(rf"(?P<sign>\d?>[>&|]?|&>|\d?<|[|;&()`])|(?:{_BARE}|{_QUOTED})+")
_SPECIAL = re.compile(r"""['"\\$~*?\[]""")
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)(?::?-(?P<default>[^{}]*))?\})")
_ESCAPE_OR_VARIABLE = re.compile(rf'\\(?P<escaped>["\\$`])|{_VARIABLE.pattern}')
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)")


@dataclass(frozen=True)
class NamedFile:
    path: str  # absolute, or from the folder that the command starts in
    is_program: bool = False


@dataclass(frozen=True)
class _Shell:
    """What decides the meaning of a word."""

    home: str  # where the command starts
    folder: str  # where `cd` has led from there
    assigned: Mapping[str, str]

    def value(self, match: re.Match[str]) -> str:
        if not (name := match["bare"] or match["braced"]):
            return match["escaped"]
        if name == "PWD":
            return self.folder if os.path.isabs(self.folder) else "."
        return self.assigned.get(name) or os.environ.get(name) or match["default"] or ""

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def has(self, name: str) -> bool:
        return os.path.isfile(os.path.join(self.home, self.folder, name))

    def expand(self, word: str) -> list[str]:
        """Apply quotes, variables, `~` and wildcards."""
        if not _SPECIAL.search(word):
            return [word]
        text = pattern = ""
        for piece in _PIECE.findall(word):
            if piece[0] == '"':
                part = _ESCAPE_OR_VARIABLE.sub(self.value, piece[1:-1])
            elif piece[0] in "'\\":
                part = piece[1:-1] if piece[0] == "'" else piece[1]
            else:
                part = _VARIABLE.sub(self.value, piece if text else os.path.expanduser(piece))
            text += part
            pattern += glob.escape(part) if piece[0] in "'\"\\" else part
        if pattern == glob.escape(text):
            return [text]
        return sorted(glob.glob(pattern, root_dir=os.path.join(self.home, self.folder, "."))) or [text]


def _in_argument(argument: str, shell: _Shell, depth: int) -> Iterator[NamedFile]:
    """An argument may be a file, an ark entry, an option with a value, a command, or several of them with commas."""
    name = split_location(argument)[0]
    option, equals, value = argument.partition("=")
    if not argument.startswith("-") and shell.has(name):
        yield NamedFile(shell.path(name))
    elif depth == MAX_NESTING:
        return
    elif equals and " " not in option:
        yield from _in_argument(value, shell, depth + 1)
    elif " " in argument or "," in argument:
        for part in argument.split(","):
            if shell.has(part) or " " not in part:
                yield from _in_argument(part, shell, depth + 1)
            else:
                yield from _in_command(part, shell, depth + 1)


def _in_command(command: str, shell: _Shell, depth: int) -> Iterator[NamedFile]:
    program, redirection, outer_shells = "", "", []
    for token in _TOKEN.finditer(command):
        sign = token["sign"]
        if sign and ("<" in sign or ">" in sign):
            redirection = sign
            continue
        if sign == "(":
            outer_shells.append((shell, program))
            program = ""
        elif sign == ")" and outer_shells:
            shell, program = outer_shells.pop()
        elif sign:
            program = ""
        elif ">" not in redirection:
            for word in shell.expand(token[0]):
                if program == "cd":
                    shell = _Shell(shell.home, shell.path(word), shell.assigned)
                elif program or redirection:
                    yield from _in_argument(word, shell, depth)
                elif assignment := _ASSIGNMENT.fullmatch(word):
                    shell = _Shell(shell.home, shell.folder, {**shell.assigned, assignment[1]: assignment[2]})
                elif word not in ("{", "export"):
                    program = word
                    if "/" in word and shell.has(word):
                        yield NamedFile(shell.path(word), is_program=True)
        redirection = ""


def named_files(command: str, home: str = "") -> list[NamedFile]:
    """The existing files that a command names, other than for output, if it starts in `home`. Nothing is run."""
    return list(dict.fromkeys(_in_command(command.replace("\0", ""), _Shell(home, "", {}), 0)))
