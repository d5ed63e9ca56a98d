"""Models on disk."""

import json
from dataclasses import dataclass, make_dataclass

import numpy as np
import pytest

from srekit.errors import SrekitError
from srekit.io.models import FORMAT_VERSION, ParameterSet, save_models


@dataclass
class Toy:
    means: np.ndarray
    floor: float


def load_model(path, kind):
    return ParameterSet.of_folders(path.parent).load(path.stem, kind)


@pytest.fixture
def saved(tmp_path):
    save_models(tmp_path, {"toy": Toy(np.eye(2, dtype=np.float32), 0.5)})
    return tmp_path / "toy.npz"


def test_a_model_comes_back_and_plain_numpy_reads_it(saved):
    model = load_model(saved, Toy)
    np.testing.assert_array_equal(model.means, np.eye(2, dtype=np.float32), strict=True)
    assert model.floor == 0.5
    with np.load(saved, allow_pickle=False) as stored:
        assert json.loads(str(stored["header"])) == {"format_version": FORMAT_VERSION, "kind": "Toy"}


def test_a_model_that_is_not_finite_does_not_replace_a_good_one(saved):
    with pytest.raises(SrekitError, match="`floor` NaN"):
        save_models(saved.parent, {"toy": Toy(np.eye(2), np.nan)})
    assert load_model(saved, Toy).floor == 0.5


def test_another_kind_is_refused(saved):
    with pytest.raises(SrekitError, match="toy is not a whole Plda"):
        load_model(saved, make_dataclass("Plda", ["mean", "within"]))


@pytest.mark.parametrize(
    ("version", "floor", "said"), [(FORMAT_VERSION + 1, 0.5, "needs a newer"), (1, {"a": "pickle"}, "not a whole")]
)
def test_newer_formats_and_pickles_are_refused(saved, version, floor, said):
    np.savez(saved, header=json.dumps({"format_version": version, "kind": "Toy"}), means=np.eye(2), floor=floor)
    with pytest.raises(SrekitError, match=said):
        load_model(saved, Toy)


def test_a_file_that_was_cut_off_is_refused(saved):
    whole = saved.read_bytes()
    for length in range(0, len(whole), 37):
        saved.write_bytes(whole[:length])
        with pytest.raises(SrekitError, match="not a whole srekit model"):
            load_model(saved, Toy)
