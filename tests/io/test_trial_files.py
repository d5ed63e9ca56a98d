"""Trial lists and score files."""

import gzip
import os
import sys

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from helpers import ENVIRONMENT, ROOT, run
from srekit.errors import SrekitError
from srekit.io import text
from srekit.io.trials import (
    make_trials,
    read_score_file,
    read_scores,
    read_trials,
    write_scores,
    write_trials,
)

ROWS = [("007", "zoë", 1), ("007", "1_2", 0), ("7", "zoë", 0)]


def rows_of(trials):
    return [(*trials.name(row).split(), int(trials.labels[row])) for row in range(len(trials))]


@pytest.fixture
def save(tmp_path):
    def saved(content):
        (tmp_path / "list").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "list"

    return saved


@pytest.mark.parametrize(
    "content",
    [
        "007 zoë target\n007 1_2 nontarget\n7 zoë nontarget\n",
        "\ufeff007\tzoë\tTarget\r\n\r\n  007  1_2 NONTARGET \r\n7 zoë non-target",
        "007 zoë tgt\r007 1_2 imp\r7 zoë imp\r",
        "1 007 zoë\n0 007 1_2\n0 7 zoë\n",
        "007 zoë 1\n007 1_2 0\n7 zoë 0\n",
        "007, zoë, target\n007, 1_2, nontarget\n7, zoë, nontarget\n",
        "007; zoë; target\n007; 1_2; nontarget\n7; zoë; nontarget\n",
        "007,zoë,target\n,,\n007,1_2,nontarget\n7,zoë,nontarget\n",
        "# made by hand\n007 zoë 1\n# two more\n007 1_2 0\n7 zoë 0\n",
        "My list of the trials\n\n007 zoë 1\n007 1_2 0\n7 zoë 0\n",
        'Trials;;\n\nTarget;"Test ID";Model\nTRUE;zoë;007\nFALSE; 1_2;007\nTarget;Test ID;Model\nFALSE;zoë;7\n',
        ",utt1,utt2,label\n0,007,zoë,1\n1,007,1_2,0\n2,7,zoë,0\n",
        "007,zoë,a,target,Y,N\n007,1_2,b,nontarget,Y,N\n7,zoë,a,nontarget,N,N\n",
        "007 zoë target tel 0.5\n007 1_2 nontarget mic 0.1\n7 zoë nontarget tel 0.2\n",
        "model|test|channel|key\n007|zoë|tel|tgt\n007|1_2|tel|imp\n7|zoë|mic|imp\n",
        '{"model": "007", "test": "zoë", "label": true}\n{"test": "1_2", "model": "007", "label": 0}\n'
        '{"model": 7, "test": "zoë", "label": false}\n',
        gzip.compress("1 007 zoë\n0 007 1_2\n0 7 zoë\n".encode(), mtime=0),
    ],
)
@pytest.mark.parametrize("block", [1, 1 << 20])
def test_spellings_of_one_list(save, monkeypatch, content, block):
    monkeypatch.setattr(text, "BLOCK", block)
    assert rows_of(read_trials(save(content))) == ROWS


def test_a_pipe_is_read_whole(tmp_path):
    source, sink = os.pipe()
    os.write(sink, "model,test,label\n007,zoë,1\n007,1_2,0\n7,zoë,0\n".encode())
    os.close(sink)
    assert rows_of(read_trials(tmp_path / f"/dev/fd/{source}")) == ROWS
    os.close(source)


def test_the_two_sides_of_a_segment_are_two_tests(save):
    key = read_trials(save("modelid\tsegmentid\tside\ttargettype\nm\tx.sph\ta\ttarget\nm\tx.sph\tb\tnontarget\n"))
    assert rows_of(key) == [("m", "x-A", 1), ("m", "x-B", 0)]
    for scores in ("m x B -1\nm x A 2\n", "model,test,channel,llr\nm,x.sph,2,-1\nm,x.sph,1,2\n", "m x-B -1\nm x-A 2\n"):
        assert read_scores(save(scores), key).tolist() == [2, -1]


def test_a_score_of_the_other_side_does_not_count(save):
    key = read_trials(save("m x.sph b target\n"))
    assert rows_of(key) == [("m", "x.sph", 1)]
    assert read_scores(save("m x a 1\nm x b 2\n"), key) == read_scores(save("m x 2\n"), key) == 2
    with pytest.raises(SrekitError, match=r"no score for m x\.sph"):
        read_scores(save("m x.sph a 1\n"), key)


