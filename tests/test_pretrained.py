"""The pretrained recipe from audio to its table, on a tiny network, and what its models can do."""

import shutil

import numpy as np
import pytest
import soundfile
from in_process import LEAST, attempt_recipe, call, made, recipe
from tiny_corpus import RATE, Recording, make_corpus, people, waveform

from dense_chain import tables
from helpers import made_once, read_columns, read_results, scores_by_trial
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.io.audio import read_audio
from srekit.io.text import write_lines
from srekit.verify import Verifier
from tiny_network import write_network

CONDITION = "1conv4w-1conv4w"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """corpus/, net.onnx and work/. Shared: only read it."""

    def make(folder):
        make_corpus("audio", folder / "corpus")
        network = write_network(folder / "net.onnx")
        recipe("pretrained", folder / "corpus", folder / "work", *LEAST["pretrained"], "--network", network)

    return made_once(tmp_path_factory, "pretrained", make)


def unit(vector):
    return vector / np.linalg.norm(vector)


def assert_plain_cosine(work, vectors):
    members = {model: keys for model, *keys in read_columns(work / "lists/enroll/spk2utt")}
    for (model, test), score in scores_by_trial(work / "scores/plain-cosine" / CONDITION).items():
        assert score == pytest.approx(
            unit(sum(unit(vectors[key]) for key in members[model])) @ unit(vectors[test]), abs=1e-5
        )


def test_every_row_is_calibrated_and_the_table_says_that_the_audio_is_narrow(home):
    rows = {
        system: row["note"]
        for (system, condition), row in read_results(home / "work").items()
        if condition == CONDITION
    }
    assert {"fusion", "plain-cosine", "wccn-cosine", "gn-wccn-cosine", "plda", "jfa"} <= {
        name for name in rows if rows[name] == "ok"
    }
    assert "hears 8000 Hz audio resampled up" in (home / "work/RESULTS.md").read_text()


def test_without_training_data_cosine_still_runs(home, tmp_path):
    corpus, work = shutil.copytree(home / "corpus", tmp_path / "corpus"), tmp_path / "work"
    shutil.rmtree(corpus / "train")
    recipe("pretrained", corpus, work, *LEAST["pretrained"], "--network", home / "net.onnx")
    assert [path.name for path in work.glob("scores/*")] == ["plain-cosine"]
    assert read_results(work)["plain-cosine", CONDITION]["note"].startswith("not calibrated")
    assert_plain_cosine(work, tables(home / "work/embeddings/pooled", "embeddings", "enroll", "test"))
    assert not Verifier(work).is_calibrated
    notes = {row["note"] for (system, _), row in read_results(work).items() if system != "plain-cosine"}
    assert notes == {"not run: needs train/"}


@pytest.mark.parametrize("name", ["sre10", "fusion", "pretrained"])
def test_every_recipe_shows_plain_cosine_on_outside_embeddings(name, tmp_path):
    make_corpus("embeddings", corpus := tmp_path / "corpus")
    recipe(
        name,
        corpus,
        tmp_path / "work",
        "--set",
        "backend.calibration=[]",
        "--set",
        "systems.fusion={type: gi}",
        "--systems",
        "plain-cosine",
    )
    assert_plain_cosine(tmp_path / "work", tables(tmp_path / "work/ivectors/pooled", "ivectors", "enroll", "test"))


def test_an_exported_fusion_needs_no_network_file_and_no_gender(home, tmp_path):
    assert not call("utils/export_model.py", home / "work", tmp_path / "model.npz")[1]
    verifier, lists = Verifier(tmp_path / "model.npz", condition=CONDITION), read_lists(home / "work/lists")
    assert not any(member.network.name for member in verifier.model.members.values())
    models, trials = by_speaker(lists.parts["enroll"].values()), read_columns(home / "work/scores/fusion" / CONDITION)
    for model, test, score in (trials[0], trials[-1]):
        found = verifier.score([each.audio for each in models[model]], lists.parts["test"][test].audio, raw=True)
        assert found == pytest.approx(float(score), abs=5e-3)
    stored = tables(home / "work/embeddings/pooled", "embeddings", "test")[test]
    assert verifier.embed(lists.parts["test"][test].audio) == pytest.approx(stored, abs=1e-5)


