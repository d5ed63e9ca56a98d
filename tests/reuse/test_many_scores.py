"""Enrolling once and scoring many, in Python and with identify.py."""

import io
import math
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from in_process import call
from threadpoolctl import threadpool_info, threadpool_limits

from bench import sounds
from helpers import read_columns
from srekit import recordings
from srekit.data.datadir import by_speaker
from srekit.data.folder import read_lists
from srekit.errors import NoSpeech, SrekitError
from srekit.io.ark import Table, read_scp
from srekit.verify import Speaker, Verifier, _decide

CONDITION = "1conv4w-1conv4w"


@pytest.fixture(scope="module")
def verifier(trained):
    return Verifier(trained / "model.npz", condition=CONDITION)


@pytest.fixture(scope="module")
def evaluation(trained, verifier):
    """The condition's speakers, its tests' files, and the recipe's score of each trial."""
    lists = read_lists(trained / "work/lists")
    scores = {
        (model, test): float(llr) for model, test, llr in read_columns(trained / "work/scores/fusion" / CONDITION)
    }
    groups = by_speaker(lists.parts["enroll"].values())
    speakers = {
        name: verifier.enrol([each.audio for each in groups[name]], groups[name][0].gender) for name, _ in scores
    }
    return speakers, {name: lists.parts["test"][name].audio for _, name in scores}, scores


def test_all_scores_are_the_recipes_and_each_file_is_read_once(verifier, evaluation, monkeypatch):
    speakers, tests, expected = evaluation
    read, original = [], recordings.read_audio
    monkeypatch.setattr(recordings, "read_audio", lambda file, *rest: read.append(file) or original(file, *rest))
    grid = verifier.score_all(list(speakers.values()), tests.values(), raw=True)
    found = {(model, test): grid[list(speakers).index(model), list(tests).index(test)] for model, test in expected}
    assert found == pytest.approx(expected, abs=1e-3)
    assert sorted(read) == sorted(tests.values())


def test_a_ratio_stops_at_its_bound_and_says_so(verifier, evaluation):
    speakers, tests, expected = evaluation
    at_bound = []
    for (model, test), unbounded in expected.items():
        score, bounds = (
            verifier.score(speakers[model], tests[test]),
            verifier.calibration.bounds[speakers[model].gender],
        )
        assert score == pytest.approx(np.clip(unbounded, *bounds), abs=1e-3)
        assert score.at_bound == (not bounds[0] < unbounded < bounds[1])
        assert score.log10 == pytest.approx(math.log10(math.exp(score)))
        at_bound.append(score.at_bound)
    assert set(at_bound) == {True, False}
    assert not verifier.score(speakers[model], tests[test], raw=True).is_calibrated


def test_samples_score_as_their_file_does(verifier, evaluation):
    speaker, file = (next(iter(each.values())) for each in evaluation[:2])
    (floats, rate), expected = soundfile.read(file), verifier.score(speaker, file, raw=True)
    for samples in (floats, soundfile.read(file, dtype="int16")[0], floats[:, None]):
        assert verifier.score(speaker, (samples, rate), raw=True) == pytest.approx(expected, abs=1e-4)
    assert verifier.score(speaker, (np.c_[0 * floats, floats], rate), side=1, raw=True) == pytest.approx(
        expected, abs=1e-4
    )
    resampled = soxr.resample(floats, rate, 16000)
    assert verifier.score(speaker, (resampled, 16000), raw=True) == pytest.approx(expected, abs=0.5)
    for samples, said in (
        ((floats * 32768, rate), "within ±1"),
        ((floats, 4000), "4000 Hz"),
        (floats, "is an embedding"),
    ):
        with pytest.raises(SrekitError, match=said):
            verifier.score(speaker, samples)


def test_silence_gets_no_score(verifier, evaluation):
    speakers, tests, _ = evaluation
    silence, speaker = (np.zeros(8000), 8000), next(iter(speakers.values()))
    with pytest.raises(NoSpeech):
        verifier.score(speaker, silence, raw=True)
    assert np.isnan(verifier.score_all([speaker], [silence, *tests.values()], raw=True)[0]).tolist()[:2] == [
        True,
        False,
    ]
    result = verifier.identify(speakers, silence)
    assert (result.ranking, result.is_decided, result.speaker) == ([], False, None)


