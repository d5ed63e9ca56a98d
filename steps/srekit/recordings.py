"""What users give as a recording: a file, samples with their rate, an embedding, or an utterance of some lists."""

import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.errors import SrekitError
from srekit.extractors.base import Recording
from srekit.io.audio import INT16_SCALE, SideNeeded, cut_span, read_audio
from srekit.io.embeddings import open_embeddings
from srekit.io.pipes import is_pipe

Audio = str | os.PathLike[str] | tuple[NDArray[Any], int] | NDArray[Any] | Utterance


def as_list(audio: Any) -> list[Audio]:
    """Of one recording, or of several."""
    is_samples = isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | np.integer)
    return [audio] if is_samples or isinstance(audio, str | os.PathLike | np.ndarray | Utterance) else list(audio)


def _from_samples(samples: NDArray[Any], its_rate: int, side: int | None, rate: int) -> Floats:
    if samples.ndim == 2 and samples.shape[1] <= 2 and (side is not None or samples.shape[1] == 1):
        samples = samples[:, min(side or 0, samples.shape[1] - 1)]
    if samples.ndim != 1:
        raise SrekitError(f"the samples have shape {samples.shape}; give one channel, or (samples, 2) and a side")
    if its_rate < rate:
        raise SrekitError(f"the samples are at {its_rate} Hz, below the system's {rate} Hz")
    if samples.dtype.kind == "f" and (np.abs(samples) <= 2).all():
        samples = samples * INT16_SCALE
    elif samples.dtype != np.int16:
        raise SrekitError(f"the samples are {samples.dtype}; give finite floats within ±1, or 16-bit integers")
    samples = samples.astype(np.float32)
    return samples if its_rate == rate else soxr.resample(samples, its_rate, rate)


def _from_file(source: str, side: int | None, rate: int) -> Floats:
    try:
        return read_audio(source, rate, side)
    except SideNeeded as error:
        raise SideNeeded(f"{str(error).rpartition('; ')[0]}; choose one with --side A or B") from None


def _embedding(name: str, location: str) -> Recording:
    return Recording(name, embedding=open_embeddings({name: location})[name])


def as_recording(audio: Audio, side: int | None = None) -> Recording:
    if side not in (None, 0, 1):
        raise SrekitError(f"the side is {side!r}; give 0 for channel A, or 1 for B")
    if isinstance(audio, Utterance):
        if audio.embedded:
            return _embedding(audio.id, audio.audio)
        own_side = side if audio.side is None else audio.side
        return Recording(audio.id, lambda rate: cut_span(_from_file(audio.audio, own_side, rate), rate, audio.span))
    if isinstance(audio, tuple):
        return Recording("the samples", lambda rate: _from_samples(np.asarray(audio[0]), audio[1], side, rate))
    if isinstance(audio, np.ndarray):
        return Recording("the array", embedding=audio.ravel())
    if not Path(audio).is_file():
        raise SrekitError(f"{audio}: no such file")
    if (name := os.fspath(audio)).endswith(".npy"):
        return _embedding(name, name)
    source = f"cat {shlex.quote(name)} |" if is_pipe(name) else name  # a name is never a command
    return Recording(name, lambda rate: _from_file(source, side, rate))
