"""Kaldi ark/scp tables of vectors and matrices. The only module that imports kaldiio.

kaldiio only ever sees binary matrices and vectors, through a reader that refuses to come up short. Keys, scp files,
pipes and text entries are handled here, since kaldiio unpickles, truncates or misreads them.
"""

import os
import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
from kaldiio import matio

from srekit.arrays import Floats
from srekit.errors import SrekitError, explain
from srekit.io.pipes import open_source
from srekit.io.text import MAX_LINE, read_lines, write_lines

MAX_ENTRY_BYTES = 1 << 30  # 12 hours of 60-dimensional features
MAX_KEY_BYTES = 4096
BINARY_TYPES = (b"FM ", b"FV ", b"DM ", b"DV ", b"CM ", b"CM2 ", b"CM3 ")


class _WholeReads:
    def __init__(self, file: IO[bytes]) -> None:
        self.file = file

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_ENTRY_BYTES:
            raise ValueError(f"its header claims {size} bytes, and the limit is {MAX_ENTRY_BYTES}")
        fits = size < 1 << 20 or self.file.tell() + size <= os.fstat(self.file.fileno()).st_size
        if not fits or len(data := self.file.read(size)) < size:
            raise ValueError("the file is truncated")
        return data


def _read_binary_integers(file: IO[bytes]) -> Floats:
    reader = _WholeReads(file)
    (length,) = struct.unpack("<3xi", reader.read(7))
    return np.frombuffer(reader.read(5 * length), dtype=[("size", "u1"), ("value", "<i4")])["value"].astype(float)


def _read_text(file: IO[bytes]) -> Floats:
    """`[ 1 2 ]` is a vector, as is a bare `1 2`; a matrix has a line break after its `[`."""
    start = file.tell()
    first = file.readline(MAX_LINE)
    if len(first) == MAX_LINE:
        raise ValueError(f"it has a line of over {MAX_LINE} bytes")
    if not (first := first.strip()):
        raise ValueError("the file is truncated")
    if not first.startswith(b"["):
        return np.array(first.split(), dtype=float)
    rows, line = [], first[1:]
    while not line.endswith(b"]"):
        rows.append(np.array(line.split(), dtype=float))
        if not (line := file.readline(MAX_LINE)):
            raise ValueError("the file is truncated")
        if len(line) == MAX_LINE or file.tell() - start > MAX_ENTRY_BYTES // 8:
            raise ValueError("it is too large for a text entry")
        line = line.strip()
    last = np.array(line[:-1].split(), dtype=float)
    return np.array([row for row in [*rows, last] if len(row)]) if rows else last


def _read_value(file: IO[bytes], where: str, cure: str = "write the table again") -> Floats:
    head = file.read(6)
    file.seek(-len(head), os.SEEK_CUR)
    try:
        if head.startswith(b"\0B\4"):
            return _read_binary_integers(file)
        if head.startswith(b"\0B") and head[2:].startswith(BINARY_TYPES):
            with np.errstate(all="ignore"):
                value = matio.read_matrix_or_vector(_WholeReads(file))
        elif re.match(rb"[\s\[\d.+-]|$", head):
            value = _read_text(file)
        else:
            raise ValueError(f"it starts with {head!r}, not with a Kaldi matrix or vector")
        if not np.isfinite(value).all():
            raise ValueError("it holds NaN or infinity")
    except (ValueError, AssertionError) as error:
        reason = str(error)[:200] or "its header is damaged"
        raise SrekitError(f"{where}: cannot read the entry: {reason}; {cure}") from None
    return value


