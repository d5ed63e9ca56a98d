"""utils/score.py, on a list small enough to score by hand."""

import json
import runpy
from math import exp, log2

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import ROOT, refusal, run
from srekit.maths.metrics import OperatingPoint, thresholds

TRIALS = "a x target\na y nontarget\nb x nontarget\nb y target\na z nontarget\nb z nontarget\n"
SCORES = "a x 8\na y 3\nb x -1\nb y 1\na z -2\nb z -4\n"
BINARY = TRIALS.replace("nontarget", "0").replace("target", "1")
LABELLED = "a x 8 target\na y 3 nontarget\nb x -1 nontarget\nb y 1 target\na z -2 nontarget\nb z -4 nontarget\n"
DISTANCES = "a x -8\na y -3\nb x 1\nb y -1\na z 2\nb z 4\n"
TARGET_BITS, NONTARGET_BITS = (sum(log2(1 + exp(each)) for each in side) for side in ([-8, -1], [3, -1, -2, -4]))
BY_HAND = {
    **{"targets": 2, "nontargets": 4, "eer": 25, "min_dcf06": 0.5, "min_dcf10": 0.5},
    **{"act_dcf06": 1 / 2 + 9.9 / 4, "act_dcf10": 0.5, "cllr": (TARGET_BITS / 2 + NONTARGET_BITS / 4) / 2},
    "min_cllr": (log2(3 / 2) / 2 + log2(3) / 4) / 2,  # the scores 1 and 3 are pooled, at a likelihood ratio of 2
    **{"eer_threshold": 1, "min_dcf06_threshold": 8, "min_dcf10_threshold": 8},
}


def files(folder, trials, scores):
    for name, text in (("trials", trials), ("scores", scores)):
        if text is not None:
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "trials", folder / "scores"


def untidy(text):
    return "\ufeff" + "\r\n\r\n".join(reversed(text.replace(" ", " \t").splitlines()))


@pytest.mark.parametrize(
    ("trials", "scores"), [(TRIALS, SCORES), (untidy(TRIALS), untidy("c x 9\n" + SCORES))], ids=["tidy", "untidy"]
)
def test_json_holds_the_figures_worked_by_hand(tmp_path, trials, scores):
    printed = run("utils/score.py", *files(tmp_path, trials, scores), "--json", "--llr").stdout
    assert json.loads(printed) == pytest.approx(BY_HAND)


def test_the_table_shows_all_tied_scores_as_chance(tmp_path):
    tied = TRIALS.replace("nontarget", "0.5").replace("target", "0.5")
    lines = run("utils/score.py", *files(tmp_path, TRIALS, tied)).stdout.splitlines()
    figures = {title: float(value) for title, value in (line.rsplit(maxsplit=1) for line in lines)}
    assert [figures[title] for title in ("targets", "EER %", "minDCF'06", "minDCF'10")] == [2, 50, 1, 1]


few_scores = st.lists(st.integers(-9, 9), min_size=1, max_size=12).map(lambda scores: np.array(scores) / 7)


@given(few_scores, few_scores, st.sampled_from([1e-6, 0.3, 0.999]))
def test_no_threshold_does_better_than_those_that_are_given(targets, nontargets, prior):
    def rates(threshold):
        return np.mean(targets < threshold), np.mean(nontargets >= threshold)

    point = OperatingPoint(1, 1, prior)
    found, others = thresholds(targets, nontargets, [point]), [rates(step / 14) for step in range(-19, 20)]
    least = min(point.cost(*other) for other in others)
    assert point.cost(*rates(found[f"min_dcf{point.suffix}"])) == pytest.approx(least)
    assert abs(np.subtract(*rates(found["eer"]))) == pytest.approx(min(abs(np.subtract(*other)) for other in others))


def test_a_printed_threshold_keeps_every_digit(script, tmp_path):
    printed = script("score.py", *files(tmp_path, TRIALS, SCORES.replace("a x 8", "a x 3.000000001")))[1]
    assert ["min_dcf06_threshold", "3.000000001"] in [line.split() for line in printed.splitlines()]


def test_a_threshold_that_rejects_every_trial_is_a_round_number():
    assert thresholds(np.array([0.1, 0.7]), np.array([0.2, 1.2]))["min_dcf10"] == 2


BROKEN = {
    "missing score": (TRIALS, SCORES.replace("b x -1\n", ""), ["scores: no score for b x", "line 3"]),
    "scored twice": (TRIALS, SCORES + "a x 7\n", ["scores: a x is scored more than once"]),
    "not numbers": (TRIALS, SCORES.replace("8", "nan").replace("3", "3.5.1"), ["scores:1: ", "scores:2: ", "finite"]),
    "bad trials": (TRIALS + "a x target\nc x maybe\n", SCORES, ["trials:7: a x repeats line 1", "trials:8: "]),
    "one class": (TRIALS.replace("nontarget", "target"), SCORES, ["trials: ", "no non-target trials"]),
    "swapped files": (SCORES, TRIALS, ["trials:1: the label is '8'", "if these are scores, give the key"]),
    "labels as scores": (BINARY, BINARY, ["scores: every score is its trial's label"]),
    "the key as scores": (TRIALS, TRIALS, ["scores:1: the score is 'target'", "if this is the key"]),
    "other labels": (TRIALS, LABELLED.replace("8 target", "8 imp"), ["scores:1: a x has the opposite label"]),
    "other ids": (TRIALS, SCORES.upper(), ["no score for a x", "line 1 of the scores has A X"]),
    "UTF-16": (TRIALS, SCORES.encode("utf-16"), ["scores:1: not UTF-8"]),
}


