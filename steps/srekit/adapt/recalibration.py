"""A new scale and offset for a model's scores, from a user's speakers.

Ten speakers cannot support more: a fusion keeps its members' proportions, and both genders share the two numbers.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from srekit.adapt.trials import Pairs
from srekit.arrays import Floats
from srekit.data.datadir import Utterance, by_session
from srekit.data.folder import POOLED
from srekit.errors import NotRun, SrekitError
from srekit.io.trials import TARGET
from srekit.maths.metrics import evaluate
from srekit.parts.calibration import Calibration, fit_bounds, fit_weights
from srekit.parts.cross_validation import cross_validate

MIN_SPEAKERS, MIN_TARGETS = 8, 30  # the speakers who have two sessions, and the trials across them
OR_RAW = "or adapt with --no-labels, which gives raw scores"


@dataclass(frozen=True)
class Validation:
    """Of ratios from chains and weights that saw neither speaker of a trial."""

    targets: int
    nontargets: int
    metrics: dict[str, float]


def require_trials(utterances: Sequence[Utterance]) -> None:
    sessions = Counter(each[0].speaker for each in by_session(utterances))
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


def starting_weights(old: Calibration) -> list[float]:
    """What joins the chains' scores into one: the old weights, averaged over the genders."""
    return np.mean(list(old.weights.values()), axis=0).tolist() if old.weights else [1.0, 0.0]


def recalibrate(
    start: Sequence[float], genders: Sequence[str], pairs: Pairs, scores: Floats, seconds: Floats
) -> tuple[Calibration, Validation]:
    """For these `genders`, or POOLED. `scores` are (trials, chains), and `seconds` the speech in each utterance."""
    join, labels = Calibration({POOLED: start}, None), pairs.labels
    joined = join(POOLED, scores, seconds[pairs.enrolled], seconds[pairs.tested])[:, None]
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
    weights = [*(float(scale * each) for each in start[:-1]), float(scale * start[-1] + offset)]
    bounds = fit_bounds(line, joined, labels)
    return Calibration(dict.fromkeys(genders, weights), None, dict.fromkeys(genders, bounds)), validation
