"""A new scale and offset for a model's scores, from a user's speakers.

Ten speakers cannot support more: a fusion keeps its members' proportions, and both genders share the two numbers.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from srekit.adapting.trials import Pairs
from srekit.arrays import Floats
from srekit.data.datadir import Utterance, by_occasion
from srekit.data.folder import POOLED
from srekit.errors import NotRun, SrekitError
from srekit.io.trials import TARGET
from srekit.maths.metrics import evaluate
from srekit.scoring.calibration import Calibration, fit_bounds, fit_weights
from srekit.scoring.cross_validation import cross_validate

MIN_SPEAKERS, MIN_TARGETS = 8, 30  # the speakers who have two sessions, and the trials across them
OR_RAW = "or adapt with --no-labels, which gives raw scores"


@dataclass(frozen=True)
class Validation:
    """Of ratios from chains and weights that saw neither speaker of a trial."""

    targets: int
    nontargets: int
    metrics: dict[str, float]


def require_trials(utterances: Sequence[Utterance]) -> None:
    sessions = Counter(each[0].speaker for each in by_occasion(utterances))
    if (speakers := sum(count > 1 for count in sessions.values())) < MIN_SPEAKERS:
        raise SrekitError(
            f"only {speakers} speaker(s) have speech from two or more sessions, and calibration needs {MIN_SPEAKERS}; "
            f"add speakers or sessions, {OR_RAW}"
        )
    if (targets := (Pairs.among(utterances).labels == TARGET).sum()) < MIN_TARGETS:
        raise SrekitError(
            f"only {targets} same-speaker pairs cross sessions, and calibration needs {MIN_TARGETS}; "
            f"add recordings, {OR_RAW}"
        )


def starting_weights(old: Calibration, genders: Sequence[str]) -> dict[str, Floats]:
    """For each gender, or POOLED: the old weights, or where it had none the mean of the others'."""
    usual = np.mean(list(old.weights.values()), axis=0) if old.weights else np.array([1.0, 0.0])
    return {gender: np.array(old.weights.get(gender, usual)) for gender in genders}


def recalibrate(
    start: Mapping[str, Floats], pairs: Pairs, scores: Floats, seconds: Floats
) -> tuple[Calibration, Validation]:
    """`scores` are (trials, chains), and `seconds` the speech in each of the pairs' utterances."""
    joined, labels = np.empty((len(scores), 1)), pairs.labels
    genders = np.array([POOLED if POOLED in start else each.gender for each in pairs.utterances])[pairs.enrolled]
    join = Calibration({gender: weights.tolist() for gender, weights in start.items()}, None)
    for gender in start:
        own = genders == gender
        joined[own, 0] = join(gender, scores[own], seconds[pairs.enrolled[own]], seconds[pairs.tested[own]])
    try:
        llrs = cross_validate(joined, labels, pairs.speakers[pairs.enrolled], pairs.speakers[pairs.tested])
        scale, offset = line = fit_weights(joined, labels)
    except NotRun as reason:
        raise SrekitError(f"cannot calibrate: {reason}; check the speaker labels, {OR_RAW}") from None
    targets, nontargets = llrs[labels == TARGET], llrs[labels != TARGET]
    validation = Validation(len(targets), len(nontargets), evaluate(targets, nontargets))
    if (cllr := validation.metrics["cllr"]) >= 1:
        raise SrekitError(
            f"cannot calibrate: the cross-validated Cllr is {cllr:.2f}, no better than giving no ratio; "
            f"check the speaker labels, {OR_RAW}"
        )
    weights = {gender: [*(scale * own[:-1]).tolist(), float(scale * own[-1] + offset)] for gender, own in start.items()}
    return Calibration(weights, None, dict.fromkeys(start, fit_bounds(line, joined, labels))), validation
