"""The plotted curves against those of two Gaussians, which are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, ndtr, ndtri

from srekit.maths.metrics import OperatingPoint
from srekit.report.curves import SHARES, Curves


def test_true_likelihood_ratios_give_a_straight_det_curve_and_lose_nothing_to_calibration():
    deviations = 8**0.5 * ndtri((np.arange(50_000) + 0.5) / 50_000)
    curves = Curves([(deviations + 4, deviations - 4)], calibrated=True)
    (det,), (best, actual), ((least, cost),) = curves.det, curves.marks, curves.costs
    assert det[:, np.abs(det).max(axis=0) < 3].sum(axis=0) == pytest.approx(-(8**0.5), abs=0.01)
    assert actual[0] == pytest.approx([(-4 - np.log(9.9)) / 8**0.5, (np.log(9.9) - 4) / 8**0.5], abs=0.01)
    assert best[0] == pytest.approx(actual[0], abs=0.05)
    assert np.interp(0, curves.prior_log_odds, cost) == pytest.approx(2 * ndtr(-(2**0.5)), abs=1e-3)
    assert least[20:] == pytest.approx(cost[20:], abs=0.005)
    centres = (curves.edges[1:] + curves.edges[:-1]) / 2
    assert curves.histograms @ centres == pytest.approx([4, -4], abs=0.05)
    assert ndtr((curves.quantiles[0] - [[4], [-4]]) / 8**0.5) == pytest.approx(np.array([SHARES, SHARES]), abs=1e-4)


def test_tied_scores_give_the_line_of_chance():
    false_alarm, miss = ndtr(Curves([(np.zeros(9), np.zeros(9))], calibrated=False).det[0])
    assert miss.min() < 0.02 < 0.98 < miss.max()
    assert miss + false_alarm == pytest.approx(1)


def test_the_histograms_of_runs_have_their_mean_scores():
    deviations = ndtri((np.arange(20_000) + 0.5) / 20_000)
    curves = Curves([(deviations + distance, deviations) for distance in (2, 4)], calibrated=False)
    assert curves.histograms @ (curves.edges[1:] + curves.edges[:-1]) / 2 == pytest.approx([3, 0], abs=0.02)


scores = st.lists(st.integers(-9, 9), min_size=1, max_size=12).map(np.array)


@given(scores, scores, st.sampled_from([1e-6, 0.05, 0.999]))
def test_the_least_costs_are_those_of_trying_every_threshold(targets, nontargets, prior):
    point = OperatingPoint(1, 1, prior)
    curves = Curves([(targets, nontargets)], calibrated=True, points=[point])
    thresholds = np.arange(-9.5, 10)[:, None]
    rates = (targets < thresholds).mean(axis=1), (nontargets > thresholds).mean(axis=1)
    least = [OperatingPoint(1, 1, other).cost(*rates).min() for other in expit(curves.prior_log_odds)]
    assert curves.costs[0, 0] == pytest.approx(least)
    assert point.cost(*ndtr(curves.marks[0, 0, ::-1])) == pytest.approx(point.cost(*rates).min(), abs=0.002)
    assert curves.prior_log_odds[0] < -point.threshold < curves.prior_log_odds[-1]
