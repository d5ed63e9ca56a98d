"""Any extractor with any back end that takes its output, normalised, adapted, calibrated and fused.

That holds on audio and on embeddings, with and without genders, and in any recipe.
"""

import html
import re
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from in_process import LEAST, recipe
from numpy.testing import assert_allclose
from tiny_corpus import CONDITIONS, make_corpus

from dense_chain import DenseChain, DenseJfa, DenseVectors, cohort, fitted_weights, stage_scores, tables
from helpers import ANY_SOURCE, ancestors, made_once, overrides, read_columns, read_results, scores_by_trial
from srekit.io.text import read_pairs

CONDITION, PARTS = CONDITIONS[1], ("train", "enroll", "test")
METHODS, CLOSEST, THRESHOLD = ["z", "t", "zt", "s", "as"], 8, 1.5
CHAINS = {
    "plda": "type: gi, scoring: plda",
    "cosine": "type: gi, scoring: cosine",
    "jfa-gi": "type: gi, scoring: jfa",
    "mixture": "type: gmix, scoring: plda",
    "by-gender": "type: gd, scoring: cosine",
}
BACKENDS = list(CHAINS)[:3]
NORMALISED = [*product(BACKENDS, METHODS), ("mixture", "zt"), ("by-gender", "as")]
MEMBERS = ["plda-as", "cosine-s", "jfa-gi-zt", "mixture-zt"]
ENTRIES = {
    **{f"{chain}-{method}": f"{CHAINS[chain]}, score_norm: {method}" for chain, method in NORMALISED},
    **{
        f"{chain}-adapt": f"{CHAINS[chain]}, score_norm: z, adapt: true, adaptation_threshold: {THRESHOLD}"
        for chain in BACKENDS
    },
    "fused": f"type: fusion, members: [{', '.join(MEMBERS)}]",
    "raw": "type: gi, scoring: cosine, calibration: []",
}
SETTINGS = overrides(
    *["statistics.order=2", "backend.speaker_factors=3", "backend.channel_factors=2", "backend.iterations=5"],
    *["backend.calibration=[calibration1]", "backend.cohort_size=12", f"backend.closest={CLOSEST}"],
    *["jfa.iterations=2", "jfa.diagonal_iterations=1", "jfa.final_iterations=1", "results.metrics=[eer, cllr]"],
    "backend.accept_on=unadapted",
    *(f"systems.{name}={{{entry}}}" for name, entry in ENTRIES.items()),
)


def tiny_lists(kind, folder, without=()):
    make_corpus(kind, folder)
    for path in [*folder.glob("trials/1conv4w-*"), *(path for name in without for path in folder.glob(f"*/{name}"))]:
        path.unlink()
    return folder


@dataclass(frozen=True)
class Run:
    work: Path
    embedded: bool
    gendered: bool

    @property
    def gender(self):
        """Of the trial sets that the tests look at."""
        return "m" if self.gendered else "pooled"

    def lack(self, system):
        if system.startswith("jfa") and self.embedded:
            return "needs audio"
        if system.startswith(("mixture", "by-gender")) and not self.gendered:
            return "needs train/spk2gender"
        return None

    def owner(self, chain):
        """Systems share their back end under the name of the first that has it, which may be one of the recipe's."""
        first = {"plda": "wccn-gi", "mixture": "wccn-gmix", "by-gender": "by-gender-as"}
        return first.get(chain, f"{chain}-z")

    def dense(self, chain, method):
        """The chain, the recordings of the last model, and the model's tests by trial."""
        subset, jfa = "m" if chain == "by-gender" else "pooled", chain == "jfa-gi"
        if jfa:
            table = tables(self.work / "statistics/pooled", "stats", *PARTS)
        else:
            table = tables(self.work / "ivectors" / ("pooled" if self.embedded else subset), "ivectors", *PARTS)
        backend = (DenseJfa if jfa else DenseVectors)(self.work / "backend" / self.owner(chain) / subset)
        folder = self.work / "enrolment" / f"{chain}-{method}" / "cohort" / subset
        cohorts = [cohort(folder / f"{name}.npz", table) for name in ("znorm", "tnorm")]
        trials = read_columns(self.work / "lists/trials" / CONDITION)
        model = trials[-1][0]
        speaker = backend.enrol([table[key] for key in read_pairs(self.work / "lists/enroll/spk2utt")[model].split()])
        tests = {(model, test): table[test] for each, test, _ in trials if each == model}
        return DenseChain(backend, method, *cohorts, CLOSEST), speaker, tests

    def check(self, system, folders, scores):
        """The system's final scores are these (trial → one for each folder), weighted as its calibration set says."""
        weights = fitted_weights(self.work, folders, f"calibration1/{self.gender}", CONDITION)
        final = scores_by_trial(self.work / "scores" / system / CONDITION)
        expected = [np.append(each, 1) @ weights for each in scores.values()]
        assert_allclose([final[trial] for trial in scores], expected, atol=2e-3)
        row = read_results(self.work)[system, CONDITION]
        assert row["note"] == "ok"
        assert "NA" not in (row["cllr"], row["act_dcf06"])
        assert (self.work / "decisions" / system / CONDITION).exists()


