"""Linear calibration and fusion by logistic regression (Kenny, §4)."""

import numpy as np
from scipy.special import expit

from srekit.arrays import Bools, Floats
from srekit.maths.metrics import SRE06, bits

LOG_ODDS = -SRE06.threshold
RIDGE = 1e-9  # keeps Newton's step defined when two systems' scores are the same


def fit_logistic(
    design: Floats, is_target: Bools, start: Floats | float = 0, penalty: float = 0, log_prior_odds: float = LOG_ODDS
) -> Floats:
    """Return the weights that make `start + design @ weights` log-likelihood ratios, under a penalty on their squares.

    The two classes count as the prior says, however many trials each has. Each label is softened by one trial's
    worth (Platt's rule), so that scores which separate the classes still get finite weights.
    """
    start = start + log_prior_odds
    targets, nontargets, prior = is_target.sum(), (~is_target).sum(), expit(log_prior_odds)
    mass = np.where(is_target, prior / targets, (1 - prior) / nontargets)
    wanted = np.where(is_target, 1 - 1 / (targets + 2), 1 / (nontargets + 2))

    def loss(weights: Floats) -> float:
        odds = design @ weights + start
        return float(mass @ (np.log(2) * bits(odds) - wanted * odds) + penalty / 2 * weights @ weights)

    weights = np.zeros(design.shape[1])
    present = loss(weights)
    for _ in range(100):
        posterior = expit(design @ weights + start)
        curvature = (design.T * (mass * posterior * (1 - posterior))) @ design + (RIDGE + penalty) * np.eye(
            len(weights)
        )
        step = np.linalg.solve(curvature, design.T @ (mass * (wanted - posterior)) - penalty * weights)
        while (reached := loss(weights + step)) > present and np.abs(step).max() > 1e-8:
            step /= 2
        weights, present = weights + step, reached
        if np.abs(step).max() < 1e-7:
            break
    return weights


def fit_calibration(scores: Floats, is_target: Bools, log_prior_odds: float = LOG_ODDS) -> Floats:
    """Scores (trials, systems) → weights (systems + 1,), offset last, that give log-likelihood ratios."""
    centre, spread = scores.mean(axis=0), np.maximum(scores.std(axis=0), 1e-12)
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    weights = fit_logistic(design, is_target, log_prior_odds=log_prior_odds)
    slopes = weights[:-1] / spread
    return np.append(slopes, weights[-1] - slopes @ centre)


def apply_calibration(weights: Floats, scores: Floats) -> Floats:
    return scores @ weights[:-1] + weights[-1]
