"""Cohorts, held-out speakers and calibration trials derived from a condition."""

import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from srekit.config import Config
from srekit.data.datadir import Utterance
from srekit.data.derived_trials import (
    MAX_NONTARGETS,
    DerivedTrialSettings,
    Shape,
    TrialDeriver,
    find_crossing,
    split_excerpt,
)
from srekit.data.folder import Lists
from srekit.data.splits import Splits, Subset, TrialSet
from srekit.io.trials import TARGET, make_trials
from srekit.parts.cohort import draw_cohort
from srekit.plan.chains import ChainPlan
from srekit.plan.commands import Commands
from srekit.system import System

SETS = ("calibration1", "calibration2")
SWITCHBOARDS = ("swb2p1", "swb2p2", "swb2p3", "swbcell1", "swbcell2")


def planned_ubm(splits, subset):
    commands = Commands(Path("work"), Path("corpus"), Config(), splits)
    system = System(type="gd", input="statistics")
    return ChainPlan(commands, "jfa", system, TrialSet(subset.gender, subset.without)).ubm().name


def voices(name, speakers, takes, **labels):
    """Each take is a recording of its own."""
    keys = [(f"{name}{speaker}", f"{name}{speaker}-{take}") for speaker in range(speakers) for take in range(takes)]
    return [Utterance(key, speaker, key, "", gender="f", **labels) for speaker, key in keys]


def lists_of(calls, recorded=(), microphones=1, **more):
    """The `recorded` calls were also picked up by each microphone."""
    twins = [(f"{each.id}-mic{number}", each) for each in recorded for number in range(microphones)]
    train = [*calls, *recorded, *(replace(each, id=key, recording=key) for key, each in twins)]
    return Lists({"train": {each.id: each for each in train}}, stereo={key: each.id for key, each in twins}, **more)


def speakers_of(utterances):
    return {each.speaker for each in utterances}


def held_out_speakers(lists, calibration):
    return speakers_of(Splits(lists).held_out(Subset("f", calibration)))


@pytest.mark.parametrize(
    ("sre05", "size", "share", "from_sre05", "from_each_other"),
    [(150, 200, 0.5, 100, 20), (150, 100, 1, 100, 0), (25, 200, 0.5, 50, 30), (0, 200, 0.5, 0, 40)],
)
def test_cohorts_are_drawn_across_corpora(sre05, size, share, from_sre05, from_each_other):
    candidates = voices("sre", sre05, 2, corpus="sre05")
    candidates += [each for name in SWITCHBOARDS for each in voices(f"{name}-", 40, 3, corpus=name)]
    cohort = draw_cohort(candidates, size, "sre05", share, random.Random(0))
    expected = Counter(sre05=from_sre05, **dict.fromkeys(SWITCHBOARDS, from_each_other))
    assert Counter(each.corpus for each in cohort) == expected
    assert len(speakers_of(cohort)) == min(sre05, from_sre05) + 5 * from_each_other


@given(st.integers(0, 8), st.integers(0, 8), st.integers(0, 40), st.floats(0, 1))
def test_a_cohort_is_as_full_as_it_can_be_and_has_no_repeats(lead, unlabelled, size, share):
    candidates = voices("a", lead, 2, corpus="sre05") + voices("b", unlabelled, 2)
    cohort = draw_cohort(candidates, size, "sre05", share, random.Random(0))
    assert len(set(cohort)) == len(cohort) == min(size, len(candidates))


@pytest.mark.parametrize(("speakers", "takes", "held_out"), [(9, 2, 0), (10, 2, 5), (30, 2, 10), (30, 1, 0)])
def test_derived_sets_are_disjoint_or_absent(speakers, takes, held_out):
    lists = lists_of(voices("s", speakers, takes))
    first, second = (held_out_speakers(lists, name) for name in SETS)
    assert len(first) == len(second) == held_out
    assert not first & second
    assert bool(Splits(lists).missing_speakers(TrialSet("f", "calibration1"))) == (not held_out)
    assert Splits(lists).missing_speakers(TrialSet("m", "calibration1"))


@pytest.mark.parametrize("roles", [{}, {"calibration2": [f"s{number}-0" for number in range(6)]}])
def test_a_sets_speakers_are_kept_from_all_its_training(roles):
    lists = lists_of(voices("s", 12, 3), voices("r", 12, 2), roles=roles)
    splits, held_out = Splits(lists), held_out_speakers(lists, "calibration2")
    subset = TrialSet("f", "calibration2").subset
    assert planned_ubm(splits, subset) == "f-without-calibration2"
    assert Counter(name[0] for name in held_out) == {"s": 6 if roles else 5, "r": 5}
    for role in ("ubm", "subspace", "cohort"):
        assert speakers_of(splits.training(role, subset)) == speakers_of(lists.role(role)) - held_out
    assert speakers_of(splits.microphones(subset)) == speakers_of(voices("r", 12, 1)) - held_out


def test_a_given_set_shares_the_ubm_that_the_lists_name():
    calls = voices("s", 12, 2)
    roles = {"calibration2": [each.id for each in calls[:12]], "ubm": [each.id for each in calls]}
    splits, subset = Splits(lists_of(calls, roles=roles)), Subset("f", "calibration2")
    assert planned_ubm(splits, subset) == "f"
    assert splits.training("subspace", subset) == calls[12:]


