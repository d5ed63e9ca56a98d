"""utils/sweep.py, what its runs share, and the commands of docs/results.md, all on the tiny corpus."""

import csv
import importlib
import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from in_process import LEAST, call, made, recipe
from tiny_corpus import make_corpus

from helpers import ROOT, read_results, refusal
from srekit.report import run_results

PAGE = (ROOT / "docs/results.md").read_text(encoding="utf-8").partition("## A table and a figure for a paper")[2]


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """In place of the page's demo corpus, in a new current directory."""
    monkeypatch.chdir(tmp_path)
    lists = make_corpus("audio", tmp_path / "data/demo")
    (lists / "trials/1conv4w-1conv4w").rename(lists / "trials/tel-tel")
    for other in ("1conv4w-1convmic", "2conv4w-10sec4w"):
        (lists / "trials" / other).unlink()
    return lists


@pytest.fixture
def sweep(monkeypatch):
    """Runs the script and its recipes in this process, with tiny models and no pages. Returns what each run said."""
    monkeypatch.syspath_prepend(ROOT / "utils")
    monkeypatch.setattr(run_results, "page", lambda *_: b"")
    script, said = importlib.import_module("sweep"), []

    def run(command, quiet=False):
        if str(command[0]).endswith("run.sh"):
            name = command[0].parent.name
            said.append(recipe(name, command[2], command[4], *LEAST[name], *command[5:]))
        return 0

    def main(*arguments):
        said.clear()
        monkeypatch.setattr(sys, "argv", ["sweep.py", *map(str, arguments)])
        script.main()
        return list(said)

    monkeypatch.setattr(script, "call", run)
    return main


