"""One recording under two guises, and trials that compare a recording with itself."""

import shutil

import numpy as np
import pytest
import soundfile
import soxr
from scipy.signal import fftconvolve
from small_lists import FILES, append, duplicates_of, noise, problems_of, run_tool, write

from helpers import refusal
from srekit.data import duplicates
from srekit.data.duplicates import find_duplicates
from srekit.frontend.channels import MICROPHONES, TELEPHONE, simulate
from srekit.frontend.fingerprint import fingerprint
from srekit.io.audio import read_audio
from voices import Voice, speak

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


def fingerprints(signals, rate=8000):
    return {number: fingerprint(np.asarray(samples, np.float32), rate) for number, samples in enumerate(signals)}


def only_itself(signals):
    return [(number, number) for number in range(len(signals))]


@pytest.fixture(scope="module")
def speech():
    """One synthetic voice, twelve times."""
    rng = np.random.default_rng(0)
    voice = Voice.draw("f", rng)
    return [speak(voice, 4, rng)[0] for _ in range(12)]


@pytest.mark.parametrize("how", ["copy.flac", "copy.ogg", "resampled.wav", "microphone.wav"])
def test_a_disguised_take_is_refused_in_a_trial_and_in_training(lists, how):
    write(lists, {"test/wav.scp": f"t1 {disguise(lists / 'audio/e1.wav', how)}\nt2 audio/t2.wav\n"})
    assert duplicates_of(lists) == [OWN_AUDIO]
    write(lists, {"test/wav.scp": FILES["test/wav.scp"]})
    append(lists, {"train/wav.scp": f"x audio/{how}\n", "train/utt2spk": "x someone\n"})
    assert duplicates_of(lists) == [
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


def test_the_tool_decodes_unless_it_is_told_to_be_quick(lists):
    write(lists, {"test/wav.scp": f"t1 {disguise(lists / 'audio/e1.wav', 'copy.flac')}\nt2 false |\n"})
    said = refusal("utils/validate_lists.py", lists)
    assert OWN_AUDIO in said
    assert "test/wav.scp:2: " in said
    run_tool("validate_lists", lists, "--quick")


def test_the_sides_of_a_call_are_no_duplicates_despite_their_echo(lists):
    talker = soundfile.read(noise(lists / "call.wav"))[0]
    soundfile.write(lists / "call.wav", np.c_[talker, talker / 5], 8000)
    write(lists, {"enroll/wav.scp": "e1 call.wav\ne2 audio/e2.wav\n", "enroll/reco2file_and_channel": "e1 call A\n"})
    write(lists, {"test/wav.scp": "t1 sph2pipe -f wav -c 2 call.wav |\nt2 audio/t2.wav\n"})
    assert duplicates_of(lists) == []


@pytest.mark.parametrize("rate", [8000, 11025, 44100])
def test_rate_gain_and_delay_make_no_difference(speech, rate, monkeypatch):
    monkeypatch.setattr(duplicates, "OUR_BLOCK", 5)
    monkeypatch.setattr(duplicates, "THEIR_BLOCK", 7)
    copies = [np.pad(soxr.resample(samples, 8000, rate) / -9, (rate // 3, 50)) for samples in speech]
    assert find_duplicates(fingerprints(speech), fingerprints(copies, rate)) == only_itself(speech)


@pytest.mark.parametrize("microphone", MICROPHONES)
def test_a_simulated_microphone_is_matched_with_the_telephone(speech, rng, microphone):
    heard = [[simulate(samples, 8000, name, rng) for samples in speech] for name in (TELEPHONE, microphone)]
    found = find_duplicates(*map(fingerprints, heard))
    assert set(found) <= set(only_itself(speech))
    assert len(found) >= (12 if microphone in ("mic1", "mic2") else 9)  # the far ones are sometimes missed


@pytest.mark.parametrize("shared", ["room", "hum", "beep", "rhythm", "tones", "clicks"])
def test_what_recordings_share_does_not_make_them_one(speech, rng, shared):
    time = np.arange(len(speech[0])) / 8000
    room = rng.normal(size=8000) * 10 ** (-3 * time[:8000])  # it reverberates for a second
    hum = sum(200 * np.sin(2 * np.pi * 50 * harmonic * time) for harmonic in range(1, 30))
    signals = {
        "room": [fftconvolve(samples, room) for samples in speech],
        "hum": [samples + hum for samples in speech],
        "beep": [np.r_[9000 * np.sin(2 * np.pi * 440 * time[:4000]), samples] for samples in speech],
        "rhythm": rng.normal(size=(12, len(time))) * np.abs(speech[0]),
        "tones": [np.rint(4000 * np.sin(2 * np.pi * hertz * time[:9000])) for hertz in range(100, 1200, 7)],
        "clicks": np.pad(rng.normal(0, 3000, (100, 40)), [(0, 0), (4000, 4000)]),
    }[shared]
    assert find_duplicates(fingerprints(signals), fingerprints(signals)) == only_itself(signals)


def test_a_table_compared_with_itself_loses_no_pair(speech, monkeypatch):
    monkeypatch.setattr(duplicates, "OUR_BLOCK", 5)
    table = fingerprints(speech + speech[::-1])
    pairs = [(one, other) for one, other in find_duplicates(table, table, reach=24) if one < other]
    assert pairs == [(number, 23 - number) for number in range(12)]


def test_silence_matches_nothing():
    silences = fingerprints([[], np.zeros(8000), np.full(8000, 8), np.arange(8000) % 3])
    assert find_duplicates(silences, silences) == []


def test_real_readers_match_only_themselves(shared):
    paths = sorted((shared / "wide16k/librispeech").rglob("*.opus"))[:40]
    table = fingerprints(read_audio(str(path), 8000) for path in paths)
    assert find_duplicates(table, table) == only_itself(range(40))


def test_a_recipe_stops_at_a_copy_of_a_test_recording_in_train(sre10_corpus, tmp_path):
    corpus = shutil.copytree(sre10_corpus, tmp_path / "corpus")
    key, path = (corpus / "test/wav.scp").read_text().split()[:2]
    soundfile.write(corpus / "copy.ogg", *soundfile.read(corpus / path))
    trained, rest = (corpus / "train/wav.scp").read_text().split("\n", 1)
    (corpus / "train/wav.scp").write_text(f"{trained.split()[0]} copy.ogg\n{rest}")
    said = refusal("egs/sre10/run.sh", "--corpus", corpus, "--work", tmp_path / "work", "--stop-stage", "1")
    assert f"{key} shares audio with {trained.split()[0]} of train/" in said
