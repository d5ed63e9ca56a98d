"""Confidence intervals and paired tests, from the chance in the evaluation's speakers and in the training's seed.

The two margins are added in squares, each with its own Student's t (Banerjee, 1961). That errs on the wide side with
as few as two runs, where Welch's joint degrees of freedom would not. tests/bench/simulate_coverage.py checks it all.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import stdtrit

from srekit.arrays import Floats
from srekit.maths.metrics import needs_calibration, point_of

CONFIDENCE = 0.95
MIN_SPEAKERS = 5  # with target trials
# With fewer non-targets, one false alarm adds over 1/30 to a DCF. Those that happen to be absent then matter, and no
# resampling can show them.
MIN_FALSE_ALARMS = 30
UNSEEN_FALSE_ALARMS = 3  # where none is seen, as many as this are still likely enough
# An evaluation that lacks the rare hard speakers has too few errors and too small a spread at once, the more so where
# a metric is minimised on it. So margins are widened, by factors that were chosen by simulation.
UPPER_WIDENING, DIFFERENCE_WIDENING, MINIMUM_DIFFERENCE_WIDENING = 1.5, 1.1, 1.25
LEAST_P = 1e-15


class Sample(NamedTuple):
    """One metric of one system."""

    runs: Floats  # (runs,)
    replicates: Floats  # (replicates,) of the mean over the runs
    seeds: Sequence[int | None] = ()  # of the runs


class Difference(NamedTuple):
    value: float
    margin: float  # of its confidence interval, on either side
    p: float  # two-sided


_Error = tuple[float, int]  # a standard error, and its degrees of freedom


def _margin(errors: Sequence[_Error], p: float = 1 - CONFIDENCE) -> float:
    return math.hypot(*(size * stdtrit(freedom, p / 2) for size, freedom in errors))


def _p_value(value: float, errors: Sequence[_Error]) -> float:
    """The level at which the margin just reaches the value."""
    if _margin(errors, LEAST_P) <= abs(value):
        return LEAST_P
    if _margin(errors, 1) >= abs(value):
        return 1
    return np.exp(scipy.optimize.brentq(lambda log_p: _margin(errors, np.exp(log_p)) - abs(value), np.log(LEAST_P), 0))


def _of_seeds(runs: Floats) -> list[_Error]:
    """Of their mean. One run shows none."""
    return [(runs.std(ddof=1) / np.sqrt(len(runs)), len(runs) - 1)] if len(runs) > 1 else []


def _are_paired(first: Sample, second: Sample) -> bool:
    """Runs with one seed often share their UBM and extractor, and so their luck."""
    return first.seeds == second.seeds and len(set(first.seeds) - {None}) == len(first.runs)


def min_nontargets(metric: str) -> int:
    point = point_of(metric)
    return round(MIN_FALSE_ALARMS * max(point.beta, 1)) if point else 0


class Evidence(NamedTuple):
    """The size of an evaluation."""

    speakers: int  # with target trials, or the teams in which the bootstrap drew them
    nontargets: int

    def _of_speakers(self, replicates: Floats, widening: float = 1) -> _Error:
        freedom = self.speakers - 1
        return widening * replicates.std(ddof=1) * np.sqrt(self.speakers / freedom), freedom

    def interval(self, metric: str, sample: Sample) -> tuple[float, float] | None:
        """The speakers' margin goes on the logarithm, since an error rate's spread grows with it.

        There is none if all replicates agree, as when there are no errors: that shows no certainty.
        """
        value = sample.runs.mean()
        point = point_of(metric)
        if (
            self.nontargets < min_nontargets(metric)
            or value == 0
            or np.allclose(sample.replicates, value, rtol=1e-9, atol=0)
        ):
            return None
        relative = min(_margin([self._of_speakers(sample.replicates)]) / value, 100)
        unseen = UNSEEN_FALSE_ALARMS * max(point.beta, 1) / self.nontargets if point else 0
        of_seeds = _margin(_of_seeds(sample.runs))
        below = math.hypot(value * math.expm1(-relative), of_seeds)
        above = math.hypot(value * math.expm1(UPPER_WIDENING * relative), of_seeds, unseen)
        ceiling = 100.0 if metric == "eer" else np.inf if needs_calibration(metric) else 1.0
        return max(value - below, 0.0), min(value + above, ceiling)

    def difference(self, metric: str, first: Sample, second: Sample) -> Difference | None:
        """The paired test of the first system's metric less the second's, on the same draws of the speakers."""
        value = first.runs.mean() - second.runs.mean()
        replicates = first.replicates - second.replicates
        if self.nontargets < min_nontargets(metric):
            return None
        if np.allclose(replicates, value, rtol=0, atol=1e-12):
            return Difference(0, 0, 1) if abs(value) < 1e-12 else None
        spreads = [first.runs - second.runs] if _are_paired(first, second) else [first.runs, second.runs]
        widening = MINIMUM_DIFFERENCE_WIDENING if metric.startswith("min_") else DIFFERENCE_WIDENING
        errors = [self._of_speakers(replicates, widening), *(error for runs in spreads for error in _of_seeds(runs))]
        return Difference(value, _margin(errors), _p_value(value, errors))
