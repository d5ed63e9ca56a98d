"""Simulated telephone and room-microphone channels, for any audio at any rate from 8 kHz up, and other degradations.

Output has the length and timing of the input, so two channels of one take form a stereo pair. docs/corpora.md
gives the source of each figure.
"""

import io
from typing import Any, NamedTuple

import numpy as np
import scipy.fft
import soundfile
import soxr

from srekit.arrays import Floats

TELEPHONE = "tel"
TELEPHONE_BAND_HZ = (300, 3400)
TELEPHONE_SNR_DB = (20, 35)
MU = 255
RT60_SECONDS = (0.16, 0.61)
ROOM_CUBIC_METRES = (40, 100)
TALKER_DIRECTIVITY = 2
ROOM_SNR_DB_AT_1M = (10, 25)
RIPPLE_DB = 3  # standard deviation of a handset's or a microphone's response
LEVEL_DBFS = (-32, -20)

# The conditions that a calibration is taught. A variant, from 0 to 3, is both a severity and a seed. So it is one
# band, room or tune, which different speakers can share.
KINDS = ("as-recorded", "narrow-band", "telephone", "GSM", "Opus", "MP3", "ADPCM", "noise", "room", "clipping", "music")
VARIANTS = 4
BANDS_HZ = ((0, 4000), (300, 3400), (0, 3400), (200, 3000))


class Microphone(NamedTuple):
    metres: float  # from the talker
    band_hz: tuple[float, float]
    seed: int  # of its response, which is the same in every room


MICROPHONES = {
    "mic1": Microphone(0.25, (80, 8000), 1),
    "mic2": Microphone(0.5, (150, 6000), 2),
    "mic3": Microphone(1.0, (50, 10000), 3),
    "mic4": Microphone(2.0, (100, 5000), 4),
}


def _response(hertz: Floats, band: tuple[float, float], order: int, rng: np.random.Generator) -> Floats:
    """A Butterworth band-pass magnitude, times a random ripple with knots half an octave apart."""
    octaves = np.arange(5, 15, 0.5)
    ripple_db = np.interp(np.log2(hertz), octaves, rng.normal(0, RIPPLE_DB, len(octaves)))
    return 10 ** (ripple_db / 20) / np.sqrt(
        (1 + (band[0] / hertz) ** (2 * order)) * (1 + (hertz / band[1]) ** (2 * order))
    )


