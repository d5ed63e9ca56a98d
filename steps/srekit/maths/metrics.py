"""Detection metrics. Tied scores are always accepted or rejected together."""

from dataclasses import dataclass

import numpy as np
import scipy  # which loads `optimize` only when it is used: scoring a pair need not wait for that

from srekit.arrays import Floats

METRICS = ("eer", "min_dcf06", "min_dcf10", "act_dcf06", "act_dcf10", "cllr", "min_cllr")


@dataclass(frozen=True)
class OperatingPoint:
    miss_cost: float
    false_alarm_cost: float
    target_prior: float

    @property
    def beta(self) -> float:
        """The weight of the false-alarm rate against the miss rate."""
        return self.false_alarm_cost * (1 - self.target_prior) / (self.miss_cost * self.target_prior)

    @property
    def threshold(self) -> float:
        """The Bayes threshold on a log-likelihood ratio."""
        return float(np.log(self.beta))

    def cost(self, miss: Floats, false_alarm: Floats) -> Floats:
        """Normalised so that the better of always accepting and always rejecting costs 1."""
        return (miss + self.beta * false_alarm) / min(1, self.beta)


SRE06 = OperatingPoint(10, 1, 0.01)
SRE10 = OperatingPoint(1, 1, 0.001)


def _tally(targets: Floats, nontargets: Floats) -> tuple[Floats, Floats]:
    """Shares of the targets and of the non-targets at each distinct target score and in each gap between them.

    The ROC is straight across a gap, so nothing is lost, and millions of non-targets need no further arrays.
    """
    levels, at_level = np.unique(targets, return_counts=True)
    ordered = np.sort(nontargets)
    edges = np.column_stack([np.searchsorted(ordered, levels, side) for side in ("left", "right")]).ravel()
    target_counts = np.zeros(2 * len(levels) + 1)
    target_counts[1::2] = at_level
    nontarget_counts = np.diff(edges, prepend=0, append=len(ordered))
    used = target_counts + nontarget_counts > 0
    return target_counts[used] / len(targets), nontarget_counts[used] / len(nontargets)


def roc_of_shares(target_shares: Floats, nontarget_shares: Floats) -> tuple[Floats, Floats]:
    miss = np.concatenate([[0], np.cumsum(target_shares)])
    return miss, np.concatenate([np.cumsum(nontarget_shares[::-1])[::-1], [0]])


def roc(targets: Floats, nontargets: Floats) -> tuple[Floats, Floats]:
    """Miss and false-alarm rates at the corners of the ROC, as the threshold rises."""
    return roc_of_shares(*_tally(targets, nontargets))


def equal_error_rate(miss: Floats, false_alarm: Floats) -> float:
    """In percent, where the straight line between two corners of the ROC crosses the diagonal."""
    return 100 * float(np.interp(0, miss - false_alarm, miss))


def actual_cost(targets: Floats, nontargets: Floats, point: OperatingPoint) -> float:
    miss, false_alarm = (
        np.array(np.mean(wrong)) for wrong in (targets < point.threshold, nontargets >= point.threshold)
    )
    return float(point.cost(miss, false_alarm))


def cllr(targets: Floats, nontargets: Floats) -> float:
    return float(np.logaddexp(0, -targets).mean() + np.logaddexp(0, nontargets).mean()) / (2 * float(np.log(2)))


def min_cllr(target_shares: Floats, nontarget_shares: Floats) -> float:
    """Cllr after the best monotonic recalibration, found by pooling adjacent violators."""
    mass = target_shares + nontarget_shares
    posterior = scipy.optimize.isotonic_regression(target_shares / mass, weights=mass).x
    bits = target_shares @ np.log2(np.where(target_shares > 0, posterior, 1))
    bits += nontarget_shares @ np.log2(np.where(nontarget_shares > 0, 1 - posterior, 1))
    return abs(float(bits)) / 2


def evaluate(targets: Floats, nontargets: Floats) -> dict[str, float]:
    """Each of METRICS. Both classes must have a score."""
    shares = _tally(targets, nontargets)
    miss, false_alarm = roc_of_shares(*shares)
    return {
        "eer": equal_error_rate(miss, false_alarm),
        "min_dcf06": float(SRE06.cost(miss, false_alarm).min()),
        "min_dcf10": float(SRE10.cost(miss, false_alarm).min()),
        "act_dcf06": actual_cost(targets, nontargets, SRE06),
        "act_dcf10": actual_cost(targets, nontargets, SRE10),
        "cllr": cllr(targets, nontargets),
        "min_cllr": min_cllr(*shares),
    }
