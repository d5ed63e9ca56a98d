"""The bootstrap against trial lists that are really resampled, and against a population whose metrics are known."""

from itertools import product

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from bench.simulate_coverage import POINTS, Design, all_trials, equally_good_systems, simulate
from srekit.maths import bootstrap as module
from srekit.maths.bootstrap import SpeakerBootstrap
from srekit.maths.intervals import Evidence, Sample
from srekit.maths.metrics import METRICS, evaluate


@given(st.integers(0, 10**6), st.sampled_from([0, 3]))
def test_a_replicate_has_the_metrics_of_the_trials_among_the_drawn_speakers(seed, decimals):
    rng = np.random.default_rng(seed)
    enrolled, tested = rng.integers(4, size=80), rng.integers(7, size=80)  # three are only impostors
    enrolled[0] = tested[0] = 0
    is_target = enrolled == tested
    scores = rng.normal(5 * is_target, 4).round(decimals)  # with many ties, or few
    bootstrap = SpeakerBootstrap(enrolled, tested, is_target, 3, seed)
    expected = []
    for counts in bootstrap.draws[bootstrap.team_of].T.astype(int):
        drawn = np.repeat(np.arange(len(counts)), counts)
        targets = [scores[is_target & (enrolled == one)] for one in drawn]
        nontargets = [scores[~is_target & (enrolled == one) & (tested == other)] for one in drawn for other in drawn]
        expected.append(evaluate(np.concatenate(targets), np.concatenate(nontargets), POINTS))
    for metric, replicates in bootstrap.measure(scores, POINTS).items():
        assert replicates == pytest.approx([each[metric] for each in expected], abs=1e-9), metric


def small_evaluation(rng, speakers=12):
    enrolled, tested = all_trials(speakers)
    return SpeakerBootstrap(enrolled, tested, enrolled == tested, 50), equally_good_systems(rng, enrolled, tested)[0]


def measured(bootstrap, scores, metric):
    value = evaluate(scores[bootstrap.is_target], scores[~bootstrap.is_target])[metric]
    return Sample(np.array([value]), bootstrap.measure(scores)[metric])


def test_the_size_of_a_block_changes_nothing(rng, monkeypatch):
    bootstrap, scores = small_evaluation(rng)
    whole = bootstrap.measure(scores)
    monkeypatch.setattr(module, "BLOCK", 700)
    assert all(bootstrap.measure(scores)[metric] == pytest.approx(whole[metric]) for metric in METRICS)


def test_teams_bound_the_pairs_and_leave_the_spread(rng, monkeypatch):
    enrolled, tested = all_trials(120, rivals=2)
    scores, spreads = equally_good_systems(rng, enrolled, tested)[0], []
    for teams in (120, 40):
        monkeypatch.setattr(module, "MAX_TEAMS", teams)
        bootstrap = SpeakerBootstrap(enrolled, tested, enrolled == tested, 200)
        assert np.bincount(bootstrap.team_of).tolist() == [120 // teams] * teams
        spreads.append(bootstrap.measure(scores)["cllr"].std())
    assert spreads[1] == pytest.approx(spreads[0], rel=0.3)


def test_intervals_cover_and_tests_keep_their_size_where_resampling_trials_fails():
    held, naive = simulate(Design(12, 60), replicates=30), simulate(Design(12, 30), replicates=30, over_trials=True)
    for table, metric in product(held, ("eer", "min_dcf06", "cllr")):
        assert naive[table][metric] < 0.85 < 0.9 <= held[table][metric]


def test_pairing_finds_a_steady_loss_that_overlapping_intervals_hide(rng):
    bootstrap, scores = small_evaluation(rng, speakers=30)
    base, worse = (measured(bootstrap, each, "eer") for each in (scores, scores - 0.5 * bootstrap.is_target))
    evidence = bootstrap.evidence
    assert evidence.interval("eer", base)[1] > worse.runs[0] > base.runs[0]
    assert evidence.difference("eer", worse, base).p < 0.01
    assert evidence.difference("eer", base, base).p == 1


def test_where_only_the_seed_matters_the_test_is_students_on_the_runs(rng):
    runs, evidence = np.array([[5.0, 7.1, 6.2], [4.1, 5.9, 5.4]]), Evidence(100, 10**6)
    first, second = (Sample(each, rng.normal(each.mean(), 1e-6, 50), (0, 1, 2)) for each in runs)
    paired, expected = evidence.difference("eer", first, second), scipy.stats.ttest_rel(*runs)
    assert [paired.p, paired.value + paired.margin] == pytest.approx(
        [expected.pvalue, expected.confidence_interval()[1]]
    )
    unpaired = evidence.difference("eer", first, Sample(second.runs, second.replicates, (3, 4, 5)))
    assert unpaired.p > scipy.stats.ttest_ind(*runs, equal_var=False).pvalue > 0.05 > paired.p
    assert evidence.interval("eer", first) == pytest.approx(scipy.stats.ttest_1samp(runs[0], 0).confidence_interval())


def test_no_interval_claims_what_the_trials_cannot_show(rng):
    bootstrap, scores = small_evaluation(rng)

    def interval(metric, scores):
        return bootstrap.evidence.interval(metric, measured(bootstrap, scores, metric))

    assert interval("min_dcf06", scores)
    assert not interval("min_dcf10", scores)  # 1,584 non-targets
    assert not interval("eer", scores + 100 * bootstrap.is_target)
    assert not interval("eer", 0 * scores)
