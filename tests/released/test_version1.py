"""Work folders of format version 1 keep their figures."""

import pytest

from srekit.verify import Verifier


@pytest.mark.parametrize(
    ("name", "system", "condition"),
    [
        ("sre10", "gsn-wccn-gi", "2conv4w-10sec4w"),
        ("sre06", "crim2", "1conv4w-1convmic"),
        ("fusion", "fusion", "2conv4w-10sec4w"),
    ],
)
def test_a_moved_work_folder_gives_its_stored_scores(released, name, system, condition):
    old = released(name)
    verifier = Verifier(old.work, system, None if name == "sre10" else condition)  # sre10 was not calibrated
    trials = old.trials(system, condition)[::9]
    assert {each.gender for each in trials} == {"f", "m"}
    scores = [verifier.score(each.enrolment, each.test, each.gender) for each in trials]
    assert scores == pytest.approx([each.score for each in trials], abs=1e-3)
