"""Operating points, rows by labels, several runs, and choosing systems, on score files made up here."""

import csv
import io
import json
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import soundfile

from srekit.maths.metrics import OperatingPoint, evaluate

SPEAKERS, TAKES = range(12), range(4)
TRIALS = list(product(SPEAKERS, SPEAKERS, TAKES))  # the model, and the speaker and take of the test
MODEL, TESTED, TAKE = np.array(TRIALS).T
IS_TARGET, LANGUAGES = MODEL == TESTED, ["en", "en", "fr", "de de"]


def write(path, rows, separator=" "):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def scored(path, seed, separation=2.0, chosen=slice(None)):
    scores = (np.random.default_rng(seed).normal(size=len(TRIALS)) + separation * IS_TARGET).round(6)
    write(path, np.array([(f"m{m}", f"t{s}-{k}", x) for (m, s, k), x in zip(TRIALS, scores, strict=True)])[chosen])
    return scores


def eer(scores, chosen=True):
    return evaluate(scores[IS_TARGET & chosen], scores[~IS_TARGET & chosen])["eer"]


@pytest.fixture(autouse=True)
def lists(tmp_path, monkeypatch):
    """A test lasts a second more than the number of its take."""
    monkeypatch.chdir(tmp_path)
    key = [(f"m{m}", f"t{s}-{k}", "target" if m == s else "nontarget", "NY"[k % 2]) for m, s, k in TRIALS]
    write("lists/trials/key", [("modelid", "segmentid", "targettype", "Phone match"), *key[::-1]], "\t")
    for take in TAKES:
        soundfile.write(f"{take}.wav", np.zeros(8000 * (take + 1)), 8000)
    for part, takes in {
        "enroll": {f"m{m}": 0 for m in SPEAKERS},
        "test": {f"t{s}-{k}": k for _, s, k in TRIALS},
    }.items():
        write(f"lists/{part}/wav.scp", [(name, tmp_path / f"{take}.wav") for name, take in takes.items()])
        write(f"lists/{part}/utt2spk", zip(takes, takes, strict=True))
    write("lists/test/utt2lang", [(name, LANGUAGES[take]) for name, take in takes.items()])
    write("lists/enroll/spk2age", [(f"m{m}", 20 + 5 * m) for m in SPEAKERS])


@pytest.fixture
def compare(script):
    return partial(script, "utils/compare.py", "--trials", "lists/trials/key", "--replicates", 0)


@pytest.fixture
def table(compare):
    return lambda *arguments: list(csv.DictReader(io.StringIO(compare(*arguments, "--format", "csv"))))


def test_any_operating_point_is_measured_alike_by_both_tools(script, compare, table):
    scores, points = scored("a", 0), ["--dcf", "0.05", "--dcf", ".01,10,1"]
    figures = json.loads(script("utils/score.py", "lists/trials/key", "a", "--json", "--llr", *points))
    costs = [np.mean(scores[IS_TARGET] < at) + 19 * np.mean(scores[~IS_TARGET] >= at) for at in [np.log(19), *scores]]
    assert [figures["act_dcf_0.05"], figures["min_dcf_0.05"]] == pytest.approx([costs[0], min(costs)])
    assert figures["min_dcf_0.01_10_1"] == figures["min_dcf06"]
    assert float(table("a", *points)[0]["min_dcf_0.05"]) == pytest.approx(min(costs), abs=1e-4)
    assert compare("a", *points).splitlines()[3].split()[4:] == ["minDCF(0.05)", "minDCF(0.01,10,1)"]
    assert compare("a", "--dcf", 0.5, "--metrics", "act_dcf").splitlines()[3].split()[2:] == ["actDCF(0.5)"]


@pytest.mark.parametrize("text", ["0", "1", "nan", "0.01,0.05", "0.1,1,0", "0.1,inf,1", "1e-300", "", "a"])
def test_what_is_no_operating_point_is_refused(text):
    with pytest.raises(ValueError):
        OperatingPoint.parse(text)


ROWS = {
    "phone_match": {"phone_match N": TAKE % 2 == 0, "phone_match Y": TAKE % 2 == 1},
    "4": {"column 4 N": TAKE % 2 == 0, "column 4 Y": TAKE % 2 == 1},
    "lang": {"lang de de": TAKE == 3, "lang en": TAKE < 2, "lang fr": TAKE == 2},
    "lists/test/utt2lang": {"lang de de": TAKE == 3, "lang en": TAKE < 2, "lang fr": TAKE == 2},
    "duration:3,2": {"duration under 2": TAKE == 0, "duration 2 to 3": TAKE == 1, "duration from 3": TAKE > 1},
    "enroll/age:50+duration:2": {
        f"enroll age {age} 50, duration {length} 2": ((MODEL < 6) == (age == "under"))
        & ((TAKE < 1) == (length == "under"))
        for age, length in product(["under", "from"], repeat=2)
    },
    "none": {},
}


