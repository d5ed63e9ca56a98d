"""Reading and checking lists folders: untidy ones give the clean result, and each fault gives one message."""

import os
import shutil

import pytest
from small_lists import FILES, append, contents, noise, problems_of, write

from helpers import refusal, run
from srekit.data.datadir import KeyedFile, parse_gender
from srekit.data.folder import read_lists, write_lists
from srekit.data.validate import read_valid_lists
from srekit.errors import Problems, SrekitError

UNTIDY = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "tabs": lambda text: "".join(line.replace(" ", "\t", 1) for line in text.splitlines(True)),
    "blank lines and padding": lambda text: "\n" + text.replace("\n", " \n\n  "),
    "no last line break": str.rstrip,
    "unsorted": lambda text: "".join(reversed(text.splitlines(True))),
    "genders": lambda text: text.replace(" m\n", " M\n").replace(" f\n", " Female\n"),
    "labels": lambda text: text.replace("nontarget", "imp").replace("target", "tgt"),
}


def meaning(folder):
    lists, trials = read_valid_lists(folder)
    listed = trials["trials/all"]
    rows = {listed.name(row): listed.labels[row] for row in range(len(listed))}
    return [list(data.items()) for data in lists.parts.values()], rows


@pytest.mark.parametrize("change", UNTIDY)
def test_untidy_files_mean_the_same(lists, change):
    clean = meaning(lists)
    write(lists, {name: UNTIDY[change](text) for name, text in FILES.items()})
    assert meaning(lists) == clean


def test_ids_are_strings_in_byte_order(lists):
    read = read_lists(lists)
    assert list(read.parts["train"]) == ["13_1", "1_2", "1_3", "zoë-1"]
    assert read.model_genders() == {"007": "m", "7": "f"}
    assert read.parts["train"]["zoë-1"].audio == str(lists / "audio/my files/z.wav")


def test_voxceleb_trials_make_each_enrolment_utterance_a_model(lists):
    write(lists, {"trials/all": "1 e1 t1\n0 e2 t1\n"})
    read, _ = read_valid_lists(lists)
    models = [(each.speaker, each.person, each.gender) for each in read.parts["enroll"].values()]
    assert models == [("e1", "007", "m"), ("e2", "7", "f")]


def test_a_kaldi_directory_works_untouched_and_survives_rewriting(lists, tmp_path):
    noise(lists / "sw02001.sph", 3, channels=2)
    call = f"/export/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav -p -c {{}} {lists}/sw02001.sph |"
    shutil.rmtree(lists / "train")
    kaldi_files = {
        "wav.scp": f"sw-A {call.format(1)}\nsw-B {call.format(2)}\nunused gone.wav\n",
        "segments": "a-1 sw-A 0.00 1.50\na-2 sw-A 1.50 -1\nb-1 sw-B 0.25 3.2\n",
        "utt2spk": "a-1 a\na-2 a\nb-1 b\n",
        "spk2gender": "a f\n",
        "reco2file_and_channel": "sw-A sw02001 A\nsw-B sw02001 B\n",
        "text": b"a-1 caf\xe9\n",
        **dict.fromkeys(["spk2utt", "feats.scp", "utt2dur", "frame_shift", "split2/1/utt2spk", ".backup/text"], "x\n"),
    }
    write(lists / "train", kaldi_files)
    write(lists, {"enroll/spk2person": "007 bond\n"})
    before = contents(lists)
    read, _ = read_valid_lists(lists)
    found = [(each.span, each.side, each.gender) for each in read.parts["train"].values()]
    assert found == [((0, 1.5), 0, "f"), ((1.5, -1), 0, "f"), ((0.25, 3.2), 1, None)]
    assert contents(lists) == before
    write_lists(write(tmp_path / "copy", {"trials/all": FILES["trials/all"]}), read)
    assert read_lists(tmp_path / "copy").parts == read.parts


