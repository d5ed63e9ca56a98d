"""Calibration trials among a user's recordings, scored as trials of strangers would be."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np

from srekit.adapt.chains import ChainAdapter
from srekit.arrays import Floats, Ints
from srekit.chain import Batch, Chain
from srekit.data.datadir import Utterance
from srekit.io.trials import NONTARGET, TARGET

FOLDS = 5  # a chain is adapted once for each pair of them


@dataclass(frozen=True)
class Pairs:
    """Each pair of recordings once, unless they are of one speaker's session or of different genders."""

    utterances: Sequence[Utterance]
    speakers: Ints  # (utterances,) numbered gender by gender
    enrolled: Ints  # (trials,) rows of `utterances`
    tested: Ints

    @classmethod
    def among(cls, utterances: Sequence[Utterance]) -> "Pairs":
        genders = np.array([each.gender or "" for each in utterances])
        sessions = np.unique([" ".join(each.session_key) for each in utterances], return_inverse=True)[1]
        speakers = np.unique([f"{each.gender} {each.speaker}" for each in utterances], return_inverse=True)[1]
        first, second = np.triu_indices(len(utterances), 1)
        kept = (genders[first] == genders[second]) | (genders[first] == "") | (genders[second] == "")
        kept &= sessions[first] != sessions[second]
        first, second = first[kept], second[kept]
        turned = (first + second) % 2 == 1  # so that each recording is as often the enrolment as the test
        return cls(utterances, speakers, np.where(turned, second, first), np.where(turned, first, second))

    @property
    def labels(self) -> Ints:
        return np.where(self.speakers[self.enrolled] == self.speakers[self.tested], TARGET, NONTARGET)

    def held_out_scores(self, adapter: ChainAdapter) -> Floats:
        """(trials,) each from the chain adapted without either speaker; NaN for those of another chain's gender."""
        scores = np.full(len(self.enrolled), np.nan)
        folds, own = self.speakers % FOLDS, np.array([each.id in adapter.arrays for each in self.utterances])
        one, other = folds[self.enrolled], folds[self.tested]
        other = np.where(one == other, (one + 1) % FOLDS, other)  # every trial's chain lacks two folds
        for left_out in combinations(range(FOLDS), 2):
            trials = np.flatnonzero(np.isin(one, left_out) & np.isin(other, left_out) & own[self.enrolled])
            if not len(trials):
                continue
            others = list(compress(self.utterances, own & ~np.isin(folds, left_out)))
            chain = Chain(adapter.system, adapter(others))
            (enrolled, model_index), (tested, test_index) = (
                np.unique(rows[trials], return_inverse=True) for rows in (self.enrolled, self.tested)
            )
            enrolments, tests = (adapter.batch([self.utterances[row] for row in rows]) for rows in (enrolled, tested))
            models = Batch.of([chain.enrol([array]) for array in enrolments.read()], enrolments.genders)
            scores[trials] = chain.score(models, tests, model_index, test_index)
        return scores
