"""Tables of trials by column, through Arrow, so that millions of cells never become Python strings.

Arrow is imported on first use. It works on the calling thread, and a forked process may go on using it.
"""

from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.errors import Problems
from srekit.io.table import JSON, SPACES, Table
from srekit.io.text import BLOCK

IDS = ("model", "test")


class Column(NamedTuple):
    values: list[str]  # each once, in the order in which they first appear
    numbers: Ints  # (rows,) the place of each row's cell among them

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Column":
        places: dict[str, int] = {}
        numbers = np.array([places.setdefault(cell, len(places)) for cell in cells], np.int32)
        return cls(list(places), numbers)

    def renamed(self, names: Iterable[str]) -> "Column":
        """Give each value a new name. Those that get the same one are merged."""
        values, numbers = Column.of(names)
        return Column(values, self.numbers if len(values) == len(numbers) else numbers[self.numbers])


def _parse_tidy(table: Table, text: str, schema: Any) -> Any:
    """Parse a block in which each line is a faultless row, or else return None."""
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow import csv

    delimiter = table.delimiter
    marks = "#;\t".replace(delimiter, "")  # of comments, or of cells that are parted in another way
    if delimiter == JSON or any(mark in text for mark in marks) or ('"' in text and ' "' in text):
        return None
    missing = table.width - 1 - text.partition("\n")[0].count(delimiter)  # as where trials have no labels
    if missing > 0:
        text = text.replace("\n", delimiter * missing + "\n")
    fields = {column: field for field, column in table.places.items()}
    names = [fields.get(column, "") for column in range(table.width)]
    try:
        parsed = csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(use_threads=False, block_size=4 * BLOCK, column_names=names),
            csv.ParseOptions(delimiter=delimiter, quote_char=delimiter != SPACES and '"', ignore_empty_lines=False),
            csv.ConvertOptions(column_types=schema, include_columns=schema.names, null_values=[]),
            pa.system_memory_pool(),  # from which NumPy can have the memory back
        )
    except pa.ArrowInvalid:
        return None
    no_ids = pa.array(["", *table.header])  # joined files repeat their header
    ids = (chunk.dictionary for field in IDS for chunk in parsed[field].chunks)
    if any(pc.is_in(pc.utf8_trim_whitespace(names), no_ids).true_count for names in ids):
        return None
    if '"' in text and len(parsed) != text.count("\n"):
        return None
    return parsed if "score" not in table.places or np.isfinite(parsed["score"]).all() else None


def _parse_block(table: Table, first: int, text: str, schema: Any, problems: Problems) -> tuple[Any, Ints]:
    """Return the rows and their lines. A block that is not tidy is read line by line, which names its faults."""
    import pyarrow as pa

    parsed = _parse_tidy(table, text, schema)
    if not parsed and table.delimiter == SPACES:  # its columns may be aligned
        parsed = _parse_tidy(table, "\n".join(map(" ".join, map(str.split, text.split("\n")))), schema)
    if parsed:
        return parsed, first + np.arange(len(parsed), dtype=np.int32)
    rows = {}
    for line, cells in table.rows(problems, [(first, text)]):
        row: dict[str, Any] = {field: cells[column] for field, column in table.places.items()}
        if not (row["model"] and row["test"]):
            problems.add(table.path, "has no model or no test", "give both on each line", line)
            continue
        try:
            rows[line] = row | {"score": table.number(row["score"])} if "score" in row else row
        except ValueError as error:
            cure = "write a finite number, such as -1.5, or if this is the key, give the scores in its place"
            problems.add(table.path, f"the score {error}", cure, line)
    return pa.Table.from_pylist(list(rows.values()), schema), np.fromiter(rows, np.int32)


def read_columns(table: Table, problems: Problems) -> tuple[dict[str, Column], Floats, Ints]:
    """Return the fields that hold text, the scores if there are any, and the line of each row."""
    import pyarrow as pa

    names = pa.dictionary(pa.int32(), pa.string())
    schema = pa.schema({field: pa.float64() if field == "score" else names for field in table.places})
    pieces = []
    for first, text in chain(table.blocks(), [(1, "")]):  # even an empty file has its columns
        above = max(table.start - first, 0)
        pieces.append(_parse_block(table, first + above, text.split("\n", above)[-1], schema, problems))
    parsed, lines = zip(*pieces, strict=True)
    whole = pa.concat_tables(parsed)
    columns = {}
    for field in table.places.keys() - {"score"}:
        cells = whole[field].combine_chunks(pa.system_memory_pool())
        column = Column(cells.dictionary.to_pylist(), cells.indices.to_numpy())
        columns[field] = column.renamed(map(str.strip, column.values))
    scores = np.array(whole["score"]) if "score" in table.places else np.zeros(0)
    return columns, scores, np.concatenate(lines)
