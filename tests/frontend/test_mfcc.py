"""Cepstra, against kaldi-native-fbank and Kaldi's own program."""

import kaldi_native_fbank
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from signals import babble

from srekit.frontend.mfcc import Mfcc
from srekit.io.ark import read_ark

NARROW = Mfcc(filters=24, high_hz=3700)
FORMS = {
    "C0": NARROW,
    "log energy": Mfcc(filters=24, log_energy=True, cepstra=13, low_hz=300, high_hz=3400),
    "16 kHz": Mfcc(sample_rate=16000, window_ms=20, shift_ms=8, filters=40, low_hz=0, high_hz=8000, cepstra=30),
    "22.05 kHz": Mfcc(filters=24, high_hz=3700, sample_rate=22050, log_energy=True),  # a window of 551.25 samples
}


@pytest.fixture
def samples(rng):
    """Digital silence, then noisy speech with an offset."""
    speech, _ = babble(3.5)
    return np.concatenate([np.zeros(900), np.rint(speech + rng.normal(300, 30, len(speech)))]).astype(np.float32)


def native_cepstra(mfcc, samples):
    options = kaldi_native_fbank.MfccOptions()
    frame, mel = options.frame_opts, options.mel_opts
    frame.samp_freq, frame.frame_length_ms, frame.frame_shift_ms = mfcc.sample_rate, mfcc.window_ms, mfcc.shift_ms
    frame.dither, frame.window_type = 0, "hamming"
    mel.num_bins, mel.low_freq, mel.high_freq = mfcc.filters, mfcc.low_hz, mfcc.high_hz
    options.num_ceps, options.use_energy, options.energy_floor = mfcc.cepstra, mfcc.log_energy, 0
    online = kaldi_native_fbank.OnlineMfcc(options)
    online.accept_waveform(mfcc.sample_rate, samples.tolist())
    online.input_finished()
    return np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)]).reshape(-1, mfcc.cepstra)


@pytest.mark.parametrize("mfcc", FORMS.values(), ids=FORMS)
def test_cepstra_equal_kaldi_native_fbanks(samples, mfcc):
    assert_allclose(mfcc.analyse(samples)[1], native_cepstra(mfcc, samples), atol=5e-3)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sampled_from([8000, 11025, 48000]), st.sampled_from([5, 16, 25, 100]), st.sampled_from([1, 63, 64, 65, 130]))
def test_band_powers_equal_a_dense_transform(rate, window_ms, frames):
    """The kernel takes 64 frames at a time, and a window may fill its transform."""
    mfcc = Mfcc(sample_rate=rate, window_ms=window_ms, filters=8, cepstra=4, log_energy=True)
    samples = np.random.default_rng(frames).normal(50, 1000, 2 * (mfcc.length + (frames - 1) * mfcc.shift))[::2]
    raw = np.lib.stride_tricks.sliding_window_view(samples, mfcc.length)[:: mfcc.shift]
    centred = raw - raw.mean(axis=1, keepdims=True)
    shaped = (centred - 0.97 * np.c_[centred[:, 0], centred[:, :-1]]) * np.hamming(mfcc.length)
    bands, cepstra = mfcc.analyse(samples)
    assert_allclose(bands, np.abs(np.fft.rfft(shaped, mfcc.fft_size)) ** 2 @ mfcc._filter_bank, rtol=1e-3)
    assert_allclose(cepstra[:, 0], np.log(np.sum(centred**2, axis=1)), atol=1e-4)


@pytest.mark.parametrize("length", [0, 199, 200, 279, 280])
def test_only_whole_frames_count(samples, length):
    piece = samples[5000 : 5000 + length]
    assert_allclose(NARROW.analyse(piece)[1], native_cepstra(NARROW, piece), atol=5e-3)


@pytest.mark.parametrize("mfcc", FORMS.values(), ids=FORMS)
def test_cepstra_equal_compute_mfcc_feats(kaldi, tmp_path, samples, mfcc):
    soundfile.write(tmp_path / "a.wav", samples.astype(np.int16), mfcc.sample_rate)
    (tmp_path / "wav.scp").write_text(f"a {tmp_path}/a.wav\n")
    options = (
        f"--dither=0 --window-type=hamming --sample-frequency={mfcc.sample_rate} --frame-length={mfcc.window_ms} "
        f"--frame-shift={mfcc.shift_ms} --num-mel-bins={mfcc.filters} --low-freq={mfcc.low_hz} "
        f"--high-freq={mfcc.high_hz} --num-ceps={mfcc.cepstra} --use-energy={str(mfcc.log_energy).lower()}"
    )
    kaldi("compute-mfcc-feats", *options.split(), f"scp:{tmp_path}/wav.scp", f"ark:{tmp_path}/mfcc.ark")
    assert_allclose(mfcc.analyse(samples)[1], dict(read_ark(f"{tmp_path}/mfcc.ark"))["a"], atol=5e-3)
