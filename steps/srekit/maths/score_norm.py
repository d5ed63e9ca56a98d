"""Score normalisation against a cohort of impostors: z-, t- and zt-norm (Kenny, §4), s-norm and adaptive s-norm."""

from dataclasses import dataclass

import numpy as np

from srekit.arrays import Bools, Floats, Ints

MIN_SPREAD = 1e-9


@dataclass(frozen=True)
class Norm:
    """The mean and standard deviation of each row's impostor scores. Rows are models in z-norm and tests in t-norm."""

    means: Floats
    spreads: Floats

    def __call__(self, scores: Floats, rows: Ints | slice | int = slice(None)) -> Floats:
        return (scores - self.means[rows]) / self.spreads[rows]


def fit_norm(impostor_scores: Floats, usable: Bools | bool = True) -> Norm:
    """From (rows, cohort) scores. `usable` leaves out those of a speaker against themself."""
    means = impostor_scores.mean(axis=1, dtype=np.float64, where=usable)
    return Norm(means, np.maximum(impostor_scores.std(axis=1, dtype=np.float64, where=usable), MIN_SPREAD))


def highest(impostor_scores: Floats, count: int) -> Floats:
    """Each row's highest scores, which are all that adaptive s-norm looks at."""
    skipped = max(0, impostor_scores.shape[1] - count)
    return np.partition(impostor_scores, skipped, axis=1)[:, skipped:]
