"""Edits and damage that could leave a stale result standing, lose a result, or end in a traceback."""

import shutil

import onnx
import pytest
from in_process import LEAST, attempt_recipe, call, contents, made, recipe
from tiny_corpus import make_corpus

from helpers import made_once, overrides, read_columns, read_results, scores_in
from srekit.verify import Verifier
from tiny_network import write_network

TRIALS = "1conv4w-1conv4w"


def scores_of(work, system="wccn-gi"):
    return (work / "scores" / system / TRIALS).read_text()


def fresh_scores(corpus, work, *options):
    recipe("sre10", corpus, work, *LEAST["sre10"], "--systems=wccn-gi", "--stop-stage=10", *options)
    return scores_of(work)


def assert_export_gives_its_scores(corpus, work, system):
    assert not call("utils/export_model.py", work, work / "exported.npz", "--system", system)[1]
    audio = dict(read_columns(corpus / "enroll/wav.scp") + read_columns(corpus / "test/wav.scp"))
    verifier = Verifier(work / "exported.npz")
    for model, test, score in read_columns(work / "scores" / system / TRIALS)[::10]:
        found = verifier.score(corpus / audio[f"{model[:3]}-0-tel-1conv4w"], corpus / audio[test], raw=True)
        assert found == pytest.approx(float(score), abs=2e-3)


def test_a_system_never_exports_the_stale_back_end_of_another(copied):
    corpus, work = copied
    recipe(
        "sre10",
        corpus,
        work,
        "--systems=wccn-gi,mine",
        *overrides("systems.wccn-gi.lda_dimension=5", "systems.mine={}"),
    )
    scores = scores_of(work, "mine")
    recipe("sre10", corpus, work, "--systems=wccn-gd", "--set=systems.wccn-gi.lda_dimension=0")
    if not (work / "scores/mine").exists():  # it now shares the other's back end, which is yet to be trained
        assert "no up-to-date system mine" in call("utils/export_model.py", work, work / "x.npz", "--system=mine")[1]
        assert "mine" not in {system for system, _ in read_results(work)}
        recipe("sre10", corpus, work, "--systems=mine")
    assert scores_of(work, "mine") == scores
    assert_export_gives_its_scores(corpus, work, "mine")


def test_a_line_deleted_from_a_conf_file_no_longer_holds(copied, tmp_path):
    (corpus, work), conf = copied, tmp_path / "mine.yaml"
    before = scores_of(work)
    conf.write_text("backend: {lda_dimension: 3}\nresults: {metrics: [eer]}\n")
    recipe("sre10", corpus, work, "--conf", conf, "--systems=wccn-gi", "--stop-stage=10")
    assert scores_of(work) != before
    conf.write_text("results: {metrics: [eer]}\n")
    recipe("sre10", corpus, work, "--conf", conf, "--systems=wccn-gi", "--stop-stage=10")
    assert scores_of(work) == before


@pytest.mark.parametrize(
    ("name", "wrong", "right"),
    [("utt2spk", " ft1\n", " ft3\n"), ("spk2gender", " f\n", " m\n"), ("utt2source", " tel\n", " mic1\n")],
)
def test_a_corrected_list_trains_the_back_end_again(copied, tmp_path, name, wrong, right):
    corpus, work = copied
    by_labels = "--set=systems.wccn-gi.normalise=[gender, source]"
    before = fresh_scores(corpus, work, by_labels)
    (corpus / "train" / name).write_text((corpus / "train" / name).read_text().replace(wrong, right, 1))
    assert before != fresh_scores(corpus, work, by_labels) == fresh_scores(corpus, tmp_path / "fresh", by_labels)


@pytest.fixture
def on_network(least_corpus, tmp_path):
    network, work = write_network(tmp_path / "network.onnx"), tmp_path / "work"
    options = [
        *LEAST["pretrained"],
        "--systems=plain-cosine",
        *overrides("backend.calibration=[]", "systems.fusion=none"),
    ]
    recipe("pretrained", least_corpus, work, "--network", network, *options)
    return network, work


def test_a_network_replaced_in_place_gives_new_scores_and_keeps_the_old(on_network):
    network, work = on_network
    before = contents(work)
    model = onnx.load(network)
    weights = model.graph.initializer[0]
    weights.raw_data = weights.raw_data[400:] + weights.raw_data[:400]
    onnx.save(model, network)
    recipe("pretrained", None, work)
    (aside,) = work.glob("outdated/*")
    for name in (f"scores/plain-cosine/{TRIALS}", "results.tsv", "network/pooled/network.npz"):
        assert (aside / name).read_bytes() == before[name] != (work / name).read_bytes()


