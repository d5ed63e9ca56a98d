"""Calibrating on some speakers' recordings and their simulated copies, for stage 10 and for adaptation alike.

A user's ten speakers support only a new scale and offset: a fusion keeps its members' proportions, and both genders
share the two numbers. The weights for the conditions come from the copies.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from srekit.adapt.speakers import MAX_COPIED, Speakers, raw_scorer, spread
from srekit.adapt.trials import FOLDS, Pairs
from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import POOLED
from srekit.errors import NotRun, SrekitError
from srekit.io.models import ParameterSet
from srekit.maths.calibration import fit_logistic
from srekit.maths.metrics import evaluate
from srekit.model import ChainKey
from srekit.parts.calibration import Calibration, fit_bounds, fit_weights
from srekit.parts.conditions import Conditions, descriptor
from srekit.parts.cross_validation import speaker_folds
from srekit.parts.domain import Domain

PENALTY = 1e-4  # on the squared weights of the conditions' terms
MIN_SPEAKERS, MIN_TARGETS = 8, 30  # the speakers who have two sessions, and the trials across them
OR_RAW = "or adapt with --no-labels, which gives raw scores"


class ScoredPairs(Pairs):
    """The trials among some speakers, with each member's scores and the conditions of both sides."""

    def __init__(self, speakers: Speakers, adapting: bool) -> None:
        """The chains have seen none of the speakers. If they are `adapting`, that is to the others."""
        super().__init__(list(speakers.extracted), speakers.cells)
        adapters = speakers.adapters()
        columns = speakers.scorer.map(self.held_out_scores if adapting else self.scores, adapters.values())
        belongs = [[key.member == member for member in speakers.scorer.model.members] for key in adapters]
        self.columns = np.transpose(columns) @ belongs  # (trials, members)

        qualities = [own.quality for own in speakers.extracted.values()]
        fitted: Any = [None] * (FOLDS + 1)
        if speakers.cells:  # each recording is judged by a fit that did not see its speaker, and the last fit sees all
            descriptors = np.array(list(map(descriptor, qualities)))
            others = (self.folds != fold for fold in range(FOLDS + 1))
            fitted = [Conditions.fit(descriptors[rows], self.kinds[rows]) for rows in others]
        self.conditions = fitted[-1]
        self.domain = Domain.fit(list(zip(qualities)), self.speakers[1].max() + 1, self.genders, self.kinds)
        if all(adapter.system.input == "network" for adapter in adapters.values()):  # it hears speech over music
            self.domain = replace(self.domain, ranges={**self.domain.ranges, "tones": ()})
        judges = (Calibration({}, None, {}, fitted[fold]) for fold in self.folds)
        sides = np.array(list(map(Calibration.side, judges, zip(qualities))))
        enrolments = np.array([sides[rows].sum(axis=0) for rows in self.enrolments])
        self.sides = np.array([enrolments[self.enrolled], sides[self.tested]])  # (2, trials, kinds)
        self.validated = np.zeros(len(self.labels))  # ratios from fits that saw neither speaker, once recalibrated

    def llrs(self, calibration: Calibration) -> Floats:
        """Return (trials,), not bounded."""
        llrs = np.zeros(len(self.genders))
        for gender in filter(calibration.serves, set(self.genders)):
            own = self.genders == gender
            llrs[own] = calibration(gender, self.columns[own], *self.sides[:, own])
        return llrs

    def corrected(self, calibration: Calibration, seconds: Any, fitted: Any = True) -> Calibration:
        """Return the calibration with the weights for the conditions that suit these of the trials.

        It keeps its say over the durations that it was fitted on: the `seconds` of its enrolments, and of its tests.
        """
        if not self.conditions:
            return calibration
        conditions = replace(self.conditions, usual=[list(map(min, seconds)), list(map(max, seconds))])
        rows = self.drawn & fitted
        llrs = self.llrs(replace(calibration, conditions=conditions))[rows]
        terms = conditions.terms(llrs, *self.sides[:, rows])
        terms *= np.mean(np.abs(terms) > 0.3, axis=0) > 0.005  # a weight that rests on a few trials would be wild
        weights = fit_logistic(terms, self.labels[rows] > 0, llrs, PENALTY)
        return replace(calibration, conditions=replace(conditions, weights=weights.tolist()))

    def figures(self) -> dict[str, float]:
        """Return the metrics of the recordings themselves, and the counts of their trials."""
        targets, nontargets = (self.validated[self.whole & (self.labels == label)] for label in (1, 0))
        return evaluate(targets, nontargets) | {"targets": len(targets), "nontargets": len(nontargets)}


def score_copies(job: Any, members: Any, chains: Any) -> ScoredPairs | None:
    """The job's items are recordings of held-out speakers. A chain is the three words of its key, and its folders."""
    parameters = {ChainKey(*words[:3]): ParameterSet.of_folders(*words[3:]) for words in chains}
    copied = spread(recurring_speakers(job.items), MAX_COPIED)
    return ScoredPairs(Speakers(raw_scorer(members, parameters), copied, True), False) if copied else None


def require_trials(utterances: Sequence[Utterance]) -> None:
    if (speakers := len(recurring_speakers(utterances))) < MIN_SPEAKERS:
        raise SrekitError(
            f"only {speakers} speaker(s) have speech from two or more sessions, and calibration needs {MIN_SPEAKERS}; "
            f"add speakers or sessions, {OR_RAW}"
        )
    if (targets := Pairs(utterances, {}).labels.sum()) < MIN_TARGETS:
        raise SrekitError(
            f"only {targets} same-speaker pairs cross sessions, and calibration needs {MIN_TARGETS}; "
            f"add recordings, {OR_RAW}"
        )


def recalibrate(start: Sequence[float], genders: Sequence[str], scored: ScoredPairs) -> Calibration:
    """Return it for these `genders`, or POOLED, once it has been validated."""
    seconds = scored.sides[:, scored.whole, 0].tolist()
    joined = scored.llrs(Calibration({POOLED: start}, None))[:, None]

    def fit(fitted: Any) -> Calibration:
        trials = joined[scored.whole & fitted], scored.labels[scored.whole & fitted]
        scale, offset = line = fit_weights(*trials)
        weights = np.multiply(start, scale).tolist()
        weights[-1] += offset
        bounds = dict.fromkeys(genders, fit_bounds(line, *trials))
        return scored.corrected(Calibration(dict.fromkeys(genders, weights), None, bounds), seconds, fitted)

    try:
        for fitted, judged in speaker_folds(*scored.speakers, scored.labels):
            calibration = fit(fitted)
            scored.validated[judged] = calibration.bounded(genders[0], scored.llrs(calibration)[judged])
        if (cllr := scored.figures()["cllr"]) >= 1:
            raise NotRun(f"the cross-validated Cllr is {cllr:.2f}, no better than giving no ratio")
        return fit(True)
    except NotRun as reason:
        raise SrekitError(f"cannot calibrate: {reason}; check the speaker labels, {OR_RAW}") from None
