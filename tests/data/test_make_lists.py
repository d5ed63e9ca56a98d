"""From a user's folder of audio, or their manifest, to a lists folder and a table."""

import shutil

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from making_lists import make, utterances_of
from small_lists import contents, noise, write

from helpers import ENVIRONMENT, TINY, read_results, refusal, run
from own_corpus import Corpus, Entry
from srekit.data.datadir import Utterance
from srekit.data.evaluation import make_evaluation, recurring_speakers
from srekit.data.folder import read_lists
from srekit.errors import SrekitError

SPEAKERS = ["007", "7", "Anna Maria", "Zoë", "it's $HOME", "f", "g", "h"]


@pytest.fixture
def tree(tmp_path):
    for speaker in SPEAKERS:
        for name in ("day 1/a.wav", "day 1/more/a.flac", "day 2/a.WAV"):
            noise(tmp_path / "my audio" / speaker / name.replace("a.", f"{speaker}."), 0.1)
    return tmp_path / "my audio"


def folders_behind_trials(lists, tree):
    """((speaker, session) of the model, the same of the test, label), by the audio's path alone."""
    parts = read_lists(lists).parts

    def place(each):
        return tuple(each.audio.removeprefix(f"{tree}/").split("/")[:2])

    models = {each.speaker: place(each) for each in parts["enroll"].values()}
    rows = [line.split() for line in (lists / "trials/all").read_text().splitlines()]
    trained = {place(each)[0] for each in parts["train"].values()}
    return trained, [(models[model], place(parts["test"][test]), label) for model, test, label in rows]


def test_a_tree_gives_disjoint_speakers_and_trials_across_sessions(tree, tmp_path):
    genders = dict(zip(SPEAKERS, ["M", "female"] * 4, strict=True))
    write(tree, {"spk2gender": "".join(f"{speaker} {gender}\n" for speaker, gender in genders.items())})
    make(tree, tmp_path / "lists")
    trained, trials = folders_behind_trials(tmp_path / "lists", tree)
    evaluated = {side[0] for trial in trials for side in trial[:2]}
    assert sorted([*trained, *evaluated]) == sorted(SPEAKERS)
    assert len(trials) == 4 * (3 + 2 * 3)  # each speaker's three files: against their other day, and twice another's
    for model, test, label in trials:
        assert model != test
        assert (label == "target") == (model[0] == test[0])
        assert genders[model[0]] == genders[test[0]]


def test_the_seed_alone_decides_and_nothing_is_overwritten(tree, tmp_path):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        make("--seed", seed, tree, tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert contents(tmp_path / "a/train") != contents(tmp_path / "c/train")
    assert "never overwritten" in refusal("local/make_lists.py", "--seed", 1, tree, tmp_path / "a")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_what_cannot_serve_is_dropped_by_name(tree, tmp_path):
    write(tree, {"Zoë/notes.txt": "", "f/broken.wav": "RIFF", "f/.DS_Store": "", "f/._a.wav": ""})
    noise(tree / "loose.wav"), noise(tree / "g/low.wav", rate=4000), noise(tree / "g/two\nlines.wav")
    shutil.copy(tree / "h/day 1/h.wav", tree / "h/day 2/repeat.wav")
    shutil.copy(noise(tree / "f/whose.wav"), tree / "g/whose.wav")
    (tree / "h/loop").symlink_to(tree)
    said = run("local/make_lists.py", tree, tmp_path / "lists", env=ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}).stdout
    dropped = (tmp_path / "lists/dropped").read_text()
    names = ["notes.txt", "broken.wav", "loose.wav", "low.wav", "lines.wav", "repeat.wav", "f/whose.wav", "g/whose.wav"]
    assert len(dropped.splitlines()) == len(names)
    assert all(name in dropped and name in said for name in names)


def test_two_channels_need_a_side(tree, tmp_path):
    noise(tree / "f/call.sph", channels=2)
    assert "call.sph has more than one channel" in refusal("local/make_lists.py", tree, tmp_path / "lists")
    assert not (tmp_path / "lists").exists()
    make("--side", "b", tree, tmp_path / "lists")
    sides = {key: each.side for data in read_lists(tmp_path / "lists").parts.values() for key, each in data.items()}
    assert {key: side for key, side in sides.items() if side is not None} == {"f-call-B": 1}


def test_too_few_speakers_are_refused(tree, tmp_path):
    assert "2 folder(s) with audio (day 1, day 2)" in refusal("local/make_lists.py", tree / "f", tmp_path / "x")


