"""Adapting one chain: each part in turn, and then the cohorts. No label is needed."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, compress

import numpy as np

from srekit.adapt.copies import across_copies
from srekit.adapt.trials import FOLDS, Pairs
from srekit.arrays import Floats
from srekit.chain import ACROSS_COPIES, Batch, Chain
from srekit.data.datadir import ADAPTED, AUGMENTED, Utterance, by_speaker
from srekit.io.models import ParameterSet
from srekit.parts.cohort import MIN_COHORT, Cohort, in_turn
from srekit.parts.norm import T_COHORT, Z_COHORT
from srekit.system import System

TRAINED = "trained."  # before a name among a chain's: the parameters as they were before any adaptation
COHORT_RECORDINGS = 4  # of one speaker, at most


class ChainAdapter:
    """It starts from the chain as it was trained, so nothing of an earlier adaptation's speakers is left in it."""

    def __init__(
        self, system: System, parameters: ParameterSet, arrays: dict[Utterance, Floats], is_alone: bool
    ) -> None:
        """`arrays` are what the chain's extractor makes of its utterances, some of which may be simulated copies."""
        self.system = system
        self.parameters = ParameterSet(parameters)
        self.parameters.pop(ACROSS_COPIES, None)
        self.arrays = arrays
        # Only cosine scoring stays right when the space is stretched, and a fusion's weights would not.
        self.normalises_sources = is_alone and system.scoring == "cosine" and not system.cohorts
        self.backend_names = list(system.backend_names.values())
        names = [*system.transforms, *self.backend_names]
        self.trained = ParameterSet({name: cache(parameters.get(TRAINED + name, parameters[name])) for name in names})
        self.cohorts = {name: self._trained_cohort(name) for name in system.cohorts}

    def _trained_cohort(self, name: str) -> Cohort:
        """Without the user's speakers, who may have been among the training speakers under the same names."""
        cohort = self.parameters.load(name, Cohort)
        trained = ~cohort.is_adapted
        strangers = trained & ~np.isin(cohort.speakers, [utterance.speaker for utterance in self.arrays])
        return cohort.take(strangers if strangers.sum() >= MIN_COHORT else trained)

    def batch(self, utterances: Sequence[Utterance]) -> Batch:
        return Batch(self.arrays, utterances, [utterance.gender for utterance in utterances])

    def _adapt_parts(self, utterances: Sequence[Utterance]) -> ParameterSet:
        adapted = {}
        if not utterances:
            return self.trained
        chain = Chain(self.system, self.trained)
        batch = self.batch(utterances)
        shares = chain.policy.assign(len(batch), chain.prepare_tests(batch).log_odds)
        recordings = np.array(batch.read())
        speakers = [utterance.speaker for utterance in utterances]
        for (name, kind), trained in zip(self.system.transforms.items(), chain.transforms, strict=True):
            adapted[name] = kind.adapt(trained, recordings, speakers)
            recordings = adapted[name](recordings)
        for name, backend, rows in zip(self.backend_names, chain.backends, shares, strict=True):
            if len(rows):
                adapted[name] = backend.adapt(list(recordings[rows]), [speakers[row] for row in rows])
        return ParameterSet(self.trained | ParameterSet.holding(**adapted))

    def _adapt_cohort(self, name: str, utterances: Sequence[Utterance], parts: ParameterSet) -> Cohort:
        """The trained cohort, moved with the chain, and the user's recordings beside it."""
        cohort = self.cohorts[name]
        rng = random.Random(0)
        if name == Z_COHORT:
            # The chain's first part is the one that sees recordings as a cohort holds them.
            first, kind = next(iter(self.system.transforms.items()), (self.backend_names[0], self.system.backend))
            old, new = (parameters.load(first, kind.Parameters) for parameters in (self.parameters, parts))
            cohort = replace(cohort, arrays=kind.shift(cohort.arrays, old, new))
        groups = [rng.sample(group, len(group))[:COHORT_RECORDINGS] for group in by_speaker(utterances).values()]
        drawn = in_turn(rng.sample(groups, len(groups)))[: self.system.cohort_size]
        if not drawn:
            return cohort
        arrays = self.batch(drawn).read()
        if name == T_COHORT:
            arrays = list(map(Chain(self.system, parts).enrol, zip(arrays)))
        return cohort.joined(Cohort.of([replace(entry, speaker=ADAPTED + entry.speaker) for entry in drawn], arrays))

    def __call__(self, given: Iterable[Utterance]) -> ParameterSet:
        """Return the chain's parameters, adapted to those of the given utterances that are its own."""
        utterances = [utterance for utterance in given if utterance in self.arrays]
        originals = [utterance for utterance in utterances if utterance.corpus != AUGMENTED]
        parts = self._adapt_parts(originals)
        if self.normalises_sources and len(originals) < len(utterances):
            vectors = Chain(self.system, parts).transform(self.batch(utterances).read())
            parts |= ParameterSet.holding(**{ACROSS_COPIES: across_copies(vectors, utterances)})
        cohorts = ParameterSet.holding(**{name: self._adapt_cohort(name, originals, parts) for name in self.cohorts})
        return ParameterSet(
            self.parameters | parts | cohorts | {TRAINED + name: read for name, read in self.trained.items()}
        )

    def held_out_scores(self, pairs: Pairs) -> Floats:
        """Return (trials,), each from the chain adapted without either speaker. Another gender's trials have 0."""
        one, other = np.mod(pairs.speakers, FOLDS)
        other = np.where(one == other, (one + 1) % FOLDS, other)  # every trial's chain lacks two folds
        own = np.take([utterance in self.arrays for utterance in pairs.utterances], pairs.tested)
        batch = self.batch(pairs.utterances)
        scores = np.zeros(len(own))
        for left_out in combinations(range(FOLDS), 2):
            if (trials := own & np.isin([one, other], left_out).all(axis=0)).any():
                chain = Chain(self.system, self(compress(pairs.utterances, ~np.isin(pairs.folds, left_out))))
                enrolled, model_index = np.unique(pairs.enrolled[trials], return_inverse=True)
                groups = [batch.take(pairs.enrolments[row]) for row in enrolled]
                models = Batch.of(
                    [chain.enrol(group.read()) for group in groups], [group.genders[0] for group in groups]
                )
                tested, test_index = np.unique(pairs.tested[trials], return_inverse=True)
                scores[trials] = chain.score(models, batch.take(tested), model_index, test_index)
        return scores