def test_a_saved_speaker_serves_its_own_model_only(trained, verifier, evaluation, tmp_path):
    speaker, file = (next(iter(each.values())) for each in evaluation[:2])
    speaker.save(tmp_path / "anna.npz")
    loaded = Speaker.load(tmp_path / "anna.npz")
    assert Verifier(trained / "work", condition=CONDITION).score(loaded, file) == verifier.score(speaker, file)
    with pytest.raises(SrekitError, match="another model"):
        Verifier(trained / "work", "jfa").score(loaded, file)
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(SrekitError):
        speaker.save(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("prior", [0.5, 0.7])
def test_identification_follows_bayes_rule_with_none_of_them(verifier, evaluation, prior):
    speakers, tests, _ = evaluation
    ratios = np.exp(verifier.score_all(list(speakers.values()), tests.values()))
    results = verifier.identify_all(speakers, tests.values(), prior=prior)
    for result, column in zip(results, ratios.T, strict=True):
        joint = np.append(column * prior / len(speakers), 1 - prior)
        if result.speaker and result.ranking[0][1].at_bound and joint[:-1].max() <= joint.sum() / 2:
            joint[column.argmax()] += (len(speakers) - 1) * prior / len(speakers)  # the gallery raises the bound
        assert result.posteriors == pytest.approx(dict(zip([*speakers, None], joint / joint.sum(), strict=True)))
        assert result.speaker == (result.ranking[0][0] if joint[:-1].max() > joint.sum() / 2 else None)
    assert {result.speaker is None for result in results} == {True, False}


def test_the_vector_is_the_recipes(trained, verifier, evaluation):
    name, file = next(iter(evaluation[1].items()))
    stored = Table(read_scp(trained / "work/ivectors/pooled/test/ivectors.scp"))[name]
    np.testing.assert_allclose(verifier.embed(file), stored, atol=1e-4)
    with pytest.raises(SrekitError, match="has no vectors"):
        Verifier(trained / "work", "jfa").embed(file)


def test_identify_takes_a_tree_and_gives_a_line_for_each_test(trained, verifier, evaluation, tmp_path):
    files = list(evaluation[1].values())
    for name, file in (("Anna Maria", files[0]), ("bob", files[-1])):
        (tmp_path / "known" / name).mkdir(parents=True)
        (tmp_path / "known" / name / "1.wav").symlink_to(file)
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(8000), 8000)
    said, status = call("utils/identify.py", trained / "model.npz", tmp_path / "known", files[0], silence, "--top", 2)
    rows = [line.split("\t") for line in said.splitlines() if "\t" in line]
    assert status == 0
    assert [(row[0], row[1], row[3]) for row in rows] == [
        (files[0], "Anna_Maria", "accept"),
        (files[0], "bob", "reject"),
        (str(silence), "NA", "undecided"),
    ]
    assert float(rows[1][2]) == pytest.approx(verifier.score(files[-1], files[0]), abs=1e-4)
    assert "silence.wav: has no speech" in said


def test_identify_decides_nothing_of_a_speaker_whose_score_is_raw(trained, evaluation, tmp_path):
    files = list(evaluation[1].values())
    for name, file in (("anna", files[0]), ("bob", files[-1])):
        (tmp_path / name).mkdir()
        samples, rate = soundfile.read(file)
        soundfile.write(tmp_path / name / "1.wav", np.clip(samples * (100 if name == "bob" else 1), -1, 1), rate)
    said, _ = call("utils/identify.py", trained / "model.npz", tmp_path, files[0], "--top", 2)
    assert [line.split("\t")[1::2] for line in said.splitlines() if "\t" in line] == [
        ["anna", "accept"],
        ["bob", "undecided"],
    ]


