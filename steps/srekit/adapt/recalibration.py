"""Calibrating on some speakers' recordings and their simulated copies, for stage 10 and for adaptation alike.

A user's ten speakers support only a new scale and offset: a fusion keeps its members' proportions, and both genders
share the two numbers. The weights for the conditions come from the copies.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from srekit.adapt.trials import FOLDS, Pairs
from srekit.arrays import Bools, Floats
from srekit.data.datadir import Utterance
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import POOLED
from srekit.errors import NotRun, SrekitError
from srekit.maths.metrics import evaluate
from srekit.parts.calibration import Calibration, fit_bounds, fit_weights
from srekit.parts.conditions import Conditions, condition_terms, fit_corrections
from srekit.parts.cross_validation import speaker_folds
from srekit.parts.domain import Domain
from srekit.parts.recording import Quality

MIN_SPEAKERS, MIN_TARGETS = 8, 30  # the speakers who have two sessions, and the trials across them
OR_RAW = "or adapt with --no-labels, which gives raw scores"


class ScoredPairs(Pairs):
    """The trials among some recordings, with the conditions of both sides. `columns` are (trials, members) scores."""

    def __init__(self, measured: Mapping[Utterance, Quality]) -> None:
        super().__init__(list(measured))
        qualities = list(measured.values())
        # Each recording is judged by a fit that did not see its speaker, and the last fit sees all.
        fits = [Conditions.fit(qualities, self.kinds, self.folds != fold) for fold in range(FOLDS + 1)]
        self.conditions = fits[-1]
        self.domain = Domain.fit(
            list(zip(qualities)), self.speakers[1].max() + 1, self.genders, self.kinds + self.is_copy
        )
        sides = []
        for rows in self.enrolments:  # which begin with each test alone
            judge = Calibration({}, None, conditions=fits[self.folds[rows[0]]])
            sides.append(judge.side([qualities[row] for row in rows]))
        self.sides = np.take(sides, [self.enrolled, self.tested], axis=0)  # (2, trials, kinds)
        self.validated = np.zeros(len(self.labels))  # ratios from fits that saw neither speaker, once recalibrated

    def llrs(self, calibration: Calibration, columns: Floats) -> Floats:
        """Return (trials,), not bounded."""
        llrs = np.zeros(len(columns))
        for gender in filter(calibration.serves, set(self.genders)):
            own = self.genders == gender
            llrs[own] = calibration(gender, columns[own], *self.sides[:, own])
        return llrs

    def corrected(self, calibration: Calibration, columns: Floats, fitted: Bools | bool = True) -> Calibration:
        """Return the calibration with the corrections for the conditions that suit the `fitted` trials."""
        if not self.conditions:
            return calibration
        rows = self.drawn & fitted
        calibration = replace(calibration, conditions=self.conditions)
        llrs = self.llrs(calibration, columns)[rows]
        terms = condition_terms(llrs, calibration.seconds, *self.sides[:, rows])
        return replace(calibration, corrections=fit_corrections(terms, self.labels[rows] > 0, llrs))

    def figures(self) -> dict[str, float]:
        """Return the metrics of the recordings themselves, and the counts of their trials."""
        targets = self.validated[self.whole & (self.labels == 1)]
        nontargets = self.validated[self.whole & (self.labels == 0)]
        return evaluate(targets, nontargets) | {"targets": len(targets), "nontargets": len(nontargets)}


def require_trials(utterances: Sequence[Utterance]) -> None:
    if (speakers := len(recurring_speakers(utterances))) < MIN_SPEAKERS:
        raise SrekitError(
            f"only {speakers} speaker(s) have speech from two or more sessions, and calibration needs {MIN_SPEAKERS}; "
            f"add speakers or sessions, {OR_RAW}"
        )
    if (targets := Pairs(utterances).labels.sum()) < MIN_TARGETS:
        raise SrekitError(
            f"only {targets} same-speaker pairs cross sessions, and calibration needs {MIN_TARGETS}; "
            f"add recordings, {OR_RAW}"
        )


def recalibrate(start: Sequence[float], genders: Sequence[str], scored: ScoredPairs, columns: Floats) -> Calibration:
    """Return it for these `genders`, or POOLED, once it has been validated."""
    seconds = np.quantile(scored.sides[:, scored.whole, 0], [0, 1], axis=1).tolist()
    joined = scored.llrs(Calibration({POOLED: start}, None), columns)[:, None]

    def fit(fitted: Bools | bool) -> Calibration:
        trials = joined[scored.whole & fitted], scored.labels[scored.whole & fitted]
        scale, offset = line = fit_weights(*trials)
        weights = np.multiply(start, scale).tolist()
        weights[-1] += offset
        bounds = dict.fromkeys(genders, fit_bounds(line, *trials))
        return scored.corrected(Calibration(dict.fromkeys(genders, weights), None, bounds, seconds), columns, fitted)

    try:
        for fitted, judged in speaker_folds(*scored.speakers, scored.labels):
            calibration = fit(fitted)
            scored.validated[judged] = calibration.bounded(genders[0], scored.llrs(calibration, columns)[judged])
        if (cllr := scored.figures()["cllr"]) >= 1:
            raise NotRun(f"the cross-validated Cllr is {cllr:.2f}, no better than giving no ratio")
        return fit(True)
    except NotRun as reason:
        raise SrekitError(f"cannot calibrate: {reason}; check the speaker labels, {OR_RAW}") from None
