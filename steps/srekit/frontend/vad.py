"""Speech activity detection from the signal-to-noise ratio in each mel band.

A threshold on total energy fails on room microphones, where hum or hiss can be as loud as the speech. Dividing each
band by its own noise floor whitens any steady noise, so speech shows in whichever bands are clear.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from srekit.arrays import Bools, Floats
from srekit.frontend.other_sounds import find_other_sounds
from srekit.frontend.windows import row_sums, running
from srekit.settings import Settings

SMOOTHING_FRAMES = 5
BLOCK_FRAMES, NOISE_BLOCKS = 20, 25  # the noise floor follows any change that lasts their product, 5 s
NOISE_QUANTILE, PEAK_QUANTILE = 0.1, 0.95
NOISE_OVER_FLOOR = 2  # the floor is the noise's lowest power, not its mean
SILENT_POWER = 1e-3  # a mean band power far under 16-bit rounding noise: digital silence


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


@dataclass(frozen=True)
class Detection:
    speech: Bools  # (T,)
    other_sounds: tuple[str, ...] = ()  # what was heard and left out


class Vad(Settings):
    min_snr_db: Annotated[float, Field(ge=0, le=100)] = 4  # a frame must pass the noise by this much,
    range_db: Annotated[float, Field(ge=1, le=200)] = 50  # and come this close to the loud frames, unlike a breath
    hangover_frames: Annotated[int, Field(ge=0, le=1000)] = 10  # kept on either side of speech
    drop_other_sounds: bool = False  # tones, music, clicks and bursts of noise are not speech

    def _is_active(self, snr_db: Floats) -> Bools:
        above_noise = snr_db > _quantile(snr_db, NOISE_QUANTILE) + self.min_snr_db
        if not above_noise.any():
            return above_noise
        return above_noise & (snr_db > _quantile(snr_db[above_noise], PEAK_QUANTILE) - self.range_db)

    def detect(self, bands: Floats, spectra: Floats | None = None) -> Detection:
        """From mel band powers (T, filters). Other sounds are dropped if `Mfcc.analyse`'s spectra are given."""
        speech = np.zeros(len(bands), bool)
        allowed = is_audible(bands)  # digital silence would pass for the noise floor, so it takes no part
        if not allowed.any():
            return Detection(speech)
        audible = slice(None) if allowed.all() else allowed  # a slice copies nothing
        smooth = _moving_mean(bands[audible], SMOOTHING_FRAMES) + SILENT_POWER
        floor = _noise_floor(smooth)
        speech[audible] = self._is_active(10 * np.log10(row_sums(smooth / floor) / bands.shape[1]))
        heard = []
        if spectra is not None:
            excess = np.zeros_like(bands)
            excess[audible] = np.maximum(smooth - NOISE_OVER_FLOOR * floor, 0)
            for name, frames in find_other_sounds(spectra, excess, speech).items():
                if (frames & speech).any():
                    heard.append(name)
                speech &= ~frames
                allowed &= ~frames
        margin = np.zeros(self.hangover_frames, bool)
        near_speech = running(np.logical_or, np.concatenate([margin, speech, margin]), 2 * len(margin) + 1)
        return Detection(near_speech & allowed, tuple(heard))
