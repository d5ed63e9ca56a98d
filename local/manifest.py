"""A manifest: a table with a row for each file or segment."""

from functools import cache
from pathlib import Path

from own_corpus import Entry, is_audio
from srekit.data.datadir import GENDERS, as_span
from srekit.errors import Problems, SrekitError
from srekit.io.audio_source import find_file, is_file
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
MANIFEST = Kind(HEADINGS, is_row=lambda cells: len(cells) > 1 and any(map(is_audio, cells)))
NAMED_SIDES = SIDES | {"left": 0, "l": 0, "right": 1, "r": 1, "": None}


def _find_columns(table: Table) -> None:
    """Under a header only the path is found by its content: any other column could pass for the speaker."""
    if not table.sample:
        raise SrekitError(f"{table.path}: holds no rows; give a path and a speaker for each file")
    if "path" not in table.places:
        if table.delimiter == JSON and not table.holding(is_audio):
            raise SrekitError(
                f"{table.path}: {'gzipped ' * (table.path.suffix == '.gz')}JSON lines in which no key names an audio "
                f"file ({', '.join(table.header)}); add a `path` to each line. For lhotse's supervisions, `lhotse "
                "kaldi export RECORDINGS SUPERVISIONS DIR` writes a Kaldi data directory, which a lists folder takes"
            )
        table.place("path", table.holding(is_audio))
    genders = table.holding(lambda cell: GENDERS.get(cell.lower()))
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


def _span(table: Table, start: str, end: str, duration: str) -> tuple[float, float] | None:
    if end and not start:
        raise SrekitError("has an end but no start; give both, or neither for the whole file")
    try:
        first = table.number(start or "0")
        last = round(first + table.number(duration), 6) if start and duration and not end else table.number(end or "-1")
    except ValueError as error:
        raise SrekitError(f"the time {error}; write seconds with a decimal point, such as 61.5") from None
    return as_span(first, last)


def read_manifest(path: Path, columns: str | None = None) -> tuple[list[Entry], list[str]]:
    """Return the entries, and the columns that mean nothing here."""
    table = Table(path, MANIFEST, columns, "--columns")
    _find_columns(table)

    @cache  # a file may hold many segments
    def find_audio(name: str) -> Path:
        for homes in ([path.parent, Path()], [path.parent / "clips"]):  # where Common Voice keeps its files
            if is_file(file := find_file(name, *homes)):
                return file
        raise SrekitError(f"{name[:200]}: no such file; give paths that are absolute or start from the manifest")

    entries = []
    problems = Problems()
    for line, cells in table.rows(problems):
        name, speaker, gender, session, source, corpus, side, *times = (
            cells[table.places[field]] if field in table.places else "" for field in HEADINGS
        )
        try:
            if not (name and speaker):
                raise SrekitError("no path or no speaker; give both in every row")
            if gender.lower() not in GENDERS:
                raise SrekitError(f"the gender is {gender!r}; write m or f, or leave it blank")
            if side.lower() not in NAMED_SIDES:
                raise SrekitError(f"the side is {side!r}; write A or B (or 1 or 2), or leave it blank")
            channel = NAMED_SIDES[side.lower()]
            entries.append(
                Entry(find_audio(name), speaker, session, gender, source, corpus, channel, _span(table, *times), line)
            )
        except SrekitError as error:
            problems.add(path, error, line=line)
    problems.check()
    return entries, list(map(table.describe, table.holding(bool)))
