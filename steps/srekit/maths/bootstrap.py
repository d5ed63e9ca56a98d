"""How far the metrics would move with other speakers: a bootstrap over the speakers on both sides of the trials.

A replicate draws the speakers with replacement. A trial within a speaker who was drawn k times counts k times, and one
between speakers drawn k and l times counts kl times. So scores are sorted and summed by pair of speakers just once, and
the replicates are a sparse matrix product. Many speakers are drawn in fixed random teams, which bounds the pairs.
"""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from srekit.arrays import Bools, Floats, Ints
from srekit.maths.metrics import ACT_DCF, Points, bits, by_suffix, ranking_metrics

BLOCK = 1 << 21  # numbers in an array over replicates
MAX_TEAMS = 200  # of target speakers, and as many of the others


def _stretches(scores: Floats, is_target: Bools) -> Ints:
    """Number the straight stretches of the ROC, which no weights can bend, and give that of each trial."""
    levels = np.unique(scores[is_target])
    below = np.searchsorted(levels, scores)
    places = 2 * below + (levels[below.clip(max=len(levels) - 1)] == scores)  # odd: at a level; even: in a gap
    has_target, has_nontarget = (
        np.bincount(places[side], minlength=2 * len(levels) + 1) > 0 for side in (is_target, ~is_target)
    )
    used = np.flatnonzero(has_target | has_nontarget)
    targets_only = ~has_nontarget[used]
    numbers = np.zeros(len(has_target), np.int32)
    numbers[used[1:]] = np.cumsum(~(targets_only[1:] & targets_only[:-1]))
    return numbers[places]


def _used(numbers: Ints) -> Ints:
    return np.flatnonzero(np.bincount(numbers))


class SpeakerBootstrap:
    """Every system is measured on the same draws, so that their replicates pair up."""

    def __init__(self, enrolled: Ints, tested: Ints, is_target: Bools, replicates: int, seed: int = 0) -> None:
        """`enrolled` and `tested` (trials,) number the speaker on each side."""
        self.is_target, self.replicates = is_target, replicates
        rng = np.random.default_rng(seed)
        # Those who are only ever impostors are drawn apart, so that every replicate has as many target speakers.
        targets, everyone = _used(enrolled[is_target]), np.union1d(_used(enrolled), _used(tested))
        self.team_of = np.zeros(everyone[-1] + 1, np.int32)  # (speakers,)
        strata: list[range] = []  # of teams
        for speakers in (targets, np.setdiff1d(everyone, targets)):
            start, size = strata[-1].stop if strata else 0, min(len(speakers), MAX_TEAMS)
            order = speakers if len(speakers) == size else rng.permutation(speakers)
            self.team_of[order] = start + np.arange(len(speakers)) % MAX_TEAMS
            strata.append(range(start, start + size))
        teams, self.target_teams = strata[-1].stop, len(strata[0])

        self.draws = np.ones((teams + 1, replicates))  # how often each team is in each replicate, and a row of ones
        for column in self.draws.T:
            drawn = [stratum.start + rng.integers(len(stratum), size=len(stratum)) for stratum in strata]
            column[:-1] = np.bincount(np.concatenate(drawn), minlength=teams)

        sides = self.team_of[enrolled], self.team_of[tested]
        codes = np.minimum(*sides) * teams + np.maximum(*sides)
        occurs = np.bincount(codes) > 0
        self.pair_index = (occurs.cumsum(dtype=np.int32) - 1)[codes]  # (trials,)
        self.first, self.second = np.divmod(np.flatnonzero(occurs), teams)  # (pairs,)
        self.second[self.first == self.second] = teams

    def _weights(self, block: int) -> Iterator[Floats]:
        """(pairs, replicates), a block of replicates at a time."""
        for start in range(0, self.replicates, block):
            counts = self.draws[:, start : start + block]
            yield counts[self.first] * counts[self.second]

    def _by_pair(self, scores: Floats, stretches: Ints, target: bool, thresholds: Floats) -> tuple[csr_array, Floats]:
        """For one class: trials in each stretch (stretches, pairs), and bits and errors (1 + thresholds, pairs)."""
        chosen, pairs = self.is_target == target, len(self.first)
        own, pair_index = scores[chosen], self.pair_index[chosen]
        counts = csr_array((np.ones(len(own)), (stretches[chosen], pair_index)), shape=(stretches.max() + 1, pairs))
        errors = [np.bincount(pair_index[(own >= each) != target], minlength=pairs) for each in thresholds]
        return counts, np.array([np.bincount(pair_index, bits(-own if target else own), pairs), *errors])

    def measure(self, scores: Floats, points: Points = ()) -> dict[str, Floats]:
        """Each metric in each replicate. One that drew no non-target trial is left out, for every system alike."""
        stretches, named = _stretches(scores, self.is_target), by_suffix(points)
        thresholds = np.array([point.threshold for point in named.values()])
        classes = [self._by_pair(scores, stretches, target, thresholds) for target in (True, False)]
        blocks = []
        for weights in self._weights(max(1, BLOCK // max(classes[0][0].shape))):
            tallies = [np.vstack([losses @ weights, counts @ weights]) for counts, losses in classes]
            totals = [each[1 + len(named) :].sum(axis=0) for each in tallies]
            if not (kept := totals[1] > 0).any():
                continue
            # (replicates, 1 + points + stretches): the mean bits, the error rates and the shares
            targets, nontargets = (
                each.T[kept] / total[kept, None] for each, total in zip(tallies, totals, strict=True)
            )
            block = ranking_metrics(targets[:, 1 + len(named) :], nontargets[:, 1 + len(named) :], points)
            for column, (suffix, point) in enumerate(named.items(), 1):
                block[ACT_DCF + suffix] = point.cost(targets[:, column], nontargets[:, column])
            blocks.append(block | {"cllr": (targets[:, 0] + nontargets[:, 0]) / 2})
        return {metric: np.concatenate([block[metric] for block in blocks]) for metric in blocks[0]}