def first_block(language):
    return re.search(f"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_commands_of_the_docs_make_a_table_and_a_figure_over_three_seeds(corpus, sweep, script):
    demo, *sweeps, comparing = map(shlex.split, first_block("sh").replace("\\\n", "").splitlines())
    assert demo[0] == "local/make_demo.py" and Path(demo[-1]).samefile(corpus)
    for name, recipe_folder, *arguments in sweeps:
        assert name == "utils/sweep.py" and len(sweep(ROOT / recipe_folder, *arguments)) == 3
    *comparing, _, output = comparing
    Path(output).write_text(table := script(*comparing), encoding="utf-8")

    headings = re.findall(r"multicolumn\{2\}\{c\}\{(.*?)\}", table)
    for row, (folder, system) in {"WCCN": ("sre10", "wccn-gi"), "JFA": ("sre06", "crim1")}.items():
        cells = re.search(f"^{row} .*", table, re.M)[0].split("&")[1::2]
        for condition, cell in zip(headings, cells, strict=True):
            eers = [float(read_results(Path(f"exp/{folder}/seed{n}"))[system, condition]["eer"]) for n in range(3)]
            shown = list(map(float, re.findall(r"\d+\.\d+", cell)))
            assert shown == pytest.approx([np.mean(eers), np.std(eers, ddof=1)], abs=0.006)
    assert r"\textbf" in table and "minDCF(0.05)" in table and "SYNTHETIC" in table
    assert all(name in Path("figures/tel-tel-det.svg").read_text() for name in ("GSN-WCCN", "JFA"))

    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex to compile the page's document: run tests/report/install_latex.sh")
    Path("paper.tex").write_text(first_block("latex"))
    done = subprocess.run(["pdflatex", "-interaction=batchmode", "paper.tex"], capture_output=True)
    log = Path("paper.log").read_text(errors="replace")
    assert done.returncode == 0 and "Overfull" not in log, log


def kinds(said):
    return {name.partition("/")[0] for name in made(said)}


def test_runs_share_what_their_values_leave_alone_and_stay_whole_without_each_other(corpus, sweep, script):
    options = ["sre10", "--corpus", corpus, "--work", "exp", "--systems", "wccn-gi", "--seeds", 2]
    options += ["--vary", "extractor.iterations", 1, 2]
    first, other_value, other_seed, both = map(kinds, sweep(*options))
    assert other_value == both == {"extractor", "ivectors", "backend", "enrolment", "raw", "models", "scores"}
    assert first - other_seed >= {"lists", "features"} and {"ubm", "statistics"} <= other_seed
    rows = list(csv.DictReader(io.StringIO(script("utils/compare.py", "exp", "--format", "csv", "--replicates", 0))))
    assert {(row["system"], row["runs"]) for row in rows} == {
        (f"extractor.iterations={n}/wccn-gi", "2") for n in (1, 2)
    }

    kept, donor = Path("exp/extractor.iterations=2/seed1"), Path("exp/extractor.iterations=1/seed0")
    settings = [*LEAST["sre10"], "--systems", "wccn-gi", "--set", "extractor.iterations=2", "--set", "seed=1"]
    recipe("sre10", corpus, "alone", *settings)
    assert Path("alone/scores/wccn-gi/tel-tel").read_text() == (kept / "scores/wccn-gi/tel-tel").read_text()
    assert Path.samefile(*(next(work.glob("features/test/*/feats.ark")) for work in (kept, donor)))

    # A run that is redone, edited or deleted harms no other, and what is damaged is not handed on.
    recipe("sre10", corpus, donor, "--stage", 1, "--stop-stage", 1, "--set", "features.mfcc.cepstra=3")
    (scp := Path("alone/features/test/feats.scp")).write_text(scp.read_text().replace(":", ":1"))
    said = recipe("sre10", corpus, "third", *settings, "--share", "alone", "--stop-stage", 1)
    assert made(said) == ["features/test"]
    shutil.rmtree(donor.parent)
    assert str(kept.absolute()) in (kept / "features/test/feats.scp").read_text()
    assert kinds(recipe("sre10", corpus, kept, "--stage", 4, "--stop-stage", 4)) == {"statistics"}


def test_runs_on_audio_and_on_embeddings_of_the_same_trials_share_a_table(corpus, sweep, script):
    embedded = make_corpus("embeddings", Path("embedded"))
    (embedded / "trials/1conv4w-1convmic").unlink()
    for name, lists in {"ours": corpus, "theirs": embedded}.items():
        sweep("sre10", "--corpus", lists, "--work", name, "--systems", "wccn-gi", "--seeds", 1)
    printed = script("utils/compare.py", "ours", "theirs", "--baseline", "ours", "--replicates", 50)
    assert re.search(r"tel-tel = 1conv4w-1conv4w: difference from ours/wccn-gi\n(.*\n){3}pooled +theirs/.* p", printed)
    assert "behind them differ: ours / theirs" in printed


def test_a_sweep_forgets_what_an_earlier_one_set(corpus, sweep):
    options = ["sre10", "--corpus", corpus, "--work", "exp", "--seeds", 1, "--stop-stage", 0]
    sweep(*options, "--set", "backend.iterations=77")
    assert "77" in Path("exp/seed0/config.yaml").read_text()
    sweep(*options)
    assert "77" not in Path("exp/seed0/config.yaml").read_text()


def test_mistakes_are_refused_before_any_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "utils")
    options = ["sre10", "--corpus", tmp_path, "--work", tmp_path / "exp"]
    for mistake, cure in {
        "--vary extractor.dimension 5 five": "integer",
        "--vary extractor.dimensoin 5": "did you mean extractor.dimension",
        "--vary extractor.dimension 5 5": "given twice",
        "--vary extractor.dimension=5,6": "and then its values",
        "--vary backend.normalise [] [gender]": "gn-wccn-gi has a value of its own",
        "--set systems.wccn-gi.iterations=3 --vary backend.iterations 1 2": "wccn-gi has a value of its own",
        "--set seed=1": "--seeds N",
    }.items():
        assert cure in "".join(map(str, call("utils/sweep.py", *options, *mistake.split())))
    assert "no system 'absent'" in refusal("utils/sweep.py", *options, "--systems", "absent")  # by run.sh itself
    assert not (tmp_path / "exp").exists()
