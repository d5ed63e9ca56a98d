"""Unsupervised adaptation of a speaker model to the tests that it accepts (Kenny, §3.1 and §5).

A model meets its tests in order, and scores each before taking it in. The paper does not say which score accepts a
test. If it is the adapted model's, one false acceptance invites that impostor's other tests.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.chain import Batch, Chain, Prepared
from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.metrics import SRE06, SRE10, evaluate
from srekit.parts.moments import batches

CANDIDATE_LLRS = (SRE06.threshold, 2 * SRE06.threshold, 3 * SRE06.threshold)  # of the system before it adapts
COSTS = ("min_dcf06", "min_dcf10")
REPLICATES = 200
CACHE_BYTES = 1 << 30  # of prepared tests, which many models meet
ONLY = np.zeros(1, int)  # the row of the one model, or of the one test


@dataclass(frozen=True)
class Agenda:
    """An enrolled model and its trials, in the order that it meets them."""

    model: Floats
    gender: str | None
    tests: Ints  # (trials,) rows of the adapter's tests
    unadapted: Floats  # (trials,) z-normed scores


@dataclass(frozen=True)
class _Version:
    """A model after some updates. It scores its trials from `first` up to the next that it takes in."""

    model: Floats
    agenda: Agenda
    scores: Floats  # (trials, thresholds), which all versions of the model fill in
    first: int
    ends: dict[int, int]  # by threshold, for those that lead to this version

    @property
    def tests(self) -> Ints:
        return self.agenda.tests[self.first : max(self.ends.values())]


class Adapter:
    """Each of its two methods gives, for each agenda, z-normed scores as (trials, thresholds)."""

    def __init__(self, chain: Chain, tests: Batch) -> None:
        self.chain = chain
        self.tests = tests
        self._prepared = lru_cache(CACHE_BYTES // tests.table[tests.keys[0]].nbytes)(self._prepare)

    def _prepare(self, test: int) -> Prepared:
        return self.chain.prepare_tests(self.tests.take([test]))

    def _update(self, model: Floats, test: int) -> Floats:
        return self.chain.update(model, self.tests.table[self.tests.keys[test]])

    def _one_by_one(self, agenda: Agenda, threshold: float) -> Iterator[float]:
        model, prepared = agenda.model, None
        for test in agenda.tests.tolist():
            if prepared is None:
                batch = Batch.of([model], [agenda.gender])
                prepared = self.chain.prepare_models(batch)
                z_norm = self.chain.z_norm(batch)
            score = z_norm(self.chain.score_pairs(prepared, self._prepared(test), ONLY, ONLY)).item()
            yield score
            if score >= threshold:
                model, prepared = self._update(model, test), None

    def accepting_on_adapted(self, agendas: Iterable[Agenda], thresholds: Sequence[float]) -> list[Floats]:
        return [np.transpose([list(self._one_by_one(agenda, each)) for each in thresholds]) for agenda in agendas]

    def _versions(self, agenda: Agenda, thresholds: Sequence[float], scores: Floats) -> Iterator[_Version]:
        """Thresholds share a version for as long as they accept the same tests."""
        stops = agenda.unadapted[:, None] >= thresholds
        stops[-1] = True
        pending = [(agenda.model, 0, list(range(len(thresholds))))]
        while pending:
            model, first, columns = pending.pop()
            ends = {column: first + int(stops[first:, column].argmax()) + 1 for column in columns}
            if first:
                yield _Version(model, agenda, scores, first, ends)
            for end in set(ends.values()) - {len(stops)}:
                followers = [column for column in columns if ends[column] == end]
                pending.append((self._update(model, agenda.tests[end - 1]), end, followers))

    def _score(self, versions: Sequence[_Version]) -> None:
        models = Batch.of([each.model for each in versions], [each.agenda.gender for each in versions])
        sizes = [len(each.tests) for each in versions]
        model_index, test_index = np.repeat(np.arange(len(sizes)), sizes), np.hstack([each.tests for each in versions])
        normalised = self.chain.score(models, self.tests, model_index, test_index)
        for version, own in zip(versions, np.split(normalised, np.cumsum(sizes)[:-1]), strict=True):
            for column, end in version.ends.items():
                version.scores[version.first : end, column] = own[: end - version.first]

    def accepting_on_unadapted(self, agendas: Iterable[Agenda], thresholds: Sequence[float]) -> list[Floats]:
        """What will be accepted is known beforehand, so the versions of the models are scored in batches."""
        results: list[Floats] = []

        def versions() -> Iterator[_Version]:
            for agenda in agendas:
                results.append(np.tile(agenda.unadapted[:, None], len(thresholds)))
                yield from self._versions(agenda, thresholds, results[-1])

        for batch in batches(versions(), self.chain.backend.batch):
            self._score(batch)
        return results


def choose_candidate(
    unadapted: Floats, candidates: Floats, is_target: Bools, speakers: tuple[Ints, Ints], confidence: float
) -> int | None:
    """The row of `candidates` with the lowest minDCF'06, among those that gain over `unadapted` with this confidence.

    A gain must hold at both operating points, in that share of a bootstrap over the trials' `speakers`.
    """
    costs = [evaluate(each[is_target], each[~is_target])[COSTS[0]] for each in candidates]
    ranked = np.argsort(costs, kind="stable").tolist()
    if not confidence:
        return ranked[0]
    if np.count_nonzero(~is_target) < SRE10.beta:  # one false alarm would cost more than missing every target
        return None
    bootstrap = SpeakerBootstrap(*speakers, is_target, REPLICATES)
    before = bootstrap.measure(unadapted)
    for row in ranked:
        after = bootstrap.measure(candidates[row])
        if all(np.mean(after[cost] < before[cost]) >= confidence for cost in COSTS):
            return row
    return None
