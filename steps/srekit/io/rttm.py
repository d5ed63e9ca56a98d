"""NIST's RTTM, which says who spoke when: `SPEAKER recording channel start duration <NA> <NA> speaker <NA> <NA>`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError, some
from srekit.io.text import read_lines, write_lines


def write_turns(path: Path, turns: Iterable[tuple[str, Any, str]]) -> None:
    """A turn is a recording, a (start, end) and a speaker."""
    line = "SPEAKER {} 1 {:.2f} {:.2f} <NA> <NA> {} <NA> <NA>"
    write_lines(path, (line.format(name, start, end - start, speaker) for name, (start, end), speaker in sorted(turns)))


def read_turns(span: str, recording: str) -> Floats:
    """Return the (start, end) of each turn of `FILE:SPEAKER`. If the file has the `recording`, only its lines count."""
    path, _, speaker = span.rpartition(":")
    if not Path(path).is_file():
        raise SrekitError(f"cannot read the span {span!r}; give seconds as in 12.5-40, or RTTM_FILE:SPEAKER")
    rows = [row for _, line in read_lines(Path(path)) if len(row := line.split()) > 7 and row[0] == "SPEAKER"]
    rows = [row for row in rows if row[1] == recording] or rows
    if not (own := [row for row in rows if row[7] == speaker]):
        raise SrekitError(
            f"{path}: has no {speaker} in {recording}; choose from {some(sorted({row[7] for row in rows}))}"
        )
    try:
        (_,) = {row[1] for row in own}
        return np.cumsum(sorted([float(row[3]), float(row[4])] for row in own), axis=1)
    except ValueError:
        raise SrekitError(f"{path}: the lines of {speaker} must be of one recording, with times in seconds") from None
