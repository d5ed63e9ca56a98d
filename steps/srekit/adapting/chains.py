"""Adapting one chain: each part in turn, and then the cohorts. No label is needed."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.backends.scorer import Side
from srekit.data.datadir import Utterance, by_speaker
from srekit.io.models import Store
from srekit.scoring.cohort import ADAPTED, MIN_COHORT, Cohort, in_turn
from srekit.scoring.normalisation import T_COHORT, Z_COHORT
from srekit.system import System

TRAINED = "trained."  # before a name in a store: the parameters as they were before any adaptation
COHORT_RECORDINGS = 4  # of one speaker, at most


class ChainAdapter:
    """It starts from the chain as it was trained, so nothing of an earlier adaptation's speakers is left in it."""

    def __init__(self, system: System, store: Store, utterances: Sequence[Utterance], arrays: Sequence[Floats]) -> None:
        """`arrays` are what the chain's extractor makes of the `utterances`."""
        self.system, self.store, self.utterances = system, store, utterances
        self.arrays = dict(zip((each.id for each in utterances), arrays, strict=True))
        self.backend_names = [system.backend_name(each) for each in system.policy.backend_genders]
        names = [*system.transforms, *self.backend_names]
        self.trained = Store({name: cache(store.get(TRAINED + name, store[name])) for name in names})
        self.cohorts = {name: self._trained_cohort(name) for name in system.normalisation.cohorts}

    def _trained_cohort(self, name: str) -> Cohort:
        """Without the user's speakers, who may have been among the training speakers under the same names."""
        cohort = self.store.load(name, Cohort)
        trained = ~cohort.is_adapted
        strangers = trained & ~np.isin(cohort.speakers, [each.speaker for each in self.utterances])
        return cohort.take(strangers if strangers.sum() >= MIN_COHORT else trained)

    def side(self, utterances: Sequence[Utterance]) -> Side:
        return Side(self.arrays, [each.id for each in utterances], [each.gender for each in utterances])

    def _adapt_parts(self, utterances: Sequence[Utterance]) -> Store:
        store, scorer, side = Store(self.trained), self.system.load_scorer(self.trained), self.side(utterances)
        if not utterances:
            return store
        shares = scorer.policy.assign(len(side), scorer.prepare_tests(side).log_odds)
        recordings, speakers = np.array(side.read()), [each.speaker for each in utterances]
        for (name, kind), trained in zip(self.system.transforms.items(), scorer.transforms, strict=True):
            transform = kind.adapt(trained, recordings, speakers)
            store |= Store.holding(**{name: transform})
            recordings = transform(recordings)
        for name, backend, rows in zip(self.backend_names, scorer.backends, shares, strict=True):
            if len(rows):
                store |= Store.holding(**{name: backend.adapt(list(recordings[rows]), [speakers[row] for row in rows])})
        return store

    def _carry(self, recordings: Floats, parts: Store) -> Floats:
        """The chain's first part is the one that sees recordings as a cohort holds them."""
        kinds: dict[str, Any] = {**self.system.transforms, self.backend_names[0]: self.system.backend}
        name, kind = next(iter(kinds.items()))
        return kind.carry(recordings, self.store.load(name, kind.Parameters), parts.load(name, kind.Parameters))

    def _adapt_cohort(self, name: str, utterances: Sequence[Utterance], parts: Store) -> Cohort:
        """The trained cohort, moved with the chain, and the user's recordings beside it."""
        cohort, rng = self.cohorts[name], random.Random(0)
        if name == Z_COHORT:
            cohort = replace(cohort, arrays=self._carry(cohort.arrays, parts))
        groups = [rng.sample(group, len(group))[:COHORT_RECORDINGS] for group in by_speaker(utterances).values()]
        drawn = in_turn(rng.sample(groups, len(groups)))[: self.system.normalisation.cohort_size]
        if not drawn:
            return cohort
        arrays = self.side(drawn).read()
        if name == T_COHORT:
            scorer = self.system.load_scorer(parts)
            arrays = [scorer.enrol([each]) for each in arrays]
        return cohort.joined(Cohort.of([replace(each, speaker=ADAPTED + each.speaker) for each in drawn], arrays))

    def __call__(self, utterances: Sequence[Utterance]) -> Store:
        """The chain's store, adapted to these of the utterances."""
        parts = self._adapt_parts(utterances)
        cohorts = Store.holding(**{name: self._adapt_cohort(name, utterances, parts) for name in self.cohorts})
        return Store(self.store | parts | cohorts | {TRAINED + name: read for name, read in self.trained.items()})
