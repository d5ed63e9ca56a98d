"""A manifest: a table with a row for each file or segment."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from genders import is_gender
from own_corpus import Entry
from srekit.data.datadir import GENDERS, parse_gender
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import find_file
from srekit.io.containers import without_audio_suffix
from srekit.io.ctm import SIDES
from srekit.io.table import JSON, Kind, Table

HEADINGS = {
    "path": "path file filename filepath audio audiofile audiopath audiofilepath wav wavfile wavpath",
    "speaker": "speaker speakerid speakername spk spkid person clientid",
    "gender": "gender sex",
    "session": "session sessionid occasion",
    "source": "source",
    "corpus": "corpus",
    "side": "side channel",
    "start": "start starts starttime begin / offset offsets",
    "end": "end ends endtime stop",
    "duration": "duration durations",
}
NAMED_SIDES = SIDES | {"left": 0, "l": 0, "right": 1, "r": 1, "": None}
CLIPS = "clips"  # where Common Voice keeps the files that its manifests name


def _is_audio(cell: str) -> bool:
    return without_audio_suffix(cell) != cell


MANIFEST = Kind(HEADINGS, is_row=lambda cells: len(cells) > 1 and any(map(_is_audio, cells)))


def _find_audio(name: str, home: Path) -> Path:
    for homes in ([home, Path()], [home / CLIPS]):
        if os.path.isfile(path := find_file(name, *homes)):  # noqa: PTH113  the name may be too long
            return path
    raise SrekitError(f"{name[:200]}: no such file; give paths that are absolute or start from the manifest")


def _find_columns(table: Table) -> None:
    """Under a header only the path is found by its content: any other column could pass for the speaker."""
    if not table.sample:
        raise SrekitError(f"{table.path}: holds no rows; give a path and a speaker for each file")
    if "path" not in table.places:
        if table.delimiter == JSON and not table.holding(_is_audio):
            raise SrekitError(
                f"{table.path}: {'gzipped ' * (table.path.suffix == '.gz')}JSON lines in which no key names an audio "
                f"file ({', '.join(table.header)}); add a `path` to each line. For lhotse's supervisions, `lhotse "
                "kaldi export RECORDINGS SUPERVISIONS DIR` writes a Kaldi data directory, which a lists folder takes"
            )
        table.place("path", table.holding(_is_audio))
    genders = table.holding(lambda cell: cell.lower() in GENDERS)
    has_spare_column = len(table.holding(bool)) > table.lacks("speaker")
    if genders and not table.header and table.lacks("gender") and has_spare_column:
        table.place("gender", genders)
    if "speaker" not in table.places:
        others = table.holding(bool)
        if "audio_filepath" in table.header and {*others} <= {*table.headed("label text")}:
            others = table.headed("label")  # NeMo's layout; elsewhere a label may as well be an emotion
        elif table.header:
            raise table.unclear("speaker", others)
        table.place("speaker", others)
    if "start" not in table.places:  # it only says how long the file is
        table.places.pop("duration", None)


def _seconds(text: str, table: Table) -> float:
    try:
        return table.number(text)
    except ValueError as error:
        raise SrekitError(f"the time {error}; write seconds with a decimal point, such as 61.5") from None


def _span(row: Mapping[str, str], table: Table) -> tuple[float, float] | None:
    if row["end"] and not row["start"]:
        raise SrekitError("has an end but no start; give both, or neither for the whole file")
    start, end = _seconds(row["start"] or "0", table), _seconds(row["end"] or "-1", table)
    if row["start"] and row["duration"] and not row["end"]:
        end = round(start + _seconds(row["duration"], table), 6)
    if not (start >= 0 and (end == -1 or start < end)):
        raise SrekitError(f"it runs from {start:g} to {end:g} s; give 0 <= start < end")
    return None if (start, end) == (0, -1) else (start, end)


def _entry(row: Mapping[str, str], table: Table, path: Path, line: int) -> Entry:
    """Raises SrekitError("fault; cure")."""
    if row["gender"] and not is_gender(row["gender"]):
        raise SrekitError(f"the gender is {row['gender']!r}; write m or f, or leave it blank")
    if row["side"].lower() not in NAMED_SIDES:
        raise SrekitError(f"the side is {row['side']!r}; write A or B (or 1 or 2), or leave it blank")
    span = _span(row, table)
    gender, side = parse_gender(row["gender"]), NAMED_SIDES[row["side"].lower()]
    return Entry(path, row["speaker"], row["session"], gender, row["source"], row["corpus"], side, span, line)


def read_manifest(path: Path, columns: str | None = None) -> tuple[list[Entry], list[str]]:
    """The entries, and the columns that mean nothing here."""
    table = Table(path, MANIFEST, columns, "--columns")
    _find_columns(table)
    find_audio = cache(_find_audio)  # a file may hold many segments
    entries, problems = [], Problems()
    for line, cells in table.rows(problems):
        row = dict.fromkeys(HEADINGS, "") | {field: cells[column] for field, column in table.places.items()}
        try:
            if not (row["path"] and row["speaker"]):
                raise SrekitError("no path or no speaker; give both in every row")
            entries.append(_entry(row, table, find_audio(row["path"], path.parent), line))
        except SrekitError as error:
            problems.add(path, error, line=line)
    problems.check()
    return entries, list(map(table.describe, table.holding(bool)))
