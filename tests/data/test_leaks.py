"""Evaluation speakers and audio are kept out of train/."""

import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from small_lists import FILES, append, duplicates_of, noise, problems_of, write

from helpers import ROOT, refusal
from srekit.data.datadir import Utterance
from srekit.data.duplicates import file_identity, find_overlaps, locate_segment
from srekit.io.audio import Header

LEAK = ["test/utt2spk:1: t1 shares audio with x of train/; keep evaluation audio out of train/"]


def train_on(lists, entry):
    append(lists, {"train/wav.scp": f"x {entry}\n", "train/utt2spk": "x someone\n"})


def evaluate_on(lists, entry):
    write(lists, {"test/wav.scp": FILES["test/wav.scp"].replace("audio/t1.wav", entry)})


@pytest.mark.parametrize("person", ["zoë", "zoe\u0308"])
def test_a_named_person_is_refused(lists, person):
    write(lists, {"enroll/spk2person": f"7 {person}\n"})
    (message,) = problems_of(lists)
    assert message.startswith(f"enroll/utt2spk:2: 7 is {person}, who also speaks in train/")


@pytest.mark.parametrize(("speaker", "cause"), [("13", "13 is also the id"), ("13-call2", "begins with 13, which is")])
def test_a_coinciding_id_is_ambiguous_until_the_person_is_named(lists, speaker, cause):
    write(lists, {"test/utt2spk": f"t1 {speaker}\nt2 130\n"})
    (message,) = problems_of(lists)
    assert cause in message
    assert "name them in test/spk2person" in message
    write(lists, {"test/spk2person": f"{speaker} another\n"})
    assert problems_of(lists) == []


@pytest.mark.parametrize("how", ["path", "symlink", "hardlink", "copy", "sph2pipe"])
def test_one_file_under_any_name_is_refused(lists, how):
    original, other = lists / "audio/t1.wav", lists / "other.wav"
    {"symlink": other.symlink_to, "hardlink": other.hardlink_to}.get(how, lambda _: shutil.copy(_, other))(original)
    entries = {"path": "train/../audio/t1.wav", "sph2pipe": "sph2pipe -f wav -c 2 audio/t1.wav | sox - - speed 0.9 |"}
    train_on(lists, entries.get(how, "other.wav"))
    assert problems_of(lists) == LEAK


@pytest.mark.parametrize(
    ("trained", "evaluated", "expected"),
    [
        ("sph2pipe -f wav -c 2 call.sph |", "call.sph", LEAK),
        ("sph2pipe -f wav -c 1 call.sph |", "call.sph", []),
        ("sph2pipe -f wav -c 2 -t 0:0.5 call.sph |", "sph2pipe -f wav -c 2 -t 0.5: call.sph |", []),
        ("sph2pipe -f wav -c 2 -t 0:0.6 call.sph |", "sph2pipe -f wav -c 2 -t 0.5: call.sph |", LEAK),
        ("sox  call.sph -t wav - remix 2|", "sox call.sph -t wav - remix 2 |", LEAK),
        ("sox call.sph -t wav - remix 1 |", "sox call.sph -t wav - remix 2 |", []),
        ("sph2pipe call.sph | sox - - remix 1 |", "sph2pipe call.sph | sox - - remix 2 |", []),
    ],
)
def test_sides_and_commands(lists, trained, evaluated, expected):
    noise(lists / "call.sph", channels=2)
    train_on(lists, trained)
    evaluate_on(lists, evaluated)
    if evaluated == "call.sph":
        write(lists, {"test/reco2file_and_channel": "t1 call B\n"})
    assert problems_of(lists) == expected


def test_enrolment_and_test_may_share_audio_and_silence_is_no_copy(lists):
    evaluate_on(lists, "audio/e1.wav")
    write(lists, {"trials/all": "007 t2 nontarget\n7 t1 nontarget\n7 t2 target\n"})
    for name in ("t2", "1_2"):
        soundfile.write(lists / f"audio/{name}.wav", np.zeros(8000), 8000)
    assert problems_of(lists) == []


SPANS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 8), st.integers(1, 4)), max_size=5)


