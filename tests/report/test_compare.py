"""utils/compare.py on finished runs and on outside score files."""

import csv
import io
import random
import shutil
import subprocess
from dataclasses import replace
from functools import partial

import pytest
import soundfile
from in_process import LEAST, recipe
from tiny_corpus import make_corpus

from helpers import read_results
from srekit.io.text import read_pairs
from srekit.io.trials import read_scores, read_trials
from srekit.maths.metrics import METRICS, evaluate
from srekit.report import run_results
from srekit.report.gather import trials_digest
from srekit.report.runs import Run

ODD_NAME = r"=[a]_b & 5% <i>$x^2$ #1 {~} \end|--"


@pytest.fixture
def compare(script):
    return partial(script, "utils/compare.py")


@pytest.fixture
def table(compare):
    def rows(*arguments, replicates=0):
        printed = compare(*arguments, "--format", "csv", "--replicates", replicates)
        return list(csv.DictReader(io.StringIO(printed)))

    return rows


@pytest.fixture
def outside(sre10_work):
    """A key, and a score file for it."""
    return sre10_work / "lists/trials/tel-tel", sre10_work / "scores/wccn-gi/tel-tel"


def tables_of(rows, condition="tel-tel"):
    """The runs in each table for a condition."""
    runs = {}
    for row in rows:
        if condition in row["condition"]:
            runs.setdefault(row["table"], set()).add(row["system"].split("/")[0])
    return sorted(map(sorted, runs.values()))


def rewrite(work, name, change):
    """Change a file of a work folder's lists, as if the run had been given that."""
    path = work / "lists" / name
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_pooled_rows_equal_each_runs_results(table, sre10_work, sre06_work):
    rows = table(sre10_work, sre06_work)
    pooled = {(row["system"], row["condition"]): row for row in rows if row["trials"] == "pooled"}
    for run, work in (("sre10", sre10_work), ("sre06", sre06_work)):
        for (system, condition), expected in read_results(work).items():
            row, columns = pooled.pop((f"{run}/{system}", condition)), ["targets", *METRICS, "note", "data"]
            assert [row[name] for name in columns] == [expected[name] for name in columns]
    assert not pooled


def test_gender_rows_measure_that_genders_models(table, outside):
    trials = read_trials(outside[0])
    scores, female = (
        read_scores(outside[1], trials),
        [["-f" in name for name in trials.models][n] for n in trials.model_index],
    )
    expected = evaluate(scores[female & (trials.labels == 1)], scores[female & (trials.labels == 0)])
    rows = {row["trials"]: row for row in table("--trials", *outside)}
    assert list(rows) == ["pooled", "male", "female"]
    assert float(rows["female"]["min_cllr"]) == pytest.approx(expected["min_cllr"], abs=1e-4)


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
def test_every_table_has_the_label_and_shows_what_is_missing(compare, sre06_work, form):
    printed = compare(sre06_work, "--format", form, "--replicates", 0)
    assert printed.count("Data: SYNTHETIC") == 6
    microphone = printed[printed.index("1conv4w-1convmic") :].partition("1conv4w-1conv2w")[0].splitlines()
    assert ["crim2: not run: " in line for line in microphone if "crim2" in line] == [True]
    assert next(line for line in microphone if "crim1" in line).count("uncal.") == 1


def test_trials_that_were_not_scored_show_in_every_format(compare, table, sre10_work, monkeypatch, tmp_path):
    scores = Run.scores

    def with_silence(run, system, condition, trials):
        silent = 7 if (system, condition) == ("wccn-gd", "tel-tel") else 0
        return scores(run, system, condition, trials)._replace(figures={"no_speech": silent})

    monkeypatch.setattr(Run, "scores", with_silence)
    monkeypatch.setattr("srekit.report.figures.inline_plots", lambda *_: [])
    options, note = [sre10_work, "--systems", "wccn-gi,wccn-gd"], "7 trial(s) have a side without speech"
    for form in ("text", "markdown", "latex"):
        for layout, scope in (("--summary", "wccn-gd: tel-tel: "), ("--replicates=0", "wccn-gd: ")):
            (line,) = (line for line in compare(*options, "--format", form, layout).splitlines() if note in line)
            assert line.removeprefix("- ").startswith(scope + note)  # and so is no comment
    counts = {
        (row["system"], row["condition"]): row["no_speech"] for row in table(*options) if row["trials"] == "pooled"
    }
    assert counts.pop(("wccn-gd", "tel-tel")) == "7" and set(counts.values()) == {"0"}
    compare(*options, "--replicates", 0, "--html", tmp_path / "page.html")
    assert note in (tmp_path / "page.html").read_text().partition("<details")[0]


