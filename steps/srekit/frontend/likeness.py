"""Whether two signals are of one take.

Encoders and microphones are nearly linear, so two recordings of one take keep a steady relation of phase. Two takes do
not, even when one person repeats one word in the same rhythm, and that is why envelopes are not compared.
"""

import numpy as np
from numpy import fft
from numpy.typing import NDArray

from srekit.arrays import Floats

RATE = 8000  # of all samples here
EXCERPT = 60_000  # samples that are compared
MOST_DELAY = RATE // 4  # between twins: encoders pad the start
FRAME = 1024
LAP = 8192  # samples onto which an excerpt is wrapped for its fingerprint
SILENCE = 2.0  # on the int16 scale; dither stays below it
FLOOR = 0.003  # of a spectrum's peak; weaker parts are not amplified
LEAST_RESEMBLANCE = 0.1  # of fingerprints; those of different takes stay below 0.05
LEAST_PROMINENCE = 12.0  # of the cross-correlation's peak, in standard deviations
LEAST_COHERENCE = 0.6
PROPORTIONAL = 0.98  # correlation of waveforms that differ only in gain
COPY_ERROR = 0.1  # share of the energy in which a copy may differ


def is_silent(samples: Floats) -> bool:
    return not len(samples) or bool(np.ptp(samples) <= 2 * SILENCE)


def middle(samples: Floats) -> Floats:
    start = max(len(samples) - EXCERPT, 0) // 2
    return samples[start : start + EXCERPT].copy()


def fingerprint(excerpt: Floats) -> Floats:
    """The fine ripple of the spectrum, which survives delay and filtering. Only twins have a large dot product."""
    laps = np.zeros((len(excerpt) // LAP + 1, LAP), np.float32)
    laps.ravel()[: len(excerpt)] = excerpt - excerpt.mean()
    spectrum = np.abs(fft.rfft(laps.sum(axis=0)))  # the whole excerpt's, at points about 1 Hz apart
    outline = np.convolve(spectrum, np.full(15, 1 / 15, np.float32), "same")
    ripple: Floats = (spectrum - outline) / (outline + FLOOR * spectrum.max())
    return ripple / np.linalg.norm(ripple)


def find_delay(one: Floats, other: Floats, most: int | None = None) -> tuple[int, float]:
    """How many samples later the sound comes in `one`, and the prominence of that peak (GCC-PHAT, with a floor)."""
    needed = len(one) + len(other) if most is None else max(len(one), len(other)) + 2 * most
    size = 1 << needed.bit_length()
    cross = fft.rfft(one - one.mean(), size) * fft.rfft(other - other.mean(), size).conj()
    strength = np.abs(cross)
    correlation = np.abs(fft.irfft(cross / (strength + FLOOR**2 * strength.max()), size))
    delays = np.arange(1 - len(other), len(one))
    if most is not None:
        delays = delays[np.abs(delays) <= most]
    delay = int(delays[correlation[delays].argmax()])
    nearby = correlation.take(np.arange(delay - FRAME, delay + FRAME), mode="wrap")
    return delay, float(correlation[delay] / np.sqrt(np.mean(nearby**2)))


def _aligned(one: Floats, other: Floats, delay: int) -> tuple[Floats, Floats]:
    one, other = one[max(delay, 0) :], other[max(-delay, 0) :]
    one, other = middle(one[: len(other)]).astype(float), middle(other[: len(one)]).astype(float)
    return one - one.mean(), other - other.mean()


def _frame_spectra(samples: Floats) -> NDArray[np.complex128]:
    """The loudest frames are turned down to the level of the others."""
    frames = np.lib.stride_tricks.sliding_window_view(samples, FRAME)[:: FRAME // 2] * np.hanning(FRAME)
    levels = frames.std(axis=1, keepdims=True) + SILENCE
    return fft.rfft(frames / np.maximum(levels, np.quantile(levels, 0.7)))


def _is_coherent(one: Floats, other: Floats) -> bool:
    """Whether one filter turns most of one signal into the other, and does so in most loud frames.

    The echo between the sides of a call fails the first test. A beep that starts every file fails the second.
    """
    ours, theirs = _frame_spectra(one), _frame_spectra(other)
    cross = ours * theirs.conj()
    response = cross.sum(axis=0)
    coherence = np.abs(response).sum() / (np.linalg.norm(ours, axis=0) @ np.linalg.norm(theirs, axis=0))
    levels = np.abs(cross).sum(axis=1)
    loud = levels >= np.median(levels)
    in_phase = (cross[loud] * np.exp(-1j * np.angle(response - cross[loud]))).real.sum(axis=1)
    return bool(coherence > LEAST_COHERENCE and np.mean(in_phase > LEAST_COHERENCE * levels[loud]) > 0.5)


def _is_tone(samples: Floats) -> bool:
    """Tones of nearly one pitch are coherent for a while."""
    power = (np.abs(_frame_spectra(samples)) ** 2).sum(axis=0)
    return bool(np.sort(power)[-4:].sum() > PROPORTIONAL * power.sum())


def common_take(one: Floats, other: Floats, most_delay: int | None = MOST_DELAY) -> int | None:
    """The delay at which both hold one take, by whatever microphone, gain or encoding. None if they do not."""
    if is_silent(one) or is_silent(other):
        return None
    found, prominence = find_delay(one, other, most_delay)
    for delay in dict.fromkeys([found, 0]):  # a steady tone has no delay that stands out
        ours, theirs = _aligned(one, other, delay)
        if len(ours) < 2 * FRAME or is_silent(ours) or is_silent(theirs):
            continue
        match = abs(ours @ theirs) / (np.linalg.norm(ours) * np.linalg.norm(theirs))
        stands_out = delay == found and prominence > LEAST_PROMINENCE and not _is_tone(ours)
        if match > PROPORTIONAL or (stands_out and _is_coherent(ours, theirs)):
            return delay
    return None


def is_same_take(one: Floats, other: Floats) -> bool:
    return common_take(one, other) is not None


def is_copy(one: Floats, other: Floats) -> bool:
    """Whether the waveforms are equal, but for an encoder's noise and delay."""
    if (delay := common_take(one, other)) is None:
        return False
    ours, theirs = _aligned(one, other, delay)
    return bool(np.sum((ours - theirs) ** 2) < COPY_ERROR * np.linalg.norm(ours) * np.linalg.norm(theirs))
