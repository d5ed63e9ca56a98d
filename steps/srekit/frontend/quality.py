"""Quality measures of a recording: its noise, background tones, clipping, long-term spectrum and pitch."""

from typing import Any

import numpy as np
import scipy.fft

from srekit.arrays import Bools, Floats, Ints
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.vad import SILENT_POWER, is_audible
from srekit.frontend.windows import row_sums, running, windows

PROFILE = "profile"  # all the measures but the pitch, and then the level, spread and flux of each group of bands
PEAKS = "peaks"  # of single bands, in the quieter frames
UNHEARD = "unheard"  # if Silero VAD listened: 0 if it heard a syllable, and else the seconds of the recording

QUIET, LOUD = 0.1, 0.9  # quantiles of the speech frames' levels
BAND_GROUPS = 8
NEAR_PEAK = 0.9
MOST_STRETCHES = 48  # whose spectra are taken, however long the recording
TONE_SECONDS = 0.064  # so that a bin is 16 Hz wide at any rate
TONE_BINS, TONE_NEIGHBOURS, TONE_PEAKS = slice(9, 231), 7, 4  # 250 to 3500 Hz, and the neighbours on either side
PAUSE_SHARE, LEAST_PAUSES = 0.2, 5
PEAK_FLOOR, PEAK_QUANTILE = 10**-4.5, 0.92  # the floor is 45 dB under the speech, so the hum of a room does not count
PITCH_SECONDS, PITCH_HZ = 0.04, (60, 400)


def _decibels(power: Floats) -> Floats:
    return np.float32(10 / np.log(10)) * np.log(power + SILENT_POWER)  # np.log10 takes four times as long


def _magnitudes(samples: Floats, starts: Ints, length: int, size: int) -> Floats:
    """The spectra of some stretches of the samples, (stretches, size // 2 + 1)."""
    if (beyond := starts.max() + length - len(samples)) > 0:
        samples = np.append(samples, np.full(beyond, samples[-1]))
    stretches = windows(samples, length)[starts].astype(np.float32, copy=False)
    stretches -= row_sums(stretches)[:, None] / length
    stretches *= np.hanning(length)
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


def _peaks(bands: Floats) -> float:
    """How far one band stands above those three away on both sides, at times, in the quieter half of the speech, in dB.

    It shows a tone that comes and goes or that glides, which `_tones` may miss. A voice's lowest bands are left out.
    """
    levels = _decibels(bands + PEAK_FLOOR * row_sums(bands).mean())
    quieter = levels[np.argsort(row_sums(levels))[: len(levels) // 2 + 1]]
    peaks = quieter[:, 6:-3] - np.maximum(quieter[:, 3:-6], quieter[:, 9:])
    return float(np.sort(peaks.max(axis=1, initial=0))[int(PEAK_QUANTILE * len(peaks))])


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


def measure_quality(mfcc: Mfcc, samples: Floats, bands: Floats, speech: Bools) -> dict[str, Any]:
    """Return the measures by name. `bands` are the mel band powers, (T, filters)."""
    edges = np.linspace(0, mfcc.filters, BAND_GROUPS, endpoint=False).astype(int)
    groups = np.add.reduceat(np.eye(mfcc.filters, dtype=np.float32), edges)  # (BAND_GROUPS, filters): which each sums
    levels = _decibels(groups @ bands.T)  # (BAND_GROUPS, T)
    spoken = np.flatnonzero(speech)
    ordered = np.sort(levels.take(spoken, axis=1))
    quiet, loud = (ordered[:, int(share * (len(spoken) - 1))] for share in (QUIET, LOUD))
    frames = _decibels(bands[spoken])  # (speech frames, filters)
    spectrum = frames.mean(axis=0)
    group = max(1, mfcc.filters // BAND_GROUPS)
    voiced = spoken[np.argsort(levels[:3].max(axis=0)[spoken])[len(spoken) // 2 :]]
    measures = {
        "snr": (loud - quiet).min(),  # of the worst band
        "tones": _tones(mfcc, samples, levels.mean(axis=0), is_audible(bands)),
        "clipping": 100
        * np.mean(np.abs(samples) >= NEAR_PEAK * np.abs(samples).max()),  # % of the samples near the largest
        "bass": spectrum[:group].mean() - spectrum[group : 3 * group].mean(),  # a channel shows at the edges
        "treble": spectrum[-1] - spectrum[-max(2, group)],
    }
    flux = np.abs(np.diff(frames, axis=0)).sum(axis=0) / len(frames)
    grouped = [spectrum - spectrum.max(), frames.std(axis=0), flux] @ groups.T  # (3, BAND_GROUPS)
    profile = np.append(list(measures.values()), grouped)
    profile[2] = np.log(profile[2])  # of the clipping
    return measures | {"pitch": _pitch(mfcc, samples, voiced), PEAKS: _peaks(bands[spoken]), PROFILE: profile}