def test_sessions_may_be_known_in_part(lists, tmp_path):
    read, _ = read_valid_lists(write(lists, {"train/utt2session": "1_3 monday\n"}))
    assert [each.session for each in read.parts["train"].values()] == [None, None, "monday", None]
    write_lists(tmp_path / "copy", read)
    assert (tmp_path / "copy/train/utt2session").read_text() == "1_3 monday\n"


def test_genders_may_be_given_by_utterance(lists):
    clean = meaning(lists)
    write(lists, {"train/spk2gender": "13 m\n", "train/utt2gender": "1_2 u\n1_3 m\n13_1 m\nzoë-1 female\n"})
    assert meaning(lists) == clean
    write(lists, {"train/utt2gender": "1_2 f\n1_3 m\n13_1 f\n"})
    assert [message.partition(";")[0] for message in problems_of(lists)] == [
        "train/utt2gender:2: 1_3 is m, but its speaker 1 is f in utt2gender:1",
        "train/utt2gender:3: 13_1 is f, but its speaker 13 is m in spk2gender:1",
    ]


def test_common_voice_genders():
    labels = ["male_masculine", "female_feminine", "non-binary", "transgender", "intersex", "do_not_wish_to_say"]
    assert list(map(parse_gender, labels)) == ["m", "f", "", "", "", ""]


def test_a_value_that_is_refused_gets_its_file_and_line(tmp_path):
    def parse(text):
        if text == "bad":
            raise SrekitError("bad is two files; name one")
        return text

    table = KeyedFile(write(tmp_path, {"x": "a bad\nb good\n"}) / "x", "key value", parse, problems := Problems())
    assert table == {"a": None, "b": "good"}
    assert problems.lines() == [f"{tmp_path}/x:1: bad is two files; name one"]


FAULTS = [  # a file, what takes the place of what in it, and the message
    ("test/wav.scp", "t1 audio/t1.wav\n", "", "test/wav.scp: no line for t1"),
    ("test/wav.scp", " audio/t1.wav", "", "test/wav.scp:1: cannot read 't1'"),
    ("test/wav.scp", "t2.wav", "gone.wav", "gone.wav: no such file"),
    ("test/wav.scp", "/t2.wav", "", "test/wav.scp:2: "),
    ("test/wav.scp", "audio/t2.wav", "trials/all", "test/wav.scp:2: trials/all: cannot be decoded"),
    ("test/wav.scp", FILES["test/wav.scp"], "", "test/wav.scp: is empty"),
    ("test/utt2spk", "t2 t2\n", "", "test/utt2spk: no line for t2"),
    ("enroll/wav.scp", "e2 audio/e2.wav\n", "", "enroll/wav.scp: no line for e2"),
    ("enroll/spk2gender", "7 f", "7 w", "enroll/spk2gender:2: cannot read '7 w'"),
    ("enroll/spk2person", "", "bond 007\n", "enroll/spk2person: names no speaker"),
    ("train/utt2spk", "1_3 1", "1_3 1\n1_3 13", "train/utt2spk:3: 1_3 also stands on line 2"),
    ("train/utt2spk", "1_2 1", "1_2 John Smith", "train/utt2spk:1: cannot read"),
    ("train/utt2spk", "zoë\n", "zo\0\n", "train/utt2spk:4: not UTF-8"),
    ("train/wav.scp", "1_2 audio/1_2.wav\n", "", "train/wav.scp: no line for 1_2"),
    ("train/utt2corpus", "", "1_2 a\n1_3 a\n13_1 a\n", "train/utt2corpus: no line for zoë-1"),
    ("train/utt2session", "", "monday 1_2\n", "train/utt2session: names no utterance"),
    ("train/stereo", "", "1_2 13_1\n", "train/stereo:1: 13_1 is not a telephone recording of 1_2's speaker"),
    ("train/ctm", "", "1_2 A 0 one word\n", "train/ctm:1: cannot read"),
    ("train/ctm", "", "\0", "train/ctm:1: not UTF-8"),
    ("roles/ubm", "", "1_2\nt1\n", "roles/ubm:2: t1 is not in train/"),
    ("roles/umb", "", "1_2\n", "roles/umb: is not a role"),
    ("description", "", "\0", "description:1: not UTF-8"),
    ("trials/all", "t2", "t3", "trials/all:2: 2 trial(s) name 1 unknown test(s): t3"),
    ("trials/all", "\n7 ", "\n07 ", "trials/all:3: 2 trial(s) name 1 unknown model(s): 07"),
]
DEPENDENTS = {  # these name the utterances that the faults spoil
    "roles/cohort": "1_2\n1_3\n",
    "train/utt2source": "1_2 mic\n1_3 tel\n13_1 tel\nzoë-1 tel\n",
    "calibration1/models": "c 1_2\n",
    "calibration1/trials/all": "c 1_3 target\n",
}


