"""The sre10 recipe from audio to its table."""

import base64
import json
import re
import shutil

import pytest
from in_process import attempt_recipe, recipe

from helpers import read_results, run
from srekit.io.text import read_pairs, write_lines

SYSTEMS = [
    *["wccn-gi", "wccn-gmix", "wccn-gmix-oracle", "gn-wccn-gi", "wccn-gd"],
    *["sn-wccn-gi", "sn-wccn-gmix", "sn-wccn-gmix-oracle", "gsn-wccn-gi", "sn-wccn-gd"],
]
CONDITIONS = ["int-int", "int-tel", "int-mic", "tel-tel"]


def test_ten_distinct_systems_are_in_table_order(sre10_work):
    results = read_results(sre10_work)
    assert list(results) == [(system, condition) for system in SYSTEMS for condition in CONDITIONS]
    unlike = [system for system in SYSTEMS if "oracle" not in system]  # a sure classifier equals the oracle
    assert len({(sre10_work / "scores" / system / "tel-tel").read_text() for system in unlike}) == len(unlike)


def test_source_normalisation_takes_a_quarter_off_the_errors_across_sources(tmp_path):
    """Every setting has its default. With half as many training speakers, the gain is only about a fifth."""
    corpus, work = tmp_path / "corpus", tmp_path / "work"
    run("local/make_demo.py", "--recipe", "sre10", "--train-speakers", 96, "--eval-speakers", 24, corpus)
    for condition in set(CONDITIONS) - {"int-tel"}:
        (corpus / "trials" / condition).unlink()
    pairs = {f"wccn-{kind}": f"sn-wccn-{kind}" for kind in ("gi", "gmix", "gd")} | {"gn-wccn-gi": "gsn-wccn-gi"}
    recipe("sre10", corpus, work, "--systems", ",".join([*pairs, *pairs.values()]))
    eers = {system: float(row["eer"]) for (system, _), row in read_results(work).items()}
    ratios = {normalised: eers[normalised] / eers[plain] for plain, normalised in pairs.items()}
    assert max(ratios.values()) < 0.75, ratios


def test_only_gmix_reports_a_gender_classifier(sre10_work):
    rated = {system for (system, _), row in read_results(sre10_work).items() if row["gender_eer"] != "NA"}
    assert rated == {"wccn-gmix", "sn-wccn-gmix"}


def test_scores_are_in_trial_order_and_give_the_tables_figures(sre10_corpus, sre10_work):
    trials, scores = sre10_corpus / "trials/int-tel", sre10_work / "scores/gsn-wccn-gi/int-tel"
    pairs = [[line.split()[:2] for line in path.read_text().splitlines()] for path in (trials, scores)]
    assert pairs[0] == pairs[1]
    row = read_results(sre10_work)["gsn-wccn-gi", "int-tel"]
    measured = json.loads(run("utils/score.py", trials, scores, "--json").stdout)
    measured = {name: value for name, value in measured.items() if not name.endswith("_threshold")}
    assert list(measured) == [name for name in list(row)[2:11] if row[name] != "NA"]
    assert measured.keys().isdisjoint(["act_dcf06", "act_dcf10", "cllr"])
    assert measured == pytest.approx({name: float(row[name]) for name in measured}, abs=1e-4)


def test_every_table_says_that_the_voices_are_synthetic(sre10_work):
    assert all("SYNTHETIC" in row["data"] for row in read_results(sre10_work).values())
    assert "SYNTHETIC" in (sre10_work / "RESULTS.md").read_text()


def test_the_recipe_draws_figure_1_and_the_page_shows_it(sre10_work):
    log = (sre10_work / "log/run.log").read_text()
    panels = re.findall(r"--panel '(.*?)' \S+/ivectors/pooled/train \S+/backend/(\S+)/pooled", log)
    assert panels == [("after WCCN", "wccn-gi"), ("after GSN-WCCN", "gsn-wccn-gi")]
    assert (
        base64.b64encode((sre10_work / "figure1.png").read_bytes()).decode() in (sre10_work / "report.html").read_text()
    )


def test_one_utterance_speakers_are_refused_before_any_training(sre10_work, tmp_path):
    lists = shutil.copytree(sre10_work / "lists", tmp_path / "lists")
    write_lines(lists / "roles/backend", (keys.split()[0] for keys in read_pairs(lists / "train/spk2utt").values()))
    printed, error = attempt_recipe("sre10", lists, tmp_path / "work")
    assert "wccn-gi needs training speakers with two or more utterances" in error
    assert "01_features.py" not in printed
