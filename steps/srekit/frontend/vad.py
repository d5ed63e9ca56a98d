"""Speech activity detection from the signal-to-noise ratio in each mel band.

A threshold on total energy fails on room microphones, where hum or hiss can be as loud as the speech. Dividing each
band by its own noise floor whitens any steady noise, so speech shows in whichever bands are clear.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field

from srekit.arrays import Bools, Floats
from srekit.frontend.windows import row_sums, running
from srekit.settings import Settings

SMOOTHING_FRAMES = 5
BLOCK_FRAMES, NOISE_BLOCKS = 20, 25  # the noise floor follows any change that lasts their product, 5 s
NOISE_QUANTILE, PEAK_QUANTILE = 0.1, 0.95
SILENT_POWER = 1e-3  # a mean band power far under 16-bit rounding noise: digital silence

# Other sounds
SURE_SECONDS = 0.5  # speech is sure where its probability averages
SURE_PROBABILITY = 0.7  # this much for so long
NEAR_SECONDS = 1.5  # this near to sure speech, any frame that is more likely speech than not is sure too
SECOND_SPEED = 1.25  # of the second opinion, which counts double
OTHER_PROBABILITY = 0.17  # the loud frames of another sound average less. A whisper may too, so a sound must also
LOUD_SECONDS = 2.25  # be loud for this long,
LONG_SECONDS = 3.95  # or fill a stretch of 4 s (whose frames fall a little short). Beside speech, that must hold
BREATHS_SECONDS = 0.75  # more sound than an ordinary pause does.
SYLLABLE_SECONDS = 0.25


def _quantile(values: Floats, share: float) -> Floats:
    rank = int(share * (len(values) - 1))
    return np.partition(values, rank, axis=0)[rank]


def _moving_mean(values: Floats, width: int) -> Floats:
    padded = values.take(np.arange(-(width // 2), len(values) + width // 2), axis=0, mode="clip")
    return running(np.add, padded, width) / width


def is_audible(bands: Floats) -> Bools:
    return row_sums(bands) > SILENT_POWER * bands.shape[1]


def _noise_floor(bands: Floats) -> Floats:
    """(T, filters) → the highest level that each band stays above for some five seconds around each frame."""
    lows = np.minimum.reduceat(bands, np.arange(0, len(bands), BLOCK_FRAMES))
    width = min(NOISE_BLOCKS, len(lows))
    held = running(np.minimum, lows, width).take(np.arange(1 - width, len(lows)), axis=0, mode="clip")
    return np.repeat(running(np.maximum, held, width), BLOCK_FRAMES, axis=0)[: len(bands)]


def widened(frames: Bools, margin: int) -> Bools:
    return running(np.logical_or, np.pad(frames, margin), 2 * margin + 1)


def other_sounds(loud: Bools, probabilities: Callable[[int, int, float], Floats], frame_seconds: float) -> Bools:
    """Return the long stretches between sure speech whose loud frames are not speech.

    `probabilities` gives those of speech for the frames from a start to a stop, played at some speed. A stretch is
    judged as a whole, so a note that passes for a vowel is cut, and a vowel that passes for a note is not. Nothing is
    cut without a second opinion. That has the stretch alone, since the network goes on hearing speech in music that
    follows some, and at another speed, at which it misses other voices.
    """
    found = np.zeros_like(loud)
    if len(loud) * frame_seconds < LOUD_SECONDS:
        return found
    width = round(SURE_SECONDS / frame_seconds)
    first = probabilities(0, len(loud), 1)
    surest = np.convolve(first, np.ones(width), "same") > SURE_PROBABILITY * width
    sure = widened(widened(surest, round(NEAR_SECONDS / frame_seconds)) & (first > 0.5), width // 4)
    least = BREATHS_SECONDS if sure.any() else 0
    for start, stop in np.flatnonzero(np.diff(~sure, prepend=False, append=False)).reshape(-1, 2):
        is_long = (stop - start) * frame_seconds >= LONG_SECONDS
        judged = loud[start:stop]
        if judged.sum() * frame_seconds > (least if is_long else LOUD_SECONDS):
            both = (first[start:stop] + 2 * probabilities(start, stop, SECOND_SPEED)) / 3
            found[start:stop] = both[judged].mean() < OTHER_PROBABILITY
    return found


def has_syllable(frames: int, probabilities: Callable[[int, int, float], Floats], frame_seconds: float) -> bool:
    """Whether either opinion hears speech anywhere. That is too weak a reason to cut audio, but not to doubt it."""
    width = round(SYLLABLE_SECONDS / frame_seconds)
    sums = (np.convolve(probabilities(0, frames, speed), np.ones(width), "same") for speed in (1, SECOND_SPEED))
    return any(own.max() > width / 2 for own in sums)


class Vad(Settings):
    min_snr_db: Annotated[float, Field(ge=0, le=100)] = 4  # a frame must pass the noise by this much,
    range_db: Annotated[float, Field(ge=1, le=200)] = 50  # and come this close to the loud frames, unlike a breath
    hangover_frames: Annotated[int, Field(ge=0, le=1000)] = 10  # kept on either side of speech
    drop_other_sounds: bool = False  # whether Silero VAD cuts out long stretches of tones, music and noise

    def _is_active(self, snr_db: Floats) -> Bools:
        above_noise = snr_db > _quantile(snr_db, NOISE_QUANTILE) + self.min_snr_db
        if not above_noise.any():
            return above_noise
        return above_noise & (snr_db > _quantile(snr_db[above_noise], PEAK_QUANTILE) - self.range_db)

    def loud(self, bands: Floats) -> Bools:
        """Return which frames stand above the noise, from mel band powers (T, filters)."""
        loud = is_audible(bands)  # digital silence would pass for the noise floor, so it takes no part
        if loud.any():
            audible = slice(None) if loud.all() else loud.copy()  # a slice copies nothing
            smooth = _moving_mean(bands[audible], SMOOTHING_FRAMES) + SILENT_POWER
            loud[audible] = self._is_active(10 * np.log10(row_sums(smooth / _noise_floor(smooth)) / bands.shape[1]))
        return loud
