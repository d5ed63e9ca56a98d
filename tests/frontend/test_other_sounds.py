"""Long tones, music and noise are cut, and speech stays as it was. The sounds are simulated."""

import numpy as np
import pytest
import soxr
import tiny_corpus
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bench import sounds
from helpers import ROOT
from srekit.config_files import file_layer, load_config
from srekit.errors import SrekitError
from srekit.frontend import silero
from srekit.frontend.channels import TELEPHONE, simulate
from srekit.frontend.features import FrontEnd
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.vad import Vad
from srekit.io.audio import read_audio
from srekit.parts.domain import NO_SYLLABLE, Domain
from voices import Voice, speak

ON, OFF = FrontEnd(vad=Vad(drop_other_sounds=True)), FrontEnd()


def babble(seed, seconds=4):
    rng = np.random.default_rng(seed)
    return sounds.noisy(speak(Voice.draw("mf"[seed % 2], rng), seconds, rng)[0], 40, seed)


def by_telephone(samples):
    return simulate(samples, sounds.RATE, TELEPHONE, np.random.default_rng(0))


@pytest.mark.parametrize("recipe", ["sre06", "sre10", "fusion", "pretrained"])
def test_only_the_pretrained_recipe_drops_other_sounds(recipe):
    front_end = load_config([file_layer(ROOT / "egs" / recipe / "conf/base.yaml")]).features
    expected = "it sounds like tones, music or noise" if recipe == "pretrained" else None
    assert front_end(sounds.make("ringback", 0)).no_speech == expected


@pytest.mark.parametrize("kind", sounds.KINDS)
def test_a_sound_alone_has_no_speech(kind):
    sound = sounds.make(kind, 1, seconds=4)
    assert "it sounds like" in ON(sound).no_speech


def test_few_sounds_pass_for_speech_by_telephone():
    """The network takes the start of some busy tones and tunes for a word."""
    passed = [kind for kind in sounds.KINDS if not ON(by_telephone(sounds.make(kind, 1, seconds=4))).no_speech]
    assert len(passed) <= 1, passed


@pytest.mark.parametrize("kind", sounds.TUNING)
def test_a_sound_before_between_and_after_speech_is_cut_out(kind):
    speech, sound = babble(0, 8), sounds.make(kind, 3, seconds=6)
    samples = sounds.after(sounds.before(sounds.between(speech, sound), sound), sound)
    kept, active = ON(samples).speech, OFF(samples).speech
    in_sound = np.arange(len(kept)) % 1000 < 600
    assert kept[in_sound].sum() <= 4 * 25  # of 1,800: half the window of sure speech may stay at each join
    assert kept[~in_sound].sum() > 0.85 * active[~in_sound].sum()


@pytest.mark.parametrize("seed", range(4))
def test_voices_keep_every_frame(seed):
    speech, tiny = babble(seed), tiny_corpus.waveform(tiny_corpus.Recording(f"ft{seed}", "call")).astype(np.float32)
    for samples in speech, speech[:6000], by_telephone(speech), sounds.clipped(speech), tiny:
        assert_array_equal(ON(samples).normalised, OFF(samples).normalised)


def test_slow_and_faint_speech_keeps_every_frame(shared):
    """Acted sadness is faint, and a learner's slow sentences hold their pitch as music does."""
    faint = [path for actor in ("1047", "1076") for path in sorted((shared / "wide16k/crema-d" / actor).iterdir())]
    for path in [*sorted((shared / "cases/in-use/speech-taken-for-music").glob("*.flac")), *faint]:
        samples = read_audio(str(path), sounds.RATE)
        assert_array_equal(ON(samples).speech, OFF(samples).speech)


def test_time_stamps_take_the_detectors_place():
    assert ON(sounds.make("tune", 0), np.array([[1.0, 2.0]])).speech.sum() == 100


@pytest.mark.parametrize("rate", [16000, 44100])
def test_other_sample_rates(rate):
    front_end = FrontEnd(mfcc=Mfcc(sample_rate=rate, high_hz=7600), vad=ON.vad)
    for kind in "ringback", "chords", "clicks":
        assert "it sounds like" in front_end(sounds.make(kind, 0, 4, rate)).no_speech


@pytest.mark.parametrize("kind", ["clicks", "ringback", "chords"])
def test_a_sound_too_short_to_cut_is_outside_every_domain_and_speech_is_not(kind):
    sound, speech = ON(sounds.make(kind, 0, 2)), ON(babble(0, 2))
    assert not sound.no_speech
    assert Domain().of_recording(sound.quality) == [NO_SYLLABLE]
    assert Domain().of_recording(speech.quality) == []


def test_probabilities_are_those_of_its_makers_onnx_file_at_any_level():
    """The values are onnxruntime's, from silero_vad_16k_sequence.onnx. Frame 1000 opens the second block."""
    samples = soxr.resample(np.tile(babble(0, 3), 11), sounds.RATE, 16000)[: 1020 * 512]
    expected = {0: 0.0527, 1: 0.0339, 8: 0.9586, 40: 0.014, 500: 0.3727, 999: 0.148, 1000: 0.1748, 1019: 0.0619}
    found = silero.speech_probabilities(samples / 100, 16000, (np.array(list(expected)) + 0.5) * 0.032)
    assert_allclose(found, list(expected.values()), atol=1e-3)


def test_a_named_file_must_be_the_pinned_one(tmp_path, monkeypatch):
    (tmp_path / "other.safetensors").write_bytes(b"another version")
    for name in "other.safetensors", "missing.safetensors":
        monkeypatch.setenv("SREKIT_SILERO_VAD", str(tmp_path / name))
        with pytest.raises(SrekitError, match=f"{name}: is missing, or is not .*pip install --no-deps"):
            silero._weights.__wrapped__()


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.sampled_from(sounds.TUNING), st.integers(0, 40000), st.integers(0, 2000), st.sampled_from([1e-4, 1, 1e3]))
def test_any_scrap_of_audio_only_loses_frames(kind, length, silence, gain):
    samples = gain * np.pad(sounds.make(kind, 0, seconds=5)[:length], silence)
    assert not (ON(samples).speech & ~OFF(samples).speech).any()
