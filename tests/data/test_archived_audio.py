"""wav.scp entries that point into an ark, as Kaldi's wav-copy writes them."""

import pytest
from numpy.testing import assert_array_equal
from small_lists import append, problems_of, small_lists

from srekit.data.folder import read_lists
from srekit.io.audio import read_audio, read_duration
from srekit.io.audio_source import files_of
from srekit.io.text import read_pairs, write_pairs


@pytest.fixture
def lists(kaldi, tmp_path):
    """test/ reads from an ark, by a relative path."""
    folder = small_lists(tmp_path / "lists")
    scp = folder / "test/wav.scp"
    write_pairs(tmp_path / "files.scp", ((key, folder / path) for key, path in read_pairs(scp).items()))
    kaldi("wav-copy", f"scp:{tmp_path}/files.scp", f"ark,scp:{folder}/wav.ark,{scp}")
    scp.write_text(scp.read_text().replace(f"{folder}/", ""))
    return folder


def test_entries_give_the_samples_of_their_files(lists):
    assert problems_of(lists) == []
    for key, utterance in read_lists(lists).parts["test"].items():
        assert_array_equal(read_audio(utterance.audio, 8000), read_audio(f"{lists}/audio/{key}.wav", 8000))
        assert read_duration(utterance.audio, 8000) == 1
        assert files_of(utterance.audio) == [f"{lists}/wav.ark"]


def test_a_wrong_offset_and_a_truncated_ark_are_named(lists):
    scp, ark = lists / "test/wav.scp", lists / "wav.ark"
    scp.write_text(scp.read_text().replace("ark:3\n", "ark:4\n"))
    ark.write_bytes(ark.read_bytes()[:-100])
    first, second = problems_of(lists)
    assert first.startswith("test/wav.scp:1: wav.ark:4: no WAV starts at this offset")
    assert second.startswith("test/wav.scp:2: ") and "fewer samples than its header says" in second


def test_an_entry_that_also_stands_in_train_is_a_leak(lists):
    (lists / "link.ark").symlink_to("wav.ark")
    append(lists, {"train/wav.scp": "1_4 link.ark:3\n", "train/utt2spk": "1_4 1\n"})
    (problem,) = problems_of(lists)
    assert "t1 shares audio with 1_4 of train/" in problem
