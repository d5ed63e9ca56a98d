"""Calibration trials among some speakers' recordings and their copies."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from srekit.adapt.copies import condition_of
from srekit.data.datadir import Utterance
from srekit.data.folder import POOLED
from srekit.io.trials import Trials

FOLDS = 5
SHARED = 1
# The most target trials that are drawn of each sort: both sides as recorded, in the very same condition, one side as
# recorded, and any other.
MOST_TARGETS = (400, 1000, 200, 150)
NONTARGETS_A_TARGET = 6


class Pairs:
    """No trial stays within a speaker's session, or is known to cross genders."""

    def __init__(self, utterances: Sequence[Utterance]) -> None:
        self.utterances = utterances
        genders = np.array([utterance.gender or POOLED for utterance in utterances])
        sessions = np.unique([" ".join(utterance.session_key) for utterance in utterances], return_inverse=True)[1]
        speakers = np.unique([f"{entry.gender} {entry.speaker}" for entry in utterances], return_inverse=True)[1]
        self.folds = speakers % FOLDS  # (utterances,), dealt gender by gender
        self.kinds, variants = np.transpose(list(map(condition_of, utterances)))
        self.is_copy = variants >= 0

        # Each recording is an enrolment. So are one, half and all but one of a speaker's sessions, in each condition.
        self.enrolments = [[row] for row in range(len(utterances))]
        groups = defaultdict(list)
        for row, utterance in enumerate(utterances if self.kinds.any() else ()):
            groups[utterance.speaker, condition_of(utterance)].append(row)
        for rows in groups.values():
            own = sorted(set(sessions[rows]))
            for count in {1, len(own) // 2, len(own) - 1}:
                if len(group := [row for row in rows if sessions[row] in own[:count]]) > 1:
                    self.enrolments.append(group)

        first = np.array([group[:1] for group in self.enrolments])  # (enrolments, 1), to meet each test in a matrix
        models, tests = np.ogrid[: len(first), : len(utterances)]
        is_single = models < len(utterances)
        kept = (genders[first] == genders) | (genders[first] == POOLED) | (genders == POOLED)
        kept &= [(sessions[group, None] != sessions).all(axis=0) for group in self.enrolments]
        kept &= ~is_single | ((models < tests) == ((models + tests) % 2 == 0))  # each is as often enrolled as tested
        whole = kept & is_single & ~(self.is_copy[first] | self.is_copy)
        is_target = speakers[first] == speakers
        alike = self.kinds[first] == self.kinds
        plain = self.kinds[first] * self.kinds == 0
        sorts = np.select([alike & plain, alike & (variants[first] == variants), plain], range(3), 3)

        rng = np.random.default_rng(0)
        drawn = np.zeros_like(kept)
        for (sort, most), chosen in product(enumerate(MOST_TARGETS), [is_single, ~is_single]):
            pool = kept & chosen & (sorts == sort)
            targets = rng.permutation(np.flatnonzero(pool & is_target))[:most]
            others = rng.permutation(np.flatnonzero(pool & ~is_target))[: NONTARGETS_A_TARGET * len(targets)]
            drawn.flat[np.r_[targets, others]] = True

        # All of these are (trials,).
        self.enrolled, self.tested = trials = np.nonzero(whole | drawn)  # rows of `enrolments`, and of `utterances`
        self.speakers = speakers[first[self.enrolled, 0]], speakers[self.tested]
        self.labels = 1 * is_target[trials]
        self.whole = whole[trials]  # each pair of the recordings themselves, once
        self.drawn = drawn[trials]  # a sample with one share of targets in each sort, so that no sort is evidence
        self.genders = genders[self.tested]
        self.sorts = sorts[trials]

        ids = [utterance.id for utterance in utterances]
        names = ["+".join(ids[row] for row in rows) for rows in self.enrolments]
        self.trials = Trials(names, ids, self.enrolled, self.tested, self.labels, np.arange(len(self.labels)))
