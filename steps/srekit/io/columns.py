"""A column of a table as positions in its bytes, so that millions of cells never become Python strings."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from srekit.arrays import Bools, Floats, Ints

WORD = 8  # bytes of a cell that are handled as one number
LONGEST = 32 * WORD  # longer cells are left to Python
PADDING = bytes(LONGEST)  # so that the words of the last cell can be read too
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(WORD + 1)], np.uint64)  # masks
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # of Fibonacci hashing

NEWLINE, SPACE = ord("\n"), ord(" ")
IS_SPACE = np.array([code < 128 and chr(code).isspace() for code in range(256)])
WIDE_SPACE = re.compile(r"[^\S\0-\x7f]")


@dataclass(frozen=True)
class Column:
    text: bytes  # UTF-8, and then the PADDING
    starts: Ints  # (rows,)
    lengths: Ints  # (rows,)

    @classmethod
    def of(cls, cells: Sequence[str]) -> "Column":
        encoded = [cell.encode(errors="backslashreplace") for cell in cells]  # JSON can spell half a character
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(b"".join(encoded) + PADDING, np.cumsum(lengths) - lengths, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Ints | Bools | Sequence[int]) -> "Column":
        return Column(self.text, self.starts[rows], self.lengths[rows])

    def __iter__(self) -> Iterator[str]:
        return map(bytes.decode, self._bytes().tolist())

    def _bytes(self) -> NDArray[Any]:
        """(rows,) strings of bytes."""
        if self.lengths.max(initial=0) > LONGEST:
            spans = zip(self.starts, self.starts + self.lengths, strict=True)
            return np.array([self.text[start:end] for start, end in spans], object)
        words = self._words()
        return np.column_stack(words).view(f"S{WORD * len(words)}").ravel()

    def _words(self) -> list[Ints]:
        """The first LONGEST bytes of each cell, filled up with zeros: (rows,) for each word."""
        shortest, longest = self.lengths.min(initial=LONGEST), min(self.lengths.max(initial=1), LONGEST)
        words = []
        for offset in range(0, longest, WORD):
            at_each_byte = np.ndarray(len(self.text) - offset - WORD + 1, "<u8", self.text, offset, (1,))
            words.append(at_each_byte[self.starts])
            if shortest < offset + WORD:
                words[-1] &= FIRST_BYTES.take(self.lengths - offset, mode="clip")
        return words

    def _first_equal(self) -> Ints:
        """For each row, the first one with the same cell. Where two cells share a hash, the later stands for itself."""
        rows, words = np.arange(len(self), dtype=np.int32), self._words()
        hashes = np.zeros(len(self), np.uint64)
        for word in words:
            hashes ^= hashes >> np.uint64(32)
            hashes += word
            hashes *= GOLDEN_RATIO
        bits = len(self).bit_length() + 1
        slots = (hashes >> np.uint64(64 - bits)).view(np.int64)
        owners = np.empty(1 << bits, np.int32)
        owners[slots[::-1]] = rows[::-1]
        first = owners.take(slots).astype(np.intp)
        differs = self.lengths >= LONGEST
        for word in words:
            differs |= word.take(first) != word
        first[differs] = rows[differs]
        return first

    def look_up(self, number: Callable[[str], int]) -> Ints:
        """The number of each cell. Cells are asked for in their order, and a recurring one seldom more than once."""
        first = self._first_equal()
        leaders, found = np.flatnonzero(first == np.arange(len(self))), np.empty(len(self), np.int32)
        found[leaders] = np.fromiter(map(number, self[leaders]), np.int32, len(leaders))
        return found.take(first)

    def distinct(self) -> list[str]:
        return list(dict.fromkeys(self[self._first_equal() == np.arange(len(self))]))

    def floats(self) -> Floats:
        """Raises ValueError unless each cell is a number as Python writes them."""
        return self._bytes().astype(float)


def _stripped(codes: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The same cells, less the spaces at their edges."""
    for edges, inward, step in ((starts, 0, 1), (ends, -1, -1)):
        cells = np.flatnonzero(IS_SPACE.take(codes.take(edges + inward)) & (starts < ends))
        while len(cells):
            edges[cells] += step
            cells = cells[IS_SPACE[codes[edges[cells] + inward]] & (starts[cells] < ends[cells])]
    return starts, ends


def split_columns(lines: str, delimiter: str | None) -> list[Column] | None:
    """Split whole lines as `str.split` does, and strip the cells. None unless all lines have equally many."""
    if not lines.isascii() and WIDE_SPACE.search(lines):
        return None
    text = lines.encode() + PADDING
    codes = np.frombuffer(text, np.uint8)[: -len(PADDING)]
    ends: Ints = np.flatnonzero((codes == ord(delimiter)) | (codes == NEWLINE) if delimiter else codes <= SPACE)
    marks, starts = codes.take(ends), np.concatenate([[0], ends[:-1] + 1])
    line_ends = np.flatnonzero(marks == NEWLINE)  # the last cell of each line
    if delimiter:
        starts, ends = _stripped(codes, starts, ends)
    elif not IS_SPACE.take(marks).all():
        return None
    elif not (filled := starts < ends).all():
        starts, ends, line_ends = starts[filled], ends[filled], np.cumsum(filled)[line_ends] - 1
    width = int(line_ends[0]) + 1
    if (np.diff(line_ends) != width).any():
        return None
    return [
        Column(text, starts[place::width].copy(), ends[place::width] - starts[place::width]) for place in range(width)
    ]
