"""The empirical bounds of a likelihood ratio, against a plain search."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from srekit.maths.bounds import STEP, empirical_bounds


def pays(threshold, targets, nontargets):
    """Whether deciding by the ratios costs no more than deciding by the prior, with one wrong trial in each class."""
    miss = (sum(each < threshold for each in targets) + 1) / (len(targets) + 1)
    false_alarm = (sum(each >= threshold for each in nontargets) + 1) / (len(nontargets) + 1)
    return miss + math.exp(threshold) * false_alarm <= min(1, math.exp(threshold))


def search(step, targets, nontargets):
    count = 0
    while pays(count * step, targets, nontargets) and pays((count + 1) * step, targets, nontargets):
        count += 1
    return count * step


@given(st.integers(0, 1000), st.integers(2, 60), st.integers(2, 300), st.floats(0, 8))
def test_the_bounds_are_where_the_ratios_stop_paying(seed, targets, nontargets, mean):
    rng = np.random.default_rng(seed)
    same, different = rng.normal(mean, 3, targets), rng.normal(-mean, 3, nontargets)
    bounds = empirical_bounds(np.r_[same, different], np.arange(targets + nontargets) < targets)
    assert bounds == pytest.approx((search(-STEP, same, different), search(STEP, same, different)))


def test_perfect_scores_are_bounded_by_the_numbers_of_trials():
    is_target = np.arange(1098) < 99
    lowest, highest = empirical_bounds(np.where(is_target, 50.0, -50), is_target)
    assert (lowest, highest) == pytest.approx((-math.log(100 * 0.999), math.log(1000 * 0.99)), abs=STEP)
