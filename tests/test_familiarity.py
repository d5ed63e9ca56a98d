"""Ratios that know the conditions, and none for a recording that is unlike all the calibration audio."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import LEAST, call, recipe
from tiny_corpus import make_corpus, people

from bench import sounds
from helpers import made_once, overrides, read_results
from srekit.adapt.copies import across_copies
from srekit.data.datadir import AUGMENTED, Utterance
from srekit.errors import NoRatio
from srekit.frontend.channels import KINDS, VARIANTS, degrade
from srekit.frontend.features import FrontEnd
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.quality import PEAKS, PROFILE, UNHEARD, measure_quality
from srekit.parts.domain import NO_SYLLABLE, Domain
from srekit.scorer import Scorer
from srekit.verify import Speaker, Verifier, read_utterances

CONDITION = "1conv4w-1conv4w"
CLIPPED = "fe0-2-tel"


def voice(hertz, rate=8000):
    """Six syllables of a gliding buzz, with pauses."""
    times = np.arange(3 * rate) / rate
    phase = 2 * np.pi * np.cumsum(hertz * (1 + 0.05 * np.sin(5 * times))) / rate
    buzz = sum(np.sin(number * phase) / number for number in range(1, int(3800 / 1.05 / hertz)))
    syllables = np.maximum(0, np.sin(4 * np.pi * times)) ** 2 * np.exp(-times / 3)
    return (4000 * buzz * syllables + np.random.default_rng(0).normal(0, 3, len(times))).astype(np.float32)


def quality_of(samples, rate=8000):
    return FrontEnd(mfcc=Mfcc(sample_rate=rate))(samples).quality


@pytest.mark.parametrize(("hertz", "rate"), [(90, 8000), (130, 16000), (220, 8000)])
def test_the_pitch_is_the_voices(hertz, rate):
    assert quality_of(voice(hertz, rate), rate)["pitch"] == pytest.approx(hertz, rel=0.06)


def test_each_degradation_shows_in_its_own_measure_and_the_level_in_none():
    speech = voice(120)
    clean = quality_of(speech)
    assert quality_of(speech / 4)[PROFILE] == pytest.approx(clean[PROFILE], rel=0.02, abs=0.05)
    assert quality_of(sounds.noisy(speech, 10, seed=0))["snr"] < clean["snr"] - 20
    assert quality_of(sounds.under(speech, sounds.make("chords", 0), -25))["tones"] > clean["tones"] + 5
    for kind in "ringback", "sweep":
        assert quality_of(sounds.under(speech, sounds.make(kind, 0), -15))[PEAKS] > clean[PEAKS] + 5
    assert quality_of(sounds.clipped(speech, 0.05))["clipping"] >= 5 > 10 * clean["clipping"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(200, 3000), st.integers(3, 40), st.sampled_from([2, 10, 100]))
def test_any_speech_has_finite_measures(length, filters, shift):
    mfcc, samples = Mfcc(filters=filters, cepstra=2, shift_ms=shift), voice(120)[:length]
    bands, _ = mfcc.analyse(samples)
    assert np.isfinite(measure_quality(mfcc, samples, bands, np.ones(len(bands), bool))[PROFILE]).all()


@pytest.mark.parametrize("rate", [8000, 16000, 22050])
def test_each_copy_is_another_sound_of_about_the_same_length(rate):
    speech = voice(120, rate)[: rate + 1]
    copies = [degrade(speech, rate, kind, variant) for kind in KINDS[1:] for variant in range(VARIANTS)]
    assert all(np.isfinite(copy).all() and 0.99 < len(copy) / len(speech) < 1.3 for copy in copies)
    assert all(np.abs(copy[:rate] - speech[:rate]).max() > 10 for copy in copies)


def test_noise_and_music_lie_as_far_under_the_speech_as_is_said():
    tone = np.sin(np.arange(160_000) / 3)
    for kind in ("noise", "music"):
        ratios = [tone.std() / (degrade(tone, 8000, kind, variant) - tone).std() for variant in range(VARIANTS)]
        assert 20 * np.log10(ratios) == pytest.approx([26, 20, 14, 8], abs=1)


def drawn(rng, count, hertz=160, shift=0):
    """Sides of one recording each."""
    return [
        [
            {
                "seconds": rng.uniform(4, 9),
                "tones": 0,
                "pitch": hertz * rng.lognormal(0, 0.12),
                PROFILE: rng.normal(shift, 1, 29),
            }
        ]
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [15, 40, 600])
def test_few_familiar_recordings_are_refused_however_few_were_fitted(rng, count):
    domains = [Domain.fit(drawn(rng, count), count // 3, "mf") for _ in range(10)]
    assert np.mean([bool(domain.of_recording(*side)) for domain in domains for side in drawn(rng, 50)]) < 0.02


def test_a_recording_must_be_near_one_kind_and_not_merely_between_two(rng):
    domain = Domain.fit(drawn(rng, 200) + drawn(rng, 200, shift=10), 50, "mf", np.repeat([0, 1], 200))
    assert [bool(domain.of_recording(*drawn(rng, 1, shift=shift)[0])) for shift in (0, 5, 10)] == [False, True, False]
    (clipped,) = drawn(rng, 1)[0]
    clipped[PROFILE][2] = -9
    assert "in its clipping" in domain.of_recording(clipped)[0]


def test_a_tune_is_refused_only_where_no_copies_correct_for_it(rng):
    sides, tuneful = drawn(rng, 200), drawn(rng, 1)[0][0] | {"tones": 5}
    assert "more music or hum" in Domain.fit(sides, 50, "mf").of_recording(tuneful)[0]
    assert not Domain.fit(sides, 50, "mf", np.repeat([0, 1], 100)).of_recording(tuneful)


def test_a_short_sound_passes_for_a_syllable_only_if_the_calibration_audio_did(rng):
    sentences = drawn(rng, 50)
    syllables = [[side[0] | {"seconds": 0.5, UNHEARD: 0.7}] for side in sentences]
    for sides, seconds, found in (sentences, 1, [NO_SYLLABLE]), (syllables, 1, []), (syllables, 2, [NO_SYLLABLE]):
        assert Domain.fit(sides, 20, "mf").of_recording({"tones": 0, UNHEARD: seconds}) == found


def test_a_refusal_by_a_hair_still_shows_a_difference():
    domain = Domain(0.6233, {}, PROFILE, [[0]], [[1]], 7.3)
    assert domain.of_recording({PROFILE: np.array([7.301])})[0].endswith("1% past the limit")
    assert domain.of_side([{"seconds": 0.62}])[0].endswith("0.62 s; give at least 0.7 s")


def test_source_normalisation_shrinks_what_the_conditions_move_and_nothing_else(rng):
    """Two conditions shift the vectors along the first two axes."""
    sources = ["as-recorded-0", "GSM-0", "room-0"] * 200
    copies = [
        Utterance(str(row), str(row // 3), "", "", source=own, corpus=AUGMENTED) for row, own in enumerate(sources)
    ]
    vectors = rng.normal(size=(200, 40)).repeat(3, axis=0) + np.tile(np.eye(3, 40, -1), (200, 1))
    projection = across_copies(vectors, copies).projection
    assert np.linalg.norm(projection[:2], axis=1).max() < 0.6
    np.testing.assert_allclose(projection[2:, 2:], np.eye(38), atol=0.03)


def test_only_too_little_speech_is_refused_and_an_enrolment_counts_whole(rng):
    domain = Domain.fit(drawn(rng, 200), 50, "mf")
    assert "give at least 2." in domain.of_side([{"seconds": 1}])[0]
    assert not domain.of_side([{"seconds": 1}] * 3) and not domain.of_side([{"seconds": 3600}])


def test_pitch_shuts_out_only_a_gender_that_is_absent(rng):
    def doubts(sides, genders, hertz):
        return "".join(Domain.fit(sides, 20, genders).of_recording({"pitch": hertz, "tones": 0}))

    men, women = drawn(rng, 50, 115), drawn(rng, 50, 210)
    for labels in ({"m"}, {"pooled"}):
        assert "a woman" in doubts(men, labels, 190) and not doubts(men, labels, 70)
    assert "a man" in doubts(women, {"pooled"}, 130)
    assert not doubts(women, {"m", "f"}, 100)  # as when all the men shout
    assert not any(doubts(men + women, {"pooled"}, hertz) for hertz in (70, 160, 320))


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A fusion of JFA and i-vectors, on a corpus with one clipped test. JFA alone does not know the conditions."""

    def make(folder):
        path = make_corpus("audio", folder / "corpus") / f"audio/{CLIPPED}.wav"
        soundfile.write(path, sounds.clipped(soundfile.read(path, dtype="int16")[0], 0.2).astype(np.int16), 8000)
        recipe(
            "fusion",
            folder / "corpus",
            folder / "work",
            *LEAST["fusion"],
            *overrides("backend.calibrate_conditions=true", "systems.jfa.calibrate_conditions=false"),
        )

    return made_once(tmp_path_factory, "one-clipped-test", make)


