"""What is given as a recording: a file, samples with their rate, an embedding, or an utterance of a data directory."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from srekit.arrays import Floats
from srekit.data.datadir import DataDir, Utterance, read_datadir
from srekit.data.validate import SEGMENT_OVERSHOOT
from srekit.errors import Problems, SrekitError
from srekit.io.audio import INT16_SCALE, SideNeeded, cut_span, read_audio
from srekit.io.audio_source import audio_file, parse_sph2pipe
from srekit.io.ctm import Ctm, read_ctm
from srekit.io.embeddings import open_embeddings
from srekit.io.pipes import is_pipe
from srekit.parts.recording import Recording

Audio = str | os.PathLike[str] | tuple[NDArray[Any], int] | NDArray[Any] | Utterance
Decoder = Callable[[str, int, int | None], Floats]


def _words(ctm: Ctm, utterance: Utterance) -> Floats | None:
    """Return the time stamps of an utterance's recording. One that names no side is side A."""
    call = parse_sph2pipe(utterance.audio)
    side = utterance.side if utterance.side is not None else call and call.side
    names = [utterance.file, utterance.recording, Path(audio_file(utterance.audio) or "").stem]
    return next((ctm[name, side or 0].round(3) for name in names if name and (name, side or 0) in ctm), None)


def read_utterances(folder: str | os.PathLike[str]) -> DataDir:
    """Read a Kaldi data directory, with the time stamps of its ctm file if it has one."""
    folder = Path(folder)
    data = read_datadir(folder, folder.absolute().parent)
    if not (folder / "ctm").exists():
        return data
    ctm = read_ctm(folder / "ctm", problems := Problems())
    problems.check()
    by_recording = {utterance.recording: utterance for utterance in data.values()}
    words = {recording: _words(ctm, utterance) for recording, utterance in by_recording.items()}
    return {key: replace(utterance, words=words[utterance.recording]) for key, utterance in data.items()}


def as_list(audio: Any) -> list[Audio]:
    """Take one recording, or several."""
    is_samples = isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[1], int | np.integer)
    return [audio] if is_samples or isinstance(audio, str | os.PathLike | np.ndarray | Utterance) else list(audio)


def by_source(audios: Iterable[Audio]) -> list[list[int]]:
    """Return the places of the recordings, in groups that are read from one file."""
    groups: dict[object, list[int]] = {}
    for place, audio in enumerate(audios):
        groups.setdefault((audio.origin, audio.side) if isinstance(audio, Utterance) else place, []).append(place)
    return list(groups.values())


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


def _from_file(name: str, side: int | None, rate: int) -> Floats:
    try:
        return read_audio(f"cat {shlex.quote(name)} |" if is_pipe(name) else name, rate, side)  # never a command
    except SideNeeded as error:
        raise SideNeeded(f"{str(error).rpartition('; ')[0]}; choose one with --side A or B") from None


def _from_segment(decode: Decoder, utterance: Utterance, side: int | None, rate: int) -> Floats:
    """A segment is copied, so that it does not keep its whole recording in memory."""
    samples = decode(utterance.audio, rate, side if utterance.side is None else utterance.side)
    if not utterance.span:
        return samples
    if max(utterance.span) > (seconds := len(samples) / rate) + SEGMENT_OVERSHOOT:
        raise SrekitError(f"segment {utterance.id} passes its end at {seconds:.2f} s; correct the segments file")
    return cut_span(samples, rate, utterance.span).copy()


def as_recordings(audios: Sequence[Audio], side: int | None = None) -> Iterator[Recording]:
    """Give each in turn, to be read when it is needed. Segments that follow one another share one decoding."""
    if side not in (None, 0, 1):
        raise SrekitError(f"the side is {side!r}; give 0 for channel A, or 1 for B")
    decode = lru_cache(maxsize=1)(read_audio)
    embeddings = open_embeddings({audio.id: audio.audio for audio in audios if isinstance(audio, Utterance)})
    for audio in audios:
        if isinstance(audio, Utterance) and audio.embedded:
            yield Recording(audio.id, embedding=embeddings[audio.id])
        elif isinstance(audio, Utterance):
            words = None if audio.words is None else audio.words - (audio.span or [0])[0]
            yield Recording(audio.id, partial(_from_segment, decode, audio, side), words=words)
        elif isinstance(audio, tuple):
            yield Recording("the samples", partial(_from_samples, np.asarray(audio[0]), audio[1], side))
        elif isinstance(audio, np.ndarray):
            yield Recording("the array", embedding=audio.ravel())
        elif not Path(audio).is_file():
            raise SrekitError(f"{audio}: no such file")
        elif (name := os.fspath(audio)).endswith(".npy"):
            yield Recording(name, embedding=open_embeddings({name: name})[name])
        else:
            yield Recording(name, partial(_from_file, name, side))
