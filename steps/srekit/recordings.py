"""A recording is given as a file or its bytes, samples with their rate, an embedding, or an utterance of a list."""

import io
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Real
from pathlib import Path
from typing import IO, Any

import numpy as np
import soxr
from numpy.typing import NDArray

from srekit.arrays import Floats
from srekit.data.band import NARROW_RATE
from srekit.data.datadir import DataDir, Utterance, read_datadir
from srekit.data.duplicates import LEAST_SIMILARITY
from srekit.data.validate import SEGMENT_OVERSHOOT
from srekit.errors import Problems, SrekitError
from srekit.frontend.fingerprint import fingerprint, unpack
from srekit.io.audio import INT16_SCALE, MAX_RATE, SideNeeded, cut_span, read_audio
from srekit.io.audio_source import parse_source
from srekit.io.ctm import Ctm, read_ctm
from srekit.io.embeddings import Embeddings
from srekit.io.pipes import is_pipe
from srekit.io.rttm import read_turns
from srekit.parts.recording import Recording


@dataclass(frozen=True)
class Excerpt:
    """Part of a recording, or one whose number of `speakers` is known.

    The `span` is a pair of seconds, as in `12.5-40`, or one speaker of an RTTM file, as in `out/rttm:call-2`.
    """

    audio: "Audio"
    span: str | None = None
    speakers: int | None = None

    def of(self, recording: Recording) -> Recording:
        if self.span and (times := re.fullmatch(r"(\d+\.?\d*)-(\d+\.?\d*)", self.span)):
            start, end = map(float, times.groups())
            if start >= end:
                raise SrekitError(f"the span {self.span} is empty; give its start and then its end, in seconds")
            recording = recording.cut(recording.name, np.array([[start, end]]))
        elif self.span:
            recording = recording.cut(
                f"{recording.name} as {self.span}", read_turns(self.span, Path(recording.name).stem)
            )
            recording.speakers = 1
        recording.speakers = recording.speakers or self.speakers
        return recording


Audio = str | os.PathLike[str] | bytes | IO[bytes] | tuple[NDArray[Any], int] | NDArray[Any] | Utterance | Excerpt
Decoder = Callable[[str, int, int | None], Floats]
FORMS = "a path, the bytes of a file, a file opened with 'rb', or (samples, rate)"


def _words(ctm: Ctm, utterance: Utterance) -> Floats | None:
    """Return the time stamps of an utterance's recording. One that names no side is side A."""
    source = parse_source(utterance.audio)
    side = utterance.side if utterance.side is not None else source.side
    names = [utterance.file, utterance.recording, Path(source.file).stem]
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


def _is_samples(audio: Any) -> bool:
    return isinstance(audio, tuple | list) and len(audio) == 2 and sum(isinstance(part, Real) for part in audio) == 1


def as_audio(audio: Any) -> Audio:
    """Check the form of one recording. An open file is read here, from its start."""
    if isinstance(audio, Excerpt):
        return replace(audio, audio=as_audio(audio.audio))
    if _is_samples(audio):
        samples, rate = sorted(audio, key=lambda part: isinstance(part, Real))  # Gradio gives the rate first
        return np.asarray(samples), rate
    if hasattr(audio, "read") and not isinstance(audio, io.TextIOBase) and not getattr(audio, "closed", False):
        if getattr(audio, "seekable", bool)():
            audio.seek(0)
        if isinstance(content := audio.read(), bytes):
            return content
    if isinstance(audio, bytes | bytearray | memoryview):
        return bytes(audio)
    if not isinstance(audio, str | os.PathLike | np.ndarray | Utterance):
        raise SrekitError(f"this {type(audio).__name__} is not a recording; give {FORMS}")
    return audio


def several(given: Any) -> Iterable[Any]:
    """One recording stands for itself, and not for its letters, bytes or lines."""
    is_one = isinstance(given, str | bytes | bytearray | memoryview | Mapping) or hasattr(given, "read")
    return [given] if is_one or _is_samples(given) or not isinstance(given, Iterable) else given


def as_list(audio: Any) -> list[Audio]:
    """Take one recording, or several."""
    return [audio] if isinstance(audio, np.ndarray) else list(map(as_audio, several(audio)))


