"""Pretrained networks, against kaldi-native-fbank and the network's own arithmetic."""

import os
import shutil
from fnmatch import fnmatch
from types import SimpleNamespace

import huggingface_hub
import kaldi_native_fbank
import numpy as np
import onnx
import pytest
import soxr
import yaml
from in_process import LEAST, attempt_recipe, call, made, recipe
from numpy.testing import assert_allclose, assert_array_equal
from tiny_corpus import make_corpus

from helpers import ROOT, SHARED
from srekit.errors import SrekitError
from srekit.frontend.features import FrontEnd
from srekit.io import networks
from srekit.io.audio import read_audio
from srekit.io.networks import OnnxFile, find_network
from srekit.io.text import read_pairs
from srekit.parts.network import Embedder, NetworkSettings, fetch_network
from srekit.verify import Verifier
from tiny_network import FILTERS, forward, write_network

DEFAULT = "Wespeaker/wespeaker-voxceleb-resnet34-LM"
UNIT = 1 / 32768
SHERPA = {"framework": "3d-speaker", "sample_rate": "16000", "normalize_samples": "1"}
KINDS = {  # the metadata, the settings and the bands → the window, the rate and the scale of the samples
    "WeSpeaker": ({}, {"family": "wespeaker"}, 80, "hamming", 16000, 1),
    "WeSpeaker's SRE": ({}, {"family": "wespeaker", "sample_rate": 8000}, 40, "hamming", 8000, 1),
    "3D-Speaker": ({}, {"family": "3d-speaker"}, 80, "povey", 16000, UNIT),
    "sherpa-onnx": (SHERPA, {}, 80, "povey", 16000, UNIT),
    "sherpa-onnx at 8 kHz": ({"framework": "wespeaker", "sample_rate": "8000"}, {}, 64, "hamming", 8000, 1),
    "a stated scale": (SHERPA | {"normalize_samples": "0"}, {"family": "3d-speaker"}, 80, "povey", 16000, 1),
    "another window": (SHERPA, {"window": "hamming"}, 80, "hamming", 16000, UNIT),
}


def native_bands(samples, rate, window, filters=FILTERS):
    options = kaldi_native_fbank.FbankOptions()
    frame = options.frame_opts
    frame.samp_freq, frame.dither, frame.window_type, options.mel_opts.num_bins = rate, 0, window, filters
    online = kaldi_native_fbank.OnlineFbank(options)
    online.accept_waveform(rate, samples.tolist())
    online.input_finished()
    return np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)])


def load(path, rate=16000, **own):
    settings = NetworkSettings(name=str(path), **own)
    return Embedder(fetch_network(settings), settings, FrontEnd(mfcc={"sample_rate": rate}))


@pytest.fixture
def samples(rng):
    """Three seconds at 16 kHz, which are 298 frames: silence, then noise that grows and fades."""
    noise = rng.normal(100, 2000, 47000) * np.sin(np.arange(47000) / 900)
    return np.concatenate([np.zeros(1000), noise]).astype(np.float32)


@pytest.mark.parametrize("window", ["hamming", "povey"])
def test_the_filter_bank_equals_kaldi_native_fbanks(samples, tmp_path, window):
    ours = load(write_network(tmp_path / "net.onnx"), window=window).frames(samples, np.ones(298, bool))
    bands = native_bands(samples, 16000, window)
    assert_allclose(ours, bands - bands.mean(axis=0), atol=5e-3)


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_each_kind_gets_its_features_less_their_mean_over_the_speech(samples, tmp_path, kind):
    metadata, settings, filters, window, rate, scale = kind
    speech = np.arange(298) % 100 < 70
    bands = native_bands(soxr.resample(samples * np.float32(scale), 16000, rate), rate, window, filters)[speech]
    network = load(write_network(tmp_path / "net.onnx", metadata=metadata, filters=filters), **settings)
    assert_allclose(network(samples, speech), forward(bands - bands.mean(axis=0)), atol=2e-3)
    assert not any("narrow" in remark for remark in network.remarks)


@pytest.mark.parametrize("input_name", ["feats", "feature", "input_features"])
def test_the_name_of_the_input_does_not_tell_the_family(tmp_path, input_name):
    with pytest.raises(SrekitError, match=r"network\.family=wespeaker .* or --set network\.family=3d-speaker"):
        load(write_network(tmp_path / "net.onnx", input_name, {"framework": "pytorch"}))


