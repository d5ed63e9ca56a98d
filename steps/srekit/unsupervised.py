"""Unsupervised adaptation of a speaker model to the tests that it accepts (Kenny, §3.1 and §5).

A model meets its tests in order, and scores each before taking it in. The paper does not say which score accepts a
test. If it is the adapted model's, one false acceptance invites that impostor's other tests.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.chain import Batch, Chain
from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.metrics import SRE06, SRE10, evaluate
from srekit.parts.moments import batches

CANDIDATE_LLRS = SRE06.threshold * np.arange(1, 4)  # of the system before it adapts
COSTS = ("min_dcf06", "min_dcf10")
REPLICATES = 200


class Agenda(NamedTuple):
    """An enrolled model and its trials, in the order that it meets them."""

    model: Floats
    gender: str | None
    tests: Ints  # (trials,) their rows
    unadapted: Floats  # (trials,) z-normed scores


class _Version(NamedTuple):
    """A model after some updates, and the trials that it is likely to meet before the next."""

    model: Floats
    gender: str | None
    tests: Ints
    scores: Floats  # (those trials, thresholds), which it fills in; a later version may write over some
    columns: Ints  # the thresholds that lead to it


def _versions(chain: Chain, tests: Batch, thresholds: Floats, agenda: Agenda, scores: Floats) -> Iterator[_Version]:
    """Thresholds share a version for as long as they accept the same tests."""
    deciding = scores if chain.system.accept_on == "adapted" else scores.copy()
    pending: list[Any] = [(agenda.model, 0, np.arange(len(thresholds)))]
    while pending:
        model, first, columns = pending.pop()
        likely_stops = np.append(agenda.unadapted[first:-1] >= thresholds[columns].max(), True)
        ahead = slice(first, first + likely_stops.argmax() + 1)
        if model is not agenda.model:
            yield _Version(model, agenda.gender, agenda.tests[ahead], scores[ahead], columns)
        stops = deciding[ahead, columns] >= thresholds[columns]
        ends = np.where(stops.any(axis=0), first + stops.argmax(axis=0) + 1, 0)  # 0 is for no test accepted
        for end in set(ends.tolist()):
            if (start := end or ahead.stop) < len(scores):
                successor = chain.update(model, *tests.take([agenda.tests[end - 1]]).read()) if end else model
                pending.append((successor, start, columns[ends == end]))


def adapt(chain: Chain, tests: Batch, agendas: Sequence[Agenda], thresholds: Floats) -> list[Floats]:
    """Return the z-normed scores, (trials, thresholds), of as many agendas as make a batch.

    If the enrolled model accepts the tests, all its versions are known beforehand. If not, each must be scored before
    the next is known, so the models advance in step.
    """
    results = [np.tile(agenda.unadapted[:, None], len(thresholds)) for agenda in agendas]
    series = map(partial(_versions, chain, tests, thresholds), agendas, results)
    in_step = chain.system.accept_on == "adapted"
    for batch in itertools.zip_longest(*series) if in_step else batches(itertools.chain(*series), chain.backend.batch):
        versions = list(filter(None, batch))
        models, genders, rows, *_ = zip(*versions, strict=True)
        sizes = list(map(len, rows))
        scores = chain.score(Batch.of(models, genders), tests, np.repeat(range(len(rows)), sizes), np.hstack(rows))
        for version, own in zip(versions, np.split(scores, np.cumsum(sizes)[:-1]), strict=True):
            version.scores[:, version.columns] = own[:, None]
    return results


def choose_candidate(
    unadapted: Floats, candidates: Floats, is_target: Bools, speakers: tuple[Ints, Ints], confidence: float
) -> int | None:
    """The row of `candidates` with the lowest minDCF'06, among those that gain over `unadapted` with this confidence.

    A gain must hold at both operating points, in that share of a bootstrap over the trials' `speakers`.
    """
    costs = [evaluate(scores[is_target], scores[~is_target])[COSTS[0]] for scores in candidates]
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
