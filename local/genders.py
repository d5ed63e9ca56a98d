"""A table of speakers' genders: Kaldi's spk2gender, or the table that came with a corpus."""

from collections.abc import Collection, Sequence
from pathlib import Path

from own_corpus import as_id
from srekit.data.datadir import GENDERS, NO_GENDER, parse_gender
from srekit.errors import Problems
from srekit.io.table import Row, Table
from srekit.io.table_layout import SPACES, Cells, Kind

HEADINGS = {"speaker": "speaker speakerid spk spkid clientid / id", "gender": "gender sex"}


def is_gender(cell: str) -> bool:
    return bool(cell) and (cell.lower() in GENDERS or cell.lower() in NO_GENDER)


GENDER_TABLE = Kind(HEADINGS, is_row=lambda cells: len(cells) > 1 and any(map(is_gender, cells)))


def _cell(cells: Cells, column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _named(rows: Sequence[Row], column: int, speakers: Collection[str]) -> int:
    """How many of the speakers the column names."""
    return len({as_id(_cell(cells, column)) for _, cells in rows}.intersection(speakers))


def _as_spk2gender(table: Table, rows: Sequence[Row], speakers: Collection[str]) -> list[Row] | None:
    """Unlike Kaldi's spk2gender, a user's names speakers as their folders do, so spaces may be part of a name."""
    if table.layout.delimiter != SPACES or table.chosen or (table.layout.header and table.layout.width > 2):
        return None
    if table.places.get("gender") == 0 or 2 * sum(is_gender(cells[-1]) for _, cells in rows) < len(rows):
        return None
    pairs = [(line, [" ".join(cells[:-1]), cells[-1]]) for line, cells in rows]
    by_column = [_named(rows, column, speakers) for column in range(table.layout.width - 1)]
    return pairs if table.layout.width <= 2 or _named(pairs, 0, speakers) >= max(by_column) else None


def _find_columns(table: Table, rows: Sequence[Row], speakers: Collection[str]) -> tuple[int, int]:
    """The speakers' column is the one that names most of them. A heading only settles a tie."""
    if "gender" not in table.places:
        table.place("gender", table.holding(lambda cell: cell.lower() in GENDERS) or table.holding(is_gender))
    if "speaker" not in table.chosen or "speaker" not in table.places:
        headed = table.places.pop("speaker", None)
        named = {column: _named(rows, column, speakers) for column in table.free() if table.sample(column)}
        best = [column for column in named if named[column] == max(named.values())]
        if headed is not None and headed in best:
            best = [headed]
        elif len(best) > 1 and not any(named.values()):
            best = []
        table.place("speaker", best)
    return table.places["speaker"], table.places["gender"]


def read_genders(path: Path, speakers: Collection[str], columns: str | None = None) -> dict[str, str]:
    """Speaker id → m or f. `speakers` are the ids in the corpus."""
    table = Table(path, GENDER_TABLE, columns, "--gender-columns")
    rows = list(table.rows())
    if not rows:
        return {}
    pairs = _as_spk2gender(table, rows, speakers)
    if pairs is None:
        places = _find_columns(table, rows, speakers)
        pairs = [(line, [_cell(cells, column) for column in places]) for line, cells in rows]
    genders: dict[str, str] = {}
    problems = Problems()
    for line, (speaker, label) in pairs:
        if label and not (speaker and is_gender(label)):
            problems.add(path, f"cannot read {f'{speaker} {label}'.strip()[:120]!r}", "write `speaker m|f`", line)
        elif (gender := parse_gender(label)) and genders.setdefault(as_id(speaker), gender) != gender:
            problems.add(path, f"{speaker} is both m and f", "keep one line", line)
    problems.check()
    return genders
