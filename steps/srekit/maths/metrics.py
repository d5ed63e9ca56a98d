"""Detection metrics. Tied scores are always accepted or rejected together."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # which loads `optimize` only when it is used: scoring a pair need not wait for that

from srekit.arrays import Floats

METRICS = ("eer", "min_dcf06", "min_dcf10", "act_dcf06", "act_dcf10", "cllr", "min_cllr")
MIN_DCF, ACT_DCF = "min_dcf", "act_dcf"  # how the names of the costs start
POINT_FORM = "P or P,Cmiss,Cfa, with a target prior P between 0 and 1 and positive costs, such as 0.01 or 0.01,10,1"
MAX_BETA = 1e12


@dataclass(frozen=True)
class OperatingPoint:
    miss_cost: float
    false_alarm_cost: float
    target_prior: float

    @classmethod
    def parse(cls, text: str) -> "OperatingPoint":
        """From POINT_FORM, or else ValueError. Both costs are 1 unless they are given."""
        prior, *costs = map(float, text.split(","))
        miss_cost, false_alarm_cost = costs or (1, 1)
        point = cls(miss_cost, false_alarm_cost, prior)
        if not (0 < prior < 1 and miss_cost * prior > 0 and 1 / MAX_BETA < point.beta < MAX_BETA):
            raise ValueError(text)
        return point

    def __str__(self) -> str:
        costs = (self.miss_cost, self.false_alarm_cost)
        return ",".join(f"{number:.12g}" for number in (self.target_prior, *(costs if costs != (1, 1) else ())))

    @property
    def suffix(self) -> str:
        """Of the names of its costs, such as min_dcf_0.01_10_1."""
        return "_" + str(self).replace(",", "_")

    @property
    def beta(self) -> float:
        """The weight of the false-alarm rate against the miss rate."""
        return self.false_alarm_cost * (1 - self.target_prior) / (self.miss_cost * self.target_prior)

    @property
    def threshold(self) -> float:
        """The Bayes threshold on a log-likelihood ratio."""
        return float(np.log(self.beta))

    def cost(self, miss: Any, false_alarm: Any) -> Floats:
        """Normalised so that the better of always accepting and always rejecting costs 1."""
        return (miss + self.beta * false_alarm) / min(1, self.beta)


SRE06 = OperatingPoint(10, 1, 0.01)
SRE10 = OperatingPoint(1, 1, 0.001)
NIST_POINTS = {"06": SRE06, "10": SRE10}  # by the suffix of their costs' names

Points = Sequence[OperatingPoint]  # further ones, that the user asks for


def by_suffix(points: Points) -> dict[str, OperatingPoint]:
    return NIST_POINTS | {point.suffix: point for point in points}


def cost_names(points: Points, kinds: Sequence[str] = (MIN_DCF, ACT_DCF)) -> list[str]:
    return list(dict.fromkeys(kind + point.suffix for kind in kinds for point in points))


def all_metrics(points: Points) -> list[str]:
    return [*METRICS, *cost_names(points)]


def point_of(metric: str) -> OperatingPoint | None:
    """The operating point of a cost."""
    if not metric.startswith((MIN_DCF, ACT_DCF)):
        return None
    suffix = metric[len(MIN_DCF) :]
    return NIST_POINTS.get(suffix) or OperatingPoint.parse(suffix[1:].replace("_", ","))


def needs_calibration(metric: str) -> bool:
    """Whether it reads the scores as log-likelihood ratios."""
    return metric == "cllr" or metric.startswith(ACT_DCF)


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
    """Shares are (..., stretches), and rates (..., stretches + 1)."""
    miss = np.insert(target_shares.cumsum(-1), 0, 0, axis=-1)
    return miss, np.insert(nontarget_shares[..., ::-1].cumsum(-1), 0, 0, axis=-1)[..., ::-1]


def roc(targets: Floats, nontargets: Floats) -> tuple[Floats, Floats]:
    """Miss and false-alarm rates at the corners of the ROC, as the threshold rises."""
    return roc_of_shares(*_tally(targets, nontargets))


def equal_error_rate(miss: Floats, false_alarm: Floats) -> Any:
    """(..., corners) → (...), in percent: where the straight line between two corners crosses the diagonal."""
    gaps = miss - false_alarm
    corners = (gaps >= 0).argmax(axis=-1, keepdims=True) - [1, 0]  # on either side of the diagonal
    (before, after), (lower, upper) = (np.take_along_axis(values, corners, -1).T for values in (gaps, miss))
    return 100 * (lower + (upper - lower) * before / (before - after))


def error_rates(targets: Floats, nontargets: Floats, threshold: Any) -> tuple[Any, Any]:
    """Return the miss and false-alarm rates of sorted scores, where those at or above the threshold are accepted."""
    return targets.searchsorted(threshold) / len(targets), 1 - nontargets.searchsorted(threshold) / len(nontargets)


def thresholds(targets: Floats, nontargets: Floats, points: Points = ()) -> dict[str, float]:
    """Return the lowest score that is accepted at the EER and at each minDCF.

    The EER's is where the two rates are closest. Where it costs least to reject all, it is the next whole number.
    """
    targets, nontargets = np.sort(targets), np.sort(nontargets)
    crossing = bisect_left(nontargets, 0.0, key=lambda score: np.subtract(*error_rates(targets, nontargets, score)))
    above_all = np.floor(np.nextafter(max(targets[-1], nontargets[-1]), np.inf)) + 1
    candidates = np.concatenate([targets, nontargets[max(crossing - 1, 0) : crossing + 1], [above_all]])
    miss, false_alarm = error_rates(targets, nontargets, candidates)
    costs = {MIN_DCF + suffix: point.cost(miss, false_alarm) for suffix, point in by_suffix(points).items()}
    return {name: float(candidates[cost.argmin()]) for name, cost in {"eer": abs(miss - false_alarm), **costs}.items()}


def bits(llrs: Floats) -> Floats:
    """What Cllr charges for each of these ratios, where the trial is no target."""
    return (np.log1p(np.exp(-np.abs(llrs))) + np.maximum(llrs, 0)) / np.log(2)  # np.logaddexp takes thrice as long


def _min_cllrs(target_shares: Floats, nontarget_shares: Floats) -> Floats:
    """Of (ROCs, stretches): Cllr after the best monotonic recalibration, found by pooling adjacent violators."""
    used = target_shares + nontarget_shares > 0
    rocs, targets, nontargets = np.nonzero(used)[0], target_shares[used], nontarget_shares[used]
    mass = targets + nontargets
    # Each ROC is lifted above the one before, so that one regression pools them all and none with another.
    starts = scipy.optimize.isotonic_regression(targets / mass + 2 * rocs, weights=mass).blocks[:-1]
    pooled = np.array([np.add.reduceat(shares, starts) for shares in (targets, nontargets)])  # (2, pools)
    entropy = -(pooled * np.log2(np.where(pooled > 0, pooled / pooled.sum(axis=0), 1))).sum(axis=0)
    return np.bincount(rocs[starts], entropy) / 2


def ranking_metrics(target_shares: Floats, nontarget_shares: Floats, points: Points = ()) -> dict[str, Floats]:
    """Those that depend on the order of the scores alone, for each row of (ROCs, stretches)."""
    rates = roc_of_shares(target_shares, nontarget_shares)
    costs = {MIN_DCF + suffix: point.cost(*rates).min(axis=1) for suffix, point in by_suffix(points).items()}
    return {"eer": equal_error_rate(*rates), **costs, "min_cllr": _min_cllrs(target_shares, nontarget_shares)}


def evaluate(targets: Floats, nontargets: Floats, points: Points = (), calibrated: bool = True) -> dict[str, float]:
    """Each of METRICS and the costs at `points`, less those that raw scores lack. Both classes must have a score."""
    target_shares, nontarget_shares = _tally(targets, nontargets)
    ranked = ranking_metrics(target_shares[None], nontarget_shares[None], points)
    figures = {name: float(values[0]) for name, values in ranked.items()}
    if calibrated:
        for suffix, point in by_suffix(points).items():
            errors = targets < point.threshold, nontargets >= point.threshold
            figures[ACT_DCF + suffix] = float(point.cost(*map(np.mean, errors)))
        figures["cllr"] = float(bits(-targets).mean() + bits(nontargets).mean()) / 2
    return {name: figures[name] for name in all_metrics(points) if name in figures}
