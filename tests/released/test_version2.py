"""What users stored in format version 2 gives what it gave then. These tests use only the documented interfaces."""

import csv
import io
import json
import tarfile
from pathlib import Path

import pytest
from in_process import call
from version2_pairs import FEMALE, MODELS, SPEAKERS, WORK_FOLDERS, audio, open_source, pair_answers, speaker_answers

from helpers import made_once, read_results
from srekit.errors import SrekitError
from srekit.verify import Speaker

STORED = Path(__file__).parent / "version2"
RECORDED = json.loads((STORED / "scores.json").read_text(encoding="utf-8"))
METRICS = ["targets", "nontargets", "eer", "min_dcf06", "act_dcf06", "cllr", "min_cllr"]


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """All that make_version2.sh packed, at another path and without its corpora. Reading it must change nothing."""

    def unpack(folder):
        for path in STORED.glob("*.tar.xz"):
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")

    folder = made_once(tmp_path_factory, "version2", unpack)
    before = files_under(folder)
    yield folder
    assert files_under(folder) == before


def output_of(script, *arguments):
    printed, error = call(script, *arguments)
    assert not error, error
    return printed


def kaldi_items(text, name):
    """The tokens and numbers of a model in Kaldi's text. LAPACK chooses the signs of a PLDA's eigenvectors."""
    number = (lambda word: abs(float(word))) if name.name.startswith("plda") else float
    return [word if word[0] in "<[]" else number(word) for word in text.decode().split()]


def assert_as_recorded(answers, source):
    assert answers == {question: pytest.approx(answer, abs=2e-3) for question, answer in RECORDED[source].items()}


@pytest.mark.parametrize("source", WORK_FOLDERS + MODELS)
def test_it_gives_the_same_scores_and_refusals(home, source):
    assert_as_recorded(pair_answers(home, source), source)


@pytest.mark.parametrize("file", SPEAKERS)
def test_a_saved_speaker_gives_the_same_scores(home, file):
    assert_as_recorded(speaker_answers(home, file), f"speakers/{file}")


def test_a_saved_speaker_suits_a_work_folder_and_its_export_but_no_other_model(home, tmp_path):
    output_of("utils/export_model.py", home / "fusion", tmp_path / "new.npz")
    speaker, test = Speaker.load(home / "speakers/fusion.npz"), audio(FEMALE[2])
    expected = RECORDED["speakers/fusion.npz"]["target raw"]["score"]
    for verifier in (open_source(home, "fusion - -"), open_source(tmp_path, "new.npz - -")):
        assert verifier.score(speaker, test, raw=True) == pytest.approx(expected, abs=2e-3)
    with pytest.raises(SrekitError, match="model"):
        open_source(home, "models/adapted.npz - -").score(speaker, test, raw=True)


@pytest.mark.parametrize(
    "source",
    [
        *["sre10 sn-wccn-gmix -", "sre10 wccn-gd -", "sre10-embeddings gsn-wccn-gi -"],
        *["sre06 crim2 -", "sre06 crim1 1conv4w-1convmic", "fusion - 2conv4w-10sec4w", "pretrained - -"],
    ],
)
def test_a_work_folder_exports_a_model_that_gives_the_same_scores(home, source, tmp_path):
    work, system, condition = source.split()
    options = [] if system == "-" else ["--system", system]
    output_of("utils/export_model.py", home / work, tmp_path / f"{work}.npz", *options)
    assert_as_recorded(pair_answers(tmp_path, f"{work}.npz {system} {condition}"), source)


@pytest.mark.parametrize("work", ["sre10", "sre10-embeddings", "sre06", "fusion", "pretrained", "applied"])
def test_a_work_folder_compares_with_its_own_figures(home, work):
    printed = output_of("utils/compare.py", home / work, "--format", "csv", "--replicates", 0)
    pooled = [row for row in csv.DictReader(io.StringIO(printed)) if row["trials"] == "pooled"]
    found = {(row["system"], row["condition"]): [row[metric] for metric in METRICS] for row in pooled}
    assert found == {key: [row[metric] for metric in METRICS] for key, row in read_results(home / work).items()}


@pytest.mark.parametrize(
    ("work", "options"),
    [
        ("sre10", ["--system", "sn-wccn-gmix"]),
        ("sre10-embeddings", ["--system", "gsn-wccn-gi"]),
        ("sre06", []),
        ("fusion", []),
        ("pretrained", []),
    ],
)
def test_a_work_folder_exports_the_same_kaldi_models(home, work, options, tmp_path):
    output_of("utils/export_kaldi.py", home / work, tmp_path / "kaldi", *options)
    found, expected = files_under(tmp_path / "kaldi"), files_under(home / "kaldi" / work)
    assert found.keys() == expected.keys()
    for name, text in expected.items():
        assert kaldi_items(found[name], name) == pytest.approx(kaldi_items(text, name), abs=1e-5), name
