"""utils/calibrate.py, on scores whose true log-likelihood ratios are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from in_process import call

from helpers import scores_in
from srekit.parts.cross_validation import speaker_folds

SPEAKERS, TESTS_EACH = 40, 8
MEANS = (1.5, 1.0)  # of two independent systems' target scores; those of non-targets are the negatives


def write_scores(folder, name, rng):
    """Return the key, the two score files, and each trial's true ratio."""
    trials = [
        (model, test, take) for model in range(SPEAKERS) for test in range(SPEAKERS) for take in range(TESTS_EACH)
    ]
    ids, signs = (
        [f"m{model} t{test}-{take}" for model, test, take in trials],
        np.array([1 if m == t else -1 for m, t, _ in trials]),
    )
    columns = [signs * mean + rng.normal(size=len(ids)) for mean in MEANS]
    files = {"key": np.where(signs > 0, "target", "nontarget"), "a": 7 * columns[0] + 3, "b": 0.1 * columns[1]}
    for suffix, values in files.items():
        (folder / f"{name}.{suffix}").write_text(
            "".join(f"{pair} {value}\n" for pair, value in zip(ids, values, strict=True))
        )
    return *(folder / f"{name}.{suffix}" for suffix in files), 2 * np.dot(MEANS, columns)


def test_fusion_recovers_the_true_ratios_within_its_bounds(tmp_path, rng):
    *development, true = write_scores(tmp_path, "dev", rng)
    _, *evaluation, new_true = write_scores(tmp_path, "eval", rng)
    assert not call("utils/calibrate.py", *development, "--out", tmp_path / "cv")[1]
    assert not call("utils/calibrate.py", *development, "--apply", *evaluation, "--out", tmp_path / "new")[1]
    for file, expected in (("cv", true), ("new", new_true)):
        llrs, moderate = scores_in(tmp_path / file), np.abs(expected) < 3
        assert np.abs(llrs - expected)[moderate].mean() < 0.4
        assert -np.log(SPEAKERS * TESTS_EACH + 1) <= llrs.min() and llrs.max() <= np.log(len(llrs)) < expected.max()
    assert "never overwritten" in call("utils/calibrate.py", *development, "--out", development[1])[1]


def test_too_few_speakers_are_refused(tmp_path):
    (tmp_path / "key").write_text("a x target\na y nontarget\nb y target\nb x nontarget\n")
    (tmp_path / "scores").write_text("a x 2\na y 0.5\nb y 3\nb x -1\n")
    _, error = call("utils/calibrate.py", tmp_path / "key", tmp_path / "scores", "--out", tmp_path / "out")
    assert "only 2 speaker(s) have target trials" in error
    assert not (tmp_path / "out").exists()


@given(st.integers(5, 25), st.integers(0, 100))
def test_each_trial_is_judged_once_by_a_fit_without_its_speakers(speakers, seed):
    enrolled, tested = np.c_[
        np.tile(np.arange(speakers), (2, 1)), np.random.default_rng(seed).integers(speakers + 3, size=(2, 200))
    ]
    times_judged = np.zeros(len(enrolled), int)
    for fitted, judged in speaker_folds(enrolled, tested, (enrolled == tested).astype(int)):
        assert not {*enrolled[fitted], *tested[fitted]} & {*enrolled[judged], *tested[judged]}
        times_judged += judged
    assert times_judged == pytest.approx(1)


def test_scores_on_another_scale_are_refused(tmp_path, rng):
    key, wide, narrow, _ = write_scores(tmp_path, "dev", rng)
    for fitted, applied in ([wide, narrow], [narrow, wide]), ([wide], [narrow]), ([narrow], [wide]):
        _, error = call("utils/calibrate.py", key, *fitted, "--apply", *applied, "--out", tmp_path / "out")
        assert error.startswith(f"error: {applied[0]}: its scores run from")
    targets = [line for line in wide.read_text().splitlines(keepends=True) if line.startswith(("m1 t1-", "m2 t2-"))]
    (tmp_path / "targets").write_text("".join(targets))
    assert not call("utils/calibrate.py", key, wide, "--apply", tmp_path / "targets", "--out", tmp_path / "out")[1]