def test_its_models_adapt_and_identify(home, tmp_path):
    for person in people("u", 5):
        for number in range(3):
            (path := tmp_path / f"users/{person}/{number}/call.wav").parent.mkdir(parents=True)
            soundfile.write(path, waveform(Recording(person, f"{person}-{number}")), RATE, subtype="PCM_16")
    printed, error = call("utils/adapt.py", home / "work", tmp_path / "users", tmp_path / "adapted.npz")
    assert not error, printed
    verifier = Verifier(tmp_path / "adapted.npz")
    speakers = {person: tmp_path / f"users/{person}/0/call.wav" for person in people("u", 5)}
    assert verifier.is_calibrated
    assert verifier.identify(speakers, tmp_path / "users/fu1/0/call.wav").ranking[0][0] == "fu1"


def test_a_replaced_network_is_noticed_and_a_bad_one_stops_the_run_before_the_features(home, tmp_path):
    network, work = shutil.copy(home / "net.onnx", tmp_path / "it's: #1.onnx"), tmp_path / "work"
    options = [*LEAST["pretrained"], "--systems", "plain-cosine", "--stop-stage", 6]
    write_network(network, pooled=False)
    assert (
        "is not a speaker network"
        in attempt_recipe("pretrained", home / "corpus", work, *options, "--network", network)[1]
    )
    assert not (work / "features").exists()
    write_network(network)
    recipe("pretrained", None, work, "--stop-stage", 6)
    assert not made(recipe("pretrained", None, work, "--stop-stage", 6))
    write_network(network, input_name="feature")
    assert {"network/pooled", "embeddings/pooled/test"} <= set(
        made(recipe("pretrained", None, work, "--stop-stage", 6))
    )


def test_any_recipe_takes_a_network_and_then_shows_plain_cosine(home, tmp_path):
    options = [*LEAST["sre10"], "--network", home / "net.onnx"]
    recipe("sre10", home / "corpus", tmp_path, *options, "--systems", "gsn-wccn-gi,plain-cosine")
    assert not (tmp_path / "ubm").exists()
    assert_plain_cosine(tmp_path, tables(tmp_path / "embeddings/pooled", "embeddings", "enroll", "test"))


def test_an_excerpt_is_the_start_of_the_speech(home, tmp_path):
    work = home / "work"
    key, utterance = next(iter(read_lists(work / "lists").parts["test"].items()))
    write_lines(tmp_path / "names", [key, f"{key}@first7"])
    options = ["--network", work / "network/pooled", "--speech", work / "features/test"]
    printed, error = call(
        "steps/06_embeddings.py", work / "lists/test", tmp_path / "out", *options, "--utterances", tmp_path / "names"
    )
    assert not error, printed
    found = tables(tmp_path, "embeddings", "out")
    embedder = Verifier(work, "plain-cosine").scorer.chains("pooled")[0].extractor.embedder
    speech = tables(work / "features", "vad", "test")[key] > 0
    start = np.isin(np.arange(len(speech)), np.flatnonzero(speech)[:7])
    for name, frames in {key: speech, f"{key}@first7": start}.items():
        assert found[name] == pytest.approx(embedder(read_audio(utterance.audio, RATE), frames), abs=1e-5)
    assert found[key] != pytest.approx(found[f"{key}@first7"], abs=1e-3)


def test_the_table_names_the_members_that_the_fusion_chose(home):
    verifier = Verifier(home / "work", condition=CONDITION)
    (weights,) = verifier.scorer.calibration.weights.values()
    shares = dict(zip(verifier.model.members, weights, strict=False))
    assert min(shares.values()) == 0
    chosen = ", ".join(name for name in shares if shares[name])
    assert f"{CONDITION} chose {chosen}\n" in (home / "work/RESULTS.md").read_text()
