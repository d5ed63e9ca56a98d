"""A CSV or TSV manifest: a header, then a row for each file or segment."""

import csv
import math
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from own_corpus import Entry
from srekit.data.datadir import parse_gender
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import find_file
from srekit.io.ctm import SIDES
from srekit.io.text import read_blocks

HEADINGS = {  # as compared: in lower case, letters only
    "path": "path file filename filepath audio audiofile audiopath audiofilepath wav wavfile wavpath",
    "speaker": "speaker speakerid speakername spk spkid person clientid",
    "gender": "gender sex",
    "session": "session sessionid occasion",
    "source": "source",
    "corpus": "corpus",
    "side": "side channel",
    "start": "start starts starttime begin",
    "end": "end ends endtime stop",
}
COLUMNS = {heading: column for column, headings in HEADINGS.items() for heading in headings.split()}
DELIMITERS = "\t;,|"
TITLE_LINES = 20  # that may stand above the header
NAMED_SIDES = SIDES | {"left": 0, "l": 0, "right": 1, "r": 1, "": None}


def _lines(path: Path) -> Iterator[str]:
    return (f"{line}\n" for _, block in read_blocks(path) for line in block.split("\n")[:-1])


def _columns(cells: list[str]) -> list[str | None]:
    return [COLUMNS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in cells]


def _find_header(path: Path) -> tuple[int, str]:
    """The number of lines above the header, and the delimiter."""
    for above, line in enumerate(islice(_lines(path), TITLE_LINES + 1)):
        for delimiter in DELIMITERS:
            if {"path", "speaker"} <= set(_columns(line.split(delimiter))):
                return above, delimiter
    raise SrekitError(f"{path}: no header names a path and a speaker column; start with a line such as `path,speaker`")


def _rows(path: Path, above: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """(line, cells) of the rows that are not blank, from the header on."""
    lines = islice(_lines(path), above, None)
    number = above + 1
    try:
        if delimiter == "\t":  # TSV files hold transcripts with stray quotes, which must not swallow the next rows
            for number, line in enumerate(lines, above + 1):
                if line.strip():
                    yield number, [re.sub(r'^"(.*)"$', r"\1", cell.strip()).strip() for cell in line.split("\t")]
            return
        reader = csv.reader(
            (line.rstrip(" \n") + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = above + reader.line_num + 1
    except csv.Error as error:
        raise SrekitError(f"{path}:{number}: {error}; close each quote just before the next `{delimiter}`") from None


def _seconds(text: str, delimiter: str) -> float:
    """Semicolons are what spreadsheets use where the comma is the decimal mark. Elsewhere 1,500 could be either."""
    if delimiter != ";" and re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError(f"the time {text} is ambiguous", "write seconds with a decimal point and no other marks")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"the time is {text!r}", "write seconds, such as 61.5") from None


def _entry(row: Mapping[str, str], home: Path, delimiter: str, line: int) -> Entry:
    """Raises ValueError(fault, cure)."""
    if not (row["path"] and row["speaker"]):
        raise ValueError("no path or no speaker", "give both in every row")
    try:
        gender = parse_gender(row["gender"])
    except KeyError:
        raise ValueError(f"the gender is {row['gender']!r}", "write m or f, or leave it blank") from None
    if row["side"].lower() not in NAMED_SIDES:
        raise ValueError(f"the side is {row['side']!r}", "write A or B (or 1 or 2), or leave it blank")
    if row["end"] and not row["start"]:
        raise ValueError("has an end but no start", "give both, or neither for the whole file")
    start, end = _seconds(row["start"] or "0", delimiter), _seconds(row["end"] or "-1", delimiter)
    if not (0 <= start < math.inf and (end == -1 or start < end < math.inf)):
        raise ValueError(f"it runs from {start:g} to {end:g} s", "give 0 <= start < end")
    if not os.path.isfile(path := find_file(row["path"], home, Path())):  # noqa: PTH113  the name may be too long
        raise ValueError(
            f"{row['path'][:200]}: no such file", "give paths that are absolute or start from the manifest"
        )
    side, span = NAMED_SIDES[row["side"].lower()], None if (start, end) == (0, -1) else (start, end)
    return Entry(path, row["speaker"], row["session"], gender, row["source"], row["corpus"], side, span, line)


def read_manifest(path: Path) -> tuple[list[Entry], list[str]]:
    """The entries, and the headings that mean nothing here."""
    above, delimiter = _find_header(path)
    rows = _rows(path, above, delimiter)
    first, header = next(rows)
    columns, entries, problems = _columns(header), [], Problems()
    for column in HEADINGS:
        if len(named := [cell for cell, meaning in zip(header, columns, strict=True) if meaning == column]) > 1:
            problems.add(path, f"{' and '.join(named)} could each be the {column}", "rename all but one", first)
    problems.check()
    for line, cells in rows:
        if not any(cells) or cells == header:  # joined files repeat their header
            continue
        row = dict.fromkeys(HEADINGS, "") | {name: cell for name, cell in zip(columns, cells, strict=False) if name}
        try:
            if any(cells[len(header) :]):
                raise ValueError("has more cells than the header", f"put quotes round a cell that holds `{delimiter}`")
            entries.append(_entry(row, path.parent, delimiter, line))
        except ValueError as error:
            problems.add(path, error.args[0], error.args[1], line)
    problems.check()
    return entries, [cell for cell, column in zip(header, columns, strict=True) if cell and not column]
