"""The note on target trials that share a session, or may."""

from hypothesis import given
from hypothesis import strategies as st
from small_lists import write

from srekit.data.datadir import Utterance
from srekit.data.folder import Lists
from srekit.data.overview import overview, session_note
from srekit.data.validate import read_valid_lists
from srekit.io.trials import NONTARGET, TARGET, make_trials

SESSION = st.sampled_from([None, "monday", "tuesday", "friday"])


@given(st.lists(st.tuples(st.lists(SESSION, min_size=1, max_size=3), SESSION), max_size=6))
def test_the_counts_are_those_of_each_trial_taken_alone(targets):
    enroll, test, rows = {}, {}, []
    for number, (enrolled, tested) in enumerate(targets):
        for take, session in enumerate(enrolled):
            key = f"e{number}-{take}"
            enroll[key] = Utterance(key, f"m{number}", key, key, session=session)
        key = f"t{number}"
        test[key] = Utterance(key, key, key, key, session=tested)
        rows += [(f"m{model}", key, TARGET if model == number else NONTARGET) for model in range(len(targets))]
    within = sum(tested is not None and tested in enrolled for enrolled, tested in targets)
    crossing = sum(None not in [*enrolled, tested] and tested not in enrolled for enrolled, tested in targets)
    unknown = len(targets) - within - crossing
    note = session_note(Lists({"enroll": enroll, "test": test}), make_trials(rows))
    assert (note is None) == (crossing == len(targets))
    if note:
        assert (f" {within} share a session" in note) == (within > 0)
        assert (f" {unknown} may share a session" in note) == (unknown > 0)


def test_segments_of_one_recording_share_a_session():
    enroll = {"e": Utterance("e", "m", "call", "call.wav", (0, 1))}
    test = {"t": Utterance("t", "t", "call", "call.wav", (1, 2))}
    assert "1 share a session" in session_note(
        Lists({"enroll": enroll, "test": test}), make_trials([("m", "t", TARGET)])
    )


def test_the_overview_has_the_note(lists):
    write(lists, {"enroll/utt2session": "e1 monday\n", "test/utt2session": "t1 monday\nt2 friday\n"})
    assert list(overview(*read_valid_lists(lists)))[-1] == (
        "  Of 2 target trials, 1 share a session and 1 may share a session (utt2session does not say),"
        " so the error rates may be too low."
    )