@given(SPANS, SPANS)
def test_overlaps_are_the_pairs_with_a_common_second(lists, ours, theirs):
    path = str(noise(lists / "audio/t1.wav", channels=2))

    def located(rows):
        data = {row: Utterance("u", "s", "r", path, (row[1], row[1] + row[2]), side=row[0]) for row in rows}
        return {row: locate_segment(utterance, Header(12, 2), file_identity) for row, utterance in data.items()}

    def seconds(side, start, length):
        return {(side, second) for second in range(start, start + length)}

    expected = {(one, other) for one in ours for other in theirs if seconds(*one) & seconds(*other)}
    assert sorted(find_overlaps(located(ours), located(theirs))) == sorted(expected)


def test_a_command_that_alters_the_output_of_another_is_refused(lists):
    evaluate_on(lists, "flac -cd audio/t1.wav |")
    train_on(lists, "flac -cd audio/t1.wav | sox -t wav - -t wav - speed 0.9 |")
    assert problems_of(lists) == LEAK


def test_stage_0_refuses_a_leak(lists, tmp_path):
    train_on(lists, "audio/t1.wav")
    said = refusal("steps/00_lists.py", "--conf", ROOT / "egs/sre10/conf/base.yaml", lists, tmp_path / "work")
    assert LEAK[0] in said
    assert not (tmp_path / "work/lists").exists()


@pytest.mark.parametrize("person", ["", "7 13\n"])
def test_a_line_in_trains_spk2person_hides_no_id(lists, person):
    write(lists, {"train/spk2person": "13 alice\n"})
    write(lists, {"enroll/spk2person": person} if person else {"test/utt2spk": "t1 13\nt2 t2\n"})
    (message,) = problems_of(lists)
    assert "in train/" in message


@pytest.mark.parametrize("tag", ["_sre16", "_phone", "_tel", "-134686"])
def test_a_tagged_number_is_another_person_only_if_spk2person_says_so(lists, tag):
    (lists / "enroll/spk2gender").unlink()
    write(lists, {"enroll/utt2spk": f"e1 13{tag}\ne2 14{tag}\n", "trials/all": f"13{tag} t1 target\n"})
    (message,) = problems_of(lists)
    assert "begins with 13" in message
    assert problems_of(write(lists, {"enroll/spk2person": f"13{tag} 13{tag}\n"})) == []


def test_a_test_file_behind_a_command_is_refused_without_running_it(lists):
    train_on(lists, "no-such-program audio/t1.wav speed 0.9 |")
    assert problems_of(lists) == LEAK


@pytest.mark.parametrize(("start", "expected"), [(2000, LEAK), (32000, [])])
def test_commands_that_cut_nearly_the_same_part_of_a_file_are_found_by_their_audio(lists, start, expected):
    noise(lists / "long.wav", 8)
    write(lists, {"header": noise(lists / "part.wav", 4).read_bytes()[:44]})
    cut = "(cat header; dd bs=2 skip={} count=32000 < long.wav) |"
    train_on(lists, cut.format(22))
    evaluate_on(lists, cut.format(22 + start))
    assert duplicates_of(lists) == expected


def test_commands_may_share_a_noise_that_outlasts_the_speech(lists):
    hum = soundfile.read(noise(lists / "hum.wav", 4))[0] / 3
    for name in ("first", "second"):
        speech = soundfile.read(noise(lists / f"{name}.wav"))[0]
        soundfile.write(lists / f"{name}.mixed.wav", hum + np.pad(speech, (0, 24000)), 8000)
    train_on(lists, "test -f hum.wav && cat first.mixed.wav |")
    evaluate_on(lists, "test -f hum.wav && cat second.mixed.wav |")
    assert duplicates_of(lists) == []


@pytest.mark.parametrize("hertz", [0, 400, 440])
def test_files_that_share_only_a_long_tone_are_no_copies(lists, hertz):
    for name in ("t2", "1_2"):
        own = soundfile.read(path := lists / f"audio/{name}.wav")[0]
        soundfile.write(path, np.r_[own, np.resize(np.sin(2 * np.pi * hertz * np.arange(200) / 8000) / 2, 16000)], 8000)
    assert problems_of(lists) == []