def test_a_recipe_lists_and_counts_the_recording_and_keeps_its_scores(home, tmp_path):
    listed = (home / f"work/familiarity/jfa/unfamiliar/{CONDITION}").read_text()
    assert "in its clipping" in next(line for line in listed.splitlines() if line.startswith(f"test\t{CLIPPED}\t"))
    checked = read_results(home / "work")["jfa", CONDITION]
    assert 4 <= int(checked["unfamiliar"]) < 32
    assert "unlike the calibration audio" in (home / "work/RESULTS.md").read_text()

    work = shutil.copytree(home / "work", tmp_path / "work")
    recipe("fusion", home / "corpus", work, "--systems", "jfa", *overrides("familiarity.check=false"))
    assert read_results(work)["jfa", CONDITION] == checked | {"unfamiliar": "NA"}
    assert (
        Verifier(work, "jfa")
        .score(home / "corpus/audio/fe0-0-tel.wav", home / f"corpus/audio/{CLIPPED}.wav")
        .is_calibrated
    )


def test_a_model_without_copies_refuses_it_on_either_side_and_gives_the_raw_score(home, tmp_path):
    assert not call("utils/export_model.py", home / "work", tmp_path / "model.npz", "--system", "jfa")[1]
    verifier = Verifier(tmp_path / "model.npz", condition=CONDITION)
    first, clipped, clean = (home / f"corpus/audio/{name}.wav" for name in ("fe0-0-tel", CLIPPED, "fe0-3-tel"))
    assert verifier.score(first, clean).is_calibrated
    for pair in ((first, clipped), (clipped, first)):
        with pytest.raises(NoRatio, match=f"{CLIPPED}.wav: is unlike .* in its clipping"):
            verifier.score(*pair)
        assert not verifier.score(*pair, raw=True).is_calibrated


