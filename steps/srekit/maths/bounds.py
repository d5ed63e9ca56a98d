"""The empirical lower and upper bounds of a likelihood ratio (Vergeer and others, 2016)."""

import numpy as np

from srekit.arrays import Bools, Floats

STEP = 0.01  # of the bounds, in natural-log units


def _upper_bound(targets: Floats, nontargets: Floats) -> float:
    """The highest threshold up to which deciding by the ratios costs less than rejecting every trial.

    Each class is given one more trial that is wrong at any threshold, since the next case may be such a one.
    """
    thresholds = np.arange(0, np.log(len(nontargets) + 1) + 2 * STEP, STEP)
    misses = (np.searchsorted(np.sort(targets), thresholds) + 1) / (len(targets) + 1)
    false_alarms = (len(nontargets) - np.searchsorted(np.sort(nontargets), thresholds) + 1) / (len(nontargets) + 1)
    useless = misses + np.exp(thresholds) * false_alarms > 1
    return float(thresholds[max(int(np.argmax(useless)) - 1, 0)])


def empirical_bounds(llrs: Floats, is_target: Bools) -> tuple[float, float]:
    """The range of log-likelihood ratios that these trials can support."""
    targets, nontargets = llrs[is_target], llrs[~is_target]
    return -_upper_bound(-nontargets, -targets), _upper_bound(targets, nontargets)
