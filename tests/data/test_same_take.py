"""One take under two guises, and trials that compare a take with itself."""

import numpy as np
import pytest
import soundfile
import soxr
from small_lists import FILES, append, noise, problems_of, write

from srekit.data import twins
from srekit.data.datadir import Utterance
from srekit.data.same_audio import find_overlaps, find_second_microphones, find_simultaneous, stretch_of
from srekit.frontend.likeness import is_same_take
from srekit.io.audio import read_header

OWN_AUDIO = (
    "trials/all:1: 1 trial(s) test a model on its own enrolment audio: t1 shares audio with e1 of model 007; "
    "delete line(s) 1"
)


def disguise(path, how):
    samples, rate = soundfile.read(path)
    if how == "resampled.wav":
        samples, rate = soxr.resample(samples, rate, 16000), 16000
    elif how == "microphone.wav":
        samples = np.convolve(samples, [0] * 40 + [0.4, -0.2] + [0] * 90 + [0.1])[: len(samples)]
        samples += np.random.default_rng(0).normal(0, 0.01, len(samples))
    soundfile.write(path.with_name(how), samples, rate)
    return f"audio/{how}"


def stretches(paths):
    utterances = [Utterance(path.name, path.parent.name, path.name, str(path)) for path in paths]
    return [stretch_of(each, each.id, read_header(each.audio, 8000)) for each in utterances]


@pytest.mark.parametrize("how", ["copy.flac", "copy.ogg", "resampled.wav", "microphone.wav"])
def test_a_disguised_take_is_refused_in_a_trial_and_in_training(lists, how):
    write(lists, {"test/wav.scp": f"t1 {disguise(lists / 'audio/e1.wav', how)}\nt2 audio/t2.wav\n"})
    assert problems_of(lists) == [OWN_AUDIO]
    write(lists, {"test/wav.scp": FILES["test/wav.scp"]})
    append(lists, {"train/wav.scp": f"x audio/{how}\n", "train/utt2spk": "x someone\n"})
    assert problems_of(lists) == [
        "enroll/utt2spk:1: e1 shares audio with x of train/; keep evaluation audio out of train/"
    ]


@pytest.mark.parametrize("entry", ["audio/e1.wav", "cat audio/e1.wav |"])
def test_a_model_is_not_tested_on_its_own_file(lists, entry):
    write(lists, {"test/wav.scp": f"t1 {entry}\nt2 audio/t2.wav\n"})
    assert problems_of(lists) == [OWN_AUDIO]


def test_labels_agree_with_the_persons(lists):
    write(lists, {"enroll/spk2person": "007 bond\n7 eve\n", "test/spk2person": "t1 bond\n"})
    assert problems_of(lists) == []
    write(lists, {"test/spk2person": "t1 eve\n"})
    (message,) = problems_of(lists)
    assert message.startswith("trials/all:1: 2 label(s) contradict spk2person: 007 t1 is a target, but they are bond")


@pytest.mark.parametrize(("trial", "fault"), [("1_3 nontarget", "but both are 1"), ("1_2 target", "own enrolment")])
def test_calibration_trials_are_checked_too(lists, trial, fault):
    write(lists, {"calibration1/models": "c 1_2\n", "calibration1/trials/all": f"c {trial}\n"})
    (message,) = problems_of(lists)
    assert fault in message


def test_a_tone_at_two_gains_is_one_take_and_no_copy(tmp_path):
    for name, pitch, gain in (("a.wav", 311, 0.1), ("b.wav", 311, 0.2), ("c.wav", 312, 0.1), ("d.flac", 312, 0.1)):
        soundfile.write(tmp_path / name, gain * np.sin(2 * np.pi * pitch * np.arange(8000) / 8000), 8000)
    tones = stretches(sorted(tmp_path.iterdir()))
    for pairs, expected in ((find_overlaps(tones, 8000), ["cd"]), (find_simultaneous(tones), ["ab", "cd"])):
        assert [one.owner[0] + other.owner[0] for one, other in pairs] == expected


def test_one_rhythm_or_an_echo_does_not_make_one_take():
    talking = np.arange(32000) // 4000 % 2
    one, again, other = np.random.default_rng(0).normal(0, 1000, (3, 32000)) * [talking, talking, 1 - talking]
    assert is_same_take(one, np.roll(one, 100))
    assert not is_same_take(one, again)
    assert not is_same_take(one + 0.1 * other, other + 0.1 * one)


def test_a_corpus_of_one_length_is_not_decoded_whole(tmp_path, monkeypatch):
    paths = [noise(tmp_path / f"{number}.wav", 0.5) for number in range(100)]
    soundfile.write(tmp_path / "77.flac", *soundfile.read(paths[77]))
    read, heard = twins.read_audio, []
    monkeypatch.setattr(twins, "PATIENCE", 8)
    monkeypatch.setattr(twins, "read_audio", lambda *track: heard.append(track) or read(*track))
    (pair,) = find_overlaps(stretches([*paths, tmp_path / "77.flac"]), 8000)
    assert [each.owner for each in pair] == ["77.wav", "77.flac"]
    assert len(heard) < 50


def test_one_speakers_second_microphone_is_found_without_hearing_every_speaker_out(tmp_path, monkeypatch):
    paths = [noise(tmp_path / f"s{speaker}/{take}.wav", 0.3) for speaker in range(12) for take in range(12)]
    for path in paths[-12:]:
        disguise(path, "microphone.wav")
        paths.append(path.with_name("microphone.wav").rename(path.with_suffix(".far.wav")))
    read, heard = twins.read_audio, []
    monkeypatch.setattr(twins, "PATIENCE", 16)
    monkeypatch.setattr(twins, "read_audio", lambda *track: heard.append(track[0]) or read(*track))
    pairs = [{one.owner, other.owner} for one, other in find_second_microphones(stretches(paths))]
    assert pairs == [{f"{take}.wav", f"{take}.far.wav"} for take in range(12)]
    assert sum("/s0/" in path for path in heard) <= 6
