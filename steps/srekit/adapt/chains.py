"""Adapting one chain: each part in turn, and then the cohorts. No label is needed."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.chain import Batch, Chain
from srekit.data.datadir import Utterance, by_speaker
from srekit.io.models import ParameterSet
from srekit.parts.cohort import ADAPTED, MIN_COHORT, Cohort, in_turn
from srekit.parts.norm import T_COHORT, Z_COHORT
from srekit.system import System

TRAINED = "trained."  # before a name among a chain's: the parameters as they were before any adaptation
COHORT_RECORDINGS = 4  # of one speaker, at most


class ChainAdapter:
    """It starts from the chain as it was trained, so nothing of an earlier adaptation's speakers is left in it."""

    def __init__(
        self, system: System, parameters: ParameterSet, utterances: Sequence[Utterance], arrays: Sequence[Floats]
    ) -> None:
        """`arrays` are what the chain's extractor makes of the `utterances`."""
        self.system = system
        self.parameters = parameters
        self.utterances = utterances
        self.arrays = dict(zip((each.id for each in utterances), arrays, strict=True))
        self.backend_names = list(system.backend_names.values())
        names = [*system.transforms, *self.backend_names]
        self.trained = ParameterSet({name: cache(parameters.get(TRAINED + name, parameters[name])) for name in names})
        self.cohorts = {name: self._trained_cohort(name) for name in system.cohorts}

    def _trained_cohort(self, name: str) -> Cohort:
        """Without the user's speakers, who may have been among the training speakers under the same names."""
        cohort = self.parameters.load(name, Cohort)
        trained = ~cohort.is_adapted
        strangers = trained & ~np.isin(cohort.speakers, [each.speaker for each in self.utterances])
        return cohort.take(strangers if strangers.sum() >= MIN_COHORT else trained)

    def batch(self, utterances: Sequence[Utterance]) -> Batch:
        return Batch(self.arrays, [each.id for each in utterances], [each.gender for each in utterances])

    def _adapt_parts(self, utterances: Sequence[Utterance]) -> ParameterSet:
        parameters = ParameterSet(self.trained)
        if not utterances:
            return parameters
        chain = Chain(self.system, self.trained)
        batch = self.batch(utterances)
        shares = chain.policy.assign(len(batch), chain.prepare_tests(batch).log_odds)
        recordings = np.array(batch.read())
        speakers = [utterance.speaker for utterance in utterances]
        for (name, kind), trained in zip(self.system.transforms.items(), chain.transforms, strict=True):
            transform = kind.adapt(trained, recordings, speakers)
            parameters |= ParameterSet.holding(**{name: transform})
            recordings = transform(recordings)
        for name, backend, rows in zip(self.backend_names, chain.backends, shares, strict=True):
            if len(rows):
                parameters |= ParameterSet.holding(
                    **{name: backend.adapt(list(recordings[rows]), [speakers[row] for row in rows])}
                )
        return parameters

    def _shift(self, recordings: Floats, parts: ParameterSet) -> Floats:
        """The chain's first part is the one that sees recordings as a cohort holds them."""
        kinds: dict[str, Any] = {**self.system.transforms, self.backend_names[0]: self.system.backend}
        name, kind = next(iter(kinds.items()))
        return kind.shift(recordings, self.parameters.load(name, kind.Parameters), parts.load(name, kind.Parameters))

    def _adapt_cohort(self, name: str, utterances: Sequence[Utterance], parts: ParameterSet) -> Cohort:
        """The trained cohort, moved with the chain, and the user's recordings beside it."""
        cohort = self.cohorts[name]
        rng = random.Random(0)
        if name == Z_COHORT:
            cohort = replace(cohort, arrays=self._shift(cohort.arrays, parts))
        groups = [rng.sample(group, len(group))[:COHORT_RECORDINGS] for group in by_speaker(utterances).values()]
        drawn = in_turn(rng.sample(groups, len(groups)))[: self.system.cohort_size]
        if not drawn:
            return cohort
        arrays = self.batch(drawn).read()
        if name == T_COHORT:
            chain = Chain(self.system, parts)
            arrays = [chain.enrol([each]) for each in arrays]
        return cohort.joined(Cohort.of([replace(each, speaker=ADAPTED + each.speaker) for each in drawn], arrays))

    def __call__(self, utterances: Sequence[Utterance]) -> ParameterSet:
        """Return the chain's parameters, adapted to these of the utterances."""
        parts = self._adapt_parts(utterances)
        cohorts = ParameterSet.holding(**{name: self._adapt_cohort(name, utterances, parts) for name in self.cohorts})
        return ParameterSet(
            self.parameters | parts | cohorts | {TRAINED + name: read for name, read in self.trained.items()}
        )
