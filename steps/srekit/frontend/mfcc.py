"""Mel cepstra, equal to Kaldi's with dither off."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import scipy.fft
from pydantic import Field

from srekit.arrays import LANES, Floats, Ints
from srekit.settings import Settings

LIFTER = 22
FLOOR = np.finfo(np.float32).eps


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

    @cached_property
    def _transform(self) -> tuple[Ints, Floats]:
        """The places and the turns that the kernel's FFT takes."""
        places = np.arange(self.fft_size).reshape([2] * int(np.log2(self.fft_size)))
        turns = np.exp(-2j * np.pi * np.fft.rfftfreq(self.fft_size)).astype(np.complex64)
        return np.moveaxis(places.T, 0, -1).ravel(), turns[:, None].view(np.float32)

    def analyse(self, samples: Floats) -> tuple[Floats, Floats]:
        """Mel band powers (T, filters) and cepstra (T, cepstra) of the frames that fit wholly in the samples."""
        from srekit.kernels import band_powers

        frames = max(0, 1 + (len(samples) - self.length) // self.shift)
        powers = np.empty((self.filters + 1, frames + LANES), np.float32)
        samples = samples.astype(np.float32, copy=False)
        band_powers(samples, self.shift, self._window, *self._transform, self._filter_bank.T, powers)
        logs = np.log(np.maximum(powers[:, :frames], FLOOR))
        cepstra = logs[:-1].T @ self._liftered_dct
        if self.log_energy:
            cepstra[:, 0] = logs[-1]
        return powers[:-1, :frames].T.copy(), cepstra