@pytest.fixture(scope="module", params=product(["audio", "embeddings"], ["genders", "none"]), ids="-".join)
def run(request, tmp_path_factory):
    """The sre10 recipe, whose own systems are neither normalised nor calibrated."""
    kind, genders = request.param

    def make(folder):
        lists = tiny_lists(kind, folder.with_name("corpus"), ["spk2gender"] if genders == "none" else [])
        recipe("sre10", lists, folder, *LEAST["sre10"], *SETTINGS, "--set", ANY_SOURCE, "--systems", ",".join(ENTRIES))

    return Run(made_once(tmp_path_factory, f"matrix-{kind}-{genders}", make), kind == "embeddings", genders != "none")


def test_only_systems_that_lack_their_data_are_not_run(run):
    notes = {system: row["note"] for (system, _), row in read_results(run.work).items()}
    assert list(notes) == list(ENTRIES)
    for system, note in notes.items():
        assert note.startswith(f"not run: {run.lack(system)}") if run.lack(system) else "not run" not in note, system


def test_every_back_end_is_normalised_by_every_method_and_calibrated(run):
    for chain, method in (each for each in NORMALISED if not run.lack(each[0])):
        dense, speaker, tests = run.dense(chain, method)
        scores = {trial: dense.score(speaker, tests[trial]) for trial in list(tests)[-3:]}
        run.check(f"{chain}-{method}", [f"raw/{chain}-{method}"], scores)


def test_every_back_end_adapts(run):
    for chain in (each for each in BACKENDS if not run.lack(each)):
        dense, speaker, tests = run.dense(chain, "z")
        scores = dense.adapted_scores(speaker, tests.values(), THRESHOLD)
        run.check(f"{chain}-adapt", [f"adapted/{chain}-adapt"], dict(zip(tests, scores, strict=True)))
        static, adapted = (
            stage_scores(run.work, f"{folder}/evaluation/{run.gender}", f"evaluation/{run.gender}", CONDITION)[0]
            for folder in (f"raw/{chain}-z", f"adapted/{chain}-adapt")
        )
        assert adapted != pytest.approx(static, abs=0.01)


def test_a_fusion_weighs_the_members_that_can_run_and_names_the_others(run):
    folders, trial_set = [f"raw/{each}" for each in MEMBERS if not run.lack(each)], f"evaluation/{run.gender}"
    members = [stage_scores(run.work, f"{folder}/{trial_set}", trial_set, CONDITION)[0] for folder in folders]
    run.check("fused", folders, {trial: [each[trial] for each in members] for trial in members[0]})
    left_out = re.findall(r"fused: fused without (\S+), which (needs [\w/]+)", (run.work / "RESULTS.md").read_text())
    assert left_out == [(each, run.lack(each)) for each in MEMBERS if run.lack(each)]


def test_jfa_for_both_genders_shares_the_ubm_and_statistics_of_the_i_vectors(run):
    if run.embedded:
        assert not any((run.work / name).exists() for name in ("features", "ubm", "statistics", "extractor"))
        return
    jfa, plda = (
        {name for name in ancestors(run.work, f"scores/{system}") if name.startswith(("ubm/", "statistics/"))}
        for system in ("jfa-gi-zt", "plda-zt")
    )
    assert jfa == plda
    assert {name for name in jfa if name.startswith("ubm/")} == {"ubm/pooled", "ubm/pooled-without-calibration1"}


