"""No ratio for a recording unlike the calibration audio: the measures, their limits, and a recipe that learns them."""

import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from in_process import LEAST, call, recipe
from tiny_corpus import make_corpus, people

from bench import sounds
from helpers import made_once, overrides, read_results
from srekit.errors import NoRatio
from srekit.frontend.features import FrontEnd
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.quality import AUDIO_MEASURES, measure_quality
from srekit.io.models import ParameterSet, read_arrays, save_models
from srekit.parts.domain import Reference
from srekit.verify import Verifier

CONDITION, SHORT = "1conv4w-1conv4w", "2conv4w-10sec4w"
CLIPPED = "fe0-2-tel"


def voice(hertz, rate=8000):
    """Six syllables of a gliding buzz, with pauses."""
    times = np.arange(3 * rate) / rate
    phase = 2 * np.pi * np.cumsum(hertz * (1 + 0.05 * np.sin(5 * times))) / rate
    buzz = sum(np.sin(number * phase) / number for number in range(1, int(3800 / 1.05 / hertz)))
    syllables = np.maximum(0, np.sin(4 * np.pi * times)) ** 2 * np.exp(-times / 3)
    return (4000 * buzz * syllables + np.random.default_rng(0).normal(0, 3, len(times))).astype(np.float32)


def quality_of(samples, rate=8000):
    return dict(zip(AUDIO_MEASURES, FrontEnd(mfcc=Mfcc(sample_rate=rate))(samples).quality, strict=True))


@pytest.mark.parametrize(("hertz", "rate"), [(90, 8000), (130, 16000), (220, 8000)])
def test_the_pitch_is_the_voices(hertz, rate):
    assert quality_of(voice(hertz, rate), rate)["pitch"] == pytest.approx(hertz, rel=0.06)


def test_each_degradation_shows_in_its_own_measure_and_the_level_in_none():
    speech = voice(120)
    clean = quality_of(speech)
    assert quality_of(speech / 4) == pytest.approx(clean, rel=0.02, abs=0.02)
    assert quality_of(sounds.noisy(speech, 10, seed=0))["snr"] < clean["snr"] - 20
    assert quality_of(sounds.under(speech, sounds.make("chords", 0), -25))["tones"] > clean["tones"] + 5
    assert quality_of(sounds.clipped(speech, 0.05))["clipping"] >= 5 > 10 * clean["clipping"]


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(200, 3000), st.integers(3, 40), st.sampled_from([2, 10, 100]))
def test_any_speech_has_finite_measures(length, filters, shift):
    mfcc, samples = Mfcc(filters=filters, cepstra=2, shift_ms=shift), voice(120)[:length]
    bands, _ = mfcc.analyse(samples)
    assert np.isfinite(measure_quality(mfcc, samples, bands, np.ones(len(bands), bool))).all()


def drawn(rng, count):
    return [
        {"snr": rng.lognormal(3.5, 0.2), "bass": rng.normal(-5, 4), "vector": rng.normal(3, 1, 20)}
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [15, 40, 600])
def test_few_familiar_recordings_are_refused_however_few_were_fitted(rng, count):
    references = [Reference.fit(drawn(rng, count)) for _ in range(10)]
    assert np.mean([bool(each.warnings(quality)) for each in references for quality in drawn(rng, 50)]) < 0.02


def test_a_stored_reference_gives_reasons_only_on_the_harmful_side(rng, tmp_path):
    save_models(tmp_path, {"reference": Reference.fit(drawn(rng, 200))})
    reference = ParameterSet(reference=lambda: read_arrays(tmp_path / "reference.npz")).load("reference", Reference)
    noisy, odd = reference.warnings({"snr": 9, "vector": rng.normal(0, 1, 20), "clipping": 50})
    assert noisy.startswith("is noisier than the calibration audio: 9 dB, against at least 1")
    assert "embedding" in odd
    assert reference.warnings({"snr": 90}) == Reference.fit([]).warnings({"snr": 1}) == []


def test_a_measure_that_follows_duration_is_judged_at_its_own(rng):
    lengths = rng.uniform(2, 30, 200)
    reference = Reference.fit([{"seconds": each, "occupancy": rng.lognormal(0, 0.05) / each} for each in lengths])
    assert not reference.warnings({"seconds": 2, "occupancy": 0.5})
    assert reference.warnings({"seconds": 30, "occupancy": 0.1})


