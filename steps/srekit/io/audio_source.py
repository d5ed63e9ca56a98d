"""What a wav.scp line refers to: a file, an entry of an ark, a sph2pipe call or any other command.

The files that a command names are found without running it, as far as they can be.
"""

# pathlib is slow for every word of a long list, and raises on a word too long to be a name.
# ruff: noqa: PTH111, PTH113, PTH118, PTH207
import filecmp
import getopt
import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from srekit.errors import SrekitError
from srekit.io.ark import split_location
from srekit.io.pipes import is_pipe

_WORD = r"""(?:[^\s'"|;&<>$`*?()\\]|\\.|'[^']*'|"(?:[^"$`\\]|\\.)*")+"""  # a shell word with nothing to expand
_PROGRAM = r"""(?:(?:[^\s|;&]*/)?sph2pipe(?:\.exe)?|["'][^"']*/sph2pipe["'])"""
_SPH2PIPE = re.compile(rf"{_PROGRAM}(?P<arguments>(?:\s+{_WORD})+)\s*(?:2>\s*/dev/null\s*)?\|(?!\|)(?P<rest>.*)")
_SECONDS = r"(\d{0,9}(?:\.\d+)?)"
_FORMATS = {"wav": "WAV", "rif": "WAV", "sph": "NIST"}
_PIN_DOWN = "write absolute paths, or run from another directory"


class Source(NamedTuple):
    """A wav.scp entry, taken apart. srekit does the work of sph2pipe itself, so that it need not be installed."""

    file: str = ""  # none, if it is hidden in the command
    offset: int | None = None  # in an ark, such as Kaldi's wav-copy writes
    command: str = ""  # which prints the audio, or which sph2pipe's output is piped on to
    format: str = ""  # sph2pipe's -f, as WAV or NIST; none, if the entry is no call of it
    side: int | None = None  # its -c; 0 is side A
    span: tuple[float, float] | None = None  # its -t, in seconds; an end of -1 is the end of the file

    @property
    def alters_file(self) -> bool:
        """Whether the audio comes from the file, but may have another length or rate."""
        return bool(self.file and (self.command or self.span))

    def side_or(self, listed: int | None) -> int | None:
        return listed if self.side is None else self.side

    def __str__(self) -> str:
        if not self.format:
            return self.command or self.file + ("" if self.offset is None else f":{self.offset}")
        options = "-f wav -p" if self.format == "WAV" else "-f sph -p"
        if self.side is not None:
            options += f" -c {self.side + 1}"
        if self.span:
            options += f" -t {self.span[0]:f}:" + ("" if self.span[1] < 0 else f"{self.span[1]:f}")
        return f"sph2pipe {options} {shlex.quote(self.file)} | {self.command}".strip()


@lru_cache(maxsize=1 << 17)  # each entry of a NIST-sized list is asked about several times
def parse_source(entry: str) -> Source:
    """A call of sph2pipe with options that only the real program has is a command like any other."""
    if not is_pipe(entry):
        name, offset = split_location(entry)
        return Source(name, offset) if name.endswith(".ark") else Source(entry)
    if call := _SPH2PIPE.fullmatch(entry):
        with suppress(getopt.GetoptError, KeyError):
            pairs, words = getopt.gnu_getopt(split_words(call["arguments"]), "pf:c:t:")
            options = dict(pairs)
            file = " ".join(words)
            side = {None: None, "1": 0, "2": 1}[options.get("-c")]
            if (times := re.fullmatch(f"{_SECONDS}:{_SECONDS}", options.get("-t", ":"))) and file not in ("", "-"):
                span = (float(times[1] or 0), float(times[2] or -1)) if "-t" in options else None
                return Source(file, None, call["rest"].strip(), _FORMATS[options.get("-f", "sph")], side, span)
    return Source(command=entry)


def is_file(path: Path | str) -> bool:
    return os.path.isfile(path)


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
        if is_file(os.path.join(home, path := os.path.join(folder, name))):
            yield path
            return
    if len(parts := re.sub(r"^[\w-]+=", ",", word).split(",")) > 1:
        yield from (file for part in parts for file in _in_argument(part, home, folder))
    elif len(words := split_words(word)) > 1:
        yield from (file for part in words[1:] for file in _in_argument(part, home, folder))
    elif re.search(r"[*?[]", name):
        yield from sorted(glob.glob(os.path.join(glob.escape(folder), name), root_dir=home or None))


def are_copies(first: Path, second: Path) -> bool:
    return first.samefile(second) or filecmp.cmp(first, second, shallow=False)


def _check_same(first: Path, second: Path) -> None:
    """Two files that one relative path could mean must be the same file, or copies of it."""
    if not are_copies(first, second):
        raise SrekitError(f"the path fits two different files, {first.absolute()} and {second.absolute()}; {_PIN_DOWN}")


def find_file(name: str, *homes: Path) -> Path:
    """The absolute path of `name` in the first home that has it, allowing for quotes, `~` and Windows' separators.

    It is an error if another home has a different file of that name. A name that no home has stays as it is.
    """
    tidied = os.path.expanduser(name.strip("\"'").replace("\\", "/"))  # keeps an unknown ~user
    for spelling in dict.fromkeys([name, tidied]):
        places = dict.fromkeys(home / spelling for home in homes)
        if found := list(filter(is_file, places)):
            for other in found[1:]:
                _check_same(found[0], other)
            return found[0].absolute()
    return Path(name)


def no_such_file(path: Path) -> SrekitError:
    """For a path that went through `locate`, which leaves it relative only if it found no file."""
    searched = "" if path.is_absolute() else f" in the lists folder or in the current directory, {Path.cwd()}"
    return SrekitError(f"{path}: no such file{searched}; correct the path")


def _pin_command(command: str, lists: Path) -> str:
    """Have a command that names files by relative paths start in the folder that holds them."""
    here, there = (
        set(filterfalse(os.path.isabs, named_files(command, home, programs=True))) for home in ("", str(lists))
    )
    for name in sorted(here & there):
        _check_same(Path(name), lists / name)
    if here - there and there - here:
        files = f"{Path(min(here - there)).absolute()} and {lists.absolute() / min(there - here)}"
        raise SrekitError(f"the command's paths start from two different folders, giving {files}; {_PIN_DOWN}")
    home = lists.absolute() if there - here else Path.cwd()
    return f"cd {shlex.quote(str(home))} && {command}" if here or there else command


def locate(entry: str, lists: Path) -> str:
    """Pin down relative paths, which may start from the caller's directory or from the lists folder."""
    if entry.startswith("/") and not is_pipe(entry):  # as in the copy of the lists that every step reads
        return entry
    source = parse_source(entry)
    command = source.command and _pin_command(source.command, lists)
    if not source.file:
        return command
    if command != source.command:
        command = f"({command[:-1].rstrip()}) |"  # the audio is piped to the whole, and not to `cd`
    return str(source._replace(file=str(find_file(source.file, Path(), lists)), command=command))


def files_of(entry: str) -> list[str]:
    """Return the existing files that an entry reads, less its programs.

    A command with a name that only the shell can work out gives none, so that it is known by its output.
    """
    source = parse_source(entry)
    files = [source.file]
    if source.command:
        files = [] if re.search("[$`]", expand(source.command)) else [*files, *named_files(source.command)]
    return list(filter(is_file, dict.fromkeys(files)))
