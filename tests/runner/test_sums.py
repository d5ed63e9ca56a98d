"""Adding up what jobs hand back."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from srekit.errors import SrekitError
from srekit.io.sums import save_sums
from srekit.run import build as building
from srekit.run.build import Build
from srekit.run.jobs import DEFAULT_CMD, Launcher
from srekit.run.outputs import StageOutput


@dataclass
class Totals:
    rows: np.ndarray
    few: np.ndarray
    empty: np.ndarray
    count: float


@pytest.fixture
def handed_back(tmp_path, rng):
    """A build with three jobs at its disposal, the folders of seven earlier jobs, and what is in them."""
    terms = [
        Totals(rng.standard_normal((10, 4), np.float32), rng.normal(size=2), np.zeros((5, 0)), n) for n in range(7)
    ]
    outputs = [tmp_path / str(number) for number in range(7)]
    for output, each in zip(outputs, terms, strict=True):
        output.mkdir()
        save_sums(output, each)
    plan = StageOutput(tmp_path / "x", "x", "", "", {}, {})
    return Build(plan, Launcher(DEFAULT_CMD, 3, tmp_path / "log"), tmp_path / "scratch"), outputs, terms


@pytest.mark.parametrize(("slice_bytes", "jobs"), [(1 << 30, 0), (1, 3)])
def test_the_total_is_the_same_to_the_bit_whether_the_step_adds_or_jobs_do(handed_back, monkeypatch, slice_bytes, jobs):
    build, outputs, terms = handed_back
    monkeypatch.setattr(building, "SLICE_BYTES", slice_bytes)
    total = build.add_up(outputs, Totals)
    for name, value in vars(total).items():
        assert_array_equal(value, sum(getattr(each, name) for each in terms), strict=True)
    assert len(list(build.launcher.logs.glob("*.log"))) == jobs


def test_sums_that_are_cut_short_or_not_finite_are_refused(handed_back):
    build, outputs, terms = handed_back
    terms[3].rows[0] = np.inf
    save_sums(outputs[3], terms[3])
    with pytest.raises(SrekitError, match="NaN or infinite"):
        build.add_up(outputs, Totals)
    path = outputs[3] / "Totals.rows.npy"
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(SrekitError, match=r"3/Totals\.rows\.npy: is not whole"):
        build.add_up(outputs, Totals)