def test_a_gender_table_must_name_some_speaker(tree, tmp_path):
    write(tmp_path, {"meta.csv": "Name,Sex,Tutor\nZoë,f,g\nf,m,h\n", "others": "anna f\nbob m\n"})
    with pytest.raises(SrekitError, match=r"others: gives a gender to none of the speakers \(007, .*but to anna, bob"):
        make(tree, tmp_path / "lists", "--spk2gender", tmp_path / "others")
    make(tree, tmp_path / "lists", "--spk2gender", tmp_path / "meta.csv", "--gender-columns", "speaker=Tutor")
    genders = {each.person or each.speaker: each.gender for each in utterances_of(tmp_path / "lists") if each.gender}
    assert genders == {"g": "f", "h": "m"}


def test_segments_of_one_file_are_one_session_whatever_the_row_order(tmp_path):
    call, other = noise(tmp_path / "x/call.wav", 3, channels=2), noise(tmp_path / "y/call.wav")
    entries = [Entry(call, "a", side=0, span=(0, 2)), Entry(call, "a", side=0, span=(1, 3)), Entry(call, "b", side=1)]
    entries += [Entry(other, "a"), Entry(noise(tmp_path / "z/call.wav"), "a")]
    forwards, backwards = Corpus(tmp_path, 8000), Corpus(tmp_path, 8000)
    forwards.fill(entries, {})
    backwards.fill(entries[::-1], {})
    assert (data := forwards.data) == backwards.data
    assert list(data) == ["a-call", "a-call-2", "a-call-A-0000000", "a-call-A-0000100", "b-call-B"]
    assert [[len(session) for session in speaker] for speaker in recurring_speakers(data.values())] == [[1, 1, 2]]


def test_a_manifest_of_calls_gives_valid_lists(tmp_path):
    rows = [
        f"{noise(tmp_path / f'{pair}{day}.sph', channels=2).name};{pair}{side};{side};{start};{start + 0.5};{day};Tel"
        for pair in "xyz"
        for day in (1, 2)
        for side in "AB"
        for start in (0, 0.5)
    ]
    write(tmp_path, {"calls.csv": "\n".join(["File;Speaker;Side;Start;End;Session;Source", *rows])})
    make("--enroll-utterances", 1, tmp_path / "calls.csv", tmp_path / "lists")
    utterances = utterances_of(tmp_path / "lists")
    assert len({(each.audio, each.side, each.span) for each in utterances}) == len(utterances) == len(rows)
    assert {((each.person or each.speaker)[1], each.side, each.source) for each in utterances} == {
        ("A", 0, "tel"),
        ("B", 1, "tel"),
    }


@given(st.lists(st.lists(st.integers(1, 4), min_size=2, max_size=3), min_size=2, max_size=5), st.integers(2, 150))
def test_capped_trials_keep_both_classes_and_cross_sessions(sizes, cap):
    utterances = [
        Utterance(f"{speaker}-{day}-{take}", str(speaker), "r", "x", session=f"day{day}")
        for speaker, days in enumerate(sizes)
        for day, takes in enumerate(days)
        for take in range(takes)
    ]
    trials = make_evaluation(recurring_speakers(utterances), 2, False, cap).trials
    assert len(trials) <= cap
    assert set(trials.labels) == {0, 1}
    assert not list(trials.repeats())
    for row in range(len(trials)):
        model, test = (name.removeprefix("model-").split("-") for name in trials.name(row).split())
        assert model[:2] != test[:2]
        assert trials.labels[row] == (model[0] == test[0])


def test_a_small_untidy_tree_without_genders_reaches_a_table(sre10_corpus, tmp_path):
    """Mixed rates and formats, fewer speakers than dimensions, silence, and a condition with one class of trials."""
    recordings = [each for each in read_lists(sre10_corpus).parts["train"].values() if each.source == "tel"][:72]
    for number, each in enumerate(recordings):
        rate, suffix = [(8000, "wav"), (16000, "flac"), (22050, "wav")][number % 3]
        (folder := tmp_path / "audio" / each.speaker).mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"{number}.{suffix}", soxr.resample(soundfile.read(each.audio)[0], 8000, rate), rate)
    make(tmp_path / "audio", lists := tmp_path / "lists")
    parts = read_lists(lists).parts
    for part in ("train", "test"):
        soundfile.write(next(iter(parts[part].values())).audio, np.zeros(8000), 8000)
    targets = [line for line in (lists / "trials/all").read_text().splitlines(True) if line.endswith(" target\n")]
    write(lists, {"trials/targets": "".join(targets)})

    run("egs/sre10/run.sh", "--corpus", lists, "--work", tmp_path / "work", "--nj", 1, *TINY["sre10"])
    results = read_results(tmp_path / "work")
    assert float(results["wccn-gi", "all"]["eer"]) < 40
    assert int(results["wccn-gi", "all"]["no_speech"]) == 2 * 23  # it is a model and a test, against 23 other files
    assert "no non-target trials" in results["wccn-gi", "targets"]["note"]
    assert "spk2gender" in results["wccn-gd", "all"]["note"]