def test_raw_scores_get_no_actual_cost_and_no_decisions_beside_calibrated_ones(run):
    row = read_results(run.work)["raw", CONDITION]
    assert row["note"] == "not calibrated: the system names no calibration set"
    assert [name for name in row if row[name] == "NA"] == ["act_dcf06", "act_dcf10", "cllr", "gender_eer", "unfamiliar"]
    assert re.search(r"^\| raw +\| +[\d.*]+ \| +uncal\. \|$", (run.work / "RESULTS.md").read_text(), re.M)
    assert not (run.work / "decisions/raw").exists()
    calibrated = [system for system in ENTRIES if system != "raw" and not run.lack(system)]
    assert (run.work / "report.html").read_text().count(">log-likelihood ratio<") == len(calibrated)
    assert "share a session" not in (run.work / "RESULTS.md").read_text()


@pytest.fixture(scope="module")
def uncalibrated(tmp_path_factory):
    """A cosine and a PLDA, on lists that name no sessions."""

    def make(folder):
        lists = tiny_lists("embeddings", folder.with_name("corpus"), ["utt2session"])
        settings = overrides("systems.cosine={scoring: cosine}", "results.metrics=[eer, act_dcf06, act_dcf10, cllr]")
        printed = recipe("sre10", lists, folder, *settings, "--systems", "wccn-gi,cosine")
        folder.with_name("printed").write_text(printed)

    return made_once(tmp_path_factory, "matrix-uncalibrated", make)


def texts(work):
    paths = [work / "RESULTS.md", work / "report.html", work.with_name("printed")]
    return [html.unescape(path.read_text()) for path in paths]


def test_nothing_calls_raw_scores_ratios(uncalibrated):
    markdown, page, printed = texts(uncalibrated)
    for text in (markdown, page, printed, (uncalibrated / "results.tsv").read_text()):
        assert not re.search(r"\bratios?\b|\bllrs?\b", text, re.I)
    assert markdown.count("uncal.") == printed.count("uncal.") == 2 * 3  # systems × metrics
    assert page.count("uncal.") == 2 * 3 * 3  # pooled, and for each gender
    assert set(re.findall('<figure class="(.*?)"', page)) == {"det", "scores"}
    assert not list(uncalibrated.glob("decisions/*"))


def test_the_tables_say_that_targets_may_share_a_session(uncalibrated):
    for text in texts(uncalibrated):
        assert "Of 16 target trials, 16 may share a session" in text


@pytest.mark.parametrize(
    ("kind", "without", "members", "notes"),
    [
        ("audio", ["spk2gender"], ["jfa", "jfa-linear", "ivector"], ["one model for all speakers, since one by"]),
        (
            "embeddings",
            [],
            ["ivector", "plain-cosine"],
            [f"fused without {name}, which" for name in ("jfa", "jfa-linear")],
        ),
    ],
)
def test_the_fusion_recipe_runs_what_the_lists_allow(tmp_path, kind, without, members, notes):
    work, gender = tmp_path / "work", "pooled" if without else "f"
    recipe(
        "fusion",
        tiny_lists(kind, tmp_path / "lists", without),
        work,
        *LEAST["fusion"],
        *overrides(ANY_SOURCE, "backend.calibrate_durations=false", "backend.calibrate_by_gender=true"),
        *overrides("systems.jfa.type=gd"),
    )
    assert [system for (system, _), row in read_results(work).items() if row["note"] == "ok"] == ["fusion", *members]
    assert all(note in (work / "RESULTS.md").read_text() for note in notes)

    folders, trial_set = (
        [f"raw/{each}" for each in members],
        f"evaluation/{gender}",
    )
    weights = np.mean([fitted_weights(work, folders, f"calibration{n}/{gender}", CONDITION) for n in (1, 2)], axis=0)
    scores = [stage_scores(work, f"{folder}/{trial_set}", trial_set, CONDITION)[0] for folder in folders]
    fused = scores_by_trial(work / "scores/fusion" / CONDITION)
    for trial in scores[0]:
        assert fused[trial] == pytest.approx(weights @ [*(each[trial] for each in scores), 1], abs=1e-4)
