"""A stretch of an open file, read as a file of its own."""

import io
import os
from collections.abc import Mapping
from typing import Any

HEAD_BYTES = 4096  # are kept, since headers are read in many small pieces


class Window(io.RawIOBase):
    """`patches` maps a position in the window to the bytes that are read there in place of the file's."""

    def __init__(self, descriptor: int, start: int, size: int, patches: Mapping[int, bytes] | None = None) -> None:
        self.descriptor, self.start, self.size, self.patches = descriptor, start, size, patches or {}
        self._position = 0
        self._head: bytes | None = None

    def part(self, start: int, end: int, patches: Mapping[int, bytes] | None = None) -> "Window":
        return Window(self.descriptor, self.start + start, min(end, self.size) - start, patches)

    def is_whole_file(self) -> bool:
        return not self.start and not self.patches and self.size == os.fstat(self.descriptor).st_size

    def at(self, position: int, count: int) -> bytes:
        """Up to `count` bytes, without moving the position of `read`."""
        if not 0 <= position < self.size:
            return b""
        if position + count > HEAD_BYTES:
            return self._read(position, count)
        if self._head is None:
            self._head = self._read(0, HEAD_BYTES)
        return self._head[position : position + count]

    def _read(self, position: int, count: int) -> bytes:
        content = os.pread(self.descriptor, min(count, self.size - position), self.start + position)
        for place, patch in self.patches.items():
            first, last = max(place, position), min(place + len(patch), position + len(content))
            if first < last:
                content = content[: first - position] + patch[first - place : last - place] + content[last - position :]
        return content

    def readinto(self, buffer: Any) -> int:
        content = self.at(self._position, len(buffer))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}[whence]
        self._position = min(max(origin + offset, 0), 1 << 62)  # a damaged header can ask for any place
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True