@pytest.fixture
def script(monkeypatch, capsys):
    """Runs one in this process, and gives its exit code or message, its output and its notes."""

    def called(name, *arguments):
        monkeypatch.setattr("sys.argv", [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(ROOT / "utils" / name), run_name="__main__")
        return stop.value.code, *capsys.readouterr()

    return called


@pytest.mark.parametrize(("trials", "scores", "phrases"), BROKEN.values(), ids=BROKEN)
def test_broken_input_is_refused_by_file_and_line(script, tmp_path, trials, scores, phrases):
    message, printed, _ = script("score.py", *files(tmp_path, trials, scores))
    assert all(phrase in message for phrase in phrases), message
    assert not printed


def test_a_score_file_with_labels_needs_no_key(script, tmp_path):
    _, printed, notes = script("score.py", files(tmp_path, None, LABELLED)[1], "--json", "--llr")
    assert (json.loads(printed), notes) == (pytest.approx(BY_HAND), "")
    assert "give its key first" in script("score.py", files(tmp_path, None, SCORES)[1])[0]
    assert "a x repeats line 1" in script("score.py", files(tmp_path, None, LABELLED * 2)[1])[0]


def test_only_scores_declared_as_ratios_get_actual_costs(script, tmp_path):
    _, printed, notes = script("score.py", *files(tmp_path, TRIALS, SCORES), "--json")
    raw = {name: value for name, value in BY_HAND.items() if name not in ("act_dcf06", "act_dcf10", "cllr")}
    assert json.loads(printed) == pytest.approx(raw)
    assert "no actDCF or Cllr" in notes and "--llr" in notes


def test_what_is_left_out_is_counted(script, tmp_path):
    paths = files(tmp_path, TRIALS + "c x\nc y\n", SCORES + "c x 1\nc y 2\nd x 3\n")
    _, printed, notes = script("score.py", *paths, "--json", "--llr")
    assert json.loads(printed) == pytest.approx(BY_HAND)
    assert "1 score(s) of trials outside the key" in notes
    assert "2 trial(s) without a label are left out, from line 7" in notes


def test_distances_are_measured_as_given_with_a_note(script, tmp_path):
    paths = files(tmp_path, TRIALS, DISTANCES)
    _, printed, notes = script("score.py", *paths, "--json")
    assert json.loads(printed)["eer"] == 75
    assert "distances, give --negate, for an EER of 25.00%" in notes
    distances = {name: -value for name, value in BY_HAND.items() if "threshold" in name}
    assert json.loads(script("score.py", *paths, "--json", "--negate", "--llr")[1]) == pytest.approx(
        BY_HAND | distances
    )


def test_a_column_headed_distance_is_negated_once(script, tmp_path):
    paths = files(tmp_path, TRIALS, "model test distance\n" + DISTANCES)
    for option in ([], ["--negate"]):
        _, printed, notes = script("score.py", *paths, "--json", *option)
        assert [json.loads(printed)[name] for name in ("eer", "min_dcf06_threshold")] == [25, -8]
        assert "negated" in notes


def test_bob_s_four_columns_need_no_key(script, tmp_path):
    scores = "a a a/1 8\na b b/1 3\nb a a/1 -1\nb b b/1 1\na c c/1 -2\nb c c/1 -4\n"
    figures = json.loads(script("score.py", files(tmp_path, None, scores)[1], "--json")[1])
    assert [figures[name] for name in ("targets", "nontargets", "eer")] == [2, 4, 25]


def test_a_trial_may_stand_once_under_each_condition(script, tmp_path):
    rows = [f"{line} short" for line in LABELLED.splitlines()]
    rows += [f"{line} long" for line in LABELLED.replace("a y 3", "a y 0").splitlines()]
    _, table = files(tmp_path, None, "\n".join(["model test score label enrolled_on", *rows]))
    assert "if enrolled_on holds conditions" in script("score.py", table)[0]
    groups = json.loads(script("score.py", table, "--json", "--by", "enrolled_on")[1])["by"]
    assert {name.split()[-1]: row["eer"] for name, row in groups.items()} == {"short": 25, "long": 0}
    assert json.loads(script("score.py", table, "--json", "--columns", "condition=enrolled_on")[1])["targets"] == 4


def test_compare_vets_outside_scores_in_the_same_way(script, tmp_path):
    key, scores = files(tmp_path, BINARY.replace("\n", " 1\n"), DISTANCES.replace("\n", " 0.5\n"))
    command = ["compare.py", f"x={scores}", "--trials", key, "--key-columns", "label=3", "--replicates", 0]
    assert "with --columns x, such as `model,test,score` (kaldi)" in script(*command)[0]
    command += ["--columns", "x", "score=3"]
    assert "give --negate x, for an EER of 25.00%" in " ".join(script(*command)[1].split())
    assert "25.00" in script(*command, "--negate", "x", "--format", "csv")[1]
    files(tmp_path, None, BINARY)
    assert "every score is its trial's label" in script(*command)[0]


def test_a_missing_file_ends_the_command_with_an_error(tmp_path):
    assert "scores: No such file" in refusal("utils/score.py", *files(tmp_path, TRIALS, None))