def test_a_moved_network_breaks_no_rerun(on_network):
    network, work = on_network
    network.with_name("elsewhere").mkdir()
    moved = network.rename(network.with_name("elsewhere") / network.name)
    assert made(recipe("pretrained", None, work)) == []
    assert "scores/wccn-cosine" in made(recipe("pretrained", None, work, "--systems=wccn-cosine", "--stop-stage=10"))
    again = made(recipe("pretrained", None, work, "--network", moved, "--stop-stage=10"))
    assert not [name for name in again if name.startswith(("embeddings", "backend"))]


@pytest.fixture
def small_run(tmp_path_factory):
    """A calibrated system with a cohort, on embeddings, has most kinds of output and costs little."""

    def make(home):
        settings = overrides("backend.calibration=[calibration1]", "backend.score_norm=s")
        recipe("sre10", make_corpus("embeddings", home / "corpus"), home / "work", "--systems=wccn-gi", *settings)

    return made_once(tmp_path_factory, "small-run", make) / "work"


def readers_cope(work, out):
    """Each tool either works or says why not. A traceback would be raised here."""
    for script, *arguments in (
        ["utils/export_model.py", work, out / "model.npz"],
        ["utils/export_kaldi.py", work, out / "kaldi"],
        ["utils/compare.py", work, "--replicates=0"],
    ):
        error = call(script, *arguments)[1]
        assert not error or error.startswith("error: "), error
    shutil.rmtree(out, ignore_errors=True)


def test_each_bookkeeping_file_may_be_empty(small_run, tmp_path):
    work = shutil.copytree(small_run, tmp_path / "work")
    names = [path.relative_to(work) for path in sorted(work.rglob("*.json")) if path.name != ".config.stamp.json"]
    assert {".stamp.json", ".results.stamp.json", "model.json"} <= {name.name for name in names}
    for name in {(name.parts[0], name.name): name for name in names}.values():  # one of each kind
        (work / name).write_bytes(b"")
        readers_cope(work, tmp_path / "out")
        recipe("sre10", None, work, *["--stop-stage=10"] * (name.name != ".results.stamp.json"))
        assert (work / name).stat().st_size, name
        assert scores_of(work) == scores_of(small_run)


def test_a_folder_that_forgot_its_options_asks_for_them(small_run, tmp_path):
    work, corpus = shutil.copytree(small_run, tmp_path / "work"), small_run.with_name("corpus")
    (work / ".config.stamp.json").write_bytes(b"")
    readers_cope(work, tmp_path / "out")
    assert "--corpus" in attempt_recipe("sre10", None, work)[1]
    assert f"give --conf {work}/config.yaml" in attempt_recipe("sre10", corpus, work)[1]
    assert not {"scores/wccn-gi"} & set(made(recipe("sre10", corpus, work, "--conf", work / "config.yaml")))
    assert read_results(work) == read_results(small_run)


def test_an_empty_record_of_a_sweep_is_named(tmp_path):
    (tmp_path / ".sweep.json").touch()
    assert ".sweep.json: is damaged; run the sweep again" in call("utils/compare.py", tmp_path)[1]


@pytest.mark.parametrize("damage", ["empty", "cut", "changed"])
def test_a_damaged_model_is_named(copied, tmp_path, damage):
    corpus, work = copied
    exported = tmp_path / "model.npz"
    assert not call("utils/export_model.py", work, exported)[1]
    before = scores_in(work / "scores/wccn-gi" / TRIALS)
    pair = [row[1] for row in read_columns(corpus / "test/wav.scp")[:2]]
    for path in (exported, work / "ubm/pooled/ubm.npz"):
        content = path.read_bytes()
        middle = content.index(b"\x93NUMPY", content.index(b"means")) + 130
        damaged = {"empty": b"", "cut": content[:middle], "changed": content[:middle] + b"!!!!" + content[middle + 4 :]}
        path.write_bytes(damaged[damage])
    assert f"{exported}: " in call("utils/verify.py", exported, *pair)[1]
    assert f"{exported}: " in attempt_recipe("sre10", corpus, tmp_path / "applied", "--model", exported)[1]
    assert "ubm.npz: " in call("utils/verify.py", work, *pair)[1]
    assert (
        "ubm.npz: " in call("steps/04_statistics.py", work / "features/test", work / "ubm/pooled", tmp_path / "out")[1]
    )
    recipe("sre10", corpus, work, "--systems=wccn-gi", "--stop-stage=10")
    assert (scores_in(work / "scores/wccn-gi" / TRIALS) == before).all()
