"""The table of a run, on the terminal and in RESULTS.md."""

from srekit.report.results import Row
from srekit.report.summary import summarise

FIGURES = {"targets": 10, "nontargets": 90, "eer": 12.5, "min_dcf06": 0.5, "act_dcf06": 0.75}


def summary(*conditions):
    rows = [Row(system, condition, FIGURES) for system in ("a", "bb") for condition in conditions]
    return summarise("results", "SYNTHETIC", ["eer", "min_dcf06", "act_dcf06"], ["a", "bb"], rows, {})


def test_a_condition_spans_its_metrics():
    assert summary("one", "a-name-longer-than-its-metrics").text()[3:6] == [
        "         ----------- one -----------   a-name-longer-than-its-metrics",
        "system   EER %  minDCF'06  actDCF'06      EER %  minDCF'06  actDCF'06",
        "a        12.50      0.500      0.750      12.50      0.500      0.750",
    ]


def test_all_that_did_not_run_shares_one_note():
    reasons = {("a", "two"): "not run: why", ("b", "one"): "not run: lack", ("b", "two"): "not run: lack"}
    rows = [Row(system, on, FIGURES, reasons.get((system, on), "")) for system in "abc" for on in ("one", "two")]
    sheet = summarise("results", "SYNTHETIC", ["eer"], "abc", rows, {})
    assert sheet.cells[1:] == [["a", "12.50", "not run"], ["c", "12.50", "12.50"]]
    assert sheet.notes[1:] == ["not run: a on two (why); b (lack)"]
    assert not sheet.best  # no figure is worse than another


def test_latex_keeps_the_details_of_runs_as_comments_and_parts_a_wide_table_evenly():
    rows = [Row("a", f"condition{number}", FIGURES) for number in range(6)]
    latex = summarise("results", "SYNTHETIC", ["eer", "min_dcf06"] * 2, ["a"], rows, {"a": ["two\nlines"]}).latex()
    assert "% two lines" in latex
    assert [line.count("multicolumn") for line in latex if "multicolumn" in line] == [2, 2, 2]


def test_many_conditions_fit_a_terminal_and_get_a_table_for_each_metric():
    five = summary(*(f"{count}conv4w-1conv4w" for count in range(5)))
    tables = five.text()[:-1]
    assert max(map(len, tables)) <= 120
    assert "".join(tables).count("12.50") == 10
    assert [line for line in five.markdown(level=1) if line.startswith("## ")] == [
        "## EER %",
        "## minDCF'06",
        "## actDCF'06",
    ]
    assert sum(line.startswith("| system") for line in summary("one", "two").markdown()) == 1
