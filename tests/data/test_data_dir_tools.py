"""Fixing, subsetting and combining data directories, and holding speakers out."""

import os

import pytest
from small_lists import append, contents, noise, problems_of, run_tool, write

from helpers import refusal, run
from srekit.data.editing import combine, read_directory
from srekit.data.folder import read_lists
from srekit.errors import Problems, SrekitError
from srekit.io.trials import read_trials

COMPANIONS = {
    "utt2source": "13_1 tel\n1_2 mic\n1_3 tel\nzoë-1 tel\n",
    "stereo": "1_2 1_3\n",
    "ctm": "13_1 A 0.1 0.2 no\n1_3 A 0.1 0.2 yes 0.9\n1_3 A 0.5 0.2 sir\n",
    "text": "13_1 no\n1_2 yes  sir\n1_3 yes sir\nzoë-1 oui\n",
    "spk2age": "1 30\n13 40\nzoë 50\n",
    "reco2dur": "13_1 1\n1_2 1\n1_3 1\nzoë-1 1\n",
}


@pytest.fixture
def train(lists):
    return write(lists / "train", COMPANIONS)


def read(folder):
    directory = read_directory(folder, problems := Problems())
    problems.check()
    return directory


def test_a_subset_and_its_complement_combine_to_the_whole(train, tmp_path):
    before = contents(train)
    write(tmp_path, {"chosen": "1 whatever follows\n"})
    run("utils/subset_data_dir.py", "--spk-list", tmp_path / "chosen", train, tmp_path / "a")
    run("utils/subset_data_dir.py", "--spk-list", tmp_path / "chosen", "--exclude", train, tmp_path / "b")
    assert (tmp_path / "a/spk2age").read_text() == "1 30\n"
    assert (tmp_path / "b/ctm").read_text() == "13_1 A 0.1 0.2 no\n"
    assert not (tmp_path / "b/stereo").exists()
    run("utils/combine_data_dirs.py", tmp_path / "b", tmp_path / "a", tmp_path / "whole")
    assert {name: (tmp_path / "whole" / name).read_text() for name in COMPANIONS} == COMPANIONS
    assert read(tmp_path / "whole").data == read(train).data
    assert contents(train) == before


def test_subsets_by_gender_and_by_number(train, tmp_path):
    run("utils/subset_data_dir.py", "--gender", "f", train, tmp_path / "f")
    run("utils/subset_data_dir.py", "--speakers", 2, train, tmp_path / "two")
    assert list(read(tmp_path / "f").data) == ["zoë-1"]
    assert len((tmp_path / "two/spk2utt").read_text().splitlines()) == 2


def test_a_microphone_recording_is_not_kept_without_its_twin(train, capsys):
    subset = read(train).subset({"1_2", "13_1"})
    assert (list(subset.data), subset.tables["stereo"]) == (["13_1"], {})
    assert "stereo twin" in capsys.readouterr().out


def test_nothing_is_overwritten(train):
    before = contents(train.parent)
    with pytest.raises(SrekitError, match="never overwritten"):
        read(train).write(train.parent / "enroll")
    assert contents(train.parent) == before


@pytest.mark.parametrize("tool", ["fix_data_dir", "subset_data_dir", "combine_data_dirs", "hold_out"])
def test_no_tool_writes_over_or_into_its_input(lists, tmp_path, tool):
    given = lists if tool == "hold_out" else lists / "train"
    options = ["--gender", "m"] if tool == "subset_data_dir" else []
    (tmp_path / "link").symlink_to(given)
    write(tmp_path, {"theirs/notes": "mine\n"})
    before = contents(tmp_path)
    for output in (given, given / "roles", tmp_path / "link/new", tmp_path / "theirs", tmp_path / "theirs/notes"):
        with pytest.raises(SrekitError, match=r"never (overwritten|changed)"):
            run_tool(tool, *options, given, output)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"utt2spk": "1_3 1\n", "wav.scp": "1_3 audio/t1.wav\n"}, "wav.scp: 1_3 differs"),
        ({"segments": "n 1_3 0 1\n", "wav.scp": "1_3 audio/t1.wav\n"}, "wav.scp: 1_3 differs"),
        ({"spk2gender": "1 f\n"}, "spk2gender: 1 differs"),
        ({"utt2corpus": "n fisher\n"}, "has no utt2corpus"),
    ],
)
def test_directories_that_disagree_are_not_combined(lists, files, said):
    other = write(lists / "other", {"utt2spk": "n 1\n", "wav.scp": "n audio/t1.wav\n"} | files)
    with pytest.raises(SrekitError, match=said):
        combine({folder: read(folder) for folder in (lists / "train", other)})