@pytest.mark.parametrize("filters", [40, 64])
def test_the_sample_rate_of_a_network_with_few_bands_is_asked_for(tmp_path, filters):
    with pytest.raises(SrekitError, match=rf"takes {filters} bands, .*network\.sample_rate=8000"):
        load(write_network(tmp_path / "net.onnx", filters=filters))


@pytest.mark.parametrize(("key", "value"), [("family", "wespeaker"), ("sample_rate", 8000)])
def test_a_setting_may_not_contradict_the_file(tmp_path, key, value):
    with pytest.raises(SrekitError, match=rf"its metadata says .*, but network\.{key} is {value}; give"):
        load(write_network(tmp_path / "net.onnx", metadata=SHERPA), **{key: value})


def test_narrow_band_audio_is_resampled_up(samples, tmp_path):
    network, narrow = load(write_network(tmp_path / "net.onnx"), 8000), soxr.resample(samples, 16000, 8000)
    bands = native_bands(soxr.resample(narrow, 8000, 16000), 16000, "hamming")[10:]
    assert_allclose(network(narrow, np.arange(298) >= 10), forward(bands - bands.mean(axis=0)), atol=0.02)
    assert "hears 8000 Hz audio resampled up" in network.remarks[-1]


def test_long_speech_is_the_mean_of_its_pieces(samples, tmp_path):
    path, speech = write_network(tmp_path / "net.onnx"), np.arange(298) >= 98
    bands = native_bands(samples, 16000, "hamming")
    pieces = [forward(each - each.mean(axis=0)) for each in (bands[98:196], bands[198:])]  # two frames span the cut
    assert_allclose(load(path, piece_seconds=1)(samples, speech), np.mean(pieces, axis=0), atol=2e-3)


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


def test_a_provider_that_did_not_load_is_an_error(tmp_path, monkeypatch):
    """onnxruntime is made to list a provider that it lacks. It then uses the CPU, as when CUDA cannot load."""
    runtime = networks.library("onnxruntime")
    session = runtime.InferenceSession
    monkeypatch.setattr(runtime, "get_available_providers", lambda: ["CUDAExecutionProvider", networks.CPU])
    monkeypatch.setattr(runtime, "InferenceSession", lambda *given, providers: session(*given, [networks.CPU]))
    with pytest.raises(SrekitError, match="has CUDAExecutionProvider, but could not load it"):
        load(write_network(tmp_path / "net.onnx"), provider="CUDAExecutionProvider")


def test_a_model_uses_the_cpu_where_onnxruntime_is_built_without_its_provider(samples, tmp_path):
    here, speech = load(write_network(tmp_path / "net.onnx")), np.ones(298, bool)
    travelled = Embedder(here.graph, NetworkSettings(provider="AbacusExecutionProvider"), here.front_end)
    assert_array_equal(travelled(samples, speech), here(samples, speech))


def test_telemetry_is_off_before_onnxruntime_is_imported(monkeypatch):
    def stand_in(name):
        seen[name] = os.environ.get("ORT_DISABLE_TELEMETRY")
        return SimpleNamespace(get_available_providers=list)

    seen = {}
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(networks, "import_module", stand_in)
    networks.providers()
    assert seen == {"onnxruntime": "1"}


def test_weights_in_a_second_file_must_be_whole_and_in_the_networks_folder(tmp_path):
    path, weights = write_network(tmp_path / "net.onnx", weights_in="net.onnx.data"), tmp_path / "net.onnx.data"
    assert OnnxFile(path).files() == [path, weights]
    (tmp_path / "inner").mkdir()
    for location in ("../net.onnx.data", str(weights)):
        model = onnx.load(path, load_external_data=False)
        next(entry for entry in model.graph.initializer[0].external_data if entry.key == "location").value = location
        (tmp_path / "inner/net.onnx").write_bytes(model.SerializeToString())
        with pytest.raises(SrekitError, match="outside its folder"):
            load(tmp_path / "inner/net.onnx")
    weights.write_bytes(weights.read_bytes()[:-4])
    with pytest.raises(SrekitError, match="is not a whole ONNX file"):
        load(path)
    weights.unlink()
    with pytest.raises(SrekitError, match=r"keeps its weights in .*net\.onnx\.data, which is missing"):
        load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SrekitError, match="is not a whole ONNX file"):
        load(path)