def _room_impulse_response(rate: int, metres: float, rng: np.random.Generator) -> Floats:
    """The direct sound, then exponentially decaying noise that is as strong at the critical distance."""
    rt60 = rng.uniform(*RT60_SECONDS)
    critical_metres = 0.057 * np.sqrt(TALKER_DIRECTIVITY * rng.uniform(*ROOM_CUBIC_METRES) / rt60)
    seconds = np.arange(int(rt60 * rate)) / rate
    response = rng.standard_normal(len(seconds)) * 10 ** (-3 * seconds / rt60) * (seconds > 0.003)
    response *= metres / critical_metres / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _speech_level(samples: Floats, rate: int) -> float:
    """The RMS of the louder half of the 20 ms frames, so that pauses do not count."""
    frame = min(rate // 50, len(samples))
    power = np.sort((samples[: len(samples) // frame * frame].reshape(-1, frame) ** 2).mean(axis=1))
    return float(np.sqrt(power[len(power) // 2 :].mean()))


def _mu_law(samples: Floats) -> Floats:
    """A round trip through 8-bit companding."""
    code = np.rint(127 * np.log1p(MU * np.minimum(np.abs(samples) / 32768, 1)) / np.log1p(MU))
    return np.sign(samples) * np.expm1(code / 127 * np.log1p(MU)) / MU * 32767


def simulate(samples: Floats, rate: int, channel: str, rng: np.random.Generator) -> Floats:
    """Pass int16-scale samples through `channel`: TELEPHONE or a key of MICROPHONES. `rng` draws the call or room."""
    if not samples.any():
        return samples.astype(np.float32)
    size = scipy.fft.next_fast_len(len(samples) + rate, real=True)  # room for the reverberation
    hertz = np.maximum(np.fft.rfftfreq(size, 1 / rate), 1)
    speech = scipy.fft.rfft(samples.astype(np.float32), size)
    if channel == TELEPHONE:
        response, snr_db = _response(hertz, TELEPHONE_BAND_HZ, 6, rng), rng.uniform(*TELEPHONE_SNR_DB)
    else:
        microphone = MICROPHONES[channel]
        response = _response(hertz, microphone.band_hz, 2, np.random.default_rng(microphone.seed))
        speech *= scipy.fft.rfft(_room_impulse_response(rate, microphone.metres, rng), size)
        snr_db = rng.uniform(*ROOM_SNR_DB_AT_1M) - 10 * np.log10(microphone.metres)
    colour = response * np.maximum(hertz, 100) ** -rng.uniform(0.25, 0.75)  # about pink
    noise = rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64) * colour.astype(np.float32)
    speech, noise = (
        scipy.fft.irfft(each, size)[: len(samples)] for each in (speech * response.astype(np.float32), noise)
    )
    level = 32768 * 10 ** (rng.uniform(*LEVEL_DBFS) / 20)
    noise *= 10 ** (-snr_db / 20) / np.sqrt(np.mean(noise**2))
    mixed = level * (speech / _speech_level(speech, rate) + noise)
    return (_mu_law(mixed) if channel == TELEPHONE else mixed.clip(-32768, 32767)).astype(np.float32)


def _coded(samples: Floats, rate: int, coded_rate: int, **codec: Any) -> Floats:
    file = io.BytesIO()
    soundfile.write(file, soxr.resample(samples, rate, coded_rate) / 65536, coded_rate, **codec)
    file.seek(0)
    return soxr.resample(soundfile.read(file)[0], coded_rate, rate) * 65536


def degrade(samples: Floats, rate: int, kind: str, variant: int) -> Floats:
    """Return int16-scale samples in one of the KINDS of condition."""
    rng = np.random.default_rng([KINDS.index(kind), variant])
    count = len(samples)
    hertz = np.fft.rfftfreq(count, 1 / rate)
    coded_rate = 16000 if variant < 2 and rate > 8000 else 8000
    match kind:
        case "narrow-band":
            low, high = BANDS_HZ[variant]
            return np.fft.irfft(np.fft.rfft(samples) * (low <= hertz) * (hertz < min(high, 0.45 * rate)))
        case "telephone" | "room":
            return simulate(samples, rate, list(MICROPHONES)[variant] if kind == "room" else TELEPHONE, rng)
        case "GSM":
            call = degrade(samples, rate, KINDS[variant % 3], variant)  # as recorded, narrow band or telephone
            return _coded(call, rate, 8000, format="WAV", subtype="GSM610")
        case "Opus":  # at about 12 to 6 kbit/s
            return _coded(
                samples, rate, coded_rate, format="OGG", subtype="OPUS", compression_level=0.976 + variant / 125
            )
        case "MP3":  # at 8 to 24 kbit/s
            level = 0.99 - variant % 2 * 0.1
            return _coded(samples, rate, coded_rate, format="MP3", bitrate_mode="CONSTANT", compression_level=level)
        case "ADPCM":
            return _coded(samples, rate, 8000, format="WAV", subtype=f"NMS_ADPCM_{16 + variant % 2 * 8}")
        case "clipping":
            limit = np.quantile(np.abs(samples), 1 - 0.01 * 2.7**variant)
            return samples.clip(-limit, limit)
        case "noise":  # from white to pink
            white = np.random.default_rng(count).standard_normal(count)
            sound = np.fft.irfft(np.fft.rfft(white) * np.maximum(hertz, 100) ** (variant % 2 / 2 - 0.5))
        case "music":  # eight plucked chords go round
            seconds = np.arange(rng.uniform(0.2, 0.6) * rate) / rate
            partials = 110 * 2 ** (rng.integers(30, size=(8, 3, 1)) / 12) * np.arange(1, 6)  # (chords, notes, 5) in Hz
            waves = np.sin(np.float32(2 * np.pi * partials[..., None] * seconds)) / partials[..., None]
            sound = np.roll(np.ravel(waves.sum(axis=(1, 2)) * np.exp(-rng.uniform(0, 6) * seconds)), count)
        case _:
            return samples
    snr_db = 26 - 6 * variant
    return samples + np.resize(sound, count) / sound.std() * _speech_level(samples, rate) / 10 ** (snr_db / 20)
