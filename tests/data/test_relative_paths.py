"""Validation of a lists folder from inside another one that uses the same relative paths."""

import shutil

from small_lists import noise, problems_of, small_lists, write


def test_each_path_that_fits_two_different_files_is_one_problem(tmp_path, monkeypatch):
    noisy = small_lists(tmp_path / "noisy")
    write(noisy, {"test/wav.scp": "t1 audio/t1.wav\nt2 cat audio/t2.wav |\n"})
    monkeypatch.chdir(clean := shutil.copytree(noisy, tmp_path / "clean"))
    assert problems_of(noisy) == []
    for name in ("t1", "t2"):
        noise(clean / f"audio/{name}.wav")
    assert problems_of(noisy) == [
        f"test/wav.scp:{line}: the path fits two different files, {clean}/audio/t{line}.wav and audio/t{line}.wav; "
        "write absolute paths, or run from another directory"
        for line in (1, 2)
    ]


def test_a_missing_relative_path_is_shown_as_written_with_both_places(lists, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (lists / "audio/t1.wav").unlink()
    assert problems_of(lists) == [
        f"test/wav.scp:1: audio/t1.wav: no such file in the lists folder or in the current directory, {tmp_path}; "
        "correct the path"
    ]
