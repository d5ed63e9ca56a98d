"""Quality measures of a recording: its noise, background tones, clipping, long-term spectrum and pitch."""

from functools import cache

import numpy as np
import scipy.fft

from srekit.arrays import Bools, Floats, Ints
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.vad import SILENT_POWER, is_audible
from srekit.frontend.windows import row_sums, running, windows

AUDIO_MEASURES = ("snr", "tones", "clipping", "bass", "treble", "pitch")

QUIET, LOUD = 0.1, 0.9  # quantiles of the speech frames' levels
BAND_GROUPS = 8
NEAR_PEAK = 0.9
MOST_STRETCHES = 48  # whose spectra are taken, however long the recording
TONE_SECONDS = 0.064  # so that a bin is 16 Hz wide at any rate
TONE_BINS, TONE_NEIGHBOURS, TONE_PEAKS = slice(9, 231), 7, 4  # 250 to 3500 Hz, and the neighbours on either side
PAUSE_SHARE, LEAST_PAUSES = 0.2, 5
PITCH_SECONDS, PITCH_HZ = 0.04, (60, 400)


def _decibels(power: Floats) -> Floats:
    return np.float32(10 / np.log(10)) * np.log(power + SILENT_POWER)  # np.log10 takes four times as long


@cache
def _taper(length: int) -> Floats:
    return np.hanning(length).astype(np.float32)


@cache
def _band_groups(filters: int) -> Floats:
    """(BAND_GROUPS, filters): which bands each group sums."""
    edges = np.linspace(0, filters, BAND_GROUPS, endpoint=False).astype(int)
    return np.add.reduceat(np.eye(filters, dtype=np.float32), edges)


def _magnitudes(samples: Floats, starts: Ints, length: int, size: int) -> Floats:
    """The spectra of some stretches of the samples, (stretches, size // 2 + 1)."""
    if (beyond := starts.max() + length - len(samples)) > 0:
        samples = np.append(samples, np.full(beyond, samples[-1]))
    stretches = windows(samples, length)[starts].astype(np.float32, copy=False)
    stretches -= row_sums(stretches)[:, None] / length
    stretches *= _taper(length)
    return np.abs(scipy.fft.rfft(stretches, size))


def _thinned(values: Ints) -> Ints:
    return values[:: 1 + len(values) // MOST_STRETCHES]


def _tones(mfcc: Mfcc, samples: Floats, levels: Floats, audible: Bools) -> float:
    """How far spectral peaks that last two stretches stand above their neighbours, in the quietest places, in dB.

    Noise has no such peaks. Music under the speech has, even where it is too faint to count as noise.
    """
    length = int(TONE_SECONDS * mfcc.sample_rate)
    span = min(2 * length // mfcc.shift, len(levels))
    loudest = running(np.maximum, np.where(audible, levels, np.inf), span)[:: max(1, span // 2)]
    pauses = np.argsort(loudest)[: max(LEAST_PAUSES, int(PAUSE_SHARE * np.isfinite(loudest).sum()))]
    starts = _thinned(pauses) * max(1, span // 2) * mfcc.shift
    magnitudes = _magnitudes(samples, np.append(starts, starts + length), length, length)
    spectra, width = _decibels(np.square(magnitudes.T[TONE_BINS], order="C")), 2 * TONE_NEIGHBOURS + 1
    peaks = spectra[TONE_NEIGHBOURS:-TONE_NEIGHBOURS] - running(np.add, spectra, width) / width
    held = np.minimum(peaks[:, : len(starts)], peaks[:, len(starts) :])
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


def measure_quality(mfcc: Mfcc, samples: Floats, bands: Floats, speech: Bools) -> Floats:
    """The AUDIO_MEASURES, from the samples, their mel band powers (T, filters) and which frames are speech."""
    levels, spoken = _decibels(_band_groups(mfcc.filters) @ bands.T), np.flatnonzero(speech)  # (BAND_GROUPS, T)
    ordered = np.sort(levels.take(spoken, axis=1))
    quiet, loud = (ordered[:, int(share * (len(spoken) - 1))] for share in (QUIET, LOUD))
    spectrum = speech.astype(np.float32) @ _decibels(bands) / len(spoken)
    group = max(1, mfcc.filters // BAND_GROUPS)
    voiced = spoken[np.argsort(levels[:3].max(axis=0)[spoken])[len(spoken) // 2 :]]
    measures = {
        "snr": (loud - quiet).min(),  # of the worst band
        "tones": _tones(mfcc, samples, levels.mean(axis=0), is_audible(bands)),
        "clipping": _clipping(samples),
        "bass": spectrum[:group].mean() - spectrum[group : 3 * group].mean(),  # a channel shows at the edges
        "treble": spectrum[-1] - spectrum[-max(2, group)],
        "pitch": _pitch(mfcc, samples, voiced),
    }
    return np.array([measures[name] for name in AUDIO_MEASURES], np.float32)
