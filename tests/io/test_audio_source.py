"""Which files a wav.scp entry reads."""

import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from srekit.io.audio_source import files_of

NOISES = """--additive-signals='wav-reverberate --duration=2 "d/b.wav" - |,d/c.wav,sox "my a.wav" -t wav - |'"""
READ = {
    "a.wav": "a.wav",
    "missing.wav": "",
    "x.ark:12": "x.ark",
    "sph2pipe -f wav a.wav | sox -m - d/b.wav -t wav - |": "a.wav,d/b.wav",
    "sph2pipe -f wav $CORPUS/b.wav |": "d/b.wav",
    'sox -m "${CORPUS}/b.wav" ~/c.wav -t wav - |': "d/b.wav,d/c.wav",
    "cat ${NOT_SET:-d}/b.wav $PWD/a.wav |": "d/b.wav,a.wav",
    "D=d; cat $D/b.wav |": "d/b.wav",
    "cat '$CORPUS/b.wav' 'd/*.wav' \"~/c.wav\" |": "",
    "sox d/*.wav my\\ a.wav -t wav - |": "d/b.wav,d/c.wav,my a.wav",
    "<a.wav flac -dc 2>d/b.wav|": "a.wav",
    "dd if=a.wav | tool --noise=$CORPUS/c.wav |": "a.wav,d/c.wav",
    "cd d && cat b.wav a.wav ../a.wav |": "d/b.wav,a.wav",
    "(cd d; cat b.wav) | sox -m - a.wav <(cat d/c.wav) x.ark -t wav - |": "d/b.wav,a.wav,d/c.wav,x.ark",
    f"cat a.wav | wav-reverberate {NOISES} - - |": "a.wav,d/b.wav,d/c.wav,my a.wav",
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
    found = {entry: ",".join(str(file.resolve().relative_to(folder)) for file in files_of(entry)) for entry in READ}
    assert found == READ


def test_nothing_is_run(folder):
    assert files_of("cat $(touch ran; echo a.wav) `touch ran` |") == [Path("a.wav")]
    assert not (folder / "ran").exists()


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.text("a '\"\\$*[]~|;&<>()`=,{}é", min_size=1, max_size=8))
def test_any_quoted_name_is_found(folder, name):
    (folder / name).touch()
    assert files_of(f"sox {shlex.quote(name)} -t wav - |") == [Path(name)]