def test_a_model_that_knows_the_conditions_gives_the_recipes_ratio_for_it(home, tmp_path):
    assert not call("utils/export_model.py", home / "work", tmp_path / "model.npz")[1]
    verifier = Verifier(tmp_path / "model.npz", condition=CONDITION)
    lines = map(str.split, (home / f"work/scores/fusion/{CONDITION}").read_text().splitlines())
    model, _, expected = next(line for line in lines if line[1] == CLIPPED)
    enrolment = [
        utterance for utterance in read_utterances(home / "corpus/enroll").values() if utterance.speaker == model
    ]
    verifier.enrol(enrolment).save(tmp_path / "speaker.npz")
    speaker, clipped = Speaker.load(tmp_path / "speaker.npz"), home / f"corpus/audio/{CLIPPED}.wav"
    assert verifier.score(speaker, clipped).is_calibrated
    assert verifier.score(speaker, clipped, raw=True) == pytest.approx(float(expected), abs=1e-3)


def test_strangers_who_share_a_tune_are_not_taken_for_one_person(home):
    """The plain weights of the same model take them so."""
    files = sorted(home.glob("corpus/audio/?e?-0-tel.wav"))
    tune = sounds.make("chords", 0)
    audio = [(sounds.under(soundfile.read(file, dtype="int16")[0], tune, -12) / 32768, 8000) for file in files]
    verifier = Verifier(home / "work", condition=CONDITION)
    strangers = ~np.eye(len(audio), dtype=bool)
    known = verifier.score_all(audio, audio, raw=True)[strangers]
    verifier.scorer.calibration = replace(verifier.calibration, conditions=None, corrections=())
    plain = verifier.score_all(audio, audio, raw=True)[strangers]
    assert np.mean(known > np.log(10)) < np.mean(plain > np.log(10)) / 3


