"""Which columns of a trial list or a score file hold the model, the test, its side, the label and the score."""

import re
from dataclasses import replace
from pathlib import Path

from srekit.errors import SrekitError
from srekit.io.ctm import SIDES
from srekit.io.table import Table
from srekit.io.table_layout import SPACES, Cells, Kind

TARGET, NONTARGET, UNLABELLED = 1, 0, -1
LABEL_WORDS = dict.fromkeys(["target", "tgt"], TARGET)
LABEL_WORDS |= dict.fromkeys(["nontarget", "non-target", "imp", "impostor", "imposter"], NONTARGET)
LABELS = LABEL_WORDS | {"true": TARGET, "1": TARGET, "false": NONTARGET, "0": NONTARGET, "": UNLABELLED}

KEY_HEADINGS = {
    "model": "model modelid enroll enrol enrollid enrolid enrollment enrolment enrollmentid enrolmentid enrollutt "
    "/ utt1 file1 path1 wav1 audio1 id1",
    "test": "test testid testutt testsegment segment segmentid / probe probeid seg utt2 file2 path2 wav2 audio2 id2",
    "side": "side / channel",
    "label": "label targettype istarget truth groundtruth / target key answer same",
}
SCORE_HEADINGS = KEY_HEADINGS | {"score": "score scores llr / similarity cosine distance"}
IDS = ("model", "test")

is_number = re.compile(r"[-+\N{MINUS SIGN}]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.I).fullmatch
is_whole_number = re.compile(r"[-+]?\d+").fullmatch


def _is_label(cell: str) -> bool:
    return bool(cell) and cell.lower() in LABELS


def _is_key_row(cells: Cells) -> bool:
    return len(cells) > 2 and any(map(_is_label, cells))


def _is_score_row(cells: Cells) -> bool:
    return len(cells) > 2 and any(map(is_number, cells))


KEY = Kind(KEY_HEADINGS, _is_key_row, is_native=re.compile(r"\S+ \S+( target| nontarget)?").fullmatch)
SCORES = Kind(SCORE_HEADINGS, _is_score_row, is_native=re.compile(r"\S+ \S+ -?\d+\.\d{6}").fullmatch)


def _lacking(table: Table) -> list[str]:
    """The fields that every row must have, and that have no column yet."""
    return [field for field in (*IDS, "score") if field in table.kind.headings and field not in table.places]


def _has_spare_column(table: Table) -> bool:
    return len(table.free()) > len(_lacking(table))


def _place_in_order(table: Table, fields: list[str], columns: list[int]) -> None:
    for position, field in enumerate(fields):
        table.place(field, columns[position : position + 1])


def _find_label(table: Table) -> None:
    """A column of 0 and 1 under an unknown heading could mean anything, so it is not taken."""
    if not (table.lacks("label") and _has_spare_column(table)):
        return
    candidates = table.holding(lambda cell: cell.lower() in LABEL_WORDS)
    if not table.layout.header:
        candidates = candidates or table.holding(_is_label)
        if table.layout.width == 3 and 2 in table.holding(_is_label):
            candidates = [2]  # Kaldi's order, in which the ids may be 0 and 1
    could_be_the_score = "score" in _lacking(table) and candidates == table.holding(is_number)
    if candidates and not could_be_the_score:
        table.place("label", candidates)


def _find_side(table: Table) -> None:
    """A column headed `channel` may as well say `tel` or `mic`."""
    if "side" in table.places and "side" not in table.chosen:
        if not {cell.lower() for cell in table.sample(table.places["side"])} <= {*SIDES, "0"}:
            del table.places["side"]
    elif table.lacks("side") and not table.layout.header and _has_spare_column(table):
        lettered = table.holding(lambda cell: cell.lower() in ("a", "b"))
        if candidates := [column for column in lettered if column in table.free()[2:]]:
            table.place("side", candidates)


def _find_score(table: Table) -> None:
    """Ids may be numbers too. Numbers after the label are extras if one stands before it."""
    if "score" in table.places:
        return
    numbers, whole = table.holding(is_number), table.holding(is_whole_number)
    worded = [column for column in table.free() if column not in numbers and table.sample(column)]
    numbered_ids = max(len(_lacking(table)) - 1 - len(worded), 0)
    candidates = sorted(sorted(numbers, key=lambda column: column not in whole)[numbered_ids:])
    before_label = [column for column in candidates if column < table.places.get("label", 0)]
    if len(before_label) == 1 and before_label[0] not in whole:
        candidates = before_label
    if not candidates and table.holding(_is_label):
        raise SrekitError(f"{table.path}: holds labels and no scores; give a file of `model test score` lines")
    if not candidates and table.layout.width == 3 and not table.layout.header:
        candidates = table.free()[-1:]  # each faulty score is then reported with its line
    table.place("score", candidates)


def _find_ids(table: Table) -> None:
    """The model comes before the test. Other columns may follow the label or the score, but not mix with the ids."""
    fields, header = _lacking(table), table.layout.header
    columns = [column for column in table.free() if table.sample(column) and (not header or header[column])]
    fractions = table.holding(lambda cell: is_number(cell) and not is_whole_number(cell))
    genders = table.holding(lambda cell: cell.lower() in ("m", "f", "male", "female"))
    for unlikely in (fractions, genders):
        if len(rest := [column for column in columns if column not in unlikely]) >= len(fields):
            columns = rest
    if fields and len(columns) > len(fields):
        values = [table.places[field] for field in ("label", "score") if field in table.places]
        if not any(value < columns[len(fields)] for value in values):
            raise table.unclear(fields[0], columns)
    _place_in_order(table, fields, columns)


def open_key(path: Path, columns: str | None, option: str) -> Table:
    table = Table(path, KEY, columns, option)
    if table.layout.delimiter == SPACES and not table.layout.header and table.layout.width == 2:
        table.layout = replace(table.layout, width=3)  # labels may begin further down
    if table.is_empty():
        return table
    if table.layout.native:
        _place_in_order(table, _lacking(table) + ["label"] * table.lacks("label"), table.free())
        return table
    _find_label(table)
    _find_side(table)
    if table.lacks("label") and _has_spare_column(table):
        if table.layout.header and table.holding(_is_label):
            raise table.unclear("label", [])
        if not table.layout.header and table.layout.width == 3:
            table.place("label", table.free()[-1:])  # each faulty label is then reported with its line
    _find_ids(table)
    return table


def open_scores(path: Path, columns: str | None, option: str) -> Table:
    table = Table(path, SCORES, columns, option)
    if table.is_empty():
        return table
    if table.layout.native:
        _place_in_order(table, _lacking(table), table.free())
        return table
    _find_label(table)
    _find_side(table)
    _find_score(table)
    _find_ids(table)
    return table
