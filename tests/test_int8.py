"""Networks in int8: against the exact network, and through the commands."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from in_process import LEAST, call, made, recipe
from numpy.testing import assert_array_equal
from tiny_corpus import make_corpus

from dense_chain import tables
from srekit.adapt import precision
from srekit.frontend.features import FrontEnd
from srekit.io.int8 import quantise
from srekit.io.networks import Session
from srekit.parts.network import Embedder, NetworkSettings, fetch_network
from srekit.recordings import read_utterances
from srekit.verify import Verifier
from tiny_network import FILTERS, write_convolutions, write_network


def error_of(rounded, exact):
    return np.mean((rounded - exact) ** 2) / np.var(exact, 0).mean()


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return make_corpus("audio", tmp_path_factory.mktemp("int8") / "corpus")


@pytest.fixture
def examples(rng):
    return [(rng.standard_normal((60, FILTERS)) + rng.standard_normal(FILTERS)).astype(np.float32) for _ in range(24)]


@pytest.mark.parametrize("pads", [0, 2])
def test_int8_agrees_with_the_exact_network_and_no_cpu_can_saturate(tmp_path, examples, pads):
    exact = write_convolutions(tmp_path / "net.onnx", pads=pads).read_bytes()
    rounded = quantise(exact, examples[:12])
    embeddings = (np.array(list(map(Session("", graph), examples[12:]))) for graph in (rounded, exact))
    assert 0 < error_of(*embeddings) < 0.002
    constants = list(map(onnx.numpy_helper.to_array, onnx.load_model_from_string(rounded).graph.initializer))
    weights = [array for array in constants if array.ndim == 3]
    assert sorted(array.dtype.name for array in weights) == ["float32"] * 2 + ["int8"] * 3
    assert 2 * 255 * max(int(abs(array).max()) for array in weights) < 2**15


def choose(path, corpus, count=None, **own):
    settings = NetworkSettings(name=str(path), **{"precision": "auto"} | own)
    embedder = Embedder(fetch_network(settings), settings, FrontEnd())
    graph, note = precision.choose_precision(embedder, list(read_utterances(corpus / "train").values())[:count])
    assert (graph is embedder.graph) == ("ran exactly" in note)
    return note


def test_int8_is_kept_only_if_it_agrees_and_is_faster(corpus, tmp_path, monkeypatch):
    def clock(*times):
        monkeypatch.setattr(precision, "time", SimpleNamespace(thread_time=iter(times).__next__))

    path = write_convolutions(tmp_path / "net.onnx")
    clock(0, 2, 2, 3)
    assert "ran in int8" in choose(path, corpus)
    clock(0, 2, 2, 5)
    assert "is no faster" in choose(path, corpus)
    clock(0, 2, 2, 5)
    assert "ran in int8" in choose(path, corpus, precision="int8")
    clock(0, 2, 2, 3)
    assert "since int8 changes the embeddings" in choose(write_convolutions(path, outlier=1000), corpus)


def test_what_cannot_be_quantised_runs_exactly(corpus, tmp_path):
    path = tmp_path / "net.onnx"
    assert "needs three or more convolutions" in choose(write_network(path), corpus)
    assert "fails on it" in choose(write_convolutions(path, opset=11), corpus)
    assert "needs 16 training utterances" in choose(write_convolutions(path), corpus, 15)


def test_a_recipe_says_which_it_used_and_its_model_embeds_alike(corpus, tmp_path):
    work, network = tmp_path / "work", write_convolutions(tmp_path / "net.onnx")
    options = [*LEAST["pretrained"], "--systems=plain-cosine", "--set=backend.calibration=[]", "--network", network]
    options += ["--set=systems.fusion=none", "--set=network.precision=int8"]
    recipe("pretrained", corpus, work, *options)
    assert "the network ran in int8" in (work / "RESULTS.md").read_text()
    rounded = tables(work / "embeddings/pooled", "embeddings", "test")
    assert not made(recipe("pretrained", None, work, "--nj=2"))
    assert not call("utils/export_model.py", work, tmp_path / "model.npz")[1]
    key, utterance = next(iter(read_utterances(corpus / "test").items()))
    assert_array_equal(Verifier(tmp_path / "model.npz").embed(utterance.audio), rounded[key])

    recipe("pretrained", None, work, "--set=network.precision=exact")
    assert "the network ran exactly" in (work / "RESULTS.md").read_text()
    exact = tables(work / "embeddings/pooled", "embeddings", "test")
    assert 0 < error_of(*(np.array(list(table.values())) for table in (rounded, exact))) < precision.MAX_ERROR
