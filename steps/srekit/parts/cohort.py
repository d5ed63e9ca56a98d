"""Cohorts of impostors: z-norm recordings and t-norm speakers (Kenny, §4)."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from srekit.arrays import Bools, Floats
from srekit.data.datadir import ADAPTED, AUGMENTED, Utterance, by_speaker

MIN_COHORT, MIN_COHORT_SPEAKERS = 10, 3

Item = TypeVar("Item")


@dataclass(frozen=True)
class Cohort:
    arrays: Floats  # (K, ...): speaker models, or what the extractor gives for each recording
    utterances: NDArray[Any]  # (K,)
    speakers: NDArray[Any]
    genders: NDArray[Any]

    @classmethod
    def of(cls, utterances: Sequence[Utterance], arrays: Sequence[Floats]) -> "Cohort":
        labels = np.array([(each.id, each.speaker, each.gender or "") for each in utterances])
        return cls(np.array(arrays), *labels.T)

    @property
    def is_adapted(self) -> Bools:
        return np.char.startswith(self.speakers, ADAPTED)

    def strangers(self, scores: Floats) -> Bools | bool:
        """Which of the (rows, K) scores are taken for impostors'.

        A user may well go on to compare the people whom they adapted to, and nothing says who a row is. So each row
        leaves out the one of them whom it is most like. Calibration trials are scored by the same rule.
        """
        names = np.unique(self.speakers[self.is_adapted])
        if not len(names):
            return True
        belongs = names[:, None] == self.speakers  # (names, K)
        return ~belongs[(scores @ belongs.T / belongs.sum(axis=1)).argmax(axis=1)]

    def take(self, chosen: Bools) -> "Cohort":
        return Cohort(*(column[chosen] for column in vars(self).values()))

    def joined(self, other: "Cohort") -> "Cohort":
        return Cohort(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


def in_turn(groups: Sequence[Sequence[Item]]) -> list[Item]:
    """The first of each group, then the second of each, and so on."""
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]


def draw_cohort(
    candidates: Sequence[Utterance], size: int, lead_corpus: str, lead_share: float, rng: random.Random
) -> list[Utterance]:
    """`lead_share` of the cohort from the lead corpus, if there is one, and the rest evenly from the others.

    Within a corpus, no speaker is drawn twice before all have been drawn once. One corpus makes up what another lacks.
    """
    queues = {}
    for corpus in sorted({each.corpus or "" for each in candidates} - {AUGMENTED}):
        speakers = list(by_speaker(each for each in candidates if (each.corpus or "") == corpus).values())
        queues[corpus] = in_turn([rng.sample(group, len(group)) for group in rng.sample(speakers, len(speakers))])
    lead, quota = queues.pop(lead_corpus, []), round(lead_share * size)
    drawn = [*lead[:quota], *in_turn(list(queues.values())), *lead[quota:]][:size]
    return sorted(drawn, key=lambda each: each.id)