def test_slips_in_a_call_are_named_or_harmless(verifier, evaluation):
    file = next(iter(evaluation[1].values()))
    with pytest.raises(SrekitError, match="side is 'A'; give 0"):
        verifier.score(file, file, side="A")
    with pytest.raises(SrekitError, match="gender is 'F'; give m or f"):
        verifier.enrol(file, "F")
    assert verifier.score_all(file, file).shape == (1, 1)


def test_verify_prints_one_number_and_exits_3_without_speech(trained, verifier, evaluation, tmp_path):
    file = next(iter(evaluation[1].values()))
    said, status = call("utils/verify.py", trained / "model.npz", file, file)
    assert status == 0
    within = next(each for each in evaluation[1].values() if not verifier.score(file, each).at_bound)
    assert "at the bound" in said
    assert "at the bound" not in call("utils/verify.py", trained / "model.npz", file, within)[0]
    for phrase in (
        "in log10",
        f"calibrated on speakers held out of train/, for the condition {CONDITION} of a tiny SYNTHETIC",
        "no gender is assumed",
        "s of speech",
    ):
        assert phrase in said
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(8000), 8000)
    assert call("utils/verify.py", trained / "model.npz", file, silence) == (
        f"{silence}: has no speech (all silence)\n",
        3,
    )


@pytest.fixture
def pair(evaluation):
    return next(iter(evaluation[0].values())), Path(next(iter(evaluation[1].values())))


def test_music_has_no_speech_though_the_model_was_trained_without_that_check(verifier, pair):
    assert not verifier.model.features.vad.drop_other_sounds
    with pytest.raises(NoSpeech, match="tones, music or noise"):
        verifier.score(pair[0], (sounds.make("chords", 0).astype(np.int16), sounds.RATE), raw=True)


def test_each_form_of_a_recording_gives_the_files_score(verifier, pair):
    speaker, file = pair
    samples, rate = soundfile.read(file)
    expected = [verifier.score(speaker, file, raw=True), verifier.score(file, file, raw=True)]
    with file.open("rb") as opened:
        forms = [file.read_bytes(), bytearray(file.read_bytes()), io.BytesIO(file.read_bytes()), opened]
        forms += [[samples, rate], (rate, samples), (samples, float(rate)), (samples.tolist(), rate)]
        forms += [(samples[None], rate), (np.stack([samples] * 2), rate), (np.stack([samples] * 2, 1), rate)]
        for form in forms:
            found = [verifier.score_all([speaker], form, raw=True).item(), verifier.score(form, file, raw=True)]
            assert found == pytest.approx(expected, abs=1e-4)
    sides = np.stack([0 * samples, samples])
    assert verifier.score(speaker, (sides, rate), side=1, raw=True) == pytest.approx(expected[0], abs=1e-4)
    with pytest.raises(SrekitError, match="two and a side"):
        verifier.score(speaker, (sides, rate))


def test_any_other_form_gets_an_error_that_names_the_right_ones(verifier, pair):
    samples = np.zeros(8000)
    for form in None, 5, {"array": samples, "sampling_rate": 8000}, io.StringIO("text"), (samples, 8000, 1), [0.1, 0.2]:
        for attempt in verifier.enrol, verifier.embed, lambda audio: verifier.score(pair[0], audio):
            with pytest.raises(SrekitError, match=r"is not a recording; give a path, .* \(samples, rate\)"):
                attempt(form)


def test_a_pickled_verifier_needs_no_file(trained, verifier, pair, tmp_path):
    for source in shutil.copy(trained / "model.npz", tmp_path), trained / "work":
        pickled = pickle.dumps(Verifier(source, condition=CONDITION))
        (tmp_path / "model.npz").unlink(missing_ok=True)
        assert pickle.loads(pickled).score(*pair, raw=True) == verifier.score(*pair, raw=True)


def test_the_programs_blas_threads_are_left_alone(verifier, pair):
    def counts(_=None):
        return [pool["num_threads"] for pool in threadpool_info()]

    with threadpool_limits(2), ThreadPoolExecutor(4) as pool:
        before = counts()
        list(pool.map(lambda _: verifier.score(*pair), range(8)))
        assert [*verifier.scorer.map(counts, [0]), counts()] == [before, before]


