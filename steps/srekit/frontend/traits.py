"""What a recording sounds like: its noise, background tones, clipping, long-term spectrum and pitch."""

import numpy as np
import scipy.fft

from srekit.arrays import Bools, Floats, Ints
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.vad import SILENT_POWER, is_audible
from srekit.frontend.windows import windows

AUDIO_TRAITS = ("snr", "tones", "clipping", "bass", "treble", "pitch")

QUIET, LOUD = 0.1, 0.9  # quantiles of the speech frames' levels
BAND_GROUPS = 8
NEAR_PEAK = 0.9
MOST_STRETCHES = 48  # whose spectra are taken, however long the recording
TONE_SECONDS = 0.064  # so that a bin is 16 Hz wide at any rate
TONE_BINS, TONE_NEIGHBOURS, TONE_PEAKS = slice(9, 231), 7, 4  # 250 to 3500 Hz, and the neighbours on either side
PAUSE_SHARE, LEAST_PAUSES = 0.2, 5
PITCH_SECONDS, PITCH_HZ = 0.04, (60, 400)


def _decibels(power: Floats) -> Floats:
    return 10 * np.log10(power + SILENT_POWER)


def _magnitudes(samples: Floats, starts: Ints, length: int, size: int) -> Floats:
    """The spectra of some stretches of the samples, (stretches, size // 2 + 1)."""
    stretches = samples.take(starts[:, None] + np.arange(length), mode="clip").astype(np.float32)
    stretches -= stretches.mean(axis=1, keepdims=True)
    return np.abs(scipy.fft.rfft(stretches * np.hanning(length).astype(np.float32), size))


def _thinned(values: Ints) -> Ints:
    return values[:: 1 + len(values) // MOST_STRETCHES]


def _tones(mfcc: Mfcc, samples: Floats, levels: Floats, audible: Bools) -> float:
    """How far spectral peaks that last two stretches stand above their neighbours, in the quietest places, in dB.

    Noise has no such peaks. Music under the speech has, even where it is too faint to count as noise.
    """
    length = int(TONE_SECONDS * mfcc.sample_rate)
    span = min(2 * length // mfcc.shift, len(levels))
    loudest = windows(np.where(audible, levels, np.inf), span, max(1, span // 2)).max(axis=1)
    pauses = np.argsort(loudest)[: max(LEAST_PAUSES, int(PAUSE_SHARE * np.isfinite(loudest).sum()))]
    starts = _thinned(pauses) * max(1, span // 2) * mfcc.shift
    spectra = _decibels(_magnitudes(samples, np.append(starts, starts + length), length, length)[:, TONE_BINS] ** 2).T
    peaks = spectra[TONE_NEIGHBOURS:-TONE_NEIGHBOURS] - windows(spectra, 2 * TONE_NEIGHBOURS + 1).mean(axis=1)
    held = np.minimum(*np.hsplit(peaks, 2))
    return float(np.sort(held, axis=0)[-TONE_PEAKS:].mean())


def _clipping(samples: Floats) -> float:
    """The percentage of the samples that are near the largest."""
    size = np.abs(samples)
    return 100 * np.count_nonzero(size >= NEAR_PEAK * size.max()) / len(size)


def _pitch(mfcc: Mfcc, samples: Floats, frames: Ints) -> float:
    """The median over the more periodic half of these frames, in hertz."""
    rate = mfcc.sample_rate
    length, (longest, shortest) = int(PITCH_SECONDS * rate), (rate // hertz for hertz in PITCH_HZ)
    size = scipy.fft.next_fast_len(length + longest, real=True)
    # An autocorrelation of magnitudes, in which a formant counts for less than in one of powers.
    correlations = scipy.fft.irfft(_magnitudes(samples, _thinned(frames) * mfcc.shift, length, size), size)
    correlations = correlations[:, shortest:longest] / (correlations[:, :1] + SILENT_POWER)
    periods, strengths = shortest + correlations.argmax(axis=1), correlations.max(axis=1)
    periodic = np.sort(periods[np.argsort(strengths)[len(periods) // 2 :]])
    return rate / periodic[len(periodic) // 2]


def measure_traits(mfcc: Mfcc, samples: Floats, bands: Floats, speech: Bools) -> Floats:
    """The AUDIO_TRAITS, from the samples, their mel band powers (T, filters) and which frames are speech."""
    edges = np.linspace(0, mfcc.filters, BAND_GROUPS, endpoint=False).astype(int)
    levels, spoken = _decibels(np.add.reduceat(bands, edges, axis=1)), np.flatnonzero(speech)
    ordered = np.sort(levels[spoken], axis=0)
    quiet, loud = (ordered[int(share * (len(spoken) - 1))] for share in (QUIET, LOUD))
    spectrum, group = _decibels(bands[spoken]).mean(axis=0), max(1, mfcc.filters // BAND_GROUPS)
    voiced = spoken[np.argsort(levels[spoken, :3].max(axis=1))[len(spoken) // 2 :]]
    traits = {
        "snr": (loud - quiet).min(),  # of the worst band
        "tones": _tones(mfcc, samples, levels.mean(axis=1), is_audible(bands)),
        "clipping": _clipping(samples),
        "bass": spectrum[:group].mean() - spectrum[group : 3 * group].mean(),  # a channel shows at the edges
        "treble": spectrum[-1] - spectrum[-max(2, group)],
        "pitch": _pitch(mfcc, samples, voiced),
    }
    return np.array([traits[name] for name in AUDIO_TRAITS], np.float32)
