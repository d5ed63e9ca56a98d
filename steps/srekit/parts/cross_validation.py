"""Calibration that is judged on speakers whom it has not seen."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.errors import NotRun
from srekit.io.trials import NONTARGET, TARGET
from srekit.maths.calibration import apply_calibration
from srekit.parts.calibration import fit_bounds, fit_weights

FOLDS = 10
FEW_FOLDS, MANY_TRIALS = 5, 100_000  # the fits grow with the square of the folds
MIN_SPEAKERS = 5


def speaker_folds(enrolled: Ints, tested: Ints, labels: Ints) -> Iterator[tuple[Bools, Bools]]:
    """(the trials to fit on, the trials to judge), which share no speaker. Each trial is judged once.

    `enrolled` and `tested` number the speaker on each side. A trial may cross two folds, so both are left out.
    """
    has_targets = np.bincount(enrolled[labels == TARGET], minlength=max(enrolled.max(), tested.max()) + 1) > 0
    if has_targets.sum() < MIN_SPEAKERS:
        raise NotRun(f"only {has_targets.sum()} speaker(s) have target trials, and {MIN_SPEAKERS} are needed")
    folds = min(FOLDS if len(labels) < MANY_TRIALS else FEW_FOLDS, int(has_targets.sum()))
    fold_of = np.argsort(np.argsort(~has_targets, kind="stable")) % folds  # those with targets are dealt first
    low, high = np.minimum(fold_of[enrolled], fold_of[tested]), np.maximum(fold_of[enrolled], fold_of[tested])
    for first, second in combinations_with_replacement(range(folds), 2):
        if (judged := (low == first) & (high == second)).any():
            yield (low != first) & (low != second) & (high != first) & (high != second), judged


def calibrate(columns: Floats, labels: Ints, new: Floats) -> Floats:
    """Bounded log-likelihood ratios for the `new` rows, from a fit to `columns`, (trials, systems)."""
    if not ((labels == TARGET).any() and (labels == NONTARGET).any()):
        raise NotRun("calibration needs both target and non-target trials, among several speakers")
    weights = fit_weights(columns, labels)
    return apply_calibration(weights, new).clip(*fit_bounds(weights, columns, labels))


def cross_validate(columns: Floats, labels: Ints, enrolled: Ints, tested: Ints) -> Floats:
    """Each trial's ratio, from a fit that saw neither of its speakers."""
    llrs = np.empty(len(labels))
    for fitted, judged in speaker_folds(enrolled, tested, labels):
        llrs[judged] = calibrate(columns[fitted], labels[fitted], columns[judged])
    return llrs
