"""Mel cepstra, equal to Kaldi's with dither off."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import scipy.fft
from pydantic import Field

from srekit.arrays import Floats
from srekit.frontend.windows import row_sums, running, windows
from srekit.settings import Settings

PREEMPHASIS = np.float32(0.97)
LIFTER = 22
FLOOR = np.finfo(np.float32).eps
BLOCK_FRAMES = 256  # a block's spectra stay in the level-2 cache


def _mel(hertz: Floats | float) -> Floats:
    return 1127 * np.log1p(np.divide(hertz, 700))


def _band_edge(settings: dict[str, Any]) -> float:
    """3900 Hz at 8 kHz, and the same share of any other rate."""
    return 3900 * settings.get("sample_rate", 8000) / 8000


class Mfcc(Settings):
    sample_rate: Annotated[int, Field(ge=8000, le=48000)] = 8000
    window_ms: Annotated[float, Field(ge=5, le=100)] = 25
    shift_ms: Annotated[float, Field(ge=2, le=100)] = 10
    window: Literal["hamming", "povey"] = "hamming"
    filters: Annotated[int, Field(ge=3, le=128)] = 32
    scale: Literal["mel", "linear"] = "mel"  # on which the filters are evenly spaced
    low_hz: Annotated[float, Field(ge=0, le=24000)] = 20
    high_hz: float = Field(default_factory=_band_edge, ge=0, le=24000)  # unless given, it follows the rate
    cepstra: Annotated[int, Field(ge=2, le=128)] = 20  # counting the first
    log_energy: bool = False  # the first is the frame's log energy, in place of C0

    def fault(self) -> str | None:
        if not self.low_hz < self.high_hz <= self.sample_rate / 2:
            return "features.mfcc has no band; set low_hz < high_hz <= sample_rate / 2"
        if self.cepstra > self.filters:
            return "features.mfcc has more cepstra than filters; raise filters or lower cepstra"
        return None

    @property
    def length(self) -> int:
        return int(self.sample_rate * self.window_ms / 1000)

    @property
    def shift(self) -> int:
        return int(self.sample_rate * self.shift_ms / 1000)

    @property
    def fft_size(self) -> int:
        return 1 << (self.length - 1).bit_length()

    @cached_property
    def _window(self) -> Floats:
        taper = np.hamming(self.length) if self.window == "hamming" else np.hanning(self.length) ** 0.85
        return taper.astype(np.float32)

    @cached_property
    def _filter_bank(self) -> Floats:
        """(bins, filters): triangles on the scale."""
        scaled: Any = _mel if self.scale == "mel" else np.asarray
        edges = np.linspace(scaled(self.low_hz), scaled(self.high_hz), self.filters + 2)
        bins = scaled(np.fft.rfftfreq(self.fft_size, 1 / self.sample_rate))[:, None]
        triangles = np.maximum(0, 1 - np.abs(bins - edges[1:-1]) / (edges[1] - edges[0]))
        return triangles.astype(np.float32)

    @cached_property
    def _liftered_dct(self) -> Floats:
        """(filters, cepstra)"""
        dct = scipy.fft.dct(np.eye(self.filters), norm="ortho")[:, : self.cepstra]
        return (dct * (1 + LIFTER / 2 * np.sin(np.pi * np.arange(self.cepstra) / LIFTER))).astype(np.float32)

    def _frames(self, samples: Floats) -> int:
        return max(0, 1 + (len(samples) - self.length) // self.shift)

    def _frame_sums(self, span: Floats) -> Floats:
        """Frames overlap, so each sample is first added into a piece that they share."""
        piece = math.gcd(self.length, self.shift)
        pieces = row_sums(span.reshape(-1, piece))
        return running(np.add, pieces, self.length // piece)[:: self.shift // piece]

    def analyse(self, samples: Floats) -> tuple[Floats, Floats]:
        """Mel band powers (T, filters) and cepstra (T, cepstra) of the frames that fit wholly in the samples."""
        frames = self._frames(samples)
        bands = np.empty((frames, self.filters), np.float32)
        energy = np.empty(frames, np.float32)
        padded = np.zeros((min(frames, BLOCK_FRAMES), self.fft_size), np.float32)
        for start in range(0, frames, BLOCK_FRAMES):
            stop = min(start + BLOCK_FRAMES, frames)
            span = samples[start * self.shift : (stop - 1) * self.shift + self.length]
            raw = windows(span, self.length, self.shift)  # (frames, length)
            mean = self._frame_sums(span)[:, None] / np.float32(self.length)
            # Frames overlap, so pre-emphasise the signal once, then mend each frame's mean and first sample.
            emphasised = span.copy()
            emphasised[1:] -= PREEMPHASIS * span[:-1]
            block = windows(emphasised, self.length, self.shift) - (1 - PREEMPHASIS) * mean
            block[:, :1] = (1 - PREEMPHASIS) * (raw[:, :1] - mean)
            np.multiply(block, self._window, out=padded[: len(block), : self.length])
            power = np.abs(scipy.fft.rfft(padded[: len(block)]))
            np.matmul(np.square(power, out=power), self._filter_bank, out=bands[start:stop])
            if self.log_energy:
                centred = raw - mean
                energy[start:stop] = np.einsum("tn,tn->t", centred, centred)
        cepstra = np.log(np.maximum(bands, FLOOR)) @ self._liftered_dct
        if self.log_energy:
            cepstra[:, 0] = np.log(np.maximum(energy, FLOOR))
        return bands, cepstra
