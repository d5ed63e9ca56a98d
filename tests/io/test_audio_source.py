"""Which files a wav.scp entry reads, and where its relative paths start."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from srekit.errors import SrekitError
from srekit.io.audio import read_audio, write_audio
from srekit.io.audio_source import files_of, locate

NOISES = """--additive-signals='wav-reverberate --duration=2 "d/b.wav" - |,d/c.wav,sox "my a.wav" -t wav - |'"""
READ = {
    "a.wav": "a.wav",
    "missing.wav": "",
    "x.ark:12": "x.ark",
    "sph2pipe -f wav a.wav | sox -m - d/b.wav -t wav - |": "a.wav,d/b.wav",
    "sph2pipe -f wav $CORPUS/b.wav |": "d/b.wav",
    'sox -m "${CORPUS}/b.wav" ~/c.wav -t wav - |': "d/b.wav,d/c.wav",
    "cat $PWD/a.wav |": "a.wav",
    "cat ${NOT_SET:-d}/b.wav a.wav |": "",  # only running these could tell, so they are known by their output
    "D=d; cat $D/b.wav a.wav |": "",
    "sox d/*.wav my\\ a.wav -t wav - |": "d/b.wav,d/c.wav,my a.wav",
    "<a.wav flac -dc 2>d/b.wav|": "a.wav",
    "dd if=a.wav | tool --noise=$CORPUS/c.wav |": "a.wav,d/c.wav",
    "cd d && cat b.wav ../a.wav |": "d/b.wav,a.wav",
    "(cd d; cat b.wav) | sox -m - a.wav <(cat d/c.wav) x.ark -t wav - |": "d/b.wav,a.wav,d/c.wav,x.ark",
    f"cat a.wav | wav-reverberate {NOISES} - - |": "a.wav,d/b.wav,d/c.wav,my a.wav",
    "tool --noise='cat d/b.wav |' a.wav - |": "d/b.wav,a.wav",
    "bash -c 'cat a.wav' | wav-copy x.ark:3 - |": "a.wav,x.ark",
    "./tool a.wav | tool a.wav | LANG=C ./tool |": "a.wav",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "d").mkdir()
    for name in ("a.wav", "my a.wav", "d/b.wav", "d/c.wav", "x.ark", "tool"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CORPUS", str(tmp_path / "d"))
    monkeypatch.setenv("HOME", str(tmp_path / "d"))
    return tmp_path.resolve()


def test_the_files_that_an_entry_reads(folder):
    found = {
        entry: ",".join(str(Path(file).resolve().relative_to(folder)) for file in files_of(entry)) for entry in READ
    }
    assert found == READ


def test_nothing_is_run(folder):
    assert files_of("cat $(touch ran; echo a.wav) `touch ran` |") == []
    assert not (folder / "ran").exists()


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text("a '\"\\*[]~|;&<>()=,{}é", min_size=1, max_size=8))
def test_any_quoted_name_is_found(folder, name):
    (folder / name).touch()
    assert files_of(f"sox {shlex.quote(name)} -t wav - |") == [name]


FORMS = [
    "{}",
    '"{}"',
    "cat {} |",
    "cat <{}|",
    "cat $PWD/{} |",
    "cat {}* |",
    "sph2pipe -f wav {} |",
    "bash -c 'cat {}' |",
]
FORMS += ["sph2pipe -f wav {caller}/mine.wav | cat - >/dev/null; cat {} |"]


@pytest.fixture
def lists(tmp_path, monkeypatch):
    """A lists folder and a current directory, with files of equal size that hold one value each."""
    values = {"caller/mine": 1, "lists/my audio/theirs": 2, "lists/theirs": 2, "caller/copy": 3, "lists/copy": 3}
    for name, value in (values | {"caller/both": 4, "lists/both": 5}).items():
        write_audio(tmp_path / f"{name}.wav", np.full(3, value), 8000)
    (tmp_path / "caller/link.wav").symlink_to(tmp_path / "lists/theirs.wav")
    (tmp_path / "lists/link.wav").symlink_to("theirs.wav")
    monkeypatch.chdir(tmp_path / "caller")
    return tmp_path / "lists"


@pytest.mark.parametrize("form", FORMS)
def test_a_located_entry_reads_the_same_audio_from_anywhere(lists, monkeypatch, form):
    values = {"mine.wav": 1, "theirs.wav": 2, "link.wav": 2, "copy.wav": 3}
    entries = [locate(form.format(name, caller=Path.cwd()), lists) for name in values]
    for name in values:
        write_audio(lists / "elsewhere" / name, np.full(3, 9), 8000)
    monkeypatch.chdir(lists / "elsewhere")
    assert [locate(entry, lists) for entry in entries] == entries
    assert [read_audio(entry, 8000)[0] for entry in entries] == list(values.values())


def test_spaces_and_windows_separators(lists):
    entries = ["my audio/theirs.wav", "my audio\\theirs.wav", "cat 'my audio/theirs.wav' |"]
    assert [read_audio(locate(entry, lists), 8000)[0] for entry in entries] == [2, 2, 2]


def test_two_different_files_for_one_path_are_both_named(lists):
    for home in (lists, Path.cwd()):
        (home / "both.ark").write_text(str(home))
    for entry in ["both.ark:3", *(form.format("both.wav", caller=Path.cwd()) for form in FORMS)]:
        with pytest.raises(SrekitError, match=r"caller/both\.... and .*lists/both\....; write absolute paths"):
            locate(entry, lists)


def test_a_wildcard_that_finds_other_files_in_each_folder_is_refused(lists):
    with pytest.raises(SrekitError, match=r"caller/mine\.wav and .*lists/theirs\.wav; write absolute paths"):
        locate("cat [mt]*.wav |", lists)


def test_a_command_without_relative_paths_stays_as_it_is(lists):
    assert locate(command := f"sox {lists}/both.wav -t wav - |", lists) == command
