"""A table of speakers' genders: Kaldi's spk2gender, or the table that came with a corpus."""

from collections.abc import Collection
from pathlib import Path

from own_corpus import as_id
from srekit.data.datadir import GENDERS, grouped, parse_gender
from srekit.errors import Problems
from srekit.io.table import SPACES, Kind, Table

HEADINGS = {"speaker": "speaker speakerid spk spkid clientid / id", "gender": "gender sex"}


def is_gender(cell: str) -> bool:
    return bool(cell) and cell.lower() in GENDERS


GENDER_TABLE = Kind(HEADINGS, is_row=lambda cells: len(cells) > 1 and any(map(is_gender, cells)))


def names_in(path: Path | None) -> set[str]:
    """Return every cell of a gender table as an id, since it is yet to be found which are speakers."""
    rows = Table(path, GENDER_TABLE).rows() if path else ()
    return {as_id(cell) for _, cells in rows for cell in cells}


def _pairs(table: Table, speakers: Collection[str]) -> list[tuple[int, str, str]]:
    """List each row's line, speaker and gender."""
    rows = list(table.rows())
    # Unlike Kaldi's spk2gender, a user's names speakers as their folders do, so spaces may be part of a name.
    pairs = [(line, " ".join(cells[:-1]), cells[-1]) for line, cells in rows]
    is_kaldis = table.delimiter == SPACES and not table.chosen
    if not rows or (is_kaldis and any(as_id(name) in speakers and is_gender(label) for _, name, label in pairs)):
        return pairs
    if "gender" not in table.places:
        table.place("gender", table.holding(lambda cell: GENDERS.get(cell.lower())) or table.holding(is_gender))
    if "speaker" not in table.chosen.keys() & table.places:
        # It is the column that names most of the corpus's speakers. A heading only settles a tie.
        headed = table.places.pop("speaker", None)
        ranks = grouped(
            table.holding(bool),
            lambda column: (len({as_id(cells[column]) for _, cells in rows}.intersection(speakers)), column == headed),
        )
        table.place("speaker", ranks[max(ranks)] if ranks else [])
    return [(line, cells[table.places["speaker"]], cells[table.places["gender"]]) for line, cells in rows]


def read_genders(path: Path, speakers: Collection[str], columns: str | None = None) -> dict[str, str]:
    """Map speaker ids to m or f. `speakers` are the ids in the corpus."""
    table = Table(path, GENDER_TABLE, columns, "--gender-columns")
    genders: dict[str, str] = {}
    problems = Problems()
    for line, speaker, label in _pairs(table, speakers):
        if not (speaker and is_gender(label)) and (label or table.delimiter == SPACES):
            problems.add(path, f"cannot read {f'{speaker} {label}'.strip()[:120]!r}", "write `speaker m|f`", line)
        elif (gender := parse_gender(label)) and genders.setdefault(as_id(speaker), gender) != gender:
            problems.add(path, f"{speaker} is both m and f", "keep one line", line)
    problems.check()
    return genders
