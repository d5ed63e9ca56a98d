"""One recording under two names is never a target trial, nor two sessions of train/."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from making_lists import make, trials_of, utterances_of
from small_lists import noise, write

from srekit.data.datadir import by_session
from srekit.data.folder import read_lists

TAKES = [(f"p{speaker}", take) for speaker in range(4) for take in (1, 2)]


def take_of(utterance):
    return utterance.person or utterance.speaker, Path(utterance.audio).name[2]


def check_that_takes_stay_whole(lists):
    targets = [(model, test) for model, test, label in trials_of(lists) if label == "target"]
    assert targets
    assert all(take_of(each) != take_of(test) for model, test in targets for each in model)
    train = read_lists(lists).parts["train"].values()
    assert len(by_session(train)) == len(set(map(take_of, train))) == 4


@pytest.mark.parametrize(
    ("first", "second", "kept", "said"),
    [
        ("SX{}.WAV", "SX{}.WAV.wav", 8, "dropped 8"),
        ("SX{}.flac", "SX{}.wav", 8, "dropped 8"),
        ("SX{}_mic1.wav", "SX{}_mic2.wav", 8, "dropped 8"),
        ("day{0}/SX{0}_mic1.wav", "day{0}/SX{0}_mic2.wav", 16, "ready"),
        ("day{0}-mic1/SX{0}.wav", "day{0}-mic2/SX{0}.wav", 16, "joined sessions"),
    ],
)
def test_twins_in_a_tree(tmp_path, first, second, kept, said):
    for speaker, take in TAKES:
        samples, rate = soundfile.read(noise(tmp_path / "audio" / speaker / first.format(take), 0.2))
        (twin := tmp_path / "audio" / speaker / second.format(take)).parent.mkdir(exist_ok=True)
        soundfile.write(twin, np.convolve(samples, [0.5, 0.3], "same") if "mic" in second else samples, rate)
    assert said in make(tmp_path / "audio", tmp_path / "lists")
    assert len({each.audio for each in utterances_of(tmp_path / "lists")}) == kept
    check_that_takes_stay_whole(tmp_path / "lists")


@pytest.mark.parametrize(
    ("cells", "kept", "named"),
    [
        (["A,,,", "B,,,"], 8, False),
        (["A,0,0.1,", "A,0.1,0.2,"], 16, False),
        (["A,0,0.1,day{}", "A,0.1,0.2,"], 16, True),
    ],
)
def test_sides_and_segments_of_one_file(tmp_path, cells, kept, named):
    rows = ["path,speaker,side,start,end,session"]
    for speaker, take in TAKES:
        path = noise(tmp_path / speaker / f"SX{take}.wav", 0.2, channels=2)
        rows += [f"{path},{speaker},{rest.format(take)}" for rest in cells]
    make(write(tmp_path, {"calls.csv": "\n".join(rows)}) / "calls.csv", tmp_path / "lists")
    utterances = utterances_of(tmp_path / "lists")
    assert len({each.id for each in utterances}) == kept
    assert {bool(each.session) for each in utterances} == {named}
    check_that_takes_stay_whole(tmp_path / "lists")


def test_namesakes_of_different_lengths_are_different_recordings(tmp_path):
    for speaker, take in TAKES:
        noise(tmp_path / "audio" / speaker / f"mic{take}.wav", take / 2)
    assert "dropped" not in make(tmp_path / "audio", tmp_path / "lists")


def test_twins_are_found_by_their_sound_whatever_their_names(tmp_path):
    for number, (speaker, take) in enumerate(TAKES):
        rng = np.random.default_rng(number)
        syllables = rng.normal(0, 0.1, 24000) * np.repeat(rng.uniform(0, 1, 30) ** 3, 800)
        (folder := tmp_path / "audio" / speaker).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"SX{take}.wav", syllables, 8000)
        soundfile.write(folder / f"SX{take}_copy.flac", syllables, 8000)
        soundfile.write(folder / f"SX{take}_far.wav", np.convolve(syllables, [0, 0, 0.5, 0.3, 0.2], "same"), 8000)
    make(tmp_path / "audio", tmp_path / "lists")
    assert len({each.audio for each in utterances_of(tmp_path / "lists")}) == len(TAKES)
    check_that_takes_stay_whole(tmp_path / "lists")


@pytest.mark.parametrize(("owner", "kept_share", "dropped"), [("p0", 0.9, 1), ("p1", 1, 2)])
def test_a_large_corpus_is_compared_by_speaker_and_by_length(tmp_path, monkeypatch, owner, kept_share, dropped):
    """The trimmed copy is far from its original in the order of length, and the whole one is next to it."""
    for name in ("repeats.REACH", "srekit.data.duplicates.OUR_BLOCK", "srekit.data.duplicates.THEIR_BLOCK"):
        monkeypatch.setattr(name, 1)
    for number in range(12):
        noise(tmp_path / f"audio/p{number // 3}/{number}.wav", 2 - number / 100)
    samples, rate = soundfile.read(tmp_path / "audio/p0/0.wav")
    soundfile.write(tmp_path / f"audio/{owner}/copy.flac", samples[: int(kept_share * len(samples))] / 2, rate)
    make(tmp_path / "audio", tmp_path / "lists")
    assert len((tmp_path / "lists/dropped").read_text().splitlines()) == dropped