def test_models_named_0_and_1_are_not_taken_for_labels(save):
    assert rows_of(read_trials(save("0 a target\n1 a nontarget\n"))) == [("0", "a", 1), ("1", "a", 0)]
    assert rows_of(read_trials(save("0 a\n1 a\n"))) == [("0", "a", -1), ("1", "a", -1)]
    assert rows_of(read_trials(save("0 a 1\n2 a 0\n"))) == [("0", "a", 1), ("2", "a", 0)]
    assert rows_of(read_trials(save("0 a 1\n1 a 0\n"), columns="voxceleb")) == [("a", "1", 0), ("a", "0", 1)]
    assert rows_of(read_trials(save("1 x a\n0 x b\n"))) == [("x", "a", 1), ("x", "b", 0)]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("a b target\n\na c maybe\n", "list:3: the label is 'maybe'"),
        ("1 a b\n2 a c\n0 a d\n", "list:2: the label is '2'"),
        ("a b maybe\na c target\na d target\n", "list:1: the label is 'maybe'"),
        ("a b target\na\n", "list:2: has no model or no test"),
        ("a b target\na c d target\na d target\n", "list:2: has more cells"),
        ("5 x y target\n", "list:1: cannot tell what column 1 .* hold; add a header"),
        ("0 a 1\n1 a 0\n", r"`model,test,label` \(kaldi\) or `label,model,test` \(voxceleb\)$"),
        ("model,test,same_gender\na,b,1\n", "list:1: same_gender could be the label"),
        ("model,test,decision\na,b,target\n", "list:1: decision could be the label"),
        ("query,reference,label\na,b,1\n", "list:1: query or reference could be the model"),
        (
            "model,test,set,label\na,b,x,1\na,b,y,1\n",
            "list:3: a b repeats line 2; .* if set holds conditions, make a list for each",
        ),
        (gzip.compress(b"a b target\n", mtime=0)[:-9], "list: a damaged gzip file"),
        ("a b target\na b nontarget\n", "list:2: a b repeats line 1"),
        ("\n", "holds no trials"),
        ("a b target\n".encode("utf-16"), "list:1: not UTF-8"),
        ("a b target\nzoë b target\n".encode("latin-1"), "list:2: not UTF-8"),
    ],
)
def test_one_fault_gives_one_message(save, content, said):
    with pytest.raises(SrekitError, match=said) as error:
        read_trials(save(content))
    assert "\n" not in str(error.value)


WORDS = st.sampled_from(["0.5", "0.500000", "target", "model", "test", "score", "a", "b", "a.wav", '{"a"'])
NAMES = st.text('01_é%,;|#"', min_size=1, max_size=3) | WORDS


@settings(max_examples=150)
@given(st.dictionaries(st.tuples(NAMES, NAMES), st.sampled_from([1, 0, -1]), min_size=1), st.integers(1, 60))
def test_lists_come_back_whatever_the_block_size(tmp_path, monkeypatch, labels, block):
    monkeypatch.setattr(text, "BLOCK", block)
    rows, path = [(*pair, label) for pair, label in labels.items()], tmp_path / "trials"
    assume(not any(model[-1] in ",;|" for model, _ in labels))  # or else these marks part the cells
    write_trials(path, make_trials(rows))
    trials = read_trials(path)
    assert rows_of(trials) == rows
    write_scores(tmp_path / "scores", trials, scores := np.arange(len(rows)) / -8)
    np.testing.assert_array_equal(read_scores(tmp_path / "scores", trials), scores)


@pytest.mark.parametrize(
    ("content", "label"), [("a, b\na, c\n", -1), ("a, b,\na, c,\n", -1), ("a, b, target\na, c,\n", 1)]
)
def test_unlabelled_trials_with_a_space_after_each_comma(save, content, label):
    assert rows_of(read_trials(save(content))) == [("a", "b", label), ("a", "c", -1)]


def test_an_empty_score_file_comes_back(tmp_path):
    write_scores(tmp_path / "scores", make_trials([]), np.zeros(0))
    assert read_scores(tmp_path / "scores", make_trials([])).tolist() == []


@pytest.mark.parametrize(
    "content",
    [
        "7 zoë 3e0\r\nother zoë 9\r\n7 1_2 9\r\n007\t1_2\t-2.5\r\n007 zoë +1\r\n",
        "1.0 007 zoë\n-2.5 007 1_2\n3.0 7 zoë\n",
        "007 zoe\u0308 1\n007 1_2 -2.5\n7 zoe\u0308 3\n",
        " 007 zoë  1.0 \n 007 1_2 -2.5 \n   7 zoë  3.0 \n",
        "1.0 007 zoë target\n-2.5 007 1_2 imp\n3.0 7 zoë imp\n",
        "zoë 007 1\n1_2 007 -2.5\nzoë 7 3\n",
        "007.wav zoë.FLAC 1 1.0\n007.wav 1_2.m4a 0 -2.5\n7.wav zoë.FLAC 0 3.0\n",
        "007 zoë 1.0 target 20.1 2 1 0\n007 1_2 -2.5 nontarget 20.1 3 1 0\n7 zoë 3.0 nontarget 19.5 2 1 0\n",
        "1 007 zoë 1.0\n0 007 1_2 -2.5\n0 7 zoë 3.0\n",
        "model,test,distance\n007,zoë,-1\n007,1_2,2.5\n7,zoë,-3\n",
        "007, zoë, 1.000000\n007, 1_2, -2.500000\n7, zoë, 3.000000\n",
        "Score;Seconds;Test;Model\n1,000;5,5;zoë;007\n\N{MINUS SIGN}2,5;6;1_2;007\n3;7;zoë;7\n",
        "# model test score decision\n007 zoë 1 0\n007 1_2 -2.5 0\n7 zoë 3 1\n",
    ],
)
def test_spellings_of_one_score_file(save, content):
    assert read_scores(save(content), make_trials(ROWS)).tolist() == [1, -2.5, 3]


