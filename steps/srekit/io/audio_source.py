"""What a wav.scp line refers to: a file, an entry of an ark, a sph2pipe call or any other command."""

import getopt
import os
import re
import shlex
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from srekit.io.commands import named_files
from srekit.io.pipes import is_pipe

MAX_ENTRY = 1 << 16  # characters in a path or command

_WORD = r"""(?:[^\s'"|;&<>$`*?()\\]|\\.|'[^']*'|"(?:[^"$`\\]|\\.)*")+"""  # a shell word with nothing to expand
_PROGRAM = r"""(?:(?:[^\s|;&]*/)?sph2pipe(?:\.exe)?|["'][^"']*/sph2pipe["'])"""
_SPH2PIPE = re.compile(rf"{_PROGRAM}(?P<arguments>(?:\s+{_WORD})+)\s*(?:2>\s*/dev/null\s*)?\|(?!\|)(?P<rest>.*)")
_SECONDS = r"(\d{0,9}(?:\.\d+)?)"
_ARCHIVED = re.compile(r"(.+\.ark):([0-9]{1,15})")
_FORMATS = {"wav": "WAV", "rif": "WAV", "sph": "NIST"}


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


def _split(text: str) -> list[str]:
    """Words as the shell gives them. Most need no unquoting, which is slow."""
    words = re.findall(_WORD, text)
    return [shlex.split(word)[0] if re.search(r"""['"\\]""", word) else word for word in words]


@lru_cache(maxsize=1 << 17)  # each entry of a NIST-sized list is asked about several times
def parse_sph2pipe(source: str) -> Sph2pipe | None:
    """None for any other source, and for a call with options that only the real program has."""
    if not (is_pipe(source) and (call := _SPH2PIPE.fullmatch(source))):
        return None
    try:
        pairs, words = getopt.gnu_getopt(_split(call["arguments"]), "pf:c:t:")
        options, file = dict(pairs), " ".join(words)
        side, kind = {None: None, "1": 0, "2": 1}[options.get("-c")], _FORMATS[options.get("-f", "sph")]
    except (getopt.GetoptError, KeyError):
        return None
    if not (times := re.fullmatch(f"{_SECONDS}:{_SECONDS}", options.get("-t", ":"))) or file in ("", "-"):
        return None
    span = (float(times[1] or 0), float(times[2] or -1)) if "-t" in options else None
    return Sph2pipe(file, side, call["rest"].strip(), span, kind)


def parse_archived(source: str) -> tuple[Path, int] | None:
    """The ark and the offset of an entry such as Kaldi's wav-copy writes."""
    return (Path(match[1]), int(match[2])) if (match := _ARCHIVED.fullmatch(source)) else None


def audio_file(source: str) -> Path | None:
    """The file that holds a source and nothing else, unless that is hidden in a command."""
    if call := parse_sph2pipe(source):
        return Path(call.file)
    return None if is_pipe(source) or parse_archived(source) else Path(source)


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises on a word that is too long to be a name


def _words(command: str) -> list[Path]:
    return [Path(word) for word in _split(command)]


def find_file(name: str, *homes: Path) -> Path:
    """The absolute path of `name` in the first home that has it, allowing for quotes, `~` and Windows' separators."""
    tidied = os.path.expanduser(name.strip("\"'").replace("\\", "/"))  # noqa: PTH111  keeps an unknown ~user
    places = (home / spelling for spelling in (name, tidied) for home in homes)
    return (next(filter(_is_file, places), None) or homes[0] / name).absolute()


def locate(source: str, lists: Path) -> str:
    """Pin down relative paths: they start from the caller's directory, or else from the lists folder."""
    if source.startswith("/") and not is_pipe(source):  # as in the copy of the lists that every step reads
        return source
    if call := parse_sph2pipe(source):
        return str(replace(call, file=str(find_file(call.file, Path(), lists))))
    if entry := parse_archived(source):
        return f"{find_file(str(entry[0]), Path(), lists)}:{entry[1]}"
    if not is_pipe(source):
        return str(find_file(source, Path(), lists))
    if any(_is_file(lists / word) and not _is_file(word) for word in _words(source)):
        return f"cd {shlex.quote(str(lists.absolute()))} && {source}"
    return source


def files_of(source: str) -> list[Path]:
    """Every existing file that an entry reads, as far as that can be told without running it. Programs are left out."""
    file, command = source, ""
    if call := parse_sph2pipe(source):
        file, command = call.file, call.rest
    elif is_pipe(source):
        file, command = "", source
    elif entry := parse_archived(source):
        file = str(entry[0])
    files = [Path(file)] if file and _is_file(Path(file)) else []
    files += [Path(named.path) for named in named_files(command) if not named.is_program]
    return list(dict.fromkeys(files))


def version(source: str) -> list[tuple[int, int]]:
    """Size and modification time of each file that a source reads: when these change, so has the audio."""
    return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files_of(source))]
