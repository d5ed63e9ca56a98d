"""What the plots show of one system's scores, in a few thousand numbers however many trials there are."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, ndtr, ndtri

from srekit.arrays import Floats
from srekit.maths.metrics import SRE06, SRE10, OperatingPoint, Points, error_rates, roc

SHARES = np.linspace(0, 1, 401)  # of a class, at which its scores are kept for the Tippett plot
# A DET curve is kept where it crosses these parallels to the diagonal, on which the miss probit exceeds the
# false-alarm probit by so much. They are about a pixel apart, and the same for every run.
OFFSETS = np.arange(-4.2, 6.6, 0.015)
LEAST_RATE = 1e-9  # stands for 0, which is infinitely far on a probit axis
TAIL = 0.001  # of each class, left out of the histogram at either end


def probit(rates: Floats) -> Floats:
    return ndtri(rates.clip(LEAST_RATE, 1 - LEAST_RATE))


def _det(miss: Floats, false_alarm: Floats) -> Floats:
    """(2, OFFSETS). Tied scores make a line that is straight in rates, and so needs points between its ends here."""
    gaps = miss - false_alarm
    dense = np.union1d(gaps, np.interp(ndtr(OFFSETS), miss, gaps))
    x, y = (probit(np.interp(dense, gaps, rates)) for rates in (false_alarm, miss))
    return np.array([np.interp(OFFSETS, y - x, axis) for axis in (x, y)])


class Curves:
    """The runs of one system on one trial list. A place on a DET plot is the false-alarm and the miss probit."""

    def __init__(self, runs: Sequence[tuple[Floats, Floats]], calibrated: bool, points: Points = ()) -> None:
        """Each run has its target and its non-target scores. The operating points take the place of NIST's."""
        self.calibrated = calibrated
        self.counts = np.array([*map(len, runs[0])])  # of targets and of non-targets
        self.points = {f"({point})": point for point in points} or {"'06": SRE06, "'10": SRE10}
        reach = [-8, 4, *(margin - point.threshold for point in self.points.values() for margin in (-1, 1))]
        self.prior_log_odds = np.arange(5 * np.floor(min(reach)), 5 * np.ceil(max(reach)) + 1) / 5
        priors = [OperatingPoint(1, 1, prior) for prior in expit(self.prior_log_odds)]
        ordered = [list(map(np.sort, run)) for run in runs]
        traces = zip(*(self._trace(run, priors) for run in ordered), strict=True)
        # (runs, 2, OFFSETS), (runs, points, 2, thresholds), (runs, thresholds, priors) and (runs, classes, SHARES),
        # where the thresholds are the best one and the Bayes threshold
        self.det, rates, self.costs, self.quantiles = map(np.array, traces)
        self.marks = probit(rates.mean(0)).transpose(2, 0, 1)[: 1 + calibrated, :, ::-1]  # (thresholds, points, 2)

        ends = [scores[int(share * len(scores))] for run in ordered for scores in run for share in (TAIL, 1 - TAIL)]
        low, high = min(ends), max(ends)
        margin = max((high - low) / 50, abs(high) * 1e-6, 1e-100 if high > low else 0.5)
        self.edges = np.linspace(low - margin, high + margin, 1 + int(np.clip(2 * self.counts.min() ** 0.5, 20, 80)))
        below = [[np.searchsorted(scores, self.edges) / len(scores) for scores in run] for run in ordered]
        self.histograms = np.diff(np.mean(below, axis=0))  # (classes, bins) shares

    def _trace(self, run: Sequence[Floats], priors: Points) -> tuple[Floats, ...]:
        targets, nontargets = run
        miss, false_alarm = roc(targets, nontargets)
        # A cost can be least only where the step before lost false alarms.
        corners = np.array([miss, false_alarm])[:, np.append(True, np.diff(false_alarm) < 0)]

        def rates(point: OperatingPoint) -> Floats:
            """(2, 2): the miss and the false-alarm rate, each at the best and at the Bayes threshold."""
            best = corners[:, point.cost(*corners).argmin()]
            return np.column_stack([best, error_rates(targets, nontargets, point.threshold)])

        return (
            _det(miss, false_alarm),
            np.array(list(map(rates, self.points.values()))),
            np.transpose([point.cost(*rates(point)) for point in priors]),
            np.array([scores[(SHARES * (len(scores) - 1)).round().astype(int)] for scores in run]),
        )

    def label(self, name: str) -> str:
        return name if len(self.det) == 1 else f"{name} ({len(self.det)} runs)"