def test_a_suffix_is_overlooked_only_where_it_tells_no_ids_apart(save):
    assert read_scores(save("m a.flac 1\nm a.wav 2\n"), make_trials([("m", "a.wav", 1)])) == 2
    with pytest.raises(SrekitError, match=r"no score for m a\.wav"):
        read_scores(save("m a 1\n"), make_trials([("m", "a.wav", 1), ("m", "a.flac", 0)]))


def test_a_full_matrix_of_scores_is_not_transposed(save):
    assert read_scores(save("t m 1\nm t 2\n"), make_trials([("m", "t", 1)])) == 2


def test_an_option_chooses_between_columns_of_numbers(save):
    path = save("model,test,raw,normed,label\nm,t,0.5,2.5,1\n")
    with pytest.raises(SrekitError, match=r"list:1: raw or normed could be the score; .* --columns score=NUMBER"):
        read_score_file(path, None, "--columns")
    for columns in ("score=Normed", "score=4", "model,test,-,score"):
        assert read_score_file(path, columns).scores.tolist() == [2.5]
    for columns, said in [("score=9", "found no score among"), ("scroe=4", "cannot use 'scroe=4'")]:
        with pytest.raises(SrekitError, match=said):
            read_score_file(path, columns)


@pytest.mark.parametrize(
    ("content", "said", "columns"),
    [
        ("model,test,duration,plda\nm,t,4.5,2.5\n", "duration or plda could be the score", "score=plda"),
        ("model,test,plda\nm,t,2.5\n", "plda could be the score", "score=3"),
        ("m t 4.5 target 2.5\n", "cannot tell what", "score=5"),
        ("m t 2.5 1\n", "cannot tell what", "wespeaker"),
        ("m other t 2.5\n", "cannot tell what", "bob"),
        ("query,reference,score\nt,m,2.5\n", "query or reference could be the model", "test,model"),
    ],
)
def test_a_score_file_with_two_readings_is_read_only_as_told(save, content, said, columns):
    with pytest.raises(SrekitError, match=said):
        read_score_file(save(content))
    file = read_score_file(save(content), columns)
    assert (file.trials.name(0), file.scores.tolist()) == ("m t", [2.5])


@given(st.lists(st.floats(-1e12, 1e12, width=64) | st.floats(-9, 9, width=32), min_size=1))
def test_scores_are_written_with_six_decimals(tmp_path, scores):
    write_scores(tmp_path / "scores", make_trials([("m", "t", 1)] * len(scores)), np.array(scores))
    assert (tmp_path / "scores").read_text() == "".join(f"m t {score:z.6f}\n" for score in scores)


def test_a_forked_job_can_read_and_write_after_its_parent_has(save):
    script = """
import os, sys
from pathlib import Path
import srekit.verify
from srekit.io.trials import read_trials, write_trials
assert "pyarrow" not in sys.modules
path = Path(sys.argv[1])
write_trials(path, read_trials(path))
if not os.fork():
    write_trials(path.with_name("copy"), read_trials(path))
    os._exit(0)
sys.exit(os.wait()[1] != 0)
"""
    path = save("1 a b\n0 a c\n")
    run(sys.executable, "-c", script, path, env=ENVIRONMENT | {"PYTHONPATH": str(ROOT / "steps")}, timeout=120)
    assert path.with_name("copy").read_text() == "a b target\na c nontarget\n"


@pytest.mark.parametrize(
    ("last", "said"),
    [
        ("", "no score for 7 zoë"),
        ("7 zoë nan", "list:3: the score is 'nan'"),
        ("7 zoë 1,500", "list:3: the score 1,500 is ambiguous"),
        ("7 zoë", "list:3: the score is ''"),
        ("7 zoë 1\n7 zoë 2", "scored more than once"),
    ],
)
def test_faulty_scores_are_refused(save, last, said):
    with pytest.raises(SrekitError, match=said):
        read_scores(save(f"007 zoë 1\n007 1_2 2\n{last}"), make_trials(ROWS))


def test_no_score_file_is_left_when_a_score_is_not_finite(tmp_path):
    with pytest.raises(SrekitError, match="007 1_2 is not finite"):
        write_scores(tmp_path / "scores", make_trials(ROWS), np.array([0, np.inf, 0]))
    assert not list(tmp_path.iterdir())
