"""What is known of the real releases, on a tree of a few files: SRE'06 repeats SRE'05, and the discs have quirks."""

import shutil

import numpy as np
import pytest
import soundfile

from corpora.discs import Locations
from corpora.papers import ENTRIES, sre06_lists, sre10_lists
from corpora.tables import rows
from simulated import seeded
from srekit.data.folder import read_lists
from srekit.errors import Problems, SrekitError
from srekit.io.ctm import read_ctm

SEGMENT_KEY = "06/sre06_test_seg_key_v11a.txt"
SRE05 = {"jcaa": 11, "jcab": 11, "ncaa": 11, "ncab": 11, "jcba": 12, "ncba": 12}
REPEATED = ["jcaa", "jcab", "ncaa", "ncab"]  # SRE'06 has these of speaker 11, whom its keys call 911
EIGHT_SIDES = [  # model, test, its speaker, its call, answer
    ("m7", "ncaa", 911, "call1", "target"),
    ("m7", "ncab", 911, "call2", "target"),
    ("m7", "ocaa", 21, "call3", "nontarget"),
    ("t8", "ocaa", 21, "call3", "target"),
    ("t8", "ncaa", 911, "call1", "nontarget"),
]
CORE = [("t1", "ocaa", 21, "call3", "target")]
TEXTS = {
    "corpora.yaml": ["speaker_list: speakers", "sre04: '04'", "sre05: '05'", "sre06: '06'", "sre10: '10'"],
    "speakers": [f"{pin} m sre2005 {name} A" for name, pin in SRE05.items()]
    + ["1 m sre2004 tcaa A", "2 m sre2004 tcba B"],
    "04/tcaa.ctm": ["tcaa 1 0.01 0.02 yes"],
    "04/tcba.ctm": ["tcba 1 0.03 0.02 no"],
    "05/male/1conv4w.trn": ["M1 jcaa.sph:A", "M2 jcba.sph:A"],
    "05/male/8conv4w.trn": ["M7 jcaa.sph:A,jcab.sph:A"],
    "05/1conv4w-1conv4w.ndx": [f"{model} m {test} A" for model in ("M1", "M2") for test in ("ncaa", "ncab", "ncba")],
    "06/male/1conv4w.trn": ["T1 kcaa.sph:A"],
    "06/male/8conv4w.trn": ["M7 jcaa.sph:A,jcab.sph:A", "T8 kcaa.sph:A,kcab.sph:A"],
    "06/1conv4w-1conv4w.ndx": [f"{model} m {test} A" for model, test, *_ in CORE],
    "06/8conv4w-1conv4w.ndx": [f"{model} m {test} A" for model, test, *_ in EIGHT_SIDES],
    "06/sre06_model_key_v9.txt": ["m7 8conv4w 911 m", "t8 8conv4w 21 m", "t1 1conv4w 21 m"],
    SEGMENT_KEY: [
        f"{test} 1conv4w {call} - {pin} m a eng - {model} - - - - - {answer}"
        for model, test, pin, call, answer in EIGHT_SIDES + CORE
    ],
    "10/coreext.trn": ["31 m phonecall/tel/tcaaa.sph:A"],
    "10/coreext-coreext.ndx": ["31 m phonecall/tel/tcaab.sph:A"],
    "10/coreext.modelkey.csv": ["31,41"],
    "10/coreext-coreext.trialkey.csv": ["31,tcaab,a,target,Y,N,N,N,N,Y,N,N,N,N"],
}
AUDIO = {
    "04": ["tcaa", "tcba"],
    "05": SRE05,
    "06": [*REPEATED, "kcaa", "kcab", "ocaa"],
    "10/phonecall/tel": ["tcaaa", "tcaab"],
}


