"""Finding the persons behind models and tests. In these ids the first letter is the person."""

from itertools import product

from srekit.data.datadir import Utterance
from srekit.data.folder import Lists
from srekit.io.trials import make_trials, read_trials
from srekit.report.speakers import find_speakers


def trials_of(pairs):
    return make_trials([(model, test, int(model[0] == test[0])) for model, test in pairs])


def lists_of(trials, person=lambda name: None, speaker=str):
    enroll = {name: Utterance(name, name, name, "", person=person(name)) for name in trials.models}
    test = {name: Utterance(name, speaker(name), name, "", person=person(name)) for name in trials.tests}
    return Lists({"enroll": enroll, "test": test})


def persons(trials, lists=None, person=lambda name: name[0]):
    """The true persons in each speaker that was found."""
    found = {}
    sides = (trials.models, trials.model_index), (trials.tests, trials.test_index)
    for (names, index), speakers in zip(sides, find_speakers(trials, lists), strict=True):
        for place, speaker in set(zip(index.tolist(), speakers.tolist(), strict=True)):
            found.setdefault(speaker, set()).add(person(names[place]))
    return sorted("".join(sorted(each)) for each in found.values())


def test_target_trials_link_models_and_tests():
    assert persons(trials_of(product(["a-m1", "a-m2", "b-m1"], ["a1", "a2", "b1", "c1"]))) == ["a", "b", "c"]


def test_the_lists_name_those_who_are_only_impostors():
    trials = trials_of(product(["a-m", "b-m"], ["a1", "b1", "c1", "c2"]))
    assert persons(trials) == ["a", "b", "c", "c"]
    assert persons(trials, lists_of(trials, person=lambda name: name[0])) == ["a", "b", "c"]
    assert persons(trials, lists_of(trials, speaker=lambda name: name[0])) == ["a", "b", "c"]


def test_placeholders_and_serial_numbers_link_nobody():
    trials = trials_of(product(["a-m", "b-m"], ["a1", "b1"]))
    assert persons(trials, lists_of(trials, speaker=lambda name: "unknown")) == ["a", "b"]
    enrolled, tested = find_speakers(make_trials([("1", "2", 1), ("2", "1", 1), ("1", "1", 0)]), None)
    assert enrolled[2] != tested[2]


def test_an_utterance_on_both_sides_is_one_person():
    assert persons(trials_of([("a1", "a2"), ("a2", "a3"), ("a1", "b1")])) == ["a", "b"]


def test_two_sessions_with_targets_only_across_them_are_one_person():
    takes = [person + session for person in "abcde" for session in "12"]
    trials = trials_of((f"{model}-m", test) for model in takes for test in takes if model != test)
    assert persons(trials) == list("abcde")


def test_a_common_pool_of_impostors_links_nobody():
    pairs = [(f"{person}-m", f"{other}1") for person in "ab" for other in person + "wxyz"]
    assert persons(trials_of(pairs)) == list("abwxyz")


def test_librispeechs_speakers_are_found_from_the_labels_alone(shared):
    trials = read_trials(shared / "libri8k/trials/all")
    found = persons(trials, person=lambda name: name.split("-")[0])
    with_targets = {trials.models[model].split("-")[0] for model in trials.model_index[trials.labels == 1]}
    assert sorted(name for name in found if name in with_targets) == sorted(with_targets)
