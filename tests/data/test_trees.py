"""Who the speakers of a tree are: by its shape, or by a pattern."""

import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from making_lists import make, trials_of, utterances_of
from small_lists import noise

from audio_tree import choose_pattern, labels_of
from srekit.errors import SrekitError


def paths(shape, tops=5, subs=3, files=3):
    """{t}, {s} and {f} count top folders, their sub-folders and their files. {u} differs for every sub-folder."""
    counts = [(t, s, f) for t in range(1, tops + 1) for s in range(1, subs + 1) for f in range(1, files + 1)]
    return sorted({shape.format(t=t, s=s, f=f, u=f"{t}{s:02}") for t, s, f in counts})


def choose(names):
    return choose_pattern(Path("root"), names, set(), 4)


@pytest.mark.parametrize(
    "names",
    [
        paths("anna{t}/{f}.wav"),
        paths("FCJF{t}/SA{f}.WAV"),
        paths("p22{t}/p22{t}_00{f}_mic{s}.flac"),
        paths("id1000{t}/xY{u}z/0000{f}.wav"),
        paths("{t}9/{u}/{t}9-{u}-000{f}.flac"),
        paths("anna{t}/kitchen{s}/kitchen{s}_{f}.wav"),
        paths("anna{t}/room{s}/SA{f}.wav"),
        paths("anna{t}/2021-0{t}-1{s}/prompt{f}.wav"),
        paths("anna{t}/call{u}/call{u}_{f}.wav"),
        paths("spk{t}/x{u}/{f}.wav"),
        paths("anna{t}/x{t}/{f}.wav"),
        [*paths("anna{t}/day{s}/{f}.wav"), "anna1/call.wav", "anna2/day1/more/1.wav", "Dev/1.wav", "loose.wav"],
    ],
    ids=lambda names: names[0],
)
def test_speakers_folders_need_no_pattern(names):
    assert choose(names) is None


