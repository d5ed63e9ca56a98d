"""Kaldi's log mel filter bank, as speaker networks are trained on it."""

from typing import Literal

import numpy as np
import soxr

from srekit.arrays import Bools, Floats
from srekit.frontend.mfcc import FLOOR, Mfcc


def filter_bank(sample_rate: int, filters: int, window: Literal["hamming", "povey"]) -> Mfcc:
    """Kaldi's defaults, without dither. The network takes the bands, so the cepstra are as few as can be."""
    return Mfcc(sample_rate=sample_rate, filters=filters, high_hz=sample_rate / 2, window=window, cepstra=2)


def log_bands(bank: Mfcc, samples: Floats, rate: int) -> Floats:
    """(T, filters), from samples on the int16 scale at any rate. There is always a frame."""
    if rate != bank.sample_rate:
        samples = soxr.resample(samples, rate, bank.sample_rate)
    bands = bank.analyse(samples if len(samples) >= bank.length else np.resize(samples, bank.length))[0]
    return np.log(np.maximum(bands, FLOOR, out=bands), out=bands)


def speech_among(frames: int, bank: Mfcc, speech: Bools, detector: Mfcc) -> Bools:
    """Which of the bank's frames are speech: each goes by the detector's frame whose centre is nearest."""
    centres = (bank.shift * np.arange(frames) + bank.length / 2) * detector.sample_rate / bank.sample_rate
    return speech.take(np.rint((centres - detector.length / 2) / detector.shift).astype(int), mode="clip")
