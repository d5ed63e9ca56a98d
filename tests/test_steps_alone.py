"""The steps by hand, on Kaldi's own features and vectors. The commands of docs/kaldi.md are run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from in_process import call
from numpy.testing import assert_allclose
from tiny_corpus import make_corpus

from dense_chain import DenseJfa, DenseVectors, alignment, stored, tables
from helpers import ENVIRONMENT, ROOT, made_once, read_columns, scores_by_trial, scores_in
from srekit.frontend.normalise import append_deltas
from srekit.io.ark import TableWriter
from srekit.io.text import read_pairs, write_lines, write_pairs

MANUAL = (ROOT / "docs/kaldi.md").read_text(encoding="utf-8")
FEATURES, IVECTORS, OUTSIDE_VECTORS, JFA = re.findall(r"```bash\n(.*?)```", MANUAL, re.DOTALL)[:4]
PARTS = ("train", "enroll", "test")
KALDIS_VECTORS = """
voiced() { echo "ark:select-voiced-frames scp:exp/feats/$1/feats.scp scp:exp/feats/$1/vad.scp ark:- |"; }
posteriors() { gmm-global-get-post --n=4 dubm "$(voiced $1)" ark:posteriors; }
gmm-global-init-from-feats --num-gauss=4 --num-iters=4 "$(voiced train)" dubm
ivector-extractor-init --ivector-dim=12 --use-weights=false "gmm-global-to-fgmm dubm - |" ie
posteriors train
for _ in 1 2; do
  ivector-extractor-acc-stats ie "$(voiced train)" ark:posteriors acc
  ivector-extractor-est ie acc ie
done
for part in train enroll test; do
  folder=exp/xvectors_$part
  mkdir $folder
  posteriors $part
  ivector-extract ie "$(voiced $part)" ark:posteriors ark,scp:$folder/xvector.ark,$folder/xvector.scp