@pytest.mark.parametrize(("name", "old", "new", "said"), FAULTS)
def test_one_fault_gives_one_message(lists, name, old, new, said):
    write(lists, DEPENDENTS | {"train/stereo": "1_2 1_3\n"})
    assert problems_of(lists) == []
    write(lists, {name: FILES.get(name, "").replace(old, new)})
    (message,) = problems_of(lists)
    assert said in message


@pytest.mark.parametrize("name", ["enroll", "trials", "train/utt2spk", "enroll/wav.scp"])
def test_a_missing_part_gives_one_message(lists, name):
    write(lists, DEPENDENTS)
    (lists / name).rename(lists / "elsewhere")
    (message,) = problems_of(lists)
    assert message.startswith(f"{name}: ")


@pytest.mark.parametrize("times", ["0 2", "2 -1", "0.5 0.25", "0 nan", "-1 1", "0,1 0,5"])
def test_a_segment_must_lie_in_its_recording(lists, times):
    write(lists, {"test/segments": f"t1 t1 0 1.4\nt2 t2 {times}\n"})
    (message,) = problems_of(lists)
    assert message.startswith("test/segments:2: ")


def test_a_file_in_another_format_is_blamed_alone(lists):
    write(lists, {"test/utt2spk": "t1,t1\nt2,t2\n"})
    assert [message.split(": ")[0] for message in problems_of(lists)] == ["test/utt2spk:1", "test/utt2spk:2"]


def test_no_command_is_run_and_no_fifo_opened(lists):
    noise(lists / "call.sph", channels=2)
    commands = f"t1 touch {lists}/ran |\nt2 sph2pipe -f wav -c 1 call.sph | touch {lists}/ran |\n"
    write(lists, {"test/wav.scp": commands})
    assert problems_of(lists) == []
    assert not (lists / "ran").exists()
    (lists / "call.sph").unlink()
    os.mkfifo(lists / "call.sph")
    assert "call.sph: no such file" in problems_of(lists)[0]


def test_the_command_reports_every_problem_at_once(lists):
    assert "trials/all: 2 target, 2 nontarget" in run("utils/validate_lists.py", lists).stdout
    noise(lists / "audio/1_2.wav", rate=6000)
    noise(lists / "audio/e1.wav", channels=2)
    shutil.copy(lists / "audio/t1.wav", lists / "audio/1_3.wav")
    append(lists, {"trials/all": "7 t9 target\n7 t1\n", "train/spk2gender": "bob ?!\n"})
    said = refusal("utils/validate_lists.py", lists)
    assert "6 problems" in said
    for fault in ("6000 Hz", "2 channels", "t1 shares audio with 1_3", "t9", "repeats line 3", "spk2gender:4"):
        assert fault in said


def test_the_demo_passes(sre10_corpus):
    assert problems_of(sre10_corpus) == []


def test_libri8k_passes(shared):
    assert problems_of(shared / "libri8k") == []


def test_a_folder_of_audio_is_sent_to_make_lists(tmp_path):
    (tmp_path / "anna").mkdir()
    with pytest.raises(SrekitError, match=r"is not a lists folder.*make_lists\.py"):
        read_lists(tmp_path)
