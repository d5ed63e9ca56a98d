"""A manifest: a table with a row for each file or segment."""

import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from genders import is_gender
from own_corpus import Entry
from srekit.data.datadir import GENDERS, fault_and_cure, parse_gender
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import find_file
from srekit.io.ctm import SIDES
from srekit.io.table import Table
from srekit.io.table_layout import JSON, Kind

HEADINGS = {
    "path": "path file filename filepath audio audiofile audiopath audiofilepath wav wavfile wavpath",
    "speaker": "speaker speakerid speakername spk spkid person clientid / label",
    "gender": "gender sex",
    "session": "session sessionid occasion",
    "source": "source",
    "corpus": "corpus",
    "side": "side channel",
    "start": "start starts starttime begin / offset offsets",
    "end": "end ends endtime stop",
    "duration": "/ duration durations",
}
NAMED_SIDES = SIDES | {"left": 0, "l": 0, "right": 1, "r": 1, "": None}
CLIPS = "clips"  # where Common Voice keeps the files that its manifests name


class _Audio:
    """Finds the files that a manifest names."""

    def __init__(self, manifest: Path) -> None:
        self.home = manifest.parent
        self.find = cache(self._find)

    def _find(self, name: str) -> Path | None:
        for homes in ([self.home, Path()], [self.home / CLIPS]):
            if os.path.isfile(path := find_file(name, *homes)):  # noqa: PTH113  the name may be too long
                return path
        return None

    def is_path(self, cell: str) -> bool:
        """A bare word is not taken for one: a folder may hold a file called `text` or `speaker`."""
        try:
            return ("." in cell or "/" in cell) and self.find(cell) is not None
        except SrekitError:  # it names two files, which is reported with its row
            return True


def _find_path(table: Table, audio: _Audio) -> None:
    candidates = [column for column in table.free() if any(map(audio.is_path, table.sample(column)))]
    if not candidates and table.layout.delimiter == JSON:
        packed = "gzipped " * (table.path.suffix == ".gz")
        raise SrekitError(
            f"{table.path}: {packed}JSON lines in which no key names an audio file ({', '.join(table.layout.header)}); "
            "add a `path` to each line. For lhotse's supervisions, `lhotse kaldi export RECORDINGS SUPERVISIONS DIR` "
            "writes a Kaldi data directory, which a lists folder takes as it is"
        )
    if not candidates and not table.layout.header:
        cure = "give paths that are absolute or start from the manifest, or a header such as `path,speaker`"
        raise SrekitError(f"{table.path}: no header names a path and a speaker, and no cell names a file; {cure}")
    table.place("path", candidates)


def _find_columns(table: Table, audio: _Audio) -> None:
    """Under a header only the path is found by its content: any other column could pass for the speaker."""
    if table.is_empty():
        raise SrekitError(f"{table.path}: holds no rows; give a path and a speaker for each file")
    if "path" not in table.places:
        _find_path(table, audio)
    headerless = not table.layout.header
    genders = table.holding(lambda cell: cell.lower() in GENDERS)
    others = [column for column in table.free() if table.sample(column)]
    if headerless and table.lacks("gender") and len(genders) == 1 and len(others) > table.lacks("speaker"):
        table.place("gender", genders)
        others.remove(genders[0])
    if "speaker" not in table.places:
        table.place("speaker", others if headerless else [])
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


def _entry(row: Mapping[str, str], table: Table, audio: _Audio, line: int) -> Entry:
    """Raises SrekitError("fault; cure")."""
    if not (row["path"] and row["speaker"]):
        raise SrekitError("no path or no speaker; give both in every row")
    if row["gender"] and not is_gender(row["gender"]):
        raise SrekitError(f"the gender is {row['gender']!r}; write m or f, or leave it blank")
    if row["side"].lower() not in NAMED_SIDES:
        raise SrekitError(f"the side is {row['side']!r}; write A or B (or 1 or 2), or leave it blank")
    span = _span(row, table)
    if (path := audio.find(row["path"])) is None:
        raise SrekitError(f"{row['path'][:200]}: no such file; give paths that are absolute or start from the manifest")
    gender, side = parse_gender(row["gender"]), NAMED_SIDES[row["side"].lower()]
    return Entry(path, row["speaker"], row["session"], gender, row["source"], row["corpus"], side, span, line)


def read_manifest(path: Path, columns: str | None = None) -> tuple[list[Entry], list[str]]:
    """The entries, and the columns that mean nothing here."""
    audio = _Audio(path)
    kind = Kind(HEADINGS, is_row=lambda cells: len(cells) > 1 and any(map(audio.is_path, cells)))
    table = Table(path, kind, columns, "--columns")
    _find_columns(table, audio)
    entries, problems = [], Problems()
    for line, cells in table.fit(table.rows(), problems):
        row = dict.fromkeys(HEADINGS, "") | {field: cells[column] for field, column in table.places.items()}
        try:
            entries.append(_entry(row, table, audio, line))
        except SrekitError as error:
            problems.add(path, *fault_and_cure(error), line)
    problems.check()
    header = table.layout.header
    return entries, [table.describe(each) for each in table.free() if (header and header[each]) or table.sample(each)]
