"""Stage 11 writes again only what is out of date."""

import pytest
from in_process import LEAST, attempt_recipe
from tiny_corpus import make_corpus

from helpers import read_results
from srekit.report import run_results


@pytest.fixture
def results(tmp_path, monkeypatch):
    """Runs a tiny recipe, and returns what it printed, or its error, and whether it measured anything."""
    corpus, pages = make_corpus("embeddings", tmp_path / "corpus"), []
    monkeypatch.setattr(run_results, "page", lambda *_: pages.append(1) or b"page")

    def call(*options):
        pages.clear()
        said, error = attempt_recipe("sre10", corpus, tmp_path / "work", *LEAST["sre10"], *options)
        return error or said, bool(pages)

    return call


def test_the_table_is_printed_again_and_measured_only_after_a_change(results, tmp_path):
    work = tmp_path / "work"
    assert results("--systems", "wccn-gi")[1]
    printed, measured = results()
    assert "minDCF'10" in printed and not measured
    for change in ((work / "RESULTS.md").unlink, lambda: (work / "results.tsv").write_text("edited")):
        change()
        assert [results()[1], results()[1]] == [True, False]
    assert results("--systems", "wccn-gd")[1]
    assert {system for system, _ in read_results(work)} == {"wccn-gi", "wccn-gd"}
    assert "Cllr" in results("--set", "results.metrics=[cllr]")[0]


def test_the_settings_add_operating_points(results, tmp_path):
    assert "minDCF(0.05)" in results("--systems", "wccn-gi", "--set", "results.dcf=[0.05, '0.01,10,1']")[0]
    assert all(row["min_dcf_0.01_10_1"] == row["min_dcf06"] != "NA" for row in read_results(tmp_path / "work").values())
    assert "in quotes" in results("--set", "results.dcf=[0.01,10,1]")[0]
