"""Adding up what jobs hand back."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from processes import bare_build

from srekit.errors import SrekitError


@dataclass
class Totals:
    rows: np.ndarray
    few: np.ndarray
    empty: np.ndarray
    count: float


def hand_back(job):
    (term,) = job
    return term


def totals(rng, count):
    return [
        Totals(rng.standard_normal((10, 4), np.float32), rng.normal(size=2), np.zeros((5, 0)), number)
        for number in range(count)
    ]


@pytest.mark.parametrize(("jobs", "adding_jobs"), [(7, 0), (9, 2)])
def test_the_total_is_right_whether_the_step_adds_or_jobs_do(tmp_path, rng, jobs, adding_jobs):
    terms = totals(rng, jobs)
    total = bare_build(tmp_path, jobs).add_up("acc", hand_back, terms)
    for name, value in vars(total).items():
        assert_allclose(value, sum(getattr(term, name) for term in terms), atol=1e-5, strict=True)
    assert len(list(tmp_path.glob("log/*.acc-add*.log"))) == adding_jobs


def test_sums_that_are_not_finite_are_refused(tmp_path, rng):
    terms = totals(rng, 3)
    terms[1].rows[0] = np.inf
    with pytest.raises(SrekitError, match="NaN or infinite"):
        bare_build(tmp_path, 3).add_up("acc", hand_back, terms)
