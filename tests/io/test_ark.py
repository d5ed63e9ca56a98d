"""Kaldi tables, and each place where kaldiio alone would go wrong."""

import pickle
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from srekit.errors import SrekitError
from srekit.io.ark import Table, TableWriter, read_ark, read_scp
from srekit.io.text import read_pairs


@pytest.fixture
def read(tmp_path):
    def entries(content):
        (tmp_path / "x.ark").write_bytes(content)
        return {key: value.tolist() for key, value in read_ark(str(tmp_path / "x.ark"))}

    return entries


def write(folder, **entries):
    with TableWriter(folder, "table") as writer:
        writer.write_all(entries.items())
    return folder / "table.ark"


def test_a_pickle_is_refused_without_being_run(read, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    with pytest.raises(SrekitError, match=r"a: .*PKL"):
        read(b"a PKL" + pickle.dumps(Marker()))
    with pytest.raises(SrekitError, match="PKL"):
        Table({"a": f"{tmp_path}/x.ark:2"})["a"]
    assert not (tmp_path / "ran").exists()


def test_a_failing_pipe_gives_key_command_and_stderr():
    command = "echo 'a [ 1 ]'; echo no such disc >&2; exit 3"
    with pytest.raises(SrekitError, match="status 3: no such disc"):
        list(read_ark(f"{command} |"))
    with pytest.raises(SrekitError) as error:
        Table({"utt7": f"{command} |"})["utt7"]
    assert str(error.value) == f"utt7: `{command}` exited with status 3: no such disc"


def test_a_failure_early_in_a_pipeline_counts():
    with pytest.raises(SrekitError, match="status 1"):
        list(read_ark("false | cat |"))


@pytest.mark.parametrize("shape", [(4,), (2, 3)])
def test_an_entry_cut_at_any_byte_is_refused(read, tmp_path, shape):
    whole = write(tmp_path, key=np.ones(shape, np.float32)).read_bytes()
    for length in range(1, len(whole)):
        with pytest.raises(SrekitError):
            read(whole[:length])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"a  [ 0 0.5 ]\nb  [ 1e-05 1 ]\n", {"a": [0, 0.5], "b": [1e-5, 1]}),
        (b"1001 7\n1002 8", {"1001": [7], "1002": [8]}),
        (b"a  [\n  1 2 \n  3 4 ]\nb  [\n  5 6 ]\nc  [ ]\n", {"a": [[1, 2], [3, 4]], "b": [[5, 6]], "c": []}),
        ("\ufeffa\t[ 1 2 ]\r\n\r\nzoë [3 4]\r\n".encode(), {"a": [1, 2], "zoë": [3, 4]}),
    ],
)
def test_text_entries(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"a [ 1 2\n", "truncated"),
        (b"a [\n 1 2\n 3 ]\n", "cannot read"),
        (b"a [ 1 nan ]\n", "NaN"),
        (b"a [ 1 ]\na [ 2 ]\n", "a stands twice"),
        (b"a \0BFM \4" + struct.pack("<ibi", 2**31 - 1, 4, 2**31 - 1), "limit"),
        (b"a \0BFV \4" + struct.pack("<i", -1) + bytes(8), "limit"),
        (b"a \0BCM2" + b"x" * 100, "not with a Kaldi matrix"),
    ],
)
def test_damaged_entries_are_refused(read, content, said):
    with pytest.raises(SrekitError, match=said):
        read(content)


def test_a_key_twice_in_an_scp_names_both_lines(tmp_path):
    (tmp_path / "x.scp").write_text("a x.ark:2\nb x.ark:20\n\na x.ark:40\n")
    with pytest.raises(SrekitError, match=r"x\.scp:4: key a also stands on line 1"):
        read_scp(tmp_path / "x.scp")


def test_any_white_space_ends_a_key(tmp_path):
    (tmp_path / "models").write_text("a\tx y\nb  z\nc\n")
    assert read_pairs(tmp_path / "models") == {"a": "x y", "b": "z", "c": ""}


