"""How far the metrics would move with other speakers: a bootstrap over the speakers on both sides of the trials.

A replicate draws the speakers with replacement. A trial within a speaker who was drawn k times counts k times, and one
between speakers drawn k and l times counts kl times. So scores are sorted and summed by pair of speakers just once, and
the replicates are a sparse matrix product. Many speakers are drawn in fixed random teams, which bounds the pairs.
"""

import numpy as np
from scipy.sparse import csr_array

from srekit.arrays import Bools, Floats, Ints
from srekit.maths.intervals import Evidence
from srekit.maths.metrics import ACT_DCF, Points, bits, by_suffix, ranking_metrics

BLOCK = 1 << 21  # numbers in an array over replicates
MAX_TEAMS = 200  # of target speakers, and as many of the others


def _stretches(scores: Floats, is_target: Bools) -> Ints:
    """Number the straight stretches of the ROC, which no weights can bend, and give that of each trial."""
    levels = np.unique(scores[is_target])
    below = np.searchsorted(levels, scores)
    places = 2 * below + (levels.take(below, mode="clip") == scores)  # odd: at a level; even: in a gap
    used = _used(places)
    has_nontarget = np.bincount(places, ~is_target)[used] > 0
    numbers = np.zeros(used[-1] + 1, np.int32)
    numbers[used[1:]] = np.cumsum(has_nontarget[1:] | has_nontarget[:-1])  # neighbours of targets alone are one stretch
    return numbers[places]


def _used(numbers: Ints) -> Ints:
    return np.flatnonzero(np.bincount(numbers))


class SpeakerBootstrap:
    """Every system is measured on the same draws, so that their replicates pair up."""

    def __init__(self, enrolled: Ints, tested: Ints, is_target: Bools, replicates: int, seed: int = 0) -> None:
        """`enrolled` and `tested` (trials,) number the speaker on each side."""
        self.is_target = is_target
        rng = np.random.default_rng(seed)
        # Those who are only ever impostors are drawn apart, so that every replicate has as many target speakers.
        targets, everyone = _used(enrolled[is_target]), np.union1d(_used(enrolled), _used(tested))
        self.team_of = np.zeros(everyone[-1] + 1, np.int32)  # (speakers,)
        strata: list[int] = []  # how many teams each has
        for speakers in targets, np.setdiff1d(everyone, targets):
            order = speakers if len(speakers) <= MAX_TEAMS else rng.permutation(speakers)
            self.team_of[order] = sum(strata) + np.arange(len(speakers)) % MAX_TEAMS
            strata.append(min(len(speakers), MAX_TEAMS))
        teams = sum(strata)
        self.evidence = Evidence(strata[0], int(np.sum(~is_target)))

        self.draws = np.ones((teams + 1, replicates))  # how often each team is in each replicate, and a row of ones
        for column in self.draws.T:
            column[:-1] = np.hstack([np.bincount(rng.integers(size, size=size), minlength=size) for size in strata])

        sides = self.team_of[enrolled], self.team_of[tested]
        codes = np.minimum(*sides) * teams + np.maximum(*sides)
        occurs = np.bincount(codes) > 0
        self.pair_index = (occurs.cumsum(dtype=np.int32) - 1)[codes]  # (trials,)
        self.first, self.second = np.divmod(np.flatnonzero(occurs), teams)  # (pairs,)
        self.second[self.first == self.second] = teams

    def _by_pair(
        self, scores: Floats, stretches: Ints, target: bool, thresholds: list[float]
    ) -> tuple[csr_array, Floats]:
        """For one class: trials in each stretch (stretches, pairs), and bits and errors (1 + thresholds, pairs)."""
        chosen, pairs = self.is_target == target, len(self.first)
        own, pair_index = scores[chosen], self.pair_index[chosen]
        counts = csr_array((np.ones(len(own)), (stretches[chosen], pair_index)), shape=(stretches.max() + 1, pairs))
        losses = [bits(-own if target else own), *((own >= threshold) != target for threshold in thresholds)]
        return counts, np.array([np.bincount(pair_index, loss, pairs) for loss in losses])

    def measure(self, scores: Floats, points: Points = ()) -> dict[str, Floats]:
        """Give each metric in each replicate. One that drew no non-target trial is left out, for every system alike."""
        stretches, named = _stretches(scores, self.is_target), by_suffix(points)
        thresholds = [point.threshold for point in named.values()]
        classes = [self._by_pair(scores, stretches, target, thresholds) for target in (True, False)]
        blocks = []
        size = max(1, BLOCK // max(classes[0][0].shape))
        for draws in np.hsplit(self.draws, range(size, self.draws.shape[1], size)):
            weights = draws[self.first] * draws[self.second]  # (pairs, replicates)
            # (classes, replicates, stretches) and (classes, replicates, 1 + points)
            counts, losses = (np.array([(part @ weights).T for part in parts]) for parts in zip(*classes, strict=True))
            totals = counts.sum(axis=2, keepdims=True)
            if (kept := totals[1, :, 0] > 0).any():
                shares, rates = (tally[:, kept] / totals[:, kept] for tally in (counts, losses))
                block = ranking_metrics(shares[0], shares[1], points) | {"cllr": rates[..., 0].mean(axis=0)}
                for column, (suffix, point) in enumerate(named.items(), 1):
                    block[ACT_DCF + suffix] = point.cost(*rates[..., column])
                blocks.append(block)
        return {metric: np.concatenate([block[metric] for block in blocks]) for metric in blocks[0]}
