"""Columns in bytes, against Python's own strings."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from srekit.io import columns
from srekit.io.columns import LONGEST, Column, Numbering, split_columns
from srekit.io.padded import decimal_endings
from srekit.io.trials import _sorted

STEMS = st.sampled_from(["", "1234567", "speaker-session-", "x" * (LONGEST - 1)])
CELLS = st.lists(st.builds(str.__add__, STEMS, st.text("aé", max_size=2)), min_size=1, max_size=30)


@pytest.mark.parametrize("multiplier", [columns.GOLDEN_RATIO, np.uint64(0)], ids=["hashed", "all colliding"])
@given(st.lists(CELLS, min_size=1, max_size=4))
def test_cells_are_numbered_in_order_whatever_their_hashes(monkeypatch, multiplier, blocks):
    monkeypatch.setattr(columns, "GOLDEN_RATIO", multiplier)
    distinct, numbering = list(dict.fromkeys(cell for cells in blocks for cell in cells)), Numbering()
    for cells in [*blocks, *(sorted(3 * cells) for cells in blocks)]:
        assert numbering(Column.of(cells)).tolist() == list(map(distinct.index, cells))
        assert [name for name in distinct if name in Column.of(cells)] == [name for name in distinct if name in cells]
    assert list(numbering.numbers) == distinct


@settings(max_examples=200)
@given(st.lists(st.text("aé, \t\x01\x1c\xa0", max_size=6), min_size=1, max_size=3), st.sampled_from([None, ",", "\t"]))
def test_lines_are_split_as_python_splits_them_or_left_to_it(lines, delimiter):
    rows, text = [[cell.strip() for cell in line.split(delimiter)] for line in lines], "\n".join(lines) + "\n"
    if (found := split_columns(text, delimiter)) is None:
        assert len(set(map(len, rows))) > 1 or "\x01" in text or "\xa0" in text
    else:
        assert list(map(list, found)) == list(map(list, zip(*rows, strict=True)))


@given(
    st.lists(st.floats(allow_nan=False), min_size=1), st.sampled_from(["{!r}", "{:.6f}", "{:+.3f}", "{:.0f}", "{:g}"])
)
def test_numbers_are_those_that_python_reads(values, form):
    cells = [form.format(value)[:40] for value in values]
    assert Column.of(cells).floats().tolist() == list(map(float, cells))


@pytest.mark.parametrize("cell", ["", "-", ".", "-.", "1.2.3", "1-2", "--1", "1,5", "1 2", "0x10"])
def test_what_is_no_number_is_refused(cell):
    with pytest.raises(ValueError, match="could not convert"):
        Column.of(["1.5", cell]).floats()


@given(st.lists(st.sampled_from([-1, 0, 1, 2**40, 2**59, 2**62])))
def test_codes_are_sorted_stably_however_large(codes):
    ordered, order = _sorted(np.array(codes, np.int64))
    assert ordered.tolist() == sorted(codes)
    assert order.tolist() == sorted(range(len(codes)), key=codes.__getitem__)


@settings(max_examples=100)
@given(st.lists(st.sampled_from(["a", '"a"', '" a "', ' "a"', '"a" ', '""', '"', '"a,b"', 'a"', '"a""b"']), min_size=1))
def test_quotes_are_read_as_csv_reads_them_or_left_to_it(cells):
    line = ",".join(cells) + "\n"
    if found := split_columns(line, ","):
        (row,) = csv.reader([line], skipinitialspace=True, strict=True)
        assert [cell for column in found for cell in column] == [cell.strip() for cell in row]
    else:
        assert set(cells) - {"a", '"a"', '" a "', ' "a"', '""'}


TIES = st.integers(-(10**9), 10**9).map(lambda millionths: (millionths + 0.5) / 1e6)


@given(st.lists(st.floats(-1001, 1001) | TIES | st.floats(-1e30, 1e30), min_size=1), st.sampled_from(["f4", "f8"]))
def test_scores_are_written_as_python_writes_them(values, kind):
    values = np.array([*values, -0.0, -1e-9, 999.9999996], kind)
    written = decimal_endings(values).tobytes().replace(b"\0", b"").decode()
    assert written == "".join(f" {value:.6f}\n" for value in values.tolist())