def test_a_recipe_asks_then_follows_the_second_file_and_exports_its_weights(tmp_path):
    corpus, work, folder = make_corpus("audio", tmp_path / "corpus"), tmp_path / "work", tmp_path / "network"
    shutil.rmtree(corpus / "train")
    folder.mkdir()
    path = write_network(folder / "net.onnx", metadata={}, filters=40, weights_in="weights")
    options = [*LEAST["pretrained"], "--systems", "plain-cosine", "--network", path]
    for answer in ("network.family=wespeaker", "network.sample_rate=8000"):
        assert f"--set {answer}" in attempt_recipe("pretrained", corpus, work, *options)[1]
        options += ["--set", answer]
    recipe("pretrained", corpus, work, *options, "--stop-stage", 6)
    (-np.fromfile(folder / "weights", np.float32)).tofile(folder / "weights")
    assert any(name.startswith("embeddings") for name in made(recipe("pretrained", corpus, work, *options)))
    assert not call("utils/export_model.py", work, tmp_path / "model.npz")[1]

    audio = corpus / "audio/fe0-0-tel.wav"
    network, samples = load(path, 8000, family="wespeaker", sample_rate=8000), read_audio(str(audio), 8000)
    shutil.rmtree(folder)
    front_end = FrontEnd(**yaml.safe_load((work / "config.yaml").read_text())["features"])
    expected = Embedder(network.graph, network.settings, front_end)(samples, front_end(samples).speech)
    assert_allclose(Verifier(tmp_path / "model.npz").embed(audio), expected, atol=1e-6)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """In place of the hub's client: a repository in a folder, whose files reach a snapshot as links. Or an error."""
    mock = SimpleNamespace(folder=tmp_path / "repository", error=None, asked=[])
    mock.folder.mkdir()

    def snapshot_download(repository, revision, allow_patterns, ignore_patterns=None):
        mock.asked.append((repository, revision))
        if mock.error:
            raise mock.error
        snapshot = tmp_path / (revision or "newest-commit")
        snapshot.mkdir(exist_ok=True)
        patterns = [allow_patterns] if isinstance(allow_patterns, str) else allow_patterns
        for file in mock.folder.iterdir():
            if any(fnmatch(file.name, pattern) for pattern in patterns) and not (snapshot / file.name).exists():
                (snapshot / file.name).symlink_to(file)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    return mock


def test_a_name_on_the_hub_must_lead_to_one_file(hub):
    with pytest.raises(SrekitError, match=r"holds no \*.onnx; name one file"):
        find_network("lab/net")
    assert write_network(hub.folder / "a.onnx").samefile(find_network("lab/net"))
    second = write_network(hub.folder / "b.onnx")
    with pytest.raises(SrekitError, match=r"holds a\.onnx, b\.onnx; name one file"):
        find_network("lab/net")
    assert second.samefile(find_network("lab/net/b.onnx"))
    assert set(hub.asked) == {("lab/net", None)}


def test_weights_come_from_the_same_commit_on_the_hub(hub, samples, tmp_path):
    write_network(hub.folder / "a.onnx", weights_in="a.bin")
    speech = np.ones(298, bool)
    assert_array_equal(load("lab/net")(samples, speech), load(write_network(tmp_path / "one.onnx"))(samples, speech))
    assert hub.asked == [("lab/net", None), ("lab/net", "newest-commit")]


def test_the_default_network_is_pinned_and_its_name_gives_its_family(hub, tmp_path, monkeypatch):
    assert yaml.safe_load((ROOT / "egs/pretrained/conf/base.yaml").read_text())["network"]["name"] == DEFAULT
    write_network(hub.folder / "a.onnx", "input_features", {})
    graph = load(DEFAULT).graph
    assert (graph.window, graph.sample_rate, graph.scale) == ("hamming", 16000, 1)
    assert hub.asked == [(DEFAULT, "f0c48c298fd835726c27956a5d617bad7115627e")]
    monkeypatch.chdir(tmp_path)
    shutil.copytree(hub.folder, "wespeaker")
    for name in ("lab/net", "wespeaker/a.onnx"):  # the second is a local file
        with pytest.raises(SrekitError, match=r"network\.family"):
            load(name)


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
        vectors.append(network(audio, network.front_end(audio).speech))
    same, different = (vectors[0] @ each / np.linalg.norm(vectors[0]) / np.linalg.norm(each) for each in vectors[1:])
    assert same > 0.5 > different
