"""The table across conditions, in each format."""

import shutil
import subprocess

import pytest

from srekit.report.pivots import summary_table

FIGURES = {"targets": 10, "nontargets": 90, "eer": 12.5, "min_dcf06": 0.5, "act_dcf06": 0.75}
METRICS = ["eer", "min_dcf06", "act_dcf06"]


def row(system, condition, note="ok", **columns):
    ran = not note.startswith("not run")
    names = {
        "table": hash(condition),
        "condition": condition,
        "trials": "pooled",
        "system": system,
        "data": "SYNTHETIC",
    }
    notes = {"note": note, "remarks": [] if ran else [note], "details": []}
    return names | notes | {"runs": int(ran)} | (FIGURES if ran else {}) | columns


def summary(*conditions):
    rows = [row(system, condition) for condition in conditions for system in ("a", "bb")]
    return summary_table("results", rows, METRICS, ["a", "bb"])


def test_a_condition_spans_its_metrics():
    assert summary("one", "a-name-longer-than-its-metrics").text()[3:6] == [
        "        ----------- one -----------   a-name-longer-than-its-metrics",
        "system  EER %  minDCF'06  actDCF'06  EER %  minDCF'06  actDCF'06",
        "a       12.50      0.500      0.750  12.50      0.500      0.750",
    ]


def test_a_note_names_the_systems_and_conditions_that_it_concerns():
    reasons = {("a", "two"): "not run: why", ("b", "one"): "not run: lack", ("b", "two"): "not run: lack"}
    rows = [row(system, on, reasons.get((system, on), "ok")) for on in ("one", "two") for system in "abc"]
    table = summary_table("results", rows, ["eer"], "cba")
    assert [line.split() for line in table.text()[5:7]] == [["c", "12.50", "12.50"], ["a", "12.50", "not", "run"]]
    assert table.notes_with_key()[1:] == ["b: not run: lack", "a: two: not run: why"]


def test_two_trial_lists_with_one_name_keep_their_own_columns():
    table = summary_table("results", [row("a", "all", table=1), row("a", "all", table=2, eer=5.0)], ["eer"], "a")
    assert [(column.heading, column.cells[0].text) for column in table.columns] == [
        ("all", "12.50"),
        ("all (2)", "5.00"),
    ]


def test_latex_keeps_the_details_of_runs_as_comments_and_parts_a_wide_table_evenly():
    rows = [row("a", f"condition{number}", details=["two\nlines"]) for number in range(6)]
    latex = summary_table("results", rows, ["eer", "min_dcf06"] * 2, ["a"]).latex()
    assert "% two lines" in latex
    assert [line.count("multicolumn") for line in latex if "multicolumn" in line] == [2, 2, 2]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex: run tests/report/install_latex.sh")
def test_no_latex_table_is_wider_than_the_room_that_it_takes(tmp_path):
    lines, spread = [], {"runs": 3, **{f"{metric}_sd": 1.25 for metric in METRICS}}
    for name in ("a", "GSN-WCCN", "extractor.dimension=200/gsn-wccn-gi"):
        for count in range(1, 8):
            for metrics in (METRICS[:1], METRICS[:2], METRICS):
                for more in ({}, spread):
                    rows = [row(name, f"c{n}", **more) for n in range(count)] + [row("b", "c0", eer=20.0)]
                    lines += [*summary_table("results", rows, metrics, [name, "b"]).latex(), r"\clearpage"]
    assert {r"\begin{table}", r"\begin{table*}"} <= set(lines)
    document = [r"\documentclass[twocolumn]{article}\begin{document}", *lines, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(document))
    subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], cwd=tmp_path, capture_output=True, check=True)
    assert [line for line in (tmp_path / "paper.log").read_text().splitlines() if "Overfull" in line] == []


def test_many_conditions_fit_a_terminal_and_get_a_table_for_each_metric():
    five = summary(*(f"{count}conv4w-1conv4w" for count in range(5)))
    tables = five.text()[:-1]
    assert max(map(len, tables)) <= 120
    assert "".join(tables).count("12.50") == 10
    headings = [line for line in five.markdown(level=1) if line.startswith("## ")]
    assert headings == ["## EER %", "## minDCF'06", "## actDCF'06"]
    assert sum(line.startswith("| system") for line in summary("one", "two").markdown()) == 1