def read_ark(source: str) -> Iterator[tuple[str, Floats]]:
    """Entries of an ark file, or of a `command |` that prints one, in order. Arrays may be read-only."""
    seen = set()
    with open_source(source) as file:
        while head := file.read(MAX_KEY_BYTES):
            if head.isspace():
                continue
            if not (match := re.match(rb"\s*([^\s\0]+)[ \t]", head)):
                raise SrekitError(f"{source}: no key at byte {file.tell() - len(head)}; is it a whole Kaldi ark?")
            file.seek(match.end() - len(head), os.SEEK_CUR)
            key = match[1].decode(errors="backslashreplace").lstrip("\ufeff")
            if key in seen:
                raise SrekitError(f"{source}: key {key} stands twice; keep one")
            seen.add(key)
            yield key, _read_value(file, f"{source}: {key}")


def read_scp(path: Path) -> dict[str, str]:
    """Key → `file:offset`, `file` or `command |`."""
    locations: dict[str, str] = {}
    lines: dict[str, int] = {}
    for number, line in read_lines(path):
        key, *location = line.split(maxsplit=1)
        if not location:
            raise SrekitError(f"{path}:{number}: only a key; write `key file.ark:offset`")
        if key in lines:
            raise SrekitError(f"{path}:{number}: key {key} also stands on line {lines[key]}; keep one")
        locations[key], lines[key] = location[0], number
    return locations


def split_location(location: str) -> tuple[str, int | None]:
    """An scp entry's file or command, and its offset if it has one."""
    name, _, offset = location.rpartition(":")
    return (
        (name, int(offset))
        if name and offset.isascii() and offset.isdecimal() and len(offset) < 16
        else (location, None)
    )


class Table(Mapping[str, Floats]):
    """Random access by key, keeping the arks open. Arrays may be read-only."""

    def __init__(self, locations: Mapping[str, str]) -> None:
        self.locations = locations
        self._arks: dict[str, IO[bytes]] = {}
        self._closer = ExitStack()

    def __getitem__(self, key: str) -> Floats:
        location = self.locations[key]
        try:
            return self.read(location)
        except (SrekitError, OSError) as error:
            raise SrekitError(f"{key}: {explain(error)}") from None

    def read(self, location: str) -> Floats:
        name, offset = split_location(location)
        if offset is None:
            with open_source(location) as file:
                return _read_value(file, location, "write it again, or if it is a whole ark, add :offset")
        ark = self._open(name)
        ark.seek(offset)
        return _read_value(ark, location)

    def _open(self, name: str) -> IO[bytes]:
        if name not in self._arks:
            if len(self._arks) >= 100:  # stay well under the limit on open files
                self._closer.close()
                self._arks.clear()
            self._arks[name] = self._closer.enter_context(open_source(name))
        return self._arks[name]

    def __contains__(self, key: object) -> bool:
        return key in self.locations

    def __iter__(self) -> Iterator[str]:
        return iter(self.locations)

    def __len__(self) -> int:
        return len(self.locations)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.locations,)

    def __del__(self) -> None:
        self._closer.close()


class TableWriter:
    """Writes `<stem>.ark`, and `<stem>.scp` once the ark is whole."""

    def __init__(self, folder: Path, stem: str) -> None:
        self.ark, self.scp = folder.absolute() / f"{stem}.ark", folder / f"{stem}.scp"
        self._file = self.ark.open("wb")
        self._lines: dict[str, str] = {}

    def write(self, key: str, value: Floats) -> None:
        if key.split() != [key] or "\0" in key or key in self._lines:
            raise SrekitError(f"{self.ark}: key {key!r} is empty, holds white space or is used twice; rename it")
        if not np.isfinite(value).all():
            raise SrekitError(f"{self.ark}: the entry for {key} came out as NaN or infinity; check its input")
        self._file.write(key.encode() + b" ")
        self._lines[key] = f"{key} {self.ark}:{self._file.tell()}"
        matio.write_array(self._file, value)

    def write_all(self, entries: Iterable[tuple[str, Floats]]) -> None:
        for key, value in entries:
            self.write(key, value)

    def __enter__(self) -> "TableWriter":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: Any) -> None:
        self._file.close()
        if failure is None:
            write_lines(self.scp, self._lines.values())