def test_a_repeated_recording_counts_once(verifier, evaluation):
    first, second, test = list(evaluation[1].values())[:3]
    samples, rate = soundfile.read(first)
    copy = (soxr.resample(samples / 2, rate, 16000), 16000)
    once, repeated = verifier.enrol([first, second]), verifier.enrol([first, copy, second, first])
    assert (once.copies, repeated.copies, repeated.seconds) == (0, 2, once.seconds)
    assert verifier.score(repeated, test, raw=True) == verifier.score(once, test, raw=True)


def test_one_bad_file_spoils_no_other(trained, verifier, pair, tmp_path):
    speaker, file = pair
    (broken := tmp_path / "broken.wav").write_bytes(file.read_bytes()[:1000])
    tests = [broken, tmp_path / "missing.wav", file]
    with pytest.warns(UserWarning, match="broken.wav|missing.wav"):
        assert np.isnan(verifier.score_all([speaker], tests)[0]).tolist() == [True, True, False]
    results = verifier.identify_all({"anna": speaker}, tests)
    assert [result.is_decided for result in results] == [False, False, True]
    assert "missing.wav: no such file" in results[1].doubts[0]
    for alone in lambda: verifier.score(speaker, broken), lambda: verifier.identify({"anna": speaker}, broken):
        with pytest.raises(SrekitError, match="fewer samples") as error:
            alone()
        assert error.type is SrekitError

    (known := tmp_path / "known").mkdir()
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(8000), 8000)
    (known / "wav.scp").write_text(f"a1 {file}\na2 {silence}\nb1 {broken}\n")
    (known / "utt2spk").write_text("a1 anna\na2 anna\nb1 bob\n")
    said, status = call("utils/identify.py", trained / "model.npz", known, broken, file)
    assert [line.split("\t")[1::2] for line in said.splitlines() if "\t" in line] == [
        ["NA", "undecided"],
        ["anna", "accept"],
    ]
    assert status == 0 and "left out of the enrolment of anna" in said and "left out of the enrolment of bob" in said


def test_two_names_that_tie_are_undecided(verifier, pair):
    result = verifier.identify(dict.fromkeys(["anna", "anne"], verifier.enrol(pair[1])), pair[1])
    assert (result.is_decided, result.speaker) == (False, None)
    assert "anna ties with anne" in result.doubts[0]


@pytest.mark.parametrize(("best", "is_decided"), [(2, True), (3, True), (3.7, False), (6, True)])
def test_a_strong_ratio_in_a_large_gallery_is_not_taken_for_nobody(best, is_decided):
    ratios = np.r_[best, np.full(250, -3.0)]
    doubts = _decide(list(map(str, range(251))), ratios, ratios, 0.5)[1]
    assert ["a ratio of 3.70 cannot single 0 out of 251" in doubt for doubt in doubts] == [True] * (not is_decided)


def test_a_gallery_that_outgrows_the_bound_is_not_rejected(trained, evaluation, pair):
    verifier, file = Verifier(trained / "model.npz", condition=CONDITION), pair[1]
    verifier.calibration = replace(verifier.calibration, bounds=dict.fromkeys(verifier.calibration.bounds, (-4, 2)))
    stranger = min(evaluation[0].values(), key=lambda speaker: verifier.score(speaker, file))
    crowd = dict.fromkeys(map(str, range(20)), stranger)  # more than e² of them
    gallery = crowd | {"anna": verifier.enrol(file)}
    result = verifier.identify(gallery, file)
    assert (result.speaker, result.ranking[0][1]) == ("anna", 2)
    odds = np.array([math.exp(2) + 20, 20 * math.exp(verifier.score(stranger, file)), 21])
    assert result.posteriors["anna"] == pytest.approx(odds[0] / odds.sum())
    unlikely = verifier.identify(gallery, file, prior=0.01)
    assert not unlikely.is_decided and "cannot single anna out of 21" in unlikely.doubts[0]
    nobody = verifier.identify(crowd, file)
    assert nobody.is_decided and nobody.speaker is None
