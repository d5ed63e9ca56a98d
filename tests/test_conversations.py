"""Several voices in one recording, through the commands. The voices are synthetic, and their calls are made."""

from dataclasses import replace

import numpy as np
import pytest
from in_process import LEAST, call, recipe
from tiny_corpus import make_corpus

from helpers import read_columns, read_results, scores_by_trial
from srekit.data.datadir import by_speaker, write_datadir
from srekit.errors import SeveralVoices, SrekitError
from srekit.io.audio import read_audio, write_audio
from srekit.parts.calibration import Calibration
from srekit.scorer import Scorer
from srekit.verify import Excerpt, Verifier, read_utterances

RATE = 8000
SUMMED = "1conv4w-1conv2w"


def takes(corpus, gender):
    """The telephone recordings of the first evaluation speaker of a gender: 8 s each."""
    return sorted(corpus.glob(f"audio/synthetic-eval-{gender}00[01]-*-tel.flac"))


def join(path, *files):
    write_audio(path, np.concatenate([read_audio(str(file), RATE)[: 8 * RATE] for file in files]), RATE)
    return path


@pytest.fixture(scope="module")
def verifier(sre10_work):
    return Verifier(sre10_work)


@pytest.fixture
def man(sre10_corpus):
    return takes(sre10_corpus, "m")


@pytest.fixture
def woman(sre10_corpus):
    return takes(sre10_corpus, "f")


@pytest.fixture
def talk(man, woman, tmp_path):
    """She talks for 8 s, and then he does."""
    return join(tmp_path / "a talk.wav", woman[1], man[1])


def test_diarise_writes_turns_and_a_data_directory_without_the_silence(sre10_work, talk, man, tmp_path):
    write_audio(pause := tmp_path / "pause.wav", np.zeros(8 * RATE), RATE)
    alone = join(tmp_path / "alone.wav", man[2], pause, man[3])
    said, error = call("utils/diarise.py", sre10_work, talk, alone, pause, tmp_path / "out")
    assert not error
    assert "pause: has no speech" in said
    turns = {
        (row[7], float(row[3]), round(float(row[3]) + float(row[4]), 2)) for row in read_columns(tmp_path / "out/rttm")
    }
    data = read_utterances(tmp_path / "out")
    assert {(segment.speaker, *segment.span) for segment in data.values()} == turns
    assert {speaker for speaker, _, _ in turns} == {"a_talk-1", "a_talk-2", "alone-1"}
    for speaker, start, end in turns:
        assert {"a_talk-1": end < 8.5, "a_talk-2": start > 7.5, "alone-1": end < 8.1 or start > 15.9}[speaker]
    assert "never overwritten" in call("utils/diarise.py", sre10_work, talk, tmp_path / "out")[1]

    assert not call("utils/diarise.py", sre10_work, tmp_path / "out", tmp_path / "again")[1]
    assert by_speaker(read_utterances(tmp_path / "again").values()).keys() == by_speaker(data.values()).keys()


def test_a_speaker_is_found_in_a_conversation_with_their_times(verifier, man, talk):
    speaker = verifier.enrol(man[0])
    alone, found, whole = (verifier.score(speaker, test) for test in (man[1], talk, Excerpt(talk, speakers=1)))
    assert (alone.voices, alone.turns, found.voices) == (1, None, 2)
    assert alone == verifier.score(speaker, Excerpt(man[1], speakers=1))
    assert found.turns.min() == pytest.approx(8, abs=0.5)
    assert abs(found - alone) < abs(whole - alone) / 2
    assert verifier.score_all([speaker], [man[1], talk, man[1]]).tolist() == [pytest.approx([alone, found, alone])]


def test_an_enrolment_of_two_people_is_refused_until_a_span_chooses(sre10_work, verifier, man, woman, talk, tmp_path):
    with pytest.raises(
        SeveralVoices, match=f"(?s)voice .: {man[0]}.*voice .: {woman[0]}|voice .: {woman[0]}.*voice .: {man[0]}"
    ):
        verifier.enrol([man[0], woman[0]])
    verifier.enrol(man)

    def verify(*arguments):
        said, error = call("utils/verify.py", sre10_work, *arguments)
        return error or said.split()[-1]

    said, status = call("utils/verify.py", sre10_work, talk, man[0])
    assert status == 3
    assert f"voice 2: {talk}" in said
    assert np.isfinite(float(verify(talk, man[0], "--trust-enrolment")))
    cut = join(tmp_path / "cut.wav", man[1])
    (tmp_path / "rttm").write_text("SPEAKER a_talk 1 0 8 <NA> <NA> she\nSPEAKER a_talk 1 8 8 <NA> <NA> he\n")
    for span in ("8-16", f"{tmp_path}/rttm:he"):
        assert verify(talk, man[0], "--enrol-span", span) == verify(cut, man[0])
    assert verify(man[0], talk, "--test-span", "8-16") == verify(man[0], cut)
    for span, message in {
        "20-30": "ends at 16.0 s",
        "9-3": "is empty",
        "1:20": "12.5-40",
        f"{tmp_path}/rttm:it": "he, she",
    }.items():
        assert message in verify(man[0], talk, "--test-span", span)