@pytest.mark.parametrize("key", ["a b", "", "a\tb", "a\n"])
def test_a_key_with_white_space_is_not_written(tmp_path, key):
    with pytest.raises(SrekitError, match="white space"):
        write(tmp_path, **{"good": np.ones(2), key: np.ones(2)})
    assert not (tmp_path / "table.scp").exists()


def test_a_half_written_table_has_no_scp(tmp_path):
    with TableWriter(tmp_path, "table") as writer:
        writer.write("a", np.ones(2))
        assert not writer.scp.exists()
    assert list(read_scp(writer.scp)) == ["a"]


@given(st.data(), st.sampled_from([np.float32, np.float64]))
def test_what_is_written_is_read_back(tmp_path, data, kind):
    values = arrays(kind, array_shapes(max_dims=2, min_side=0), elements=st.floats(-1e6, 1e6, width=32))
    entries = data.draw(st.dictionaries(st.text("a0_:é語", min_size=1), values, max_size=4))
    (folder := tmp_path / "a folder: with spaces").mkdir(exist_ok=True)
    ark = write(folder, **entries)
    for table in (dict(read_ark(str(ark))), Table(read_scp(folder / "table.scp"))):
        assert list(table) == list(entries)
        for key, value in entries.items():
            np.testing.assert_array_equal(table[key], value, strict=True)


@pytest.mark.parametrize("method", [2, 3, 5])  # the codings CM, CM2 and CM3
def test_compressed_matrices_decode_as_in_kaldi(kaldi, tmp_path, rng, method):
    ark = write(tmp_path, a=rng.normal(size=(30, 5)).astype(np.float32), b=rng.normal(size=(9, 5)).astype(np.float32))
    packed = f"ark,scp:{tmp_path}/c.ark,{tmp_path}/c.scp"
    kaldi("copy-feats", "--compress=true", f"--compression-method={method}", f"ark:{ark}", packed)
    kaldi("copy-feats", f"ark:{tmp_path}/c.ark", f"ark:{tmp_path}/plain.ark")
    assert b"\0BCM" in (tmp_path / "c.ark").read_bytes()
    expected = dict(read_ark(f"{tmp_path}/plain.ark"))
    for table in (dict(read_ark(f"{tmp_path}/c.ark")), Table(read_scp(tmp_path / "c.scp"))):
        for key in "ab":
            np.testing.assert_allclose(table[key], expected[key], atol=1e-5)


@pytest.mark.parametrize(("program", "shape"), [("copy-matrix", (3, 4)), ("copy-matrix", (1, 4)), ("copy-vector", 4)])
def test_kaldi_reads_our_doubles_and_we_its_text(kaldi, tmp_path, rng, program, shape):
    entries = {"a": rng.normal(size=shape) * 1e-5, "b": np.zeros(shape)}
    kaldi(program, f"ark:{write(tmp_path, **entries)}", f"ark,t,scp:{tmp_path}/t.ark,{tmp_path}/t.scp")
    for table in (dict(read_ark(f"{tmp_path}/t.ark")), Table(read_scp(tmp_path / "t.scp"))):
        for key, value in entries.items():
            np.testing.assert_allclose(table[key], value, rtol=1e-5, strict=True)


def test_kaldis_double_matrices_and_integer_vectors(kaldi, tmp_path):
    ark = write(tmp_path, a=np.array([[1, 2], [3, 4]], np.float32))
    kaldi("compute-cmvn-stats", f"ark:{ark}", f"ark:{tmp_path}/d.ark")
    statistics = dict(read_ark(f"{tmp_path}/d.ark"))["a"]
    assert (statistics.dtype, statistics.tolist()) == (np.float64, [[4, 6, 2], [10, 20, 0]])
    kaldi("copy-int-vector", "ark:echo a 5 -6 7 |", f"ark:{tmp_path}/i.ark")
    assert dict(read_ark(f"{tmp_path}/i.ark"))["a"].tolist() == [5, -6, 7]
