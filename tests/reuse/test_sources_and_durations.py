"""Calibration follows each trial's sources and durations."""

import shutil

import numpy as np
import pytest
from in_process import LEAST, recipe

from helpers import read_columns, read_results, scores_in
from srekit.io.text import read_pairs, write_lines, write_pairs
from srekit.verify import Verifier

WITHIN, ACROSS = "1conv4w-1conv4w", "1conv4w-1convmic"


@pytest.fixture
def mixed(trained, tmp_path):
    """Lists with a condition of two trials within a source, and many across; and a work folder to go on from."""
    lists = shutil.copytree(trained / "work/lists", tmp_path / "lists", ignore=shutil.ignore_patterns(".*"))
    within, across = ((lists / "trials" / name).read_text().splitlines() for name in (WITHIN, ACROSS))
    write_lines(lists / "trials/mixed", within[:2] + across)
    return lists, shutil.copytree(trained / "work", tmp_path / "work")


def test_two_easy_trials_do_not_make_a_cross_source_condition_calibrated(mixed):
    recipe("fusion", *mixed, "--systems", "jfa")
    rows = {condition: row for (system, condition), row in read_results(mixed[1]).items() if system == "jfa"}
    assert rows[WITHIN]["note"] == "ok"
    assert rows["mixed"]["note"].startswith("not calibrated: calibration1/f has too few target trials from tel to mic")
    assert rows["mixed"]["cllr"] == "NA"


def test_each_pair_of_sources_gets_trials_and_weights_of_its_own(mixed):
    lists, work = mixed
    tested = {key: "tel" if source == "tel" else "mic" for key, source in read_pairs(lists / "test/utt2source").items()}
    write_pairs(lists / "test/utt2source", tested.items())
    recipe("fusion", lists, work, *LEAST["fusion"], "--systems", "jfa", "--set", "backend.calibrate_durations=false")
    weights = {name: Verifier(work, "jfa", f"mixed:tel-{name}").calibration.weights for name in ("tel", "mic")}
    trials = [row for row in read_columns(work / "scores/jfa/mixed") if row[0].startswith("f")]
    normalised = scores_in(work / "raw/jfa/evaluation/f/scores/mixed")
    fitted = {"tel": weights["tel"]["f"], "mic": weights["mic"]["pooled"]}  # no man has tel-tel
    slopes, offsets = np.array([fitted[tested[test]] for _, test, _ in trials]).T
    assert len(set(slopes)) == 2
    assert [float(row[2]) for row in trials] == pytest.approx(slopes * normalised + offsets, abs=1e-4)


def test_durations_enter_as_their_logs(mixed, rng):
    (lists, work), condition = mixed, WITHIN
    for part in ("train", "enroll", "test"):
        cuts = {key: f"{key} 0 {rng.uniform(0.6, 0.9):.2f}" for key in read_pairs(lists / part / "wav.scp")}
        write_pairs(lists / part / "segments", cuts.items())
    recipe("fusion", lists, work, "--systems", "jfa")
    weights = Verifier(work, "jfa", condition).calibration.weights["pooled"]
    frames = {
        key: int(count)
        for part in ("enroll", "test")
        for key, count in read_columns(work / "features" / part / "utt2num_frames")
    }
    members = read_pairs(work / "lists/enroll/spk2utt")
    rows = read_columns(work / "scores/jfa" / condition)
    women = [row[0].startswith("f") for row in rows]
    seconds = [
        (sum(frames[key] for key in members[model].split()) * 0.05, frames[test] * 0.05) for model, test, _ in rows
    ]
    columns = np.c_[
        scores_in(work / "raw/jfa/evaluation/f/scores" / condition), np.log(seconds)[women], np.ones(sum(women))
    ]
    assert any(weights[1:3])
    assert scores_in(work / "scores/jfa" / condition)[women] == pytest.approx(columns @ weights, abs=1e-4)
