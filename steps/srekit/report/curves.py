"""What the plots show of one system's scores, in a few hundred numbers however many trials there are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

from srekit.arrays import Floats
from srekit.maths.metrics import SRE06, SRE10, OperatingPoint, Points, roc

POINTS = {"'06": SRE06, "'10": SRE10}
PRIOR_LOG_ODDS = (-8, 4)  # the range of the calibration plot, unless an operating point lies beyond it
SHARES = np.linspace(0, 1, 401)  # of a class, at which its scores are kept for the Tippett plot
DET_STEP = 0.015  # in probits: about a pixel
LEAST_RATE = 1e-9  # stands for 0, which is infinitely far on a probit axis
TAIL = 0.001  # of each class, left out of the histogram at either end


@dataclass(frozen=True)
class Curves:
    """One run of one system. Wherever both classes appear, the non-targets or their errors come first."""

    counts: tuple[int, int]  # of trials
    points: Mapping[str, OperatingPoint]  # by what follows "DCF" in their names
    det: Floats  # (corners, 2) probits of the false-alarm and miss rates
    best: Floats  # (points, 2) where on it each DCF is least
    actual: Floats | None  # (points, 2) where the Bayes thresholds land, if the scores are calibrated
    edges: Floats  # (bins + 1,)
    histograms: Floats  # (2, bins) shares of each class
    quantiles: Floats  # (2, SHARES) scores of each class
    prior_log_odds: Floats  # (priors,)
    min_cost: Floats  # (priors,) normalised DCF
    actual_cost: Floats | None


@dataclass(frozen=True)
class Condition:
    """What is drawn for one trial list. All its curves have the same trials and operating points."""

    name: str
    data: str  # what the trials are
    systems: Mapping[str, Sequence[Curves]]  # each with one run or more


def marked(points: Points) -> Mapping[str, OperatingPoint]:
    """The user's operating points take the place of NIST's."""
    return {f"({point})": point for point in points} or POINTS


def is_calibrated(runs: Sequence[Curves]) -> bool:
    return all(run.actual is not None for run in runs)


def probit(rates: Floats) -> Floats:
    return ndtri(rates.clip(LEAST_RATE, 1 - LEAST_RATE))


def _thinned_det(miss: Floats, false_alarm: Floats) -> Floats:
    """Both ends of every visible step. Tied scores make a line that is straight in rates, and so curved here."""
    tied = np.flatnonzero((np.diff(miss) > 0) & (np.diff(false_alarm) < 0))
    rates = np.column_stack([false_alarm, miss])
    long = tied[np.abs(probit(rates[tied + 1]) - probit(rates[tied])).min(axis=1) > DET_STEP]
    between = (long[:, None] + expit(np.linspace(-8, 8, 33))).ravel()
    places = np.sort(np.concatenate([np.arange(len(miss)), between]))
    points = probit(np.column_stack([np.interp(places, np.arange(len(miss)), rate) for rate in rates.T]))
    moved = np.diff((points[:, 1] - points[:, 0]) // DET_STEP) != 0
    return points[np.append(True, moved) | np.append(moved, True)]


def _histograms(*classes: Floats) -> tuple[Floats, Floats]:
    """Of sorted scores."""
    ends = [each[int(share * len(each))] for each in classes for share in (TAIL, 1 - TAIL)]
    low, high = min(ends), max(ends)
    margin = max((high - low) / 50, abs(high) * 1e-6, 1e-100 if high > low else 0.5)
    edges = np.linspace(low - margin, high + margin, 1 + int(np.clip(2 * min(map(len, classes)) ** 0.5, 20, 80)))
    return edges, np.array([np.diff(np.searchsorted(each, edges)) / len(each) for each in classes])


def _quantiles(ordered: Floats) -> Floats:
    return ordered[np.minimum(SHARES * len(ordered), len(ordered) - 1).astype(int)]


def _prior_log_odds(points: Mapping[str, OperatingPoint]) -> Floats:
    reach = [*PRIOR_LOG_ODDS, *(margin - point.threshold for point in points.values() for margin in (-1, 1))]
    return np.arange(5 * np.floor(min(reach)), 5 * np.ceil(max(reach)) + 1) / 5


def trace(
    targets: Floats, nontargets: Floats, calibrated: bool, points: Mapping[str, OperatingPoint] = POINTS
) -> Curves:
    targets, nontargets = np.sort(targets), np.sort(nontargets)
    miss, false_alarm = roc(targets, nontargets)

    # A cost can be least only where the step before lost false alarms, and the step after adds misses.
    corners = np.append(True, np.diff(false_alarm) < 0) & np.append(np.diff(miss) > 0, True)
    corner_miss, corner_false_alarm = miss[corners], false_alarm[corners]

    def least(point: OperatingPoint) -> tuple[Floats, Floats]:
        """The miss and false-alarm rates at the best threshold."""
        best = point.cost(corner_miss, corner_false_alarm).argmin()
        return corner_miss[best], corner_false_alarm[best]

    def decided(point: OperatingPoint) -> tuple[Floats, Floats]:
        """The same at the Bayes threshold."""
        below = [np.array(np.searchsorted(each, point.threshold) / len(each)) for each in (targets, nontargets)]
        return below[0], 1 - below[1]

    def on_det(rates: Callable[[OperatingPoint], tuple[Floats, Floats]]) -> Floats:
        return probit(np.array([rates(point)[::-1] for point in points.values()]).reshape(-1, 2))

    prior_log_odds = _prior_log_odds(points)
    priors = [OperatingPoint(1, 1, prior) for prior in expit(prior_log_odds)]
    edges, histograms = _histograms(nontargets, targets)
    return Curves(
        counts=(len(nontargets), len(targets)),
        points=points,
        det=_thinned_det(miss, false_alarm),
        best=on_det(least),
        actual=on_det(decided) if calibrated else None,
        edges=edges,
        histograms=histograms,
        quantiles=np.array([_quantiles(nontargets), _quantiles(targets)]),
        prior_log_odds=prior_log_odds,
        min_cost=np.array([point.cost(*least(point)) for point in priors]),
        actual_cost=np.array([point.cost(*decided(point)) for point in priors]) if calibrated else None,
    )


def aligned_dets(runs: Sequence[Curves], low: float, high: float) -> Floats:
    """(runs, steps, 2): where each run's DET curve crosses the same parallels to the line of equal errors.

    On those, the miss probit exceeds the false-alarm probit by `low` to `high`.
    """
    offsets = np.arange(low, high + DET_STEP, DET_STEP)
    return np.array(
        [np.column_stack([np.interp(offsets, np.diff(run.det)[:, 0], axis) for axis in run.det.T]) for run in runs]
    )


def mean_in_rates(probits: Floats) -> Floats:
    """Over the first axis. The mean of aligned DET curves thus passes through the mean of their EERs."""
    return probit(ndtr(probits).mean(axis=0))


def mean_histograms(runs: Sequence[Curves]) -> tuple[Floats, Floats]:
    """Edges that span all the runs, and the mean shares (2, bins) between them."""
    edges = np.linspace(min(run.edges[0] for run in runs), max(run.edges[-1] for run in runs), len(runs[0].edges))
    below = [[np.interp(edges, run.edges, np.append(0, each.cumsum())) for each in run.histograms] for run in runs]
    return edges, np.diff(np.mean(below, axis=0))
