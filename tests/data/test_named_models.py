"""Trials that name enrolment speakers, enrolment utterances, or both."""

import runpy
import shutil
import sys
from types import ModuleType, SimpleNamespace

import pytest
import soundfile
from small_lists import FILES, append, noise, problems_of, write

from helpers import ROOT
from srekit.data.datadir import by_speaker
from srekit.data.duplicates import read_fingerprints
from srekit.data.folder import read_lists, write_lists
from srekit.data.validate import read_valid_lists
from srekit.errors import SrekitError
from srekit.io.models import save_rows

BY_UTTERANCE = "e1 t1 target\ne3 t2 nontarget\n"


@pytest.fixture(autouse=True)
def third_enrolment(lists):
    append(lists, {"enroll/utt2spk": "e3 007\n", "enroll/wav.scp": f"e3 {noise(lists / 'audio/e3.wav')}\n"})


def models_of(lists):
    models = by_speaker(lists.parts["enroll"].values())
    return {model: [each.recording for each in utterances] for model, utterances in models.items()}


@pytest.mark.parametrize("name", ["trials/a", "trials/all", "trials/z"])
def test_speakers_and_utterances_may_both_be_named(lists, tmp_path, monkeypatch, name):
    monkeypatch.setattr("srekit.io.text.BLOCK", 40)
    append(lists, {name: BY_UTTERANCE})
    read, _ = read_valid_lists(lists)
    assert models_of(read) == {"007": ["e1", "e3"], "7": ["e2"], "e1": ["e1"], "e3": ["e3"]}
    assert read.parts["enroll"]["e1@alone"].person == "007"
    write_lists(tmp_path / "copy", read)
    shutil.copytree(lists / "trials", tmp_path / "copy/trials")
    assert read_lists(tmp_path / "copy").parts == read_valid_lists(tmp_path / "copy")[0].parts == read.parts


def test_an_utterance_whose_speaker_is_not_named_keeps_one_entry(lists):
    read, _ = read_valid_lists(write(lists, {"trials/all": "007 t1 target\ne2 t1 nontarget\n"}))
    assert list(read.parts["enroll"]) == ["e1", "e2", "e3"]
    assert models_of(read) == {"007": ["e1", "e3"], "e2": ["e2"]}


def test_a_name_that_could_be_either_is_refused(lists):
    write(lists, {"enroll/utt2spk": "e1 e1\ne2 7\ne3 e1\n", "trials/all": FILES["trials/all"].replace("007", "e1")})
    assert problems_of(lists) == []
    (message,) = problems_of(write(lists, {"trials/more": "e3 t1 target\n"}))
    assert "e1 could be either" in message


def test_a_fault_of_a_second_entry_has_its_utterances_line(lists):
    shutil.copy(lists / "audio/e3.wav", lists / "audio/1_2.wav")
    messages = problems_of(write(lists, {"trials/more": BY_UTTERANCE}))
    assert {message.partition(": ")[0] for message in messages} == {"enroll/utt2spk:3"}


def test_stage_1_checks_an_utterance_that_is_first_named_far_down_the_list(lists, tmp_path, monkeypatch):
    monkeypatch.setattr("srekit.io.text.BLOCK", 40)
    monkeypatch.setitem(sys.modules, "use_venv", ModuleType("use_venv"))
    step = runpy.run_path(f"{ROOT}/steps/01_duplicates.py")
    append(lists, {"trials/all": "e3 t3 target\n", "test/utt2spk": "t3 t3\n", "test/wav.scp": "t3 t3.flac\n"})
    soundfile.write(lists / "t3.flac", *soundfile.read(lists / "audio/e3.wav"))
    for part, data in read_valid_lists(lists)[0].parts.items():
        rows = {key: {"bits": bits} for key, bits in read_fingerprints(data, 8000)[0].items()}
        save_rows(tmp_path / "features" / part / step["FILE"], rows)
    with pytest.raises(SrekitError, match="t3 shares audio with e3@alone of model e3"):
        step["search"](SimpleNamespace(folder=tmp_path), None, lists, tmp_path / "features", None)