def by_source(audios: Iterable[Audio]) -> list[list[int]]:
    """Return the places of the recordings, in groups that are read from one file."""
    groups: dict[object, list[int]] = {}
    for place, audio in enumerate(audios):
        groups.setdefault((audio.origin, audio.side) if isinstance(audio, Utterance) else place, []).append(place)
    return list(groups.values())


def _from_samples(samples: NDArray[Any], its_rate: int, side: int | None, rate: int) -> Floats:
    given = samples.shape
    if samples.ndim == 2 and 0 < min(given) <= 2:
        channels = samples if given[0] < given[1] else samples.T  # (channels, samples)
        if side is not None or np.array_equal(channels[0], channels[-1]):
            samples = channels[-1 if side else 0]
    if samples.ndim != 1:
        raise SrekitError(f"the samples have shape {given}; give one channel, or two and a side")
    if not rate <= its_rate <= MAX_RATE:
        raise SrekitError(f"the samples are at {its_rate} Hz; give them at the system's {rate} Hz or above")
    if samples.dtype.kind == "f" and (np.abs(samples) <= 2).all():
        samples = samples * INT16_SCALE
    elif samples.dtype != np.int16:
        raise SrekitError(f"the samples are {samples.dtype}; give finite floats within ±1, or 16-bit integers")
    samples = samples.astype(np.float32)
    return samples if its_rate == rate else soxr.resample(samples, its_rate, rate)


def _from_file(source: str | bytes, side: int | None, rate: int) -> Floats:
    if isinstance(source, str):
        if not Path(source).is_file():
            raise SrekitError(f"{source}: no such file")
        source = f"cat {shlex.quote(source)} |" if is_pipe(source) else source  # never a command
    try:
        return read_audio(source, rate, side)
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


class AnyBand(Recording):
    """Audio under the rate that is asked for is resampled up, and so has a narrow band."""

    def samples(self, rate: int) -> Floats:
        try:
            return super().samples(rate)
        except SrekitError:  # any other fault shows again
            return soxr.resample(super().samples(NARROW_RATE), NARROW_RATE, rate)


def as_recordings(
    audios: Sequence[Audio], side: int | None = None, kind: type[Recording] = Recording
) -> Iterator[Recording]:
    """Give each in turn, to be read when it is needed. Segments that follow one another share one decoding."""
    if side not in (None, 0, 1):
        raise SrekitError(f"the side is {side!r}; give 0 for channel A, or 1 for B")
    decode = lru_cache(maxsize=1)(read_audio)
    embeddings = Embeddings({audio.id: audio.audio for audio in audios if isinstance(audio, Utterance)})

    def as_recording(audio: Any) -> Recording:
        if isinstance(audio, Excerpt):
            return audio.of(next(as_recordings([audio.audio], side, kind)))
        if isinstance(audio, Utterance) and audio.embedded:
            return Recording(audio.id, embedding=embeddings[audio.id])
        if isinstance(audio, Utterance):
            start = (audio.span or [0])[0]
            words = None if audio.words is None else audio.words - start
            read = partial(_from_segment, decode, audio, side)
            return kind(audio.id, read, words=words, start=start, speakers=audio.speakers)
        if isinstance(audio, tuple):
            return kind("the samples", partial(_from_samples, audio[0], audio[1], side))
        if isinstance(audio, np.ndarray):
            return Recording("the array", embedding=audio.ravel())
        if isinstance(audio, bytes):
            return kind("the audio", partial(_from_file, audio, side))
        if (name := os.fspath(audio)).endswith(".npy"):
            return Recording(name, embedding=Embeddings({name: name})[name])
        return kind(name, partial(_from_file, name, side))

    return map(as_recording, audios)  # unlike a generator, it goes on after an error


def distinct(recordings: Iterable[Recording], rate: int) -> Iterator[Recording]:
    """Leave out each copy of an earlier recording, whatever its coding, gain or microphone."""
    seen: list[Floats] = []
    for recording in recordings:
        if (mark := recording.embedding) is None:
            (mark,) = unpack(fingerprint(recording.samples(rate), rate)[None])
            is_copy = any(mark @ other > LEAST_SIMILARITY for other in seen if other.shape == mark.shape)
        else:
            is_copy = any(np.array_equal(mark, other) for other in seen)
        if not is_copy:
            seen.append(mark)
            yield recording