@pytest.mark.parametrize("by", ROWS)
def test_rows_measure_the_trials_with_their_label(script, table, by):
    scores = scored("a", 0)
    expected = {name: eer(scores, chosen) for name, chosen in ROWS[by].items()}
    rows = table("a", "--by", by)[1:]
    assert {row["trials"]: float(row["eer"]) for row in rows} == pytest.approx(expected, abs=1e-4)
    found = json.loads(script("utils/score.py", "lists/trials/key", "a", "--json", "--by", by))["by"]
    assert {name: figures["eer"] for name, figures in found.items()} == pytest.approx(expected)


def test_trials_without_a_label_or_a_class_are_noted_and_an_unknown_label_is_refused(compare):
    scored("a", 0)
    write("lists/test/utt2room", [("t0-0", "hall")])
    write("lists/test/utt2dur", [(f"t{s}-{k}", 10 * s + k) for s in SPEAKERS for k in TAKES])
    assert "564 trial(s) have no room" in compare("a", "--by", "room")
    assert "duration 28 to 56" in compare("a", "--by", "duration")  # by the quartiles
    assert "no row for age under 25, duration under 10;" in compare("a", "--by", "age:25+duration:10")
    assert "choose from Phone match, age, duration, lang, room" in compare("a", "--by", "noise", refused=True)
    assert "are numbers" in compare("a", "--by", "lang:1", refused=True)


def test_files_under_one_name_are_runs_whose_spread_enters_the_test(compare, table):
    runs = [scored(f"a{seed}", seed, separation) for seed, separation in enumerate([2.5, 3.5, 6])]
    scored("b", 9, 1.5)
    options = ["b", "--baseline", "b", "--replicates", 100]
    row = table("a=a0", "a=a1", "a=a2", *options)[0]
    eers = list(map(eer, runs))
    figures = [float(row[name]) for name in ("runs", "eer", "eer_sd")]
    assert figures == pytest.approx([3, np.mean(eers), np.std(eers, ddof=1)], abs=1e-4)
    assert float(row["eer_diff_margin"]) > 4.3 * float(row["eer_sd"]) / 3**0.5
    assert float(table("a=a1", *options)[0]["eer_p"]) < float(row["eer_p"]) / 5
    assert "b: one run only" in compare("a=a0", "a=a1", *options)
    assert "are one run of a" in compare("a=a0", "a=a0", refused=True)


def test_systems_are_chosen_ordered_and_renamed_and_the_best_is_marked(compare):
    best = f"{eer(scored('good', 0, 4)):.2f}"
    scored("bad", 1, 1), scored("other", 2, 6)
    options = ["good", "bad", "other", "--systems", "b*,good", "--rename", "good", "Ours", "--metrics", "eer"]
    rows = [line.split() for line in compare(*options).splitlines() if line.startswith("pooled")]
    assert [row[1] for row in rows] == ["bad", "Ours"] and rows[1][2] == f"*{best}" and "*" not in rows[0][2]
    assert f"**{best}**" in compare(*options, "--format", "markdown")
    assert rf"\textbf{{{best}}}" in compare(*options, "--format", "latex", "--summary")
    for baseline in ("good", "Ours"):
        printed = compare(*options, "--summary", "--baseline", baseline, "--replicates", 50)
        assert next(line for line in printed.splitlines() if line.startswith("bad")).endswith("†")
    assert "choose from good, bad, other" in compare(*options, "--systems", "ugly", refused=True)
    assert "would be called Ours" in compare(*options, "--rename", "bad", "Ours", refused=True)


def test_each_file_joins_the_list_whose_pairs_it_scores(script):
    arguments, expected = [], []
    for number in range(4):
        chosen = number == (MODEL + TESTED + TAKE) % 4  # the same ids in all, and other pairs
        labels = np.where(IS_TARGET, "target", "nontarget")
        key = np.array([(f"m{m}", f"t{s}-{k}", x) for (m, s, k), x in zip(TRIALS, labels, strict=True)])
        write(f"key{number}", key[chosen])
        expected.append(eer(scored(f"scores{number}", number, chosen=chosen), chosen))
        arguments += [f"a=scores{3 - number}", "--trials", f"key{number}"]
    printed = script("utils/compare.py", *arguments, "--format", "csv", "--replicates", 0)
    assert [float(row["eer"]) for row in csv.DictReader(io.StringIO(printed))] == pytest.approx(expected, abs=1e-4)
    write("scores2", [line.split() for line in Path("scores2").read_text().splitlines()[:-1]])
    assert "no score for m11 t11-0" in script("utils/compare.py", *arguments, refused=True)


def test_a_file_of_speakers_settles_who_is_drawn(table):
    scored("a", 0)
    write("persons", [(f"m{m}", m // 2) for m in SPEAKERS] + [(f"t{s}-{k}", s // 2) for s in SPEAKERS for k in TAKES])
    options = ["a", "--replicates", 50]
    assert [table(*options, *more)[0]["speakers"] for more in ([], ["--speakers", "persons"])] == ["12", "6"]
