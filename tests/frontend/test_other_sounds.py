"""Tones, music, clicks and bursts of noise are not speech, and speech stays as it was. All audio is synthetic."""

import numpy as np
import pytest
import tiny_corpus
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bench import sounds
from helpers import ROOT
from srekit.config_files import file_layer, load_config
from srekit.frontend.channels import TELEPHONE, simulate
from srekit.frontend.features import FrontEnd
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.vad import Vad
from voices import Voice, speak

ON, OFF = FrontEnd(vad=Vad(drop_other_sounds=True)), FrontEnd()


def babble(seed, seconds=4):
    rng = np.random.default_rng(seed)
    return sounds.noisy(speak(Voice.draw("mf"[seed % 2], rng), seconds, rng)[0], 40, seed)


def by_telephone(samples):
    return simulate(samples, sounds.RATE, TELEPHONE, np.random.default_rng(0))


@pytest.mark.parametrize("recipe", ["sre06", "sre10", "fusion"])
def test_the_recipes_drop_other_sounds(recipe):
    front_end = load_config([file_layer(ROOT / "egs" / recipe / "conf/base.yaml")]).features
    assert front_end(sounds.make("ringback", 0)).no_speech == "it sounds like tones or music"


@pytest.mark.parametrize("kind", sounds.KINDS)
def test_a_sound_alone_has_no_speech(kind):
    sound = sounds.make(kind, 1, seconds=4)
    assert "it sounds like" in ON(sound).no_speech
    assert ON(by_telephone(sound)).no_speech


@pytest.mark.parametrize(
    ("kind", "seconds", "heard"),
    [("tone", 0.2, "tones"), ("chords", 2, "music"), ("clicks", 0.6, "clicks"), ("noise_bursts", 3, "noise")],
)
def test_the_reason_says_what_was_heard(kind, seconds, heard):
    sound = sounds.noisy(np.pad(sounds.make(kind, 2, seconds), 4000), 40, 0)
    assert not OFF(sound).no_speech
    assert heard in ON(sound).no_speech


@pytest.mark.parametrize("channel", [np.asarray, by_telephone], ids=["clean", "telephone"])
@pytest.mark.parametrize("kind", sounds.TUNING)
def test_a_sound_before_between_and_after_speech_is_cut_out(kind, channel):
    speech, sound = babble(0, 8), sounds.make(kind, 3, seconds=3)
    samples = channel(sounds.after(sounds.before(sounds.between(speech, sound), sound), sound))
    kept, active = ON(samples).speech, OFF(samples).speech
    in_sound = np.arange(len(kept)) % 700 < 300
    assert kept[in_sound].sum() <= 4 * 15  # of 900: a little stays at each of the four joins
    assert kept[~in_sound].sum() > 0.85 * active[~in_sound].sum()


@pytest.mark.parametrize("seed", range(4))
def test_voices_keep_every_frame(seed):
    speech, tiny = babble(seed), tiny_corpus.waveform(tiny_corpus.Recording(f"ft{seed}", "call")).astype(np.float32)
    for samples in speech, speech[:6000], by_telephone(speech), sounds.clipped(speech), tiny:
        assert_array_equal(ON(samples).normalised, OFF(samples).normalised)


def test_time_stamps_take_the_detectors_place():
    assert ON(sounds.make("tune", 0), np.array([[1.0, 2.0]])).speech.sum() == 100


@pytest.mark.parametrize("rate", [16000, 44100])
def test_other_sample_rates(rate):
    front_end = FrontEnd(mfcc=Mfcc(sample_rate=rate, high_hz=7600), vad=ON.vad)
    for kind in "ringback", "chords", "clicks":
        assert "it sounds like" in front_end(sounds.make(kind, 0, 3, rate)).no_speech


def test_spectra_are_those_of_pairs_of_frames():
    samples, mfcc = babble(0, 3)[:21000], ON.mfcc  # more than a block, and an odd number of frames
    spectra = mfcc.empty_spectra(samples)
    bands, _ = mfcc.analyse(samples, spectra)
    assert_allclose(spectra @ mfcc._filter_bank[:-1], bands[:-1:2] + bands[1::2], rtol=1e-4)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(sounds.TUNING), st.integers(0, 8000), st.integers(0, 2000), st.sampled_from([1e-4, 1, 1e3]))
def test_any_scrap_of_audio_only_loses_frames(kind, length, silence, gain):
    samples = gain * np.pad(sounds.make(kind, 0, seconds=1)[:length], silence)
    assert not (ON(samples).speech & ~OFF(samples).speech).any()