def test_the_microphones_of_one_call_are_one_session_without_utt2session():
    assert not held_out_speakers(lists_of([], voices("r", 12, 1), microphones=8), "calibration1")
    lists = lists_of([], voices("r", 12, 2), microphones=2)
    held_out = Splits(lists).held_out(Subset("f", "calibration1"))
    calls, recorded = ([each for each in held_out if (each.id in lists.stereo) == side] for side in (False, True))
    deriver = TrialDeriver(dict.fromkeys(lists.parts["train"], 100), random.Random(0), DerivedTrialSettings())
    rows = deriver.trials(Shape(1, [100], [100]), calls, recorded, cut_tests=False)
    targets = [(deriver.models[model], lists.stereo[test]) for model, test, label in rows if label == TARGET]
    assert len(targets) == 5 * 2 * 2
    assert not any(call in members for members, call in targets)


def derive(utterances, shape, cut_tests=True):
    deriver = TrialDeriver({each.id: 1000 for each in utterances}, random.Random(0), DerivedTrialSettings())
    return deriver, deriver.trials(shape, utterances, utterances, cut_tests)


@pytest.mark.parametrize("recordings", [1, 3, 8])
def test_derived_trials_have_the_shape_true_labels_and_no_target_within_a_session(recordings):
    known = {each.id: replace(each, session=str(int(each.id[3:]) // 2)) for each in voices("s", 6, 10)}
    deriver, rows = derive(list(known.values()), Shape(recordings, [900], [1100]))
    assert {len(keys) for keys in deriver.models.values()} == {recordings}
    assert {test for _, test, _ in rows}.union(*deriver.models.values()) <= known.keys()
    assert len({row[:2] for row in rows}) == len(rows)
    assert {known[test].speaker for _, test, label in rows if label == TARGET} == speakers_of(known.values())
    for model, test, label in rows:
        members = [known[key] for key in deriver.models[model]]
        assert (speakers_of(members) == {known[test].speaker}) == (label == TARGET)
        assert known[test].session_key not in {each.session_key for each in members}


@pytest.mark.parametrize("most", [300, 1000])
def test_a_large_set_gives_as_many_target_speakers_as_are_allowed(most):
    known = {each.id: each for each in voices("s", 1000, 2)}
    deriver = TrialDeriver(
        dict.fromkeys(known, 1000), random.Random(0), settings=DerivedTrialSettings(max_speakers=most)
    )
    rows = deriver.trials(Shape(1, [1000], [1000]), list(known.values()), list(known.values()), cut_tests=True)
    assert len({known[test].speaker for _, test, label in rows if label == TARGET}) == most
    assert len(set(rows)) == 2 * most + MAX_NONTARGETS
    assert all(model.endswith(f"-{known[test].speaker}") == (label == TARGET) for model, test, label in rows)


@pytest.mark.parametrize("cut_tests", [True, False])
def test_long_utterances_are_cut_to_the_conditions_lengths(cut_tests):
    deriver, rows = derive(voices("s", 6, 4), Shape(1, [300], [100, 200]), cut_tests)
    assert {split_excerpt(key)[1] for (key,) in deriver.models.values()} == {300}
    assert {split_excerpt(test)[1] for _, test, _ in rows} == ({100, 200} if cut_tests else {None})


@pytest.mark.parametrize("shape", [Shape(1, [5000], [1000]), Shape(1, [1000], [5000]), Shape(8, [1000], [1000])])
def test_too_little_speech_derives_nothing(shape):
    assert derive(voices("s", 6, 4), shape)[1] == []


@pytest.mark.parametrize("named", [False, True])
def test_all_of_a_persons_speaker_ids_are_held_out_together(named):
    calls = [replace(each, person=f"dr-{each.speaker}" if named else None) for each in voices("s", 30, 2)]
    copies = [
        replace(
            each,
            id=f"fast-{each.id}",
            recording=f"fast-{each.id}",
            speaker=f"fast-{each.speaker}",
            person=each.person or each.speaker,
        )
        for each in calls
    ]
    splits, subset = Splits(lists_of([*calls, *copies])), Subset("f", "calibration1")
    held_out = {each.person or each.speaker for each in splits.held_out(subset)}
    trained = {each.person or each.speaker for each in splits.training("subspace", subset)}
    assert held_out
    assert trained == {each.person or each.speaker for each in calls} - held_out


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([("tel", "mic")], ({"tel"}, {"mic"})),
        ([("tel", "mic"), ("mic", "tel")], ({"tel", "mic"}, {"tel", "mic"})),
        ([("tel", "mic"), ("tel", "tel")], None),
        ([("tel", "")], None),
    ],
)
def test_a_condition_crosses_sources_if_every_trial_does(pairs, expected):
    trials = make_trials([(*pair, TARGET) for pair in pairs])
    assert find_crossing(trials, trials.models, trials.tests) == expected


def test_derived_trials_cross_sources_in_both_directions():
    known = {each.id: replace(each, source=("tel", "mic", "web")[int(each.id[-1]) % 3]) for each in voices("s", 6, 6)}
    deriver, rows = derive(list(known.values()), Shape(1, [1000], [1000], ({"tel", "mic"}, {"tel", "mic"})))
    sources = {(known[deriver.models[model][0]].source, known[test].source) for model, test, _ in rows}
    assert sources == {("tel", "mic"), ("mic", "tel")}
