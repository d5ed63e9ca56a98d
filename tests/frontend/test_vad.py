"""Speech detection with the recipe's settings, on signals whose words are known."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from signals import FRONT_END, babble, tone

LEVEL = 1000  # about the RMS of the synthetic speech


def detect(samples):
    return FRONT_END(samples.astype(np.float32)).speech


def talk(turns, seed=0):
    """Turns of 3 s of speech, then 2 s of nothing: the samples, and each word's start and end."""
    pieces, words = [], []
    for turn in range(turns):
        samples, spans = babble(3, seed + turn)
        pieces.append(np.pad(samples, (0, 40000 - len(samples))))
        words += [(5 * turn + start, 5 * turn + end) for start, end in spans]
    return np.concatenate(pieces), np.array(words)


def found_and_false(speech, words):
    """The shares taken for speech: of the frames in words, and of the frames over 0.15 s from any word."""
    times = 0.0125 + 0.01 * np.arange(len(speech))[:, None]
    distance = np.maximum(words[:, 0] - times, times - words[:, 1]).min(axis=1)
    return speech[distance <= 0].mean(), speech[distance > 0.15].mean()


def hum(samples):
    return sum(tone(50 * harmonic, samples) / harmonic for harmonic in (1, 2, 3, 4))


@pytest.mark.parametrize("seed", [0, 10])
@pytest.mark.parametrize(
    ("hiss", "humming"), [(0.001, 0), (0.03, 0), (0.3, 0), (0.03, 3)], ids=["clean", "hiss", "loud hiss", "loud hum"]
)
def test_words_are_found_under_steady_noise(rng, seed, hiss, humming):
    samples, words = talk(3, seed)
    noise = LEVEL * (hiss * rng.normal(size=len(samples)) + humming * hum(len(samples)))
    found, false = found_and_false(detect(samples + noise), words)
    assert found > 0.9
    assert false < 0.03


@pytest.mark.parametrize("change", [0.5, 0.25], ids=["halfway", "early"])
def test_the_floor_follows_noise_that_rises_by_20_db(rng, change):
    samples, words = talk(14)
    level = LEVEL * np.where(np.arange(len(samples)) < change * len(samples), 0.01, 0.1)
    found, false = found_and_false(detect(samples + level * rng.normal(size=len(samples))), words)
    assert found > 0.9
    assert false < 0.1


def test_digital_silence_around_a_recording_changes_almost_nothing(rng):
    samples, _ = talk(2)
    samples += rng.normal(0, 0.05 * LEVEL, len(samples))
    plain, padded = detect(samples), detect(np.pad(samples, 80000))
    assert np.mean(padded[1000 : 1000 + len(plain)] != plain) < 0.02
    assert padded.sum() == padded[990 : 1010 + len(plain)].sum()


def test_words_parted_by_digital_silence_are_found():
    samples, words = talk(3)
    found, false = found_and_false(detect(np.rint(samples)), words)
    assert found > 0.9
    assert false == 0


@pytest.mark.parametrize("gain", [1 / 64, 8])
def test_gain_changes_no_decision_and_hardly_a_feature(rng, gain):
    samples, _ = talk(2)
    samples += rng.normal(0, 0.05 * LEVEL, len(samples))
    plain, scaled = FRONT_END(samples), FRONT_END(gain * samples)
    assert_array_equal(scaled.speech, plain.speech)
    assert FRONT_END.with_deltas(plain.normalised).shape == (plain.speech.sum(), 60)
    assert np.abs(scaled.normalised - plain.normalised).mean() < 1e-3


STEADY = {
    "hiss": lambda noise: LEVEL * noise,
    "rumble": lambda noise: LEVEL * np.convolve(noise, 0.95 ** np.arange(200), "same") / 3,
    "rounding noise": lambda noise: np.rint(0.5 * noise),
    "tone": lambda noise: np.rint(LEVEL * tone(440, len(noise))),
    "hum": lambda noise: LEVEL * hum(len(noise)) + noise,
    "offset": lambda noise: np.full(len(noise), 500),
    "silence": np.zeros_like,
}


@pytest.mark.parametrize("make", STEADY.values(), ids=STEADY)
def test_steady_sounds_have_no_speech(rng, make):
    analysis = FRONT_END(make(rng.normal(size=160000)).astype(np.float32))
    assert analysis.no_speech
    assert not analysis.speech.any()
    assert len(analysis.normalised) == 0


@pytest.mark.parametrize(("length", "reason"), [(0, "0.00 s long"), (400, "0.05 s long"), (8000, "all silence")])
def test_the_reason_for_no_speech_is_given(length, reason):
    assert reason in FRONT_END(np.zeros(length, np.float32)).no_speech
