"""This is the one module that reads and writes audio. Samples are float32 on the int16 scale, as in Kaldi."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.audio_source import Source, parse_source
from srekit.io.decoders import CUT_OFF, Stream, bytes_at, check_not_joined, chunk_size, open_stream
from srekit.io.pipes import open_source
from srekit.io.text import replacing

INT16_SCALE = 32768.0
MAX_HOURS = 8
MAX_RATE = 768_000


class SideNeeded(SrekitError):
    """The audio has channels that differ, which are never mixed. A caller may replace the cure after the last "; "."""


class Header(NamedTuple):
    seconds: float
    channels: int  # 1 if they are all identical
    rate: int = 0  # 0 if a command may yet change it


def cut_span(samples: Floats, rate: int, span: Sequence[float] | None) -> Floats:
    """`span` is a start and an end in seconds, as in a segments file: an end of -1 is the end of the samples."""
    start, end = span or (0, -1)
    return samples[round(start * rate) : None if end < 0 else round(end * rate)]


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise SrekitError(f"is longer than the limit of {MAX_HOURS} hours; cut it into shorter files")


def _channels_differ(block: NDArray[Any], side: int | None) -> bool:
    """Tell whether they do, which is an error unless a side is chosen."""
    differ = block.shape[1] > 1 and bool((block[:, 1:] != block[:, :1]).any())
    if differ and side is None:
        raise SideNeeded(f"has {block.shape[1]} channels; name the side (A or B) in reco2file_and_channel")
    return differ


@contextmanager
def _open_file(source: Source, content: bytes) -> Iterator[IO[bytes]]:
    """The `content` goes to the source's command. An empty source gives it as it is."""
    name = source.command or source.file
    with open_source(name, content, buffering=0) if name else io.BytesIO(content) as file:
        if source.offset is None:
            yield file
        elif not (riff := bytes_at(file, source.offset, 8)).startswith(b"RIFF"):
            raise SrekitError("no WAV starts at this offset; write the ark and its scp again with wav-copy")
        elif len(wav := bytes_at(file, source.offset, chunk_size(riff))) < chunk_size(riff):
            raise SrekitError(CUT_OFF)
        else:
            yield io.BytesIO(wav)


@contextmanager
def _open(entry: str | bytes, rate: int, side: int | None, scan: bool) -> Iterator[tuple[Stream, int | None]]:
    """Give the audio of a wav.scp entry or of a file's content, and the side to read. Put its name on every error.

    A `scan` for joined files reads every byte.
    """
    source, content = (Source(), entry) if isinstance(entry, bytes) else (parse_source(entry), b"")
    name = source.file if source.format else str(source) or "the audio"
    if source.alters_file:  # sph2pipe's work is done here, and piped on
        with _open(source.file, 0, 0, scan=False) as (stream, _):
            sides = range(stream.channels) if source.side is None else [source.side]
        samples = np.stack([read_audio(source.file, stream.rate, channel) for channel in sides], axis=1)
        content = _encoded(cut_span(samples, stream.rate, source.span), stream.rate, source.format)
        source = Source(command=source.command)
    try:
        with _open_file(source, content) as file:
            if scan:
                check_not_joined(file)
            stream = open_stream(file)
            if not 0 < stream.rate <= MAX_RATE:
                raise SrekitError(f"claims a rate of {stream.rate} Hz, and the limit is {MAX_RATE}; export it again")
            if stream.rate < rate:
                lower = ", or train with --set features.mfcc.sample_rate=8000" if stream.rate >= 8000 else ""
                raise SrekitError(f"is sampled at {stream.rate} Hz, below the recipe's {rate} Hz; leave it out{lower}")
            _check_length(stream.seconds)
            yield stream, source.side_or(side)
    except SrekitError as error:
        raise type(error)(f"{name}: {error}") from None


def read_unresampled(source: str | bytes, side: int | None = None, rate: int = 0) -> tuple[Floats, int]:
    """Return one channel and its rate, which is the audio's own unless one is given."""
    with _open(source, rate, side, scan=True) as (stream, side):
        rate = rate or stream.rate
        resampler = soxr.ResampleStream(stream.rate, rate, 1) if rate != stream.rate else None
        content = bytearray()  # grows in place, where joining the blocks would take twice the memory
        for block in stream.blocks:
            channel = block[:, min(side or 0, block.shape[1] - 1)]  # as in sph2pipe, mono serves as either side
            if block.dtype == np.int16:
                channel = channel.astype(np.float32)
            elif (np.abs(channel) < INT16_SCALE * 2).all():
                channel = channel * np.float32(INT16_SCALE)
            else:
                raise SrekitError("holds NaN, infinite or huge samples; export it again")
            if side is None:
                _channels_differ(block, side)
            content += (resampler.resample_chunk(channel) if resampler else channel).data
            _check_length(len(content) / 4 / rate)
        if resampler:
            content += resampler.resample_chunk(np.empty(0, np.float32), last=True).data
    return np.frombuffer(content, np.float32), rate


def read_audio(source: str | bytes, rate: int, side: int | None = None) -> Floats:
    """Return one channel, resampled to `rate`. Side 0 is A; mono audio needs none."""
    return read_unresampled(source, side, rate)[0]


def read_header(source: str, rate: int, side: int | None = None) -> Header:
    """This decodes only audio of unknown length, and channels until they first differ."""
    with _open(source, rate, side, scan=False) as (stream, side):
        channels = stream.channels
        worth_a_look = channels > 1 and (side is None or not stream.decodes_at_once)
        if worth_a_look and not any(_channels_differ(block, side) for block in stream.blocks):
            channels = 1
    return Header(stream.seconds or len(read_audio(source, stream.rate, side)) / stream.rate, channels, stream.rate)


def read_duration(source: str, rate: int, side: int | None = None) -> float:
    return read_header(source, rate, side).seconds


def _encoded(samples: Floats, rate: int, kind: str) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.rint(samples).clip(-32768, 32767).astype(np.int16), rate, format=kind)
    return file.getvalue()


def write_audio(path: Path, samples: Floats, rate: int) -> None:
    """Write 16-bit audio in the format that the suffix names."""
    encoded = _encoded(samples, rate, path.suffix[1:])
    with replacing(path) as temporary:
        temporary.write_bytes(encoded)
