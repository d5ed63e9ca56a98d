"""What a wav.scp line refers to: a file, an entry of an ark, a sph2pipe call or any other command."""

import filecmp
import getopt
import os
import re
import shlex
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from srekit.errors import SrekitError
from srekit.io.ark import split_location
from srekit.io.commands import expand, named_files, split_words
from srekit.io.pipes import is_pipe

_WORD = r"""(?:[^\s'"|;&<>$`*?()\\]|\\.|'[^']*'|"(?:[^"$`\\]|\\.)*")+"""  # a shell word with nothing to expand
_PROGRAM = r"""(?:(?:[^\s|;&]*/)?sph2pipe(?:\.exe)?|["'][^"']*/sph2pipe["'])"""
_SPH2PIPE = re.compile(rf"{_PROGRAM}(?P<arguments>(?:\s+{_WORD})+)\s*(?:2>\s*/dev/null\s*)?\|(?!\|)(?P<rest>.*)")
_SECONDS = r"(\d{0,9}(?:\.\d+)?)"
_FORMATS = {"wav": "WAV", "rif": "WAV", "sph": "NIST"}
_PIN_DOWN = "write absolute paths, or run from another directory"


@dataclass(frozen=True)
class Sph2pipe:
    """A call that srekit answers itself, so that sph2pipe need not be installed."""

    file: str
    side: int | None  # 0 is side A
    rest: str  # the commands that the audio is piped on to, if any
    span: tuple[float, float] | None = None  # -t, in seconds; an end of -1 is the end of the file
    format: str = "WAV"  # or NIST

    def __str__(self) -> str:
        options = "-f wav -p" if self.format == "WAV" else "-f sph -p"
        if self.side is not None:
            options += f" -c {self.side + 1}"
        if self.span:
            options += f" -t {self.span[0]:f}:" + ("" if self.span[1] < 0 else f"{self.span[1]:f}")
        return f"sph2pipe {options} {shlex.quote(self.file)} | {self.rest}".strip()


@lru_cache(maxsize=1 << 17)  # each entry of a NIST-sized list is asked about several times
def parse_sph2pipe(source: str) -> Sph2pipe | None:
    """None for any other source, and for a call with options that only the real program has."""
    if not (is_pipe(source) and (call := _SPH2PIPE.fullmatch(source))):
        return None
    try:
        pairs, words = getopt.gnu_getopt(split_words(call["arguments"]), "pf:c:t:")
        options, file = dict(pairs), " ".join(words)
        side, kind = {None: None, "1": 0, "2": 1}[options.get("-c")], _FORMATS[options.get("-f", "sph")]
    except (getopt.GetoptError, KeyError):
        return None
    if not (times := re.fullmatch(f"{_SECONDS}:{_SECONDS}", options.get("-t", ":"))) or file in ("", "-"):
        return None
    span = (float(times[1] or 0), float(times[2] or -1)) if "-t" in options else None
    return Sph2pipe(file, side, call["rest"].strip(), span, kind)


def parse_archived(source: str) -> tuple[str, int] | None:
    """The ark and the offset of an entry such as Kaldi's wav-copy writes."""
    name, offset = split_location(source) if ".ark:" in source else (source, None)
    return (name, offset) if offset is not None and name.endswith(".ark") else None


def audio_file(source: str) -> str | None:
    """The file that holds a source and nothing else, unless that is hidden in a command."""
    if is_pipe(source):
        return call.file if (call := parse_sph2pipe(source)) else None
    return None if parse_archived(source) else source


def is_file(path: Path | str) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises on a word that is too long to be a name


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
    tidied = os.path.expanduser(name.strip("\"'").replace("\\", "/"))  # noqa: PTH111  keeps an unknown ~user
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


def _relative_files(command: str, home: str) -> list[str]:
    return [path for path in named_files(command, home, programs=True) if not path.startswith("/")]


def _pin_command(command: str, lists: Path) -> str:
    """Have a command that names files by relative paths start in the folder that holds them."""
    here, there = _relative_files(command, ""), _relative_files(command, str(lists))
    for name in here:
        if name in there:
            _check_same(Path(name), lists / name)
    only_here, only_there = sorted(set(here) - set(there)), sorted(set(there) - set(here))
    if only_here and only_there:
        files = f"{Path(only_here[0]).absolute()} and {lists.absolute() / only_there[0]}"
        raise SrekitError(f"the command's paths start from two different folders, giving {files}; {_PIN_DOWN}")
    if not (here or there):
        return command
    return f"cd {shlex.quote(str(lists.absolute() if only_there else Path.cwd()))} && {command}"


def locate(source: str, lists: Path) -> str:
    """Pin down relative paths, which may start from the caller's directory or from the lists folder."""
    if source.startswith("/") and not is_pipe(source):  # as in the copy of the lists that every step reads
        return source
    if call := parse_sph2pipe(source):
        rest = call.rest and _pin_command(call.rest, lists)
        if rest != call.rest:
            rest = f"({rest[:-1].rstrip()}) |"  # the audio is piped to the whole, and not to `cd`
        return str(replace(call, file=str(find_file(call.file, Path(), lists)), rest=rest))
    if is_pipe(source):
        return _pin_command(source, lists)
    if entry := parse_archived(source):
        return f"{find_file(entry[0], Path(), lists)}:{entry[1]}"
    return str(find_file(source, Path(), lists))


def files_of(source: str) -> list[str]:
    """Return the existing files that an entry reads, less its programs.

    A command with a name that only the shell can work out gives none, so that it is known by its output.
    """
    if not is_pipe(source):
        file = (parse_archived(source) or [source])[0]
        return [file] if is_file(file) else []
    call = parse_sph2pipe(source)
    if re.search("[$`]", expand(call.rest if call else source)):
        return []
    files = [call.file, *named_files(call.rest)] if call else named_files(source)
    return list(dict.fromkeys(str(Path(file)) for file in files if is_file(file)))
