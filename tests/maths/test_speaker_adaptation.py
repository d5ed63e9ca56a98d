"""Unsupervised adaptation, against the joint Gaussian of the frames; and the choice whether to adapt."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from dense_jfa import draw_speaker, frame_score, posterior, random_jfa, stored_statistics
from scorers import batch_of, chain_of, with_cohorts
from srekit.parts.jfa import JfaBackend
from srekit.unsupervised import Agenda, adapt, choose_candidate

THRESHOLDS = np.array([-np.inf, 0.0, 1.0])


def dense_scores(jfa, enrolment, tests, cohort, threshold, deciding=None):
    """A test is accepted on its `deciding` score, or else on its own."""
    model, scores = posterior(jfa, [enrolment]), []
    for number, test in enumerate(tests):
        raw, *impostors = (frame_score(jfa, *model, each) for each in (test, *cohort))
        scores.append((raw - np.mean(impostors)) / np.std(impostors))
        if (deciding or scores)[number] >= threshold:
            model = posterior(jfa, [test], model)
    return scores


@pytest.mark.parametrize("accept_on", ["adapted", "unadapted"])
@settings(max_examples=2)
@given(seed=st.integers(0, 10_000), batch=st.integers(1, 5))
def test_a_model_scores_a_test_then_takes_it_in_and_is_z_normed_afresh(accept_on, seed, batch):
    rng = np.random.default_rng(seed)
    jfa = random_jfa(rng, speaker_factors=0)
    speakers = [draw_speaker(jfa, rng, 4, 8) for _ in range(2)]
    tests, cohort = [*speakers[0][1:], *speakers[1][1:]], [draw_speaker(jfa, rng, 1, 8)[0] for _ in range(3)]
    chain = chain_of(JfaBackend, jfa)

    agendas, expected = [], []
    for enrolment, *_ in speakers:
        order = rng.permutation(len(tests))
        arguments = jfa, enrolment, [tests[row] for row in order], cohort
        static = dense_scores(*arguments, np.inf)
        agendas.append(Agenda(chain.enrol(stored_statistics(jfa, [enrolment])), None, order, np.array(static)))
        deciding = static if accept_on == "unadapted" else None
        expected.append(np.transpose([dense_scores(*arguments, each, deciding) for each in THRESHOLDS]))

    chain = with_cohorts(chain, stored_statistics(jfa, cohort), score_norm="z", accept_on=accept_on)
    chain.backend.batch = batch
    found = adapt(chain, batch_of(stored_statistics(jfa, tests)), agendas, THRESHOLDS)
    assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("names", "confidence", "chosen"),
    [
        (["same", "better", "best"], 0.9, "best"),
        (["same", "noisy", "worse"], 0.9, None),
        (["lucky"], 0.9, None),
        (["reckless"], 0.9, None),
        (["reckless", "better"], 0.9, "better"),
        (["reckless", "better"], 0, "reckless"),
        (["worse"], 0, "worse"),
    ],
)
def test_a_candidate_must_gain_at_both_operating_points_and_for_more_than_one_speaker(rng, names, confidence, chosen):
    enrolled, tested, _ = np.indices((20, 20, 20)).reshape(3, -1)
    is_target = enrolled == tested
    static = rng.normal(3 * is_target)
    candidates = {
        "same": static,
        "noisy": static + rng.normal(0, 0.02, len(static)),
        "worse": static - is_target,
        "better": static + is_target,
        "best": static + 2 * is_target,
        "lucky": static + 9 * (is_target & (enrolled == 0)),
        "reckless": static + 3 * is_target + 20 * ((tested == (enrolled + 1) % 20) & (rng.random(len(static)) < 0.05)),
    }
    scores = np.array([candidates[name] for name in names])
    row = choose_candidate(static, scores, is_target, (enrolled, tested), confidence)
    assert (None if row is None else names[row]) == chosen


@pytest.mark.parametrize(("tests_a_speaker", "chosen"), [(10, None), (12, 0)])
def test_under_a_thousand_non_target_trials_show_no_gain_at_the_2010_operating_point(rng, tests_a_speaker, chosen):
    enrolled, tested, _ = np.indices((10, 10, tests_a_speaker)).reshape(3, -1)
    is_target = enrolled == tested
    static = rng.normal(is_target)
    assert choose_candidate(static, np.array([static + 9 * is_target]), is_target, (enrolled, tested), 0.9) == chosen
