"""A fingerprint tells whether two utterances hold one recording, whatever its coding, rate, gain or microphone.

The spectrum of a whole utterance has a ripple, a few hertz wide, that comes from the exact timing of its waveform.
A delay leaves that ripple as it is, and codecs and microphones are too smooth to change it. Another recording has
another ripple, even when one person repeats one word in the same rhythm.
"""

import zlib

import numpy as np
import scipy.fft

from srekit.arrays import Floats

BITS = 1024
PERIOD = 2  # seconds; the spectrum is sampled every 1 / PERIOD Hz
BAND = slice(500, 1812)  # 250 to 906 Hz, where speech is strongest and codecs keep its waveform
SMOOTHING = np.full(33, 1 / 33, np.float32)
FLOOR = 0.02  # of the band's peak; weaker parts are not amplified
LEAST_RIPPLE = 0.03  # half the coefficients of speech are several times as large
SILENCE = 4  # from peak to peak, on the int16 scale; dither stays within it


def fingerprint(samples: Floats, rate: int) -> Floats:
    """Return the signs of the ripple's cosine transform, 16 to a value. Silence gives zeros, which match nothing."""
    if not len(samples) or np.ptp(samples) <= SILENCE:
        return np.zeros(BITS // 16, np.float32)
    period = PERIOD * rate
    whole = len(samples) // period * period
    folded = samples[:whole].reshape(-1, period).sum(axis=0, dtype=np.float32)
    folded[: len(samples) - whole] += samples[whole:]
    spectrum = np.abs(scipy.fft.rfft(folded)[BAND])  # (1312,)
    outline = np.convolve(spectrum, SMOOTHING, "valid")  # (1280,)
    spectrum = spectrum[16:-16]
    # The ratio is bounded, so that the lines of a shared hum count for little.
    ripple = (spectrum - outline) / (spectrum + outline + FLOOR * spectrum.max() + 1)
    # The first coefficients stand for lags under 0.2 s. They hold the pitch and the room, which recordings share.
    coefficients = scipy.fft.dct(ripple, norm="ortho")[-BITS:]
    if np.count_nonzero(np.abs(coefficients) > LEAST_RIPPLE) < BITS // 2:
        # Clicks and tones have too little ripple to be told apart, so they match only the same samples.
        coefficients = np.random.default_rng(zlib.crc32(samples.tobytes())).normal(size=BITS)
    return np.packbits(coefficients > 0).view("<u2").astype(np.float32)


def unpack(fingerprints: Floats) -> Floats:
    """Turn (N, 64) fingerprints into (N, BITS) unit vectors, or into zeros for silence."""
    bits = np.unpackbits(fingerprints.astype("<u2").view(np.uint8), axis=1)
    return (2 * bits.astype(np.float32) - 1) * bits.any(axis=1, keepdims=True) / BITS**0.5
