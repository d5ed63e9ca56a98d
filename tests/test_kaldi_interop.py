"""Kaldi's programs on our tables and exported models. The commands are those of docs/kaldi.md, run as they stand."""

import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dense_gaussians import random_plda
from helpers import ROOT, refusal, run
from srekit.frontend.normalise import append_deltas
from srekit.io.ark import Table, TableWriter, read_ark, read_scp
from srekit.io.kaldi_models import write_plda, write_wccn
from srekit.io.models import ParameterSet
from srekit.io.text import read_pairs, write_pairs
from srekit.maths.gmm import Gmm, log_likelihoods
from srekit.maths.wccn import Wccn
from srekit.parts.plda import PldaBackend

EXPORT = "utils/export_kaldi.py"
MANUAL = (ROOT / "docs/kaldi.md").read_text(encoding="utf-8")
READ_TABLES, FRAME_LIKELIHOODS, SCORES = re.findall(r"```bash\n(.*?)```", MANUAL, re.DOTALL)[-3:]


@pytest.fixture
def shell(kaldi, tmp_path):
    """Runs commands in tmp_path, with shell variables."""

    def call(commands, **variables):
        assignments = [f"{name}={value}" for name, value in variables.items()]
        kaldi("env", *assignments, "bash", "-euo", "pipefail", "-c", f'cd "$0"\n{commands}', tmp_path)

    return call


@pytest.fixture
def export(sre10_work, tmp_path):
    def call(*options):
        run(EXPORT, sre10_work, tmp_path / "kaldi models", *options)
        return tmp_path / "kaldi models"

    return call


@pytest.fixture
def kaldi_scores(shell, sre10_corpus, sre10_work, tmp_path):
    def call(models, subset="pooled", plda="plda", work=sre10_work, lists=sre10_corpus):
        shell(SCORES, work=work, lists=lists, models=models, subset=subset, plda=plda, condition="int-tel")
        return read_scores(tmp_path / "scores.txt")

    return call


def read_scores(path):
    return {(model, test): float(score) for model, test, score in map(str.split, path.read_text().splitlines())}


def test_kaldi_reads_our_tables(shell, sre10_work, tmp_path):
    shell(READ_TABLES, work=sre10_work)
    folders = {"feats": "features", "vad": "features", "stats": "statistics/pooled", "ivectors": "ivectors/pooled"}
    for name, folder in folders.items():
        ours, theirs = (
            Table(read_scp(sre10_work / folder / f"test/{name}.scp")),
            dict(read_ark(f"{tmp_path}/{name}.ark")),
        )
        assert list(theirs) == sorted(ours) != []
        for key, value in theirs.items():
            assert_allclose(value, ours[key], rtol=1e-5)


def test_kaldi_gives_our_frame_likelihoods(shell, export, sre10_work, tmp_path):
    models = export()
    assert sorted(models.glob("*/*")) == [models / subset / "final.dubm" for subset in ("f", "m", "pooled")]
    shell(FRAME_LIKELIHOODS, work=sre10_work, models=models)
    ubm, theirs = (
        ParameterSet.of_folders(sre10_work / "ubm/pooled").load("ubm", Gmm),
        dict(read_ark(f"{tmp_path}/likes.txt")),
    )
    for key, frames in Table(read_scp(sre10_work / "features/test/feats.scp")).items():
        assert_allclose(log_likelihoods(ubm, append_deltas(frames, 2, 5)), theirs[key], atol=1e-3)


@pytest.mark.parametrize(("system", "subsets"), [("gsn-wccn-gi", ["pooled"]), ("sn-wccn-gd", ["m", "f"])])
def test_kaldi_gives_our_scores(kaldi_scores, export, sre10_work, system, subsets):
    models = export("--system", system)
    theirs = [trial for subset in subsets for trial in kaldi_scores(models, subset).items()]
    ours = read_scores(sre10_work / "scores" / system / "int-tel")
    assert len(theirs) == len(ours)
    assert dict(theirs) == pytest.approx(ours, abs=1e-3)


def test_the_gmix_oracle_is_log_2_above_kaldis_score_for_that_gender(kaldi_scores, export, sre10_corpus, sre10_work):
    models, genders = export("--system", "wccn-gmix-oracle"), read_pairs(sre10_corpus / "enroll/spk2gender")
    theirs = {gender: kaldi_scores(models, plda=f"plda.{gender}") for gender in "mf"}
    ours = read_scores(sre10_work / "scores/wccn-gmix-oracle/int-tel")
    assert {trial: theirs[genders[trial[0]]][trial] + np.log(2) for trial in ours} == pytest.approx(ours, abs=1e-3)


@pytest.mark.parametrize(("dim", "rank"), [(1, 1), (7, 3), (400, 200)])
def test_kaldi_gives_our_scores_for_models_of_several_utterances(kaldi_scores, tmp_path, rng, dim, rank):
    wccn, plda = Wccn(rng.normal(size=dim), rng.normal(size=(dim, dim))), random_plda(rng, dim, rank, rank)
    write_wccn(tmp_path / "pooled/mean.vec", tmp_path / "pooled/transform.mat", wccn)
    write_plda(tmp_path / "pooled/plda", plda)
    sides = []
    for part, names in (("enroll", list("abcbcccc")), ("test", ["test0", "test1"])):
        keys, vectors = [f"{part}{row}" for row in range(len(names))], rng.normal(size=(len(names), dim))
        (folder := tmp_path / "ivectors/pooled" / part).mkdir(parents=True)
        with TableWriter(folder, "ivectors") as writer:
            writer.write_all(zip(keys, vectors.astype(np.float32), strict=True))
        write_pairs(tmp_path / part / "utt2spk", zip(keys, names, strict=True))
        sides.append((wccn(vectors), np.array(names)))
    (enrolled, speakers), (tested, tests) = sides
    trials = [(model, test) for model in "abc" for test in tests.tolist()]
    write_pairs(tmp_path / "trials/int-tel", trials)
    backend = PldaBackend(None, plda)
    models = backend.prepare_models([backend.enrol(enrolled[speakers == model]) for model in "abc"])
    scores = backend.score(models, backend.prepare_tests(tested), *np.indices((3, 2)).reshape(2, -1))
    ours = dict(zip(trials, scores, strict=True))
    assert kaldi_scores(tmp_path, work=tmp_path, lists=tmp_path) == pytest.approx(ours, abs=1e-3)


def test_export_overwrites_nothing_and_leaves_nothing_when_it_refuses(sre10_work, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "never overwritten; name a new folder" in refusal(EXPORT, sre10_work, tmp_path)
    assert "is not a whole work folder" in refusal(EXPORT, tmp_path, tmp_path / "out")
    assert "choose from wccn-gi, " in refusal(EXPORT, sre10_work, tmp_path / "out", "--system", "wccn")
    assert list(tmp_path.iterdir()) == [tmp_path / "notes"]


def test_export_refuses_a_back_end_that_is_not_the_one_behind_the_scores(sre10_work, tmp_path):
    work = shutil.copytree(sre10_work, tmp_path / "work", ignore=shutil.ignore_patterns("*.ark"))
    shutil.copy(work / "backend/wccn-gd/f/plda.npz", work / "backend/wccn-gd/m")
    assert "plda.npz: is missing, or not what the scores were made with" in refusal(
        EXPORT, work, tmp_path / "out", "--system", "wccn-gd"
    )
    run(EXPORT, work, tmp_path / "out", "--system", "wccn-gmix")  # which never used that back end
    assert (tmp_path / "out/pooled/plda.f").is_file()