def test_trials_are_identical_in_any_order_but_not_with_other_labels(table, sre10_work, copy_work):
    shuffled, relabelled = copy_work(sre10_work, "shuffled"), copy_work(sre10_work, "relabelled")
    rewrite(shuffled, "trials/tel-tel", lambda lines: random.Random(0).sample(lines, len(lines)))
    rewrite(relabelled, "trials/tel-tel", lambda lines: [lines[0].replace(" target", " nontarget"), *lines[1:]])
    rows = table(f"first={sre10_work}", shuffled, relabelled)
    assert tables_of(rows) == [["first", "shuffled"], ["relabelled"]]
    assert tables_of(rows, "int-tel") == [["first", "relabelled", "shuffled"]]


@pytest.fixture
def tiny_run(tmp_path, monkeypatch):
    """Runs a tiny sre10, without its page, and takes what it can from the first such run."""
    monkeypatch.setattr(run_results, "page", lambda *_: b"")

    def call(corpus, name, *options):
        shared = ["--share", tmp_path / "first"] if name != "first" else []
        recipe("sre10", corpus, tmp_path / name, *LEAST["sre10"], *shared, *options)
        return tmp_path / name

    return call


def test_runs_on_other_audio_stand_side_by_side_with_a_note(compare, table, tiny_run, tmp_path):
    corpus = make_corpus("audio", tmp_path / "corpus")
    scp, works = corpus / "test/wav.scp", [tiny_run(corpus, "first", "--systems", "wccn-gi")]
    text = scp.read_text()
    test = read_trials(corpus / "trials/1conv4w-1conv4w").tests[0]
    original = read_pairs(scp)[test]
    samples, rate = soundfile.read(corpus / original, dtype="int16")
    shutil.copy(corpus / original, tmp_path / "copied.wav")
    soundfile.write(tmp_path / "other.wav", samples // 2, rate)
    for name in ("copied", "other"):
        scp.write_text(text.replace(original, str(tmp_path / f"{name}.wav")))
        works.append(tiny_run(corpus, name, "--systems", "wccn-gi"))
        (tmp_path / f"{name}.wav").unlink()  # what counts is the audio at the time of the run
    assert tables_of(table(*works), "1conv4w-1conv4w") == [["copied", "first", "other"]]
    assert "behind them differ: first, copied / other" in compare(*works, "--summary")
    assert "are one run of" in compare(f"a={works[0]}", f"a={works[1]}", "--summary", refused=True)
    (works[2] / "lists/test/utt2checksum").unlink()  # as in a folder of an earlier version
    assert "behind them differ" not in compare(*works, "--summary")


def test_ids_may_end_in_their_codings(outside):
    trials = read_trials(outside[0])
    wav, opus = (replace(trials, tests=[name + suffix for name in trials.tests]) for suffix in (".wav", ".opus"))
    assert trials_digest(wav) == trials_digest(opus) == trials_digest(trials)
    assert trials_digest(replace(trials, tests=trials.tests[::-1])) != trials_digest(trials)


def test_a_run_takes_its_rows_from_the_labels_of_its_corpus(table, sre10_work):
    rows = table(sre10_work, "--systems", "wccn-gi", "--by", "enroll/source+test/source")
    pooled, only = (row for row in rows if row["condition"] == "int-tel")
    assert (only["trials"], only["eer"]) == ("enroll source mic, source tel", pooled["eer"])


def test_stale_scores_are_never_shown(compare, table, tiny_run, tmp_path):
    corpus = make_corpus("embeddings", tmp_path / "corpus")
    work = tiny_run(corpus, "first", "--systems", "wccn-gi,wccn-gd")
    tiny_run(corpus, "first", "--stop-stage", 0, "--set", "systems.wccn-gd.iterations=3")
    rows = [row for row in table(work) if row["condition"] == "1conv4w-1conv4w"]
    assert {(row["system"], row["eer"] == "NA") for row in rows} == {("wccn-gi", False), ("wccn-gd", True)}
    tiny_run(corpus, "first", "--stop-stage", 0, "--set", "backend.iterations=4")
    assert "no scores that are up to date" in compare(work, refused=True)


def test_an_outside_file_joins_the_table_whose_trials_it_scores(table, sre10_work, outside, tmp_path):
    saved = tmp_path / "theirs.txt"
    saved.write_text("\ufeff" + "\r\n".join(reversed(outside[1].read_text().replace(" ", "\t").splitlines())))
    rows = {(row["system"], row["condition"]): row for row in table(sre10_work, saved) if row["trials"] == "pooled"}
    assert rows["theirs.txt", "tel-tel"]["eer"] == rows["wccn-gi", "tel-tel"]["eer"]
    assert rows["theirs.txt", "tel-tel"]["cllr"] == "NA"
    assert rows["theirs.txt", "int-int"]["note"].startswith("not run")
    assert rows["wccn-gi", "tel-tel"]["cllr"] == "NA"  # sre10 is not calibrated
    trials = read_trials(outside[0])
    scores, declared = read_scores(outside[1], trials), table(saved, "--trials", outside[0], "--llr", "theirs.txt")
    expected = evaluate(scores[trials.labels == 1], scores[trials.labels == 0])
    assert float(declared[0]["cllr"]) == pytest.approx(expected["cllr"], abs=1e-4)


def test_intervals_and_paired_tests_do_not_depend_on_the_order_of_the_trials(table, outside, tmp_path):
    key, scores = outside
    systems = [
        f"base={scores}",
        f"same={scores}",
        f"other={scores.parents[1] / 'wccn-gd/tel-tel'}",
        "--baseline",
        "base",
    ]
    base, same, other, male = table(*systems, "--trials", key, replicates=50)[:4]
    assert float(base["eer_low"]) < float(base["eer"]) < float(base["eer_high"])
    assert (base["speakers"], base["eer_p"], same["eer_p"]) == ("6", "NA", "1")
    assert float(other["eer_diff"]) == pytest.approx(float(other["eer"]) - float(base["eer"]), abs=2e-4)
    assert (male["speakers"], male["eer_low"]) == ("3", "NA")
    (tmp_path / "key").write_text("\n".join(reversed(key.read_text().splitlines())))
    assert table(*systems, "--trials", tmp_path / "key", replicates=50)[2]["eer_p"] == other["eer_p"]


def test_names_stay_text(compare, table, outside, tmp_path):
    key = shutil.copy(outside[0], tmp_path / ODD_NAME)
    arguments = [f"[+]={outside[1]}", "--trials", key]
    assert table(*arguments)[0]["condition"] == f"'{ODD_NAME}"
    latex = compare(*arguments, "--format", "latex")
    assert r"=[a]\_b \& 5\% \textless{}i\textgreater{}\$x\textasciicircum{}2\$ \#1 \{\textasciitilde{}\}" in latex
    assert r"\textbackslash{}end\textbar{}-{}-" in latex
    assert r"\<i\>\$x^2\$ \#1" in compare(*arguments, "--format", "markdown")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex: run tests/report/install_latex.sh")
def test_latex_compiles_without_packages(compare, outside, tmp_path):
    key = shutil.copy(outside[0], tmp_path / ODD_NAME)
    tables = compare(f"a_1={outside[1]}", f"b={outside[1]}", "--trials", key, "--baseline", "b", "--format", "latex")
    (tmp_path / "paper.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}")
    done = subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, (tmp_path / "paper.log").read_text()


def test_mistakes_are_refused_with_their_cure(compare, sre10_work, outside, tmp_path):
    key, scores = outside
    refusal, partial_scores = partial(compare, "--replicates", 50, refused=True), tmp_path / "partial"
    partial_scores.write_text(content := scores.read_text().split("\n", 1)[1])
    assert "no score for" in refusal(partial_scores, "--trials", key)
    assert "--trials FILE" in refusal(scores)
    assert "is not a work folder" in refusal(tmp_path)
    assert "no such work folder" in refusal(tmp_path / "absent")
    assert "given twice" in refusal(sre10_work, sre10_work)
    assert "choose from tel-tel" in refusal(scores, "--trials", key, "--baseline", "kaldi")
    assert "would be replaced" in refusal(sre10_work, "--html", partial_scores)
    assert partial_scores.read_text() == content