@pytest.mark.parametrize(
    ("names", "pattern", "speakers"),
    [
        (paths("set{t}/{u}/{f}7/{u}-{f}7-0.flac", subs=4), "**/{speaker}/{session}/*", 20),
        (paths("wav/id{t}/xY{u}/0000{f}.wav"), "**/{speaker}/{session}/*", 5),
        (paths("dev/aac/id{t}/xY{u}/0000{f}.m4a"), "**/{speaker}/{session}/*", 5),
        (paths("DR{t}/MXY{u}/SA{f}.WAV", subs=4), "**/{speaker}/*", 20),
        (paths("TRAIN/DR{t}/MXY{u}/SA{f}.WAV", subs=4), "**/{speaker}/*", 20),
        (paths("wav48/p{t}/p{t}_00{f}.wav"), "**/{speaker}/*", 5),
        (paths("accent{t}/S{u}/BAC9S{u}W{f}.wav", tops=25), "**/{speaker}/*", 75),
        (paths("train-{t}/x{u}/{f}.wav"), "**/{speaker}/*", 15),
        (paths("site{t}/x{u}/{f}.wav", subs=60), "**/{speaker}/*", 300),
        (paths("town{t}/anna{u}/{f}.wav"), "**/{speaker}/*", 15),
        (paths("town{t}/anna{u}/{f}.wav"), "{speaker}/{session}/**", 5),
        (paths("town{t}/anna{u}/1.wav", tops=30), "**/{speaker}/*", 90),
        (paths("town{t}/speaker{s}/{f}.wav"), "**/{speaker}/*", 3),
        (paths("day{t}/anna{s}/{f}.wav"), "{session}/{speaker}/*", 3),
        (paths("anna{t}/day{s}/mic{f}/1.wav"), "{speaker}/{session}/**", 5),
        (paths("all/anna{t}/day{s}/mic{f}/1.wav"), "**/{speaker}/{session}/*/*", 5),
        (paths("anna{t}_day{s}_{f}.wav"), "{speaker}_*", 5),
        (paths("recordings/{f}_theo{t}-{s}.wav"), "*_{speaker}-*", 5),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_doubtful_tree_is_refused_with_the_speakers_that_each_pattern_gives(names, pattern, speakers):
    with pytest.raises(SrekitError, match="cannot tell who the speakers are") as refusal:
        choose(names)
    assert f"--pattern '{pattern}' gives {speakers} speakers" in str(refusal.value)


@pytest.mark.parametrize(("shape", "named"), [("town{t}", "town1"), ("anna{t}{s:02}", "anna101")])
def test_a_gender_table_says_which_folders_are_speakers(tmp_path, shape, named):
    for name in paths("town{t}/anna{u}/{f}.wav", 4, 2, 2):
        noise(tmp_path / "audio" / name, 0.1)
    with pytest.raises(SrekitError, match=r"8 speakers: anna101, anna102.*\n.* 4 speakers: town1, town2"):
        make(tmp_path / "audio", tmp_path / "lists")
    (tmp_path / "audio/spk2gender").write_text("".join(f"{name} f\n" for name in paths(shape, 4, 2)))
    assert f"  {named}: " in make(tmp_path / "audio", tmp_path / "lists")


@pytest.mark.parametrize(
    ("pattern", "path", "labels"),
    [
        ("{speaker}_{session}_*", "anna_mon_1_b.wav", {"speaker": "anna", "session": "mon"}),
        ("{speaker}_{session}", "a/b/anna_mon.wav", {"speaker": "anna", "session": "mon"}),
        ("{speaker}_{session}_*", "anna_mon/x_1.wav", None),
        ("{speaker}.*.flac", "anna.1.flac", {"speaker": "anna"}),
        ("{speaker}.*.flac", "anna.1.wav", None),
        ("*/{speaker}/*", "a/anna/b/1.wav", None),
        ("**/{speaker}/*", "anna/1.wav", {"speaker": "anna"}),
        ("./{speaker}/", "anna/b/1.wav", {"speaker": "anna"}),
        ("{speaker}/{speaker}_{session}_*", "a_b/a_b_mon_1.wav", {"speaker": "a_b", "session": "mon"}),
        ("DR?/{gender}{speaker}/*", "DR1/FCJF0/SA1.WAV", {"gender": "F", "speaker": "CJF0"}),
        ("(é)+/{source}/{speaker}", "(e\u0301)+/tel/7.wav", {"source": "tel", "speaker": "7"}),
    ],
)
def test_patterns(pattern, path, labels):
    assert labels_of(path, pattern) == (labels or {})


@pytest.mark.parametrize(
    ("pattern", "said"), [("*/*", "names no speaker"), ("{spk}/*", "{spk} is not a field"), ("{speaker", "not a field")]
)
def test_faulty_patterns(pattern, said):
    with pytest.raises(SrekitError, match=said):
        labels_of("a.wav", pattern)


WORDS = st.text("aZ7 .-+*({é", min_size=1, max_size=5)


@given(WORDS, WORDS, WORDS, st.lists(WORDS, max_size=2))
def test_a_pattern_gives_back_the_labels_that_a_path_was_made_from(speaker, session, take, folders):
    path = "/".join([*folders, f"{speaker}_{session}_{take}.wav"])
    assert labels_of(path, "{speaker}_{session}_*") == {"speaker": speaker, "session": session}


def test_a_flat_tree_with_a_pattern(tmp_path):
    audio, lists = tmp_path / "audio", tmp_path / "lists"
    for name in [*paths("anna{t}_day{s}_{f}.wav", 4, 2, 2), "odd.wav"]:
        noise(audio / name, 0.1)
    with pytest.raises(SrekitError, match=r"every file is not matched .* such as anna1_day1_1\.wav"):
        make(audio, lists, "--pattern", "{speaker}/*")
    said = make(audio, lists, "--pattern", "{speaker}_{session}_*")
    assert "found 4 speakers" in said
    assert "anna3: 4 file(s), 2 named session(s)" in said
    assert re.search(r"dropped 1, not matched by the pattern .*odd\.wav", said)
    for model, test, label in trials_of(lists):
        enrolled, tested = (Path(each.audio).name.split("_")[:2] for each in (model[0], test))
        assert enrolled != tested
        assert (label == "target") == (enrolled[0] == tested[0])


def test_a_session_that_is_not_named_stays_unknown(tmp_path):
    for name in [*paths("anna{t}/monday/{f}.wav", 4, 1, 2), *paths("anna{t}/call.wav", 4)]:
        noise(tmp_path / "audio" / name, 0.1)
    assert "may share a session" in make(tmp_path / "audio", tmp_path / "lists")
    for each in utterances_of(tmp_path / "lists"):
        assert each.session == (f"{each.person or each.speaker}-monday" if "monday" in each.audio else None)


@pytest.fixture
def audio(tmp_path):
    for name in paths("anna{t}/{f}.wav", 4, 1, 2):
        noise(tmp_path / "audio" / name, 0.1)
    return tmp_path / "audio"


def test_the_lists_stay_out_of_the_corpus(audio, tmp_path):
    (tmp_path / "link").symlink_to(audio / "anna1")
    before = sorted(tmp_path.rglob("*"))
    for lists in (audio / "lists", tmp_path / "link/lists"):
        with pytest.raises(SrekitError, match="lies inside"):
            make(audio, lists)
    assert sorted(tmp_path.rglob("*")) == before


def test_lists_that_fail_validation_do_not_appear(audio, tmp_path, monkeypatch):
    monkeypatch.setattr("srekit.data.folder.write_trials", lambda path, trials: None)
    with pytest.raises(SrekitError, match=r"lists was not written.*: trials: holds no trial list"):
        make(audio, tmp_path / "lists")
    assert list(tmp_path.iterdir()) == [audio]
