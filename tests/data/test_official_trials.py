"""A corpus with trial lists of its own."""

import shutil
from pathlib import Path

import pytest
from making_lists import make, trials_of
from small_lists import noise, write

from srekit.data.folder import read_lists
from srekit.errors import SrekitError

BY_UTTERANCE = """\
1 id1/v1a/00001.wav id1/v1b/00001.wav
1 id1/v1a/00001.wav id1/v1a/00002.wav
0 id1/v1a/00001.wav id2/v2b/00002.wav
"""


@pytest.fixture
def vox(tmp_path):
    """Makes lists from VoxCeleb's layout, with dev and test side by side, and the given trial lists."""
    for speaker in range(1, 6):
        for name in ("a/00001.wav", "a/00002.wav", "b/00001.wav", "b/00002.wav"):
            noise(tmp_path / f"vox/{'test' if speaker < 3 else 'dev'}/wav/id{speaker}/v{speaker}{name}", 0.1)

    def run(lists, *options):
        write(tmp_path, lists)
        trials = [word for name in lists for word in ("--trials", tmp_path / name)]
        return make(tmp_path / "vox", tmp_path / "lists", *trials, *options)

    return run


def audio_of(lists, condition):
    def short(each):
        return "/".join(Path(each.audio).with_suffix("").parts[-2:])

    return [(sorted(map(short, model)), short(test), label) for model, test, label in trials_of(lists, condition)]


@pytest.mark.parametrize(
    "text",
    [
        BY_UTTERANCE,
        BY_UTTERANCE.replace(".wav", ""),
        BY_UTTERANCE.replace(".wav", ".m4a").replace("/", "\\"),
        BY_UTTERANCE + BY_UTTERANCE,
    ],
)
def test_trials_by_utterance_say_who_the_speakers_are(vox, tmp_path, text):
    said = vox({"veri_test2.txt": text})
    assert audio_of(tmp_path / "lists", "veri_test2") == [
        (["v1a/00001"], "v1b/00001", "target"),
        (["v1a/00001"], "v1a/00002", "target"),
        (["v1a/00001"], "v2b/00002", "nontarget"),
    ]
    assert "1 share a session" in said
    train = read_lists(tmp_path / "lists").parts["train"]
    assert sorted(each.speaker for each in train.values()) == sorted(["id3", "id4", "id5"] * 4)
    assert (tmp_path / "lists/trials/veri_test2").read_text().split()[:2] == text.split()[1:3]


def test_a_model_is_an_utterance_a_speaker_or_a_line_of_the_map(vox, tmp_path):
    write(tmp_path, {"models": "m7 id1/v1a/00001.wav,id1-v1b-00002\nm7 v1a/00002\n"})
    lists = {
        "pairs": BY_UTTERANCE + "0 id1/v1a/00001.wav v2a/00001",
        "speakers": "id2 v2b/00002 target\nid2 v3a/00001 nontarget\n",
    }
    vox(lists | {"mapped": "m7 v1b/00001 target\n"}, "--models", tmp_path / "models")
    assert len(audio_of(tmp_path / "lists", "pairs")) == 4
    assert audio_of(tmp_path / "lists", "speakers")[0] == (["v2a/00001", "v2a/00002"], "v2b/00002", "target")
    assert audio_of(tmp_path / "lists", "mapped") == [(["v1a/00001", "v1a/00002", "v1b/00002"], "v1b/00001", "target")]
    assert {each.speaker for each in read_lists(tmp_path / "lists").parts["train"].values()} == {"id4", "id5"}


def test_copies_neither_train_nor_meet_in_a_trial(vox, tmp_path):
    original = tmp_path / "vox/test/wav/id1/v1a/00001.wav"
    for copy in ("test/wav/id1/v1b/00001.wav", "dev/wav/id3/v3a/00001.wav"):
        shutil.copy(original, tmp_path / "vox" / copy)
    vox({"key": BY_UTTERANCE})
    lists = read_lists(tmp_path / "lists")
    assert [test for _, test, _ in audio_of(tmp_path / "lists", "key")] == ["v1a/00002", "v2b/00002"]
    assert "less 1 that compare a recording with itself" in lists.description
    assert len(lists.parts["train"]) == 11
    assert "id3-v3a-00001" not in lists.parts["train"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 id1/v1a/00001.wav id1/v1a/00009.wav", "key:4: id1/v1a/00009.wav is not in the corpus"),
        ("0 id9 id1/v1a/00001.wav", "key:4: id9 is not in the corpus"),
        ("0 id1/v1a/00001.wav 00002.wav", "key:4: 00002.wav could be id1-v1a-00002 or id1-v1b-00002"),
        (
            "1 id1/v1a/00001.wav id2/v2a/00001.wav",
            "key:4: 1 label.* contradict the corpus's speakers .* they are id1 and id2",
        ),
        ("0 id1/v1a/00001.wav id1/v1b/00001.wav", "key:4: line 1 gives this trial another label"),
        ("0 id3/v3a/00001.wav id4/v4a/00001.wav\n0 id3 id5/v5a/00001.wav", "5 speakers, which leaves nobody to train"),
        ("1 id2 v2a/00001\n1 id2 v2a/00002\n1 id2 v2b/00001\n1 id2 v2b/00002", "key:4: all of id2's audio is tested"),
    ],
)
def test_faulty_lists_name_line_and_cause(vox, tmp_path, line, said):
    with pytest.raises(SrekitError, match=said):
        vox({"key": BY_UTTERANCE + line})
    assert not (tmp_path / "lists").exists()


def test_lists_with_one_name_are_refused(vox):
    with pytest.raises(SrekitError, match="would be the condition key"):
        vox({"a/key": BY_UTTERANCE, "b/key": BY_UTTERANCE})
