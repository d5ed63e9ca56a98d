"""The ONNX extractor, against kaldi-native-fbank and the network's own arithmetic."""

from types import SimpleNamespace

import huggingface_hub
import kaldi_native_fbank
import numpy as np
import pytest
import soxr
from numpy.testing import assert_allclose

from helpers import SHARED
from srekit.errors import SrekitError
from srekit.extractors.base import Recording
from srekit.extractors.network import Network, NetworkSection
from srekit.frontend.filter_bank import filter_bank, log_bands
from srekit.io.audio import read_audio
from srekit.io.models import Store
from srekit.io.networks import find_network
from srekit.io.text import read_pairs
from tiny_network import FILTERS, forward, write_network

FAMILIES = {  # the input's name and the metadata → the window, the rate and the scale of the samples
    "WeSpeaker": ("feats", {}, "hamming", 16000, 1),
    "3D-Speaker": ("feature", {}, "povey", 16000, 1),
    "sherpa-onnx": ("x", {"sample_rate": "8000", "normalize_samples": "1"}, "povey", 8000, 1 / 32768),
}


def native_bands(samples, rate, window):
    options = kaldi_native_fbank.FbankOptions()
    frame = options.frame_opts
    frame.samp_freq, frame.dither, frame.window_type, options.mel_opts.num_bins = rate, 0, window, FILTERS
    online = kaldi_native_fbank.OnlineFbank(options)
    online.accept_waveform(rate, samples.tolist())
    online.input_finished()
    return np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)])


def load(path, rate=16000, **own):
    settings = {"network": {"name": str(path), **own}, "features": {"mfcc": {"sample_rate": rate}}}
    return Network(settings, Store.holding(**Network.fetch(NetworkSection.pick(settings))))


def embed(network, samples, speech):
    return network.extract(Recording("noise", lambda rate: samples, speech=speech))


@pytest.fixture
def samples(rng):
    """Three seconds at 16 kHz, which are 298 frames: silence, then noise that grows and fades."""
    noise = rng.normal(100, 2000, 47000) * np.sin(np.arange(47000) / 900)
    return np.concatenate([np.zeros(1000), noise]).astype(np.float32)


@pytest.mark.parametrize("window", ["hamming", "povey"])
def test_the_filter_bank_equals_kaldi_native_fbanks(samples, window):
    ours = log_bands(filter_bank(16000, FILTERS, window), samples, 16000)
    assert_allclose(ours, native_bands(samples, 16000, window), atol=5e-3)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=FAMILIES)
def test_each_family_gets_its_features_less_their_mean_over_the_speech(samples, tmp_path, family):
    input_name, metadata, window, rate, scale = family
    speech = np.arange(298) % 100 < 70
    bands = native_bands(soxr.resample(samples * np.float32(scale), 16000, rate), rate, window)[speech]
    network = load(write_network(tmp_path / "net.onnx", input_name, metadata))
    assert_allclose(embed(network, samples, speech), forward(bands - bands.mean(axis=0)), atol=2e-3)
    assert not any("narrow" in each for each in network.remarks)


def test_the_window_can_be_set_against_the_family(samples, tmp_path):
    speech = np.ones(298, bool)
    told = embed(load(write_network(tmp_path / "a.onnx", "feats"), window="povey"), samples, speech)
    assert_allclose(told, embed(load(write_network(tmp_path / "b.onnx", "feature")), samples, speech))


def test_narrow_band_audio_is_resampled_up(samples, tmp_path):
    network, narrow = load(write_network(tmp_path / "net.onnx"), 8000), soxr.resample(samples, 16000, 8000)
    bands = native_bands(soxr.resample(narrow, 8000, 16000), 16000, "hamming")[10:]
    assert_allclose(embed(network, narrow, np.arange(298) >= 10), forward(bands - bands.mean(axis=0)), atol=0.02)
    assert "hears 8000 Hz audio resampled up" in network.remarks[-1]


def test_long_speech_is_the_mean_of_its_pieces(samples, tmp_path):
    path, speech = write_network(tmp_path / "net.onnx"), np.arange(298) >= 98
    bands = native_bands(samples, 16000, "hamming")
    pieces = [forward(each - each.mean(axis=0)) for each in (bands[98:196], bands[198:])]  # two frames span the cut
    assert_allclose(embed(load(path, piece_seconds=1), samples, speech), np.mean(pieces, axis=0), atol=2e-3)


def test_what_is_no_speaker_network_is_refused(tmp_path):
    (text := tmp_path / "notes.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    faults = {
        text: "is not a whole ONNX file",
        write_network(tmp_path / "frames.onnx", pooled=False): "is not a speaker network",
        write_network(tmp_path / "nemo.onnx", metadata={"feature_normalize_type": "per_feature"}): "per_feature",
        tmp_path: "no such file",
        "nets/absent.onnx": "no such file",
    }
    for path, fault in faults.items():
        with pytest.raises(SrekitError, match=f"^{path}: .*{fault}.*; give "):
            load(path)
    with pytest.raises(SrekitError, match=r"has no AbacusExecutionProvider; .*CPUExecutionProvider"):
        load(write_network(tmp_path / "net.onnx"), provider="AbacusExecutionProvider")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """In place of the hub's client: a repository in a folder, or an error."""
    mock = SimpleNamespace(folder=tmp_path, error=None, asked=[])

    def snapshot_download(repository, **patterns):
        mock.asked.append(repository)
        if mock.error:
            raise mock.error
        return str(tmp_path)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return mock


def test_a_name_on_the_hub_must_lead_to_one_file(hub):
    with pytest.raises(SrekitError, match=r"holds no \*.onnx; name one file"):
        find_network("lab/net")
    assert write_network(hub.folder / "a.onnx") == find_network("lab/net")
    second = write_network(hub.folder / "b.onnx")
    with pytest.raises(SrekitError, match=r"holds a\.onnx, b\.onnx; name one file"):
        find_network("lab/net")
    assert find_network("lab/net/b.onnx") == second
    assert set(hub.asked) == {"lab/net"}


def test_no_connection_is_said_plainly(hub):
    hub.error = ConnectionError("name not known\nand a long trace")
    with pytest.raises(SrekitError, match=r"from Hugging Face \(name not known\); check the name and the connection"):
        find_network("lab/net")


def test_a_real_network_tells_real_speakers_apart(shared):
    if not (path := SHARED / "models/campplus.onnx").exists():
        pytest.skip(f"needs {path}")
    network, files = load(path, 8000), read_pairs(shared / "libri8k/train/wav.scp")
    vectors = []
    for key in ("1272-128104-0000", "1272-135031-0000", "174-50561-0000"):
        audio = read_audio(str(shared / "libri8k" / files[key]), 8000)[:32000]
        vectors.append(network.extract(Recording(key, lambda rate, audio=audio: audio)))
    same, different = (vectors[0] @ each / np.linalg.norm(vectors[0]) / np.linalg.norm(each) for each in vectors[1:])
    assert same > 0.5 > different
