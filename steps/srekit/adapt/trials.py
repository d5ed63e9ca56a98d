"""Calibration trials among some speakers' recordings and their copies, scored as trials of strangers would be."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations, compress, product
from typing import Any

import numpy as np

from srekit.adapt.chains import ChainAdapter
from srekit.arrays import Floats
from srekit.chain import Batch, Chain
from srekit.data.datadir import Utterance
from srekit.data.folder import POOLED

FOLDS = 5  # a chain is adapted once for each pair of them
WHOLE = (0, -1)  # the kind and the variant of a recording that is no copy
SHARED = 1
# The most target trials that are drawn of each sort: both sides as recorded, in the very same condition, in one kind of
# condition, one side as recorded, and any other.
MOST_TARGETS = (400, 1000, 150, 200, 150)
NONTARGETS_A_TARGET = 6


class Pairs:
    """No trial stays within a speaker's session, or is known to cross genders."""

    def __init__(self, utterances: Sequence[Utterance], cells: Mapping[Utterance, tuple[int, int]]) -> None:
        """`cells` has the kind and the variant of each copy."""
        self.utterances = utterances
        genders = np.array([utterance.gender or POOLED for utterance in utterances])
        sessions = np.unique([" ".join(utterance.session_key) for utterance in utterances], return_inverse=True)[1]
        speakers = np.unique([f"{entry.gender} {entry.speaker}" for entry in utterances], return_inverse=True)[1]
        self.folds = speakers % FOLDS  # (utterances,), dealt gender by gender
        self.kinds, variants = np.transpose([cells.get(utterance, WHOLE) for utterance in utterances])

        # Each recording is an enrolment. So are one, half and all but one of a speaker's sessions, in each condition.
        self.enrolments = [[row] for row in range(len(utterances))]
        groups = defaultdict(list)
        for row, utterance in enumerate(utterances if cells else ()):
            groups[utterance.speaker, cells.get(utterance)].append(row)
        for rows in groups.values():
            own = sorted(set(sessions[rows]))
            several = (
                [row for row in rows if sessions[row] in own[:count]] for count in {1, len(own) // 2, len(own) - 1}
            )
            self.enrolments += [group for group in several if len(group) > 1]

        first = np.array([group[:1] for group in self.enrolments])  # (enrolments, 1), to meet each test in a matrix
        models, tests = np.ogrid[: len(first), : len(utterances)]
        is_single = models < len(utterances)
        kept = (genders[first] == genders) | (genders[first] == POOLED) | (genders == POOLED)
        kept &= [(sessions[group, None] != sessions).all(axis=0) for group in self.enrolments]
        kept &= ~is_single | ((models < tests) == ((models + tests) % 2 == 0))  # each is as often enrolled as tested
        whole = kept & is_single & (np.maximum(variants[first], variants) < 0)
        is_target = speakers[first] == speakers
        alike = self.kinds[first] == self.kinds
        plain = self.kinds[first] * self.kinds == 0
        sorts = np.select([alike & plain, alike & (variants[first] == variants), alike, plain], range(4), 4)

        rng = np.random.default_rng(0)
        drawn = np.zeros_like(kept)
        for (sort, most), chosen in product(enumerate(MOST_TARGETS), [is_single, ~is_single]):
            targets, others = (
                rng.permutation(np.flatnonzero(kept & chosen & (sorts == sort) & side))
                for side in (is_target, ~is_target)
            )
            drawn.flat[np.r_[targets[:most], others[: NONTARGETS_A_TARGET * len(targets[:most])]]] = True

        # All of these are (trials,).
        self.enrolled, self.tested = trials = np.nonzero(whole | drawn)  # rows of `enrolments`, and of `utterances`
        self.speakers = speakers[first[self.enrolled, 0]], speakers[self.tested]
        self.labels = 1 * is_target[trials]
        self.whole = whole[trials]  # each pair of the recordings themselves, once
        self.drawn = drawn[trials]  # a sample with one share of targets in each sort, so that no sort is evidence
        self.genders = genders[self.tested]
        self.sorts = sorts[trials]

    def scores(self, adapter: ChainAdapter, chain: Chain | None = None, wanted: Any = True) -> Floats:
        """Return (trials,), with 0 for those that are not wanted or are of another chain's gender."""
        chain = chain or Chain(adapter.system, adapter.parameters)
        scores = np.zeros(len(self.tested))
        own = [utterance in adapter.arrays for utterance in self.utterances]
        if (trials := np.take(own, self.tested) & wanted).any():
            enrolled, model_index = np.unique(self.enrolled[trials], return_inverse=True)
            batch = adapter.batch(self.utterances)
            groups = [batch.take(self.enrolments[row]) for row in enrolled]
            models = Batch.of([chain.enrol(group.read()) for group in groups], [group.genders[0] for group in groups])
            tested, test_index = np.unique(self.tested[trials], return_inverse=True)
            scores[trials] = chain.score(models, batch.take(tested), model_index, test_index)
        return scores

    def held_out_scores(self, adapter: ChainAdapter) -> Floats:
        """Return the same, each from the chain adapted without either speaker."""
        one, other = np.mod(self.speakers, FOLDS)
        other = np.where(one == other, (one + 1) % FOLDS, other)  # every trial's chain lacks two folds
        scores: Any = 0
        for left_out in combinations(range(FOLDS), 2):
            chain = Chain(adapter.system, adapter(compress(self.utterances, ~np.isin(self.folds, left_out))))
            scores += self.scores(adapter, chain, np.isin([one, other], left_out).all(axis=0))
        return scores