def test_combining_fills_in_segments_and_genders_but_no_sessions(lists, capsys):
    files = {"utt2spk": "n 1\n", "wav.scp": "r audio/t1.wav\n", "segments": "n r 0 0.5\n", "utt2session": "n monday\n"}
    other = write(lists / "other", files | {"text": "n hello\n"})
    combine({folder: read(folder) for folder in (lists / "train", other)}).write(lists / "both")
    data = read(lists / "both").data
    assert (data["n"].gender, data["n"].session, data["n"].span) == ("m", "monday", (0, 0.5))
    assert (data["1_2"].session, data["1_2"].span) == (None, None)
    assert "would not cover the result: text" in capsys.readouterr().out


def test_fixing_keeps_exactly_the_sound_utterances(train, tmp_path):
    faults = {
        "utt2spk": "no-audio 1\ngone 1\ntwice 1\ntwice 13\nno-source 1\nwidow 1\n",
        "wav.scp": "gone gone.wav\n"
        + "".join(f"{key} audio/t1.wav\n" for key in ("orphan", "twice", "no-source", "widow")),
        "utt2source": "no-audio tel\ngone tel\ntwice tel\nwidow mic\n",
        "stereo": "widow gone\n",
        "text": "gone away\n",
    }
    clean = read(train)
    append(train, faults)
    before = contents(train)
    report = run("utils/fix_data_dir.py", train, tmp_path / "fixed").stdout
    assert "left out 5 utterance(s): gone, no-audio, no-source, twice, widow" in report
    assert "no line for orphan" in report
    assert read(tmp_path / "fixed") == clean
    assert contents(train) == before
    write(train, {"utt2source": COMPANIONS["utt2source"].encode("utf-16")})
    assert "save the file as UTF-8" in refusal("utils/fix_data_dir.py", train, tmp_path / "again")


def test_holding_out_keeps_speakers_apart_and_companions_right(lists, tmp_path):
    keys = [f"{speaker}-{take}" for speaker in "abcd" for take in ("1", "2", "mic")]
    files = {
        "train/wav.scp": "".join(f"{key} {noise(lists / f'{key}.wav')}\n" for key in keys),
        "train/utt2spk": "".join(f"{key} {key[0]}\n" for key in keys),
        "train/utt2source": "".join(f"{key} {'mic' if 'mic' in key else 'tel'}\n" for key in keys),
        "train/stereo": "".join(f"{speaker}-mic {speaker}-1\n" for speaker in "abcd"),
        "calibration1/models": "A a-1\nB b-1\n",
        "calibration1/trials/all": "A a-2 target\nB a-2 nontarget\nB b-2 target\n",
    }
    run("utils/hold_out.py", write(lists, files), tmp_path / "held")
    assert problems_of(tmp_path / "held") == []
    held = read_lists(tmp_path / "held")
    assert list(held.parts["test"]) == ["a-1", "a-2", "c-1", "c-2"]
    assert not list((tmp_path / "held").glob("*/utt2session"))
    assert held.stereo == {"b-mic": "b-1", "d-mic": "d-1"}
    assert (tmp_path / "held/calibration1/trials/all").read_text() == "B b-2 target\n"
    run_tool("hold_out", "--max-trials", 4, lists, tmp_path / "fewer")
    assert [len(read_trials(tmp_path / name / "trials/held-out")) for name in ("held", "fewer")] == [12, 4]


def test_an_unknown_name_is_refused_even_if_its_list_is_piped(train, tmp_path):
    source, sink = os.pipe()
    os.write(sink, b"1\nnobody\n")
    os.close(sink)
    with pytest.raises(SrekitError, match=":2: unknown speaker nobody"):
        run_tool("subset_data_dir", "--spk-list", f"/dev/fd/{source}", train, tmp_path / "some")
    os.close(source)