def test_a_model_without_vectors_says_that_it_cannot_count_voices(sre06_work, man, talk, tmp_path):
    assert "no vectors to tell voices apart" in call("utils/verify.py", sre06_work, man[0], talk, "--raw")[0]
    assert "give --speakers" in call("utils/diarise.py", sre06_work, talk, tmp_path / "out")[1]
    assert not call("utils/diarise.py", sre06_work, talk, tmp_path / "out", "--speakers", "2")[1]
    assert all((row[7] == "a_talk-1") == (float(row[3]) < 7.5) for row in read_columns(tmp_path / "out/rttm"))


def test_the_ratio_is_the_mean_of_the_voices_and_the_recipe_gives_it(sre06_corpus, sre06_work):
    verifier = Verifier(sre06_work, "crim1", SUMMED)
    verifier.scorer = Scorer(verifier.model, SUMMED, as_trained=True)
    (model, test), expected = next(iter(scores_by_trial(sre06_work / "scores/crim1" / SUMMED).items()))
    group = by_speaker(read_utterances(sre06_corpus / "enroll").values())[model]
    summed = read_utterances(sre06_corpus / "test")[test]
    (scored,) = verifier.scorer.score([verifier.enrol(group, group[0].gender)], [summed])
    assert scored.values.shape == (1, 2)
    assert np.log(np.exp(scored.values).mean()) == pytest.approx(expected, abs=1e-4)
    assert "beyond the paper" in (sre06_work / "RESULTS.md").read_text()
    assert read_results(sre06_work)["crim3-adapt", SUMMED]["note"].startswith("not run: adapts to its tests")


def test_identify_finds_both_known_people(verifier, man, woman, talk, tmp_path):
    """PLDA's own ratios stand in for calibrated ones."""
    as_it_is = Calibration({"pooled": [1, 0]}, None)
    conditions = {name: replace(own, calibration=as_it_is) for name, own in verifier.model.conditions.items()}
    verifier.model.model_copy(update={"conditions": conditions}).save(model := tmp_path / "model.npz")
    for name, files in {"he": man[2:], "she": woman[2:], "both": [man[0], woman[0]]}.items():
        (tmp_path / "known" / name).mkdir(parents=True)
        for file in files:
            (tmp_path / "known" / name / file.name).symlink_to(file)
    said, error = call("utils/identify.py", model, tmp_path / "known", talk, man[1])
    assert not error
    rows = [line.split("\t") for line in said.splitlines() if "\t" in line]
    assert sorted((test, name, decision) for test, name, _, decision in rows) == sorted(
        [(str(talk), "he", "accept"), (str(talk), "she", "accept"), (str(man[1]), "he", "accept")]
    )
    assert f"{talk}: she talks at 0." in said
    assert "left out of the enrolment of both" in said

    calibrated = Verifier(model)
    speaker = calibrated.enrol(man[2:])
    voices = [calibrated.score(speaker, Excerpt(talk, span)) for span in ("0-8", "8-16")]
    assert calibrated.score(speaker, talk) == pytest.approx(np.log(np.exp(voices).mean()), abs=0.3)


def test_a_condition_with_several_voices_changes_no_other(tmp_path):
    """Its name comes first, so its calibration trials would otherwise be drawn before the others'."""
    corpus, work = make_corpus("audio", tmp_path / "corpus"), tmp_path / "work"
    options = [*LEAST["fusion"], "--systems", "ivector"]
    recipe("fusion", corpus, work, *options)
    before = {path.name: path.read_text() for path in (work / "scores/ivector").glob("[!.]*")}
    tests = read_utterances(corpus / "test")
    audio = join(corpus / "call.wav", *(tests[key].audio for key in ("fe0-2-tel", "fe1-2-tel")))
    summed = replace(tests["fe0-2-tel"], id="call", speaker="call", recording="call", audio=str(audio), speakers=2)
    write_datadir(corpus / "test", tests | {"call": summed})
    (corpus / "trials/0-summed").write_text("fe0-1conv4w call target\nfe2-1conv4w call nontarget\n")
    recipe("fusion", corpus, work, *options)
    assert {name: (work / "scores/ivector" / name).read_text() for name in before} == before
    assert len(read_columns(work / "scores/ivector/0-summed")) == 2

    turns = {key: replace(summed, id=key, span=span) for key, span in {"a": (0, 1), "b": (1, 2)}.items()}
    write_datadir(tmp_path / "turns", turns)
    assert [turn.speakers for turn in read_utterances(tmp_path / "turns").values()] == [None, None]
    for text, message in {"call two": "cannot read", "call 0": "cannot read", "cal 2": "names no recording"}.items():
        (corpus / "test/reco2num_spk").write_text(text)
        with pytest.raises(SrekitError, match=f"reco2num_spk.*{message}"):
            read_utterances(corpus / "test")
