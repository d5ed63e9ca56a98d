"""Stage 11 writes again only what is out of date."""

import pytest

from helpers import read_results
from srekit.report import run_results


@pytest.fixture
def results(script, sre10_work, copy_work, monkeypatch):
    """Runs the step on a copy of a run, and returns what it printed and whether it measured anything."""
    work, measured = copy_work(sre10_work, "work"), []

    def write(run, folder):
        measured.append(run)
        for name in ("results.tsv", "RESULTS.md", "report.html"):
            (folder / name).write_text("written")
        return [f"table {len(measured)}"]

    def call(*options):
        before = len(measured)
        return script("steps/11_results.py", *options, work / "lists", work / "scores", work), len(measured) > before

    monkeypatch.setattr(run_results, "write_run_results", write)
    return work, call


def test_the_table_is_printed_again_and_measured_only_after_a_change(results):
    work, call = results
    printed, _ = call("--force")
    assert "table 1" in printed and call() == (printed, False)
    assert call("--set", "results.metrics=[cllr]")[1] and call()[1]
    for change in (
        (work / "RESULTS.md").unlink,
        lambda: (work / "results.tsv").write_text("edited"),
        (work / "figure1.png").unlink,
        lambda: (work / "scores/wccn-gd").rename(work / "elsewhere"),
    ):
        change()
        assert [call()[1], call()[1]] == [True, False]


def test_the_settings_add_operating_points(script, sre10_work, copy_work, monkeypatch):
    work = copy_work(sre10_work, "work")
    monkeypatch.setattr(run_results, "write_page", lambda path, *_: path.touch())
    step = ["steps/11_results.py", work / "lists", work / "scores", work, "--set"]
    assert "minDCF(0.05)" in script(*step, "results.dcf=[0.05, '0.01,10,1']")
    assert all(row["min_dcf_0.01_10_1"] == row["min_dcf06"] != "NA" for row in read_results(work).values())
    assert "in quotes" in script(*step, "results.dcf=[0.01,10,1]", refused=True)
