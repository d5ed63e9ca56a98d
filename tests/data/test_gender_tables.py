"""Tables of speakers' genders, as corpora ship them."""

import gzip

import pytest

from genders import read_genders
from srekit.errors import SrekitError


@pytest.fixture
def genders(tmp_path):
    def read(content, speakers=("id1", "id2"), columns=None):
        (tmp_path / "meta").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_genders(tmp_path / "meta", speakers, columns)

    return read


TABLES = {
    "Kaldi": "id1 m\nid2 f\nid3 unknown\n",
    "gender first": "Male id1\nFemale id2\n",
    "header": "speaker gender\nid1 m\nid2 f\n",
    "more columns": "Al id1 m\nBea id2 f\n",
    "VoxCeleb1": "VoxCeleb1 ID\tVGGFace1 ID\tGender\tNationality\nid1\tAl\tm\tNew Zealand\nid2\tBea\tf\tUK\n",
    "VoxCeleb2": "VoxCeleb2 ID ,VGGFace2 ID ,Gender ,Set \r\nid1 ,n1 ,m ,dev \r\nid2 ,n2 ,f ,test \r\n",
    "LibriSpeech": "; Some (|) notes\n; gender: 'F' or 'M'\n;\n;ID |SEX| NAME\nid1 | M | |A|l\nid2 | F | \"B\" C\n",
    "content over heading": "Readers\n\nID;Folder;Sex\n1;id1;M\n2;id2;F\n3;id3;\n",
    "JSON lines": '{"who": "id1", "gender": "male"}\n{"gender": "female", "who": "id2"}\n',
    "gzip": gzip.compress(b"id1,m\nid2,f\n"),
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
def test_spellings_of_one_table(genders, content):
    assert genders(content) == {"id1": "m", "id2": "f"}


def test_names_may_hold_spaces_and_commas_or_look_like_genders(genders):
    expected = {"Ann_Lee": "f", "Ann": "m", "Roe,_Jo": "f", "f": "m", "#1": "f"}
    assert genders("Ann Lee f\nAnn m\nRoe, Jo f\nf m\n#1 f\n", expected) == expected


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("id 1 q\nid2 f\n", "meta:1: cannot read 'id 1 q'"),
        ("id1 m\nid2\n", "meta:2: cannot read 'id2'"),
        ("id1 m\nid1 f\n", "meta:2: id1 is both m and f"),
        ("name,place,gender\nAl,UK,m\n", "name or place could be the speaker; .* --gender-columns speaker="),
        ("id1,m,f\nid2,f,m\n", "column 2 .* or column 3 .* could be the gender"),
    ],
)
def test_faulty_tables_name_line_and_cause(genders, content, said):
    with pytest.raises(SrekitError, match=said):
        genders(content)


def test_an_option_settles_which_column_is_meant(genders):
    content = "caller,callee,gender\nid1,id2,m\nid2,id1,f\n"
    with pytest.raises(SrekitError, match="caller or callee could be the speaker"):
        genders(content)
    assert genders(content, columns="speaker=callee") == {"id2": "m", "id1": "f"}


def test_librispeech_s_own_table(shared):
    found = read_genders(shared / "libri8k/LibriSpeech/SPEAKERS.TXT", ["14", "60"])
    assert (len(found), found["14"], found["60"]) == (2484, "f", "m")