def test_pitch_shuts_out_only_a_gender_that_is_absent(rng):
    men, women = ([{"pitch": each} for each in rng.lognormal(np.log(hertz), 0.12, 50)] for hertz in (115, 210))
    assert "woman" in Reference.fit(men).warnings({"pitch": 190})[0]
    assert "a man" in Reference.fit(women).warnings({"pitch": 130})[0]
    assert not any(Reference.fit(men + women).warnings({"pitch": hertz}) for hertz in (70, 160, 320))


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A fusion of JFA and i-vectors, on a corpus with one clipped test."""

    def make(folder):
        path = make_corpus("audio", folder / "corpus") / f"audio/{CLIPPED}.wav"
        soundfile.write(path, sounds.clipped(soundfile.read(path, dtype="int16")[0], 0.2).astype(np.int16), 8000)
        recipe("fusion", folder / "corpus", folder / "work", *LEAST["fusion"])

    return made_once(tmp_path_factory, "one-clipped-test", make)


def test_a_recipe_lists_and_counts_the_recording_and_keeps_its_scores(home, tmp_path):
    listed = (home / f"work/familiarity/fusion/unfamiliar/{CONDITION}").read_text()
    assert "is more clipped than" in next(line for line in listed.splitlines() if line.startswith(f"test\t{CLIPPED}\t"))
    checked = read_results(home / "work")["fusion", CONDITION]
    assert 4 <= int(checked["unfamiliar"]) < 32
    assert "unlike the calibration audio" in (home / "work/RESULTS.md").read_text()

    work = shutil.copytree(home / "work", tmp_path / "work")
    recipe("fusion", home / "corpus", work, *LEAST["fusion"], *overrides("familiarity.check=false"))
    assert read_results(work)["fusion", CONDITION] == checked | {"unfamiliar": "NA"}
    assert Verifier(work).score(home / "corpus/audio/fe0-0-tel.wav", home / f"corpus/audio/{CLIPPED}.wav").is_calibrated


def test_an_exported_model_refuses_it_on_either_side_and_gives_the_raw_score(home, tmp_path):
    assert not call("utils/export_model.py", home / "work", tmp_path / "model.npz")[1]
    verifier = Verifier(tmp_path / "model.npz", condition=CONDITION)
    first, clipped, clean = (home / f"corpus/audio/{name}.wav" for name in ("fe0-0-tel", CLIPPED, "fe0-3-tel"))
    assert verifier.score(first, clean).is_calibrated
    for pair in ((first, clipped), (clipped, first)):
        with pytest.raises(NoRatio, match=f"{CLIPPED}.wav: is more clipped"):
            verifier.score(*pair)
        assert not verifier.score(*pair, raw=True).is_calibrated


def test_familiar_recordings_get_ratios_on_the_right_side_of_zero(home):
    """A single pair may fall on either side, so each speaker meets all the others, and means are judged."""
    audio, speakers = home / "corpus/audio", people("e", 4)
    enrolments = [audio / f"{speaker}-0-tel.wav" for speaker in speakers]
    tests = [audio / f"{speaker}-{session}-tel.wav" for speaker in speakers for session in (1, 3)]
    ratios = Verifier(home / "work", condition=CONDITION).score_all(enrolments, tests)  # (8, 16)
    is_target = np.eye(len(speakers), dtype=bool).repeat(2, axis=1)
    assert (ratios.mean(axis=1, where=~is_target) < 0).all()
    assert ratios[is_target].mean() > 0


def test_durations_are_judged_by_the_condition_and_an_enrolments_together(home):
    first, clean = (home / f"corpus/audio/fe0-{number}-tel.wav" for number in (0, 3))
    assert not Verifier(home / "work", condition=SHORT).enrol([first] * 3).doubts
    with pytest.raises(NoRatio, match=r"the enrolment, .*: has more speech"):
        Verifier(home / "work", condition=CONDITION).score([first] * 3, clean)
    with pytest.raises(NoRatio, match="has more speech"):
        Verifier(home / "work", condition=CONDITION).score(first, (np.tile(soundfile.read(clean)[0], 4), 8000))


def test_outside_embeddings_are_judged_by_their_distance(tmp_path):
    calibrated = [*overrides("systems.own={type: gi, calibration: [calibration1]}"), "--systems", "own"]
    recipe("sre10", make_corpus("embeddings", tmp_path / "corpus"), tmp_path / "work", *calibrated)
    np.save(tmp_path / "usual.npy", np.full(6, 0.5))
    np.save(tmp_path / "far.npy", np.full(6, 20.0))
    verifier = Verifier(tmp_path / "work")
    assert verifier.score([tmp_path / "usual.npy"] * 5, tmp_path / "usual.npy", "f").is_calibrated
    with pytest.raises(NoRatio, match=r"far\.npy: has a more unusual embedding"):
        verifier.score(tmp_path / "usual.npy", tmp_path / "far.npy", "f")