done
"""


@pytest.fixture(scope="module")
def finished(kaldi, tmp_path_factory):
    """The folder in which the page was followed. Its data directories keep only utt2spk once there are features."""

    def make(folder):
        def shell(commands):
            script = f'PATH={shlex.quote(ENVIRONMENT["PATH"].split(":")[0])}:$PATH; cd "$0"\n{commands}'
            return kaldi("env", f"srekit={ROOT}", "bash", "-euo", "pipefail", "-c", script, folder)

        make_corpus("audio", folder / "data")
        (folder / "data/audio").rename(folder / "audio")
        (folder / "data/trials").rename(folder / "conditions")
        shutil.copy(folder / "conditions/1conv4w-1conv4w", folder / "data/trials")
        shell(FEATURES + KALDIS_VECTORS)
        for path in folder.glob("data/*/*"):
            if path.name != "utt2spk":
                path.unlink()
        (folder / "printed").write_text(shell(IVECTORS + OUTSIDE_VECTORS + JFA))

    return made_once(tmp_path_factory, "by-hand", make)


@pytest.fixture
def here(finished, tmp_path, monkeypatch):
    """A current folder in which `data` and `exp` are those of the page. Write nothing in them."""
    for name in ("data", "exp"):
        (tmp_path / name).symlink_to(finished / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def attempt(line):
    script, *words = line.split()
    return call(f"steps/{script}.py", *words, "--nj=1")


def step(line):
    printed, error = attempt(line)
    assert not error, error
    return printed


def write_table(folder, name, entries):
    Path(folder).mkdir(exist_ok=True)
    with TableWriter(Path(folder), name) as writer:
        writer.write_all(entries.items())


def test_the_page_ends_in_three_eers_that_are_far_from_chance(finished):
    eers = list(map(float, re.findall(r"^EER % +(\S+)", (finished / "printed").read_text(), re.M)))
    assert len(eers) == 3
    assert max(eers) < 30


def test_the_statistics_are_of_the_voiced_frames_with_deltas(here):
    features, voiced = (tables(here / "exp/feats", name, "test") for name in ("feats", "vad"))
    ubm = stored(here / "exp/ubm/ubm.npz")
    assert any(0 in flags for flags in voiced.values())
    for key, moments in tables(here / "exp/stats", "stats", "test").items():
        frames = append_deltas(features[key], 2, 5)[voiced[key] > 0]
        shares = alignment(ubm, frames)
        first = np.einsum("tc,tcd->cd", shares, (frames[:, None] - ubm.means) / np.sqrt(ubm.variances))
        assert_allclose(moments, np.column_stack([shares.sum(axis=0), first]), atol=0.02)


@pytest.mark.parametrize("name", ["plda", "xplda", "jfa"])
def test_the_scores_follow_from_the_tables(here, name):
    exp = here / "exp"
    if name == "jfa":
        table, backend = tables(exp / "stats", "stats", *PARTS), DenseJfa(exp / name)
    else:
        theirs = tables(exp, "xvector", *(f"xvectors_{part}" for part in PARTS))
        table = theirs if name == "xplda" else tables(exp / "ivectors", "ivectors", *PARTS)
        backend = DenseVectors(exp / name)
    rows = read_columns(exp / f"{name}_scores/scores")
    assert [row[:2] for row in rows] == [row[:2] for row in read_columns(here / "data/trials")]
    if name == "jfa":  # test_matrix.py works out zt-norm; here the cohort need only have had its effect
        step("08_scores data/trials exp/jfa_models exp/stats/test exp/jfa raw")
        assert np.abs(scores_in(here / "raw/scores") - scores_in(exp / "jfa_scores/scores")).max() > 1
        rows = read_columns(here / "raw/scores")
    members = read_pairs(here / "data/enroll/utt2spk")
    for model, test, score in rows[::16]:
        speaker = backend.enrol([table[key] for key in members if members[key] == model])
        assert float(score) == pytest.approx(backend.score(speaker, table[test]), abs=1e-3, rel=1e-4)


@pytest.mark.parametrize("form", ["compressed", "double", "text", "voiced only", "another name"])
def test_features_in_any_form_give_the_same_statistics(kaldi, here, form):
    source, table = "scp:exp/feats/test/feats.scp", "ark,scp:feats/feats.ark,feats/feats.scp"
    (here / "feats").mkdir()
    if form in ("voiced only", "another name"):
        kaldi("add-deltas", source, "ark:deltas.ark")
        kaldi("select-voiced-frames", "ark:deltas.ark", "scp:exp/feats/test/vad.scp", table)
    elif form == "double":
        write_table("feats", "feats", tables(here / "exp/feats", "feats", "test"))
    else:
        kaldi(
            "copy-feats", f"--compress={form == 'compressed'}", source, table.replace("ark,", "ark,t,", form == "text")
        )
    if (here / "deltas.ark").exists():
        options = "--set features.delta_order=0"
    else:
        options = ""
        shutil.copy("exp/feats/test/vad.scp", "feats")
    named = shutil.move("feats/feats.scp", "mfcc.scp") if form == "another name" else "feats/feats.scp"
    step(f"04_statistics {named} exp/ubm stats {options}")
    expected = tables(here / "exp/stats", "stats", "test")
    found = tables(here, "stats", "stats")
    assert list(found) == list(expected)
    errors = [np.linalg.norm(found[key] - expected[key]) / np.linalg.norm(expected[key]) for key in expected]
    assert max(errors) < (0.05 if form == "compressed" else 1e-3)


@pytest.mark.parametrize("omitted", [False, True], ids=["all zeros", "--omit-unvoiced-utts"])
def test_an_utterance_without_voiced_frames_is_named_and_its_trials_score_zero(here, omitted):
    voiced, silent = tables(here / "exp/feats", "vad", "test"), read_columns(here / "data/trials")[0][1]
    voiced[silent] *= 0
    write_table("feats", "vad", {key: flags for key, flags in voiced.items() if flags.any() or not omitted})
    shutil.copy("exp/feats/test/feats.scp", "feats")
    step("03_ubm feats ubm")
    assert f"no voiced frames and are left out: {silent}" in step("04_statistics feats exp/ubm stats")
    step("06_ivectors stats/stats.scp exp/extractor vectors")
    step("08_scores data/trials exp/plda_models/models.scp vectors/ivectors.scp exp/plda out")
    whole = scores_by_trial(here / "exp/plda_scores/scores")
    expected = {trial: score * (trial[1] != silent) for trial, score in whole.items()}
    assert scores_by_trial(here / "out/scores") == pytest.approx(expected, abs=1e-3)


def test_vectors_may_be_matrices_of_one_row_and_a_folder_stands_for_its_scp(here):
    for part in PARTS:
        vectors = tables(here / "exp", "xvector", f"xvectors_{part}")
        write_table(part, "ivector", {key: vector[None] for key, vector in vectors.items()})
    step("07_backend data/train train plda --set backend.wccn_shrinkage=auto")
    step("07_enrol data/enroll enroll plda models")
    step("08_scores data/trials models test plda out")
    assert_allclose(scores_in(here / "out/scores"), scores_in(here / "exp/xplda_scores/scores"), atol=1e-3)


def test_the_order_of_the_statistics_is_handed_on_when_their_scp_is_named(here):
    step("04_statistics exp/feats/train exp/ubm stats --set statistics.order=2")
    step("05_extractor stats/stats.scp extractor")
    assert_allclose(
        *(stored(here / name / "extractor.npz").loadings for name in ("extractor", "exp/extractor")), atol=0.01
    )


@pytest.mark.parametrize("table", ["stats", "stats/stats.scp"])
def test_statistics_from_another_ubm_are_refused_and_both_are_named(finished, here, table):
    step("03_ubm exp/feats/train other --set seed=1")
    step("04_statistics exp/feats/test other stats")
    for line in (f"06_ivectors {table} exp/extractor out", f"08_scores data/trials exp/jfa_models {table} exp/jfa out"):
        _, error = attempt(line)
        assert all(str(path) in error for path in (here / "stats", here / "other", finished / "exp/ubm"))
    assert not (here / "out").exists()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("03_ubm absent out", "absent: no such file or folder"),
        ("03_ubm data/train out", "train: must hold feats.scp"),
        ("03_ubm exp/xvectors_train/xvector.scp out", "is not a matrix of frames"),
        ("03_ubm exp/feats/train exp/feats/test", "was not made by srekit"),
        ("04_statistics exp/ubm exp/feats/test out", "ubm: must hold feats.scp"),
        ("04_statistics exp/feats/test exp/extractor out", "has no ubm.npz"),
        ("04_statistics exp/feats/test exp/ubm exp/extractor", "holds the output of 05_extractor.py"),
        ("04_statistics exp/feats/test exp/ubm out --set features.delta_order=1", "40 dimensions with deltas"),
        ("05_extractor exp/ivectors/train out", "train: must hold stats.scp"),
        ("05_extractor exp/xvectors_train/xvector.scp out", "is not a stats.scp"),
        ("06_ivectors exp/extractor exp/stats/test out", "extractor: must hold stats.scp"),
        ("06_ivectors exp/stats/test exp/ubm out", "has no extractor.npz"),
        ("07_backend exp/ivectors/train data/train out", "train: must hold one of"),
        ("07_backend data/train exp/ivectors/test out", "none has the same id"),
        ("07_backend data/train exp/feats/train/feats.scp out", "train: must hold one of"),
        ("07_backend data/train uneven/xvector.scp out", "has shape (3,); give one vector"),
        ("07_backend data/train/utt2spk exp/ivectors/train out", "utt2spk: no such folder"),
        ("07_backend data/train exp/stats/train out --set backend.scoring=plda", "holds statistics"),
        ("07_cohort data/train exp/stats/train exp/jfa out", "no normalisation is chosen"),
        ("07_cohort data/train exp/ivectors/train exp/jfa out --set backend.score_norm=zt", "takes statistics"),
        ("07_enrol data/enroll exp/plda exp/ivectors/enroll out", "has no wccn.npz"),
        ("07_enrol data/enroll exp/ivectors/test exp/plda out", "lacks 24 utterance(s)"),
        ("07_enrol data/enroll exp/stats/enroll exp/plda out", "takes vectors"),
        ("07_enrol data/enroll exp/ivectors/enroll exp/jfa out", "takes statistics"),
        ("07_enrol data/enroll exp/xvectors_enroll exp/plda out", "has 12 dimensions; give 5"),
        ("08_scores data/trials exp/ivectors/test exp/plda_models exp/plda out", "test: must hold models.scp"),
        ("08_scores data/trials exp/xvectors_enroll/xvector.scp exp/xvectors_test exp/xplda out", "not a models.scp"),
        ("08_scores data/trials exp/jfa_models exp/stats/test exp/plda out", "different runs of 07_backend.py"),
        ("08_scores data/trials exp/plda_models exp/stats/test exp/plda out", "takes vectors"),
        ("08_scores unknown exp/plda_models exp/ivectors/test exp/plda out", "1 id(s) of the trials: nobody"),
        ("08_scores data/trials exp/plda_models exp/ivectors/enroll exp/plda out", "enroll: lacks 16 id(s)"),
        ("08_scores data/trials exp/jfa_models exp/stats/test exp/jfa out --set backend.score_norm=z", "no znorm.npz"),
    ],
)
def test_a_wrong_argument_gets_a_message_and_leaves_no_output(here, line, message):
    write_lines(here / "unknown", [f"nobody {read_columns(here / 'data/trials')[0][1]}"])
    keys = list(read_pairs(here / "data/train/utt2spk"))
    write_table("uneven", "xvector", {key: np.ones(3 if key == keys[-1] else 4) for key in keys})
    assert message in attempt(line)[1]
    assert not list(here.glob("out/[!.]*"))


def test_an_ark_that_is_not_where_its_scp_says_is_named(here):
    write_pairs(here / "feats/feats.scp", [("a", "elsewhere/feats.ark:2")])
    assert "elsewhere/feats.ark" in attempt("03_ubm feats out")[1]


@pytest.mark.parametrize("script", sorted(path.name for path in ROOT.glob("steps/[0-9]*.py")))
def test_every_step_explains_itself(script):
    printed, status = call(f"steps/{script}", "--help")
    assert not status
    assert printed.startswith(f"usage: {script}")
    assert "--nj" in printed
