"""A column of a table as positions in its bytes, so that millions of cells never become Python strings."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from srekit.arrays import Bools, Floats, Ints

WORD = 8  # bytes of a cell that are handled as one number
LONGEST = 32 * WORD  # longer cells are left to Python
PADDING = bytes(LONGEST)  # so that the words of the last cell can be read too
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(WORD + 1)], np.uint64)  # masks
NO_WORD = FIRST_BYTES[WORD]  # UTF-8 has no byte of all ones
SLOTS_A_NAME, MOST_SLOTS = 8, (1 << 19) - 1
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # of Fibonacci hashing

NEWLINE, SPACE, QUOTE = b'\n "'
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
        words = self.words()
        return words.view(f"S{WORD * words.shape[1]}").ravel()

    def words(self) -> Ints:
        """(rows, words): the first LONGEST bytes of each cell, filled up with zeros."""
        width = -(-min(int(self.lengths.max(initial=1)), LONGEST) // WORD)
        at_each_byte = np.ndarray(len(self.text) - LONGEST + 1, f"V{WORD * width}", self.text, strides=(1,))
        words = at_each_byte[self.starts].view("<u8").reshape(-1, width)
        for word in range(int(self.lengths.min(initial=LONGEST)) // WORD, width):
            words[:, word] &= FIRST_BYTES.take(self.lengths - WORD * word, mode="clip")
        return words

    def __contains__(self, cell: str) -> bool:
        return cell in iter(self[self.lengths == len(cell.encode())])

    def floats(self) -> Floats:
        """Raises ValueError unless each cell is a number as Python writes them."""
        return self._bytes().astype(float)


def _slots(words: Sequence[Ints], size: int) -> Ints:
    """Places in a hash table, whose size is a power of two."""
    hashes = words[0] * GOLDEN_RATIO
    for word in words[1:]:
        hashes ^= hashes >> np.uint64(32)
        hashes += word
        hashes *= GOLDEN_RATIO
    return (hashes >> np.uint64(65 - size.bit_length())).view(np.int64)


class Numbering:
    """Numbers names in the order in which they first appear.

    The dictionary decides, but is slow to ask. So it is spared a cell that repeats the one above, or the latest one
    that had its slot in a hash table.
    """

    def __init__(self) -> None:
        self.numbers: defaultdict[str, int] = defaultdict(count().__next__)
        self._latest = np.empty((0, 0), np.uint64)  # (slots, words and then the number)

    def _recall(self, column: Column, words: Sequence[Ints]) -> Ints:
        wanted = min(max(len(column), SLOTS_A_NAME * len(self.numbers)), MOST_SLOTS)
        if self._latest.shape[1] != len(words) + 1 or len(self._latest) < wanted:
            self._latest = np.full((2 << wanted.bit_length(), len(words) + 1), NO_WORD)
        slots = _slots(words, len(self._latest))
        *known, numbers = self._latest.take(slots, axis=0).T
        is_new = column.lengths >= LONGEST
        for word, other in zip(words, known, strict=True):
            is_new |= word != other
        rows = np.flatnonzero(is_new)
        numbers[rows] = np.fromiter(map(self.numbers.__getitem__, column[rows]), np.uint64, len(rows))
        self._latest[slots[rows]] = np.column_stack([*(word[rows] for word in words), numbers[rows]])
        return numbers.astype(np.int32)

    def __call__(self, column: Column) -> Ints:
        """The number of each cell."""
        words, changes = list(column.words().T), column.lengths >= LONGEST
        changes[:1] = True
        for word in words:
            changes[1:] |= word[1:] != word[:-1]
        if 2 * np.count_nonzero(changes) > len(column):
            return self._recall(column, words)
        rows = np.flatnonzero(changes)
        return self._recall(column[rows], [word[rows] for word in words]).repeat(np.diff(rows, append=len(column)))


def _stripped(codes: Ints, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """The same cells, less the spaces at their edges."""
    for edges, inward, step in ((starts, 0, 1), (ends, -1, -1)):
        cells = np.flatnonzero(IS_SPACE.take(codes.take(edges + inward)) & (starts < ends))
        while len(cells):
            edges[cells] += step
            cells = cells[IS_SPACE[codes[edges[cells] + inward]] & (starts[cells] < ends[cells])]
    return starts, ends


def split_columns(lines: str, delimiter: str | None) -> list[Column] | None:
    """Split whole lines as `str.split` does, and strip the cells. Between delimiters, a cell may stand in quotes.

    None unless all lines have equally many, and no quote calls for the rules of CSV.
    """
    if not lines.isascii() and WIDE_SPACE.search(lines):
        return None
    text = lines.encode() + PADDING
    codes = np.frombuffer(text, np.uint8)[: -len(PADDING)]
    ends: Ints = np.flatnonzero((codes == ord(delimiter)) | (codes == NEWLINE) if delimiter else codes <= SPACE)
    marks, starts = codes.take(ends), np.concatenate([[0], ends[:-1] + 1])
    line_ends = np.flatnonzero(marks == NEWLINE)  # the last cell of each line
    if delimiter:
        starts, ends = _stripped(codes, starts, ends)
        if '"' in lines:
            quoted = (codes.take(starts) == QUOTE) & (codes.take(ends - 1) == QUOTE) & (ends - starts > 1)
            if 2 * np.count_nonzero(quoted) != lines.count('"') or (codes.take(ends[quoted]) != marks[quoted]).any():
                return None
            starts, ends = _stripped(codes, starts + quoted, ends - quoted)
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