def record(path, coding="ULAW"):
    """Noise that depends only on the file's name."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, seeded(path.stem).uniform(-0.5, 0.5, 2000), 8000, coding, format="NIST")


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


@pytest.fixture
def tree(tmp_path):
    for name, lines in TEXTS.items():
        write(tmp_path / name, lines)
    for folder, names in AUDIO.items():
        for name in names:
            record(tmp_path / folder / f"{name}.sph")
    return tmp_path


def locations(tree):
    return Locations(tree / "corpora.yaml", ENTRIES)


def segments(prepared, role):
    return sorted(key.split("-")[2] for key in prepared.lists.roles[role])


def sessions(prepared):
    return {key.split("-")[2]: each.session for key, each in prepared.lists.parts["train"].items()}


def test_sre05_trains_and_calibrates_whole_and_its_trials_leave_8conv4w(tree):
    prepared = sre06_lists(locations(tree))
    assert segments(prepared, "calibration1") == sorted(SRE05)
    assert len(prepared.trials["calibration1/trials/1conv4w-1conv4w"]) == 6
    assert prepared.trials["trials/8conv4w-1conv4w"] == [("t8", "ocaa-a", 1)]
    assert prepared.trials["trials/1conv4w-1conv4w"] == [("t1", "ocaa-a", 1)]
    assert prepared.lists.description.endswith("; 8conv4w without its trials on SRE'05's audio")
    assert any(line.startswith("  dropped 4, trial on SRE'05's audio") for line in prepared.report())


def test_the_repeated_audio_need_not_be_on_sre06s_discs(tree):
    for name in REPEATED:
        (tree / f"06/{name}.sph").unlink()
    assert len(sre06_lists(locations(tree)).trials["trials/8conv4w-1conv4w"]) == 1


@pytest.mark.parametrize("coding", ["ULAW", "PCM_16"])
def test_8conv4w_whole_costs_its_speakers_and_stands_alone(tree, coding):
    for name in REPEATED:
        record(tree / f"06/{name}.sph", coding)
    prepared = sre06_lists(locations(tree), whole_8conv4w=True)
    assert {name: len(rows) for name, rows in prepared.trials.items()} == {"trials/8conv4w-1conv4w": 5}
    assert segments(prepared, "subspace") == ["jcba", "ncba", "tcaa", "tcba"]
    assert prepared.corpora["sre05"].dropped["audio that the evaluation uses again"] == [f"{n}-a" for n in REPEATED]


def test_without_sre05_8conv4w_is_whole(tree):
    shutil.rmtree(tree / "05")
    record(tree / "swb/sw_30001.sph")
    write(tree / "swb/swb_callstats.tbl", ["30001,51,52,M,M"])
    write(tree / "corpora.yaml", [*TEXTS["corpora.yaml"], "swbcell1: swb"])
    prepared = sre06_lists(locations(tree))
    assert len(prepared.trials["trials/8conv4w-1conv4w"]) == 5
    assert "8conv4w" not in prepared.lists.description


def test_the_core_condition_stays_whole_and_its_speakers_leave_training(tree):
    write(tree / "06/1conv4w-1conv4w.ndx", ["T1 m ocaa A", "T1 m ncaa A"])
    write(tree / SEGMENT_KEY, [*TEXTS[SEGMENT_KEY], "ncaa 1conv4w call1 - 911 m a eng - t1 - - - - - nontarget"])
    prepared = sre06_lists(locations(tree))
    assert len(prepared.trials["trials/1conv4w-1conv4w"]) == 2
    assert segments(prepared, "calibration1") == ["jcba", "ncba"]


@pytest.mark.parametrize("coding", ["ULAW", "PCM_16"])
def test_sre10_trains_on_each_recording_once_with_its_call(tree, coding):
    for name in REPEATED:
        record(tree / f"06/{name}.sph", coding)
    prepared = sre10_lists(locations(tree))
    assert segments(prepared, "backend") == sorted([*SRE05, "kcaa", "kcab", "ocaa", "tcaa", "tcba"])
    train = prepared.lists.parts["train"]
    assert {each.speaker for key, each in train.items() if key.split("-")[2] in REPEATED} == {"mixer_11"}
    assert sessions(prepared)["ncaa"] == "sre06-call1"


def test_a_call_that_two_keys_name_differently_is_one_session(tree):
    write(tree / "05/sre05-key-v7b.txt", ["m1 ncaa eng old1 a 11 - - m"])
    write(tree / SEGMENT_KEY, [line.replace("call2", "call1") for line in TEXTS[SEGMENT_KEY]])
    found = sessions(sre10_lists(locations(tree)))
    assert found["ncaa"] == found["ncab"] != found["jcaa"]


@pytest.mark.parametrize(("speaker", "left"), [(12, 1), (3, 0)])
def test_a_copy_under_another_name_trains_once_unless_the_speakers_differ(tree, speaker, left):
    shutil.copy(tree / "05/jcba.sph", tree / "04/tcca.sph")
    write(tree / "speakers", [*TEXTS["speakers"], f"{speaker} m sre2004 tcca A"])
    found = [name for name in segments(sre10_lists(locations(tree)), "ubm") if name in ("jcba", "tcca")]
    assert len(found) == left


def test_descriptions_of_keys_are_not_keys(tree):
    before = sre06_lists(locations(tree))
    for name in ("05/sre05-key-description.txt", "06/sre06_test_seg_key_description-v1x.txt"):
        write(tree / name, ["(1) - a field", "(2) - another"])
    after = sre06_lists(locations(tree))
    assert (after.lists, after.trials) == (before.lists, before.trials)


def test_a_header_may_hold_digits(tree):
    header = "modelid,segmentid,channel,targettype,scored," + ",".join(f"c{number}" for number in range(1, 10))
    write(tree / "10/coreext-coreext.trialkey.csv", ["# v2", header, *TEXTS["10/coreext-coreext.trialkey.csv"]])
    assert sre10_lists(locations(tree)).trials == {"trials/tel-tel": [("31", "tcaab-a", 1)]}


def test_a_faulty_first_entry_is_no_header(tmp_path):
    write(tmp_path / "index", ["T1 m ocaa C", "T1 m ocab A"])
    with pytest.raises(SrekitError, match="index:1: field 4, 'C', is no `side`"):
        list(rows(tmp_path / "index", "model gender segment side"))


def test_sre04s_time_stamps_reach_a_side_that_its_key_calls_b(tree):
    sre06_lists(locations(tree)).publish(tree / "lists")
    lists = read_lists(tree / "lists")
    words = read_ctm(lists.ctms["train"], Problems())
    sides = [each for each in lists.parts["train"].values() if each.corpus == "sre04"]
    np.testing.assert_allclose([words[each.file, each.side][0] for each in sides], [[0.01, 0.03], [0.03, 0.05]])


def test_a_summed_channel_is_a_test_of_two_voices_and_nobodys_training_data(tree):
    """The key names both speakers, and the channels sa, sb or sx."""
    record(tree / "06/ocsa.sph")
    write(tree / "06/1conv4w-1conv2w.ndx", ["t1 m ocsa A"])
    write(tree / SEGMENT_KEY, [*TEXTS[SEGMENT_KEY], "ocsa 1conv2w call4 - 21,77 m,f sb eng - t1 - - - - - target"])
    write(tree / "05/1conv4w-1conv2w.ndx", ["M1 m ncba A"])
    prepared = sre06_lists(locations(tree))
    assert prepared.trials["trials/1conv4w-1conv2w"] == [("t1", "ocsa-a", 1)]
    assert "calibration1/trials/1conv4w-1conv2w" not in prepared.trials
    prepared.publish(tree / "lists")
    assert (tree / "lists/test/reco2num_spk").read_text() == "ocsa-a 2\n"
