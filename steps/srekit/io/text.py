"""Reading text as people save it, and writing files that appear whole or not at all."""

import gzip
import io
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from pathlib import Path
from typing import TextIO

import numpy as np

from srekit.errors import SrekitError

MAX_LINE = 1 << 20  # characters
BLOCK = 1 << 20
GZIP_MAGIC = b"\x1f\x8b"


@contextmanager
def _open_text(path: Path) -> Iterator[TextIO]:
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek().startswith(GZIP_MAGIC) else file
        try:
            with io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape") as text:
                yield text
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise SrekitError(f"{path}: a damaged gzip file ({error}); copy or compress it again") from None


def read_blocks(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (number of the first line, whole lines), with every line ending in a line feed. It may be gzipped."""
    number = 1
    with _open_text(path) as file:
        while block := file.read(BLOCK):
            block += file.readline(MAX_LINE)
            if len(block) - block.rfind("\n", 0, -1) > MAX_LINE:
                line = number + block.count("\n", 0, -1)
                raise SrekitError(f"{path}:{line}: line of over {MAX_LINE} characters; put one entry on each line")
            if ("\0" in block or not block.isascii()) and (fault := re.search("[\0\ud800-\udfff]", block)):
                line = number + block.count("\n", 0, fault.start())
                raise SrekitError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8")
            block = block.replace("\ufeff", "")  # joined files keep their byte-order marks
            yield number, block if block.endswith("\n") else block + "\n"
            number += int(np.count_nonzero(np.frombuffer(block.encode(), np.uint8) == 10))  # quicker than count("\n")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, stripped line) for the lines that are not blank."""
    for first, block in read_blocks(path):
        for number, line in enumerate(block.split("\n"), first):
            if stripped := line.strip():
                yield number, stripped


def read_text(path: Path) -> str:
    return "".join(block for _, block in read_blocks(path))


def read_pairs(path: Path) -> dict[str, str]:
    """Read a `key value...` table, without checks. As in Kaldi, any white space ends the key."""
    rows = (line.split(maxsplit=1) for _, line in read_lines(path))
    return {key: "".join(value) for key, *value in rows}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def check_new(folder: Path, *inputs: Path) -> None:
    """Refuse an output folder that holds anything, or that lies inside one of the `inputs`."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SrekitError(f"{folder}: exists, and is never overwritten; name a new folder")
    for given in inputs:
        if folder.resolve().is_relative_to(given.resolve()):
            raise SrekitError(f"{folder}: lies inside the input {given}, which is never changed; name another folder")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Give a temporary folder that becomes `folder` if the block succeeds. Only an empty one is replaced."""
    check_new(folder)
    target = folder.resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if target.exists():  # it may be someone's current directory, so it stays
            check_new(folder)
            for entry in temporary.iterdir():
                shutil.move(entry, target)
        else:
            temporary.rename(target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_pairs(path: Path, pairs: Iterable[tuple[str, object]]) -> None:
    """Write `key value` lines in Kaldi's order: code points sort as their UTF-8 bytes do."""
    write_lines(path, (f"{key} {value}" for key, value in sorted(pairs, key=itemgetter(0))))