def test_the_copies_are_made_once_and_normalise_the_wccn(home):
    assert len(list(home.glob("work/copies*"))) == 1
    assert {path.name for path in home.glob("work/conditions/[!.]*")} == {"fusion", "ivector", "jfa-linear"}
    trained, normalised = (
        np.load(home / f"work/backend/ivector/{own}pooled/wccn.npz") for own in ("", "across-copies/")
    )
    shrinking = np.linalg.eigvalsh(np.linalg.solve(trained["projection"], normalised["projection"]))
    assert 0 < shrinking.min() < 0.9 and shrinking.max() <= 1 + 1e-6
    exported = Verifier(home / "work").model.parameters["ivector", "pooled", "tel"]["wccn"]()
    np.testing.assert_array_equal(exported["projection"], normalised["projection"])


def test_familiar_recordings_get_ratios_on_the_right_side_of_zero(home):
    """A single pair may fall on either side, so each speaker meets all the others, and means are judged."""
    audio, speakers = home / "corpus/audio", people("e", 4)
    enrolments = [audio / f"{speaker}-0-tel.wav" for speaker in speakers]
    tests = [audio / f"{speaker}-{session}-tel.wav" for speaker in speakers for session in (1, 3)]
    ratios = Verifier(home / "work", condition=CONDITION).score_all(enrolments, tests)  # (8, 16)
    is_target = np.eye(len(speakers), dtype=bool).repeat(2, axis=1)
    assert (ratios.mean(axis=1, where=~is_target) < 0).all()
    assert ratios[is_target].mean() > 0


@pytest.mark.parametrize("system", ["fusion", "jfa"])
def test_much_speech_is_never_refused(home, system):
    calls = [home / f"corpus/audio/fe0-{number}-tel.wav" for number in (0, 1, 3)]
    long = np.tile(soundfile.read(calls[2])[0], 8), 8000
    verifier = Verifier(home / "work", system, CONDITION)
    verifier.scorer = Scorer(verifier.model, CONDITION, as_trained=True)  # or so long a synthetic voice would be cut
    assert verifier.score(calls, long).is_calibrated and verifier.score(long, calls[0]).is_calibrated


def test_outside_embeddings_are_judged_by_their_distance(tmp_path):
    calibrated = [*overrides("systems.own={type: gi, calibration: [calibration1]}"), "--systems", "own"]
    recipe("sre10", make_corpus("embeddings", tmp_path / "corpus"), tmp_path / "work", *calibrated)
    np.save(tmp_path / "usual.npy", np.full(6, 0.5))
    np.save(tmp_path / "far.npy", np.full(6, 20.0))
    verifier = Verifier(tmp_path / "work")
    assert verifier.score([tmp_path / "usual.npy"] * 5, tmp_path / "usual.npy", "f").is_calibrated
    with pytest.raises(NoRatio, match=r"far\.npy: is unlike .* in its embedding"):
        verifier.score(tmp_path / "usual.npy", tmp_path / "far.npy", "f")
