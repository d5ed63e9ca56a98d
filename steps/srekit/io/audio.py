"""The one module that reads and writes audio. Samples are float32 on the int16 scale, as in Kaldi."""

import io
import math
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import soundfile
import soxr

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io import containers
from srekit.io.audio_source import Sph2pipe, audio_file, parse_archived, parse_sph2pipe
from srekit.io.decoders import Block, Decoder, Libsndfile, RawSamples, Shorten, check_length
from srekit.io.pipes import open_source
from srekit.io.text import replacing
from srekit.io.window import Window

INT16_SCALE = 32768.0
BLOCK_SAMPLES = 1 << 20
GLANCE_SAMPLES = 1 << 12  # at a time, when looking for a difference between channels


class SideNeeded(SrekitError):
    """The audio has channels that differ, which are never mixed. A caller may replace the cure after the last "; "."""

    @classmethod
    def among(cls, channels: int) -> "SideNeeded":
        return cls(f"has {channels} channels; name the side (A or B) in reco2file_and_channel")


@dataclass(frozen=True)
class Header:
    seconds: float
    channels: int  # 1 if they are all identical
    rate: int = field(default=0, compare=False)  # the lowest of joined files; 0 if a command may yet change it
    mark: int = field(default=0, compare=False)  # a checksum of the file's size and start, which its copies share


def _check_not_below(its_rate: int, rate: int) -> None:
    if its_rate < rate:
        lower = ", or train with --set features.mfcc.sample_rate=8000" if its_rate >= 8000 else ""
        raise SrekitError(f"is sampled at {its_rate} Hz, below the recipe's {rate} Hz; leave it out{lower}")


def _open_decoder(file: Window) -> Decoder:
    if plain := containers.plain_wav(file):
        return RawSamples(*plain)
    header = file.at(0, containers.HEADER_BYTES)
    if containers.is_shorten(header):
        return Shorten(file, header)
    if not containers.is_mpeg(header):  # libsndfile would guess its length, and stop there
        with suppress(soundfile.LibsndfileError):
            return Libsndfile(file, header)
    from srekit.io.ffmpeg import Ffmpeg  # slow to import, and most corpora never need it

    return Ffmpeg(file)


def _blocks(files: Iterable[Window], size: int) -> Iterator[Block]:
    seconds = 0.0
    for file in files:
        with closing(_open_decoder(file)) as decoder:
            for block in decoder.blocks(size):
                seconds += len(block.samples) / block.rate
                check_length(seconds)
                yield block


def _channels_differ(block: Block) -> bool:
    return block.samples.shape[1] > 1 and bool((block.samples[:, 1:] != block.samples[:, :1]).any())


def _side_of(block: Block, side: int | None) -> Floats:
    """As in sph2pipe, the only channel of mono audio serves as either side."""
    channels = block.samples.shape[1]
    samples = block.samples[:, min(side or 0, channels - 1)]
    if samples.dtype != np.int16 and not (np.abs(samples) < INT16_SCALE * 2).all():
        raise SrekitError("holds NaN, infinite or huge samples; export it again")
    if side is None and _channels_differ(block):
        raise SideNeeded.among(channels)
    return samples.astype(np.float32) if samples.dtype == np.int16 else samples * np.float32(INT16_SCALE)


def _resampled(blocks: Iterable[Block], rate: int, side: int | None) -> Floats:
    samples = bytearray()  # grows in place, where joining the blocks would take twice the memory
    for its_rate, run in groupby(blocks, lambda block: block.rate):
        _check_not_below(its_rate, rate)
        resampler = soxr.ResampleStream(its_rate, rate, 1) if its_rate != rate else None
        for block in run:
            channel = _side_of(block, side)
            samples += (resampler.resample_chunk(channel) if resampler else channel).data
        if resampler:
            samples += resampler.resample_chunk(np.empty(0, np.float32), last=True).data
    return np.frombuffer(samples, np.float32)


def cut_span(samples: Floats, rate: int, span: Sequence[float] | None) -> Floats:
    """`span` is a start and an end in seconds, as in a segments file: an end of -1 is the end of the samples."""
    start, end = span or (0, -1)
    return samples[round(start * rate) : None if end < 0 else round(end * rate)]


@contextmanager
def _open_bytes(source: str, stdin: bytes = b"") -> Iterator[Window]:
    """A file, the output of a command, or an entry of an ark."""
    name, offset = parse_archived(source) or (source, None)
    with open_source(name, stdin, buffered=False) as file:
        whole = Window(file.fileno(), 0, os.fstat(file.fileno()).st_size)
        if offset is None:
            yield whole
        elif (riff := whole.at(offset, 8)).startswith(b"RIFF"):
            yield whole.part(offset, offset + containers.chunk_size(riff))
        else:
            raise SrekitError("no WAV starts at this offset; write the ark and its scp again with wav-copy")


def _sph2pipe_output(call: Sph2pipe) -> bytes:
    with _open_bytes(call.file) as file:
        with closing(_open_decoder(file)) as decoder:
            rate, sides = decoder.rate, range(decoder.channels) if call.side is None else [call.side]
        blocks = list(_blocks(containers.joined_files(file), BLOCK_SAMPLES))
    samples = np.stack([cut_span(_resampled(blocks, rate, side), rate, call.span) for side in sides], axis=1)
    return _encoded(samples, rate, call.format)


@contextmanager
def _open_entry(source: str, side: int | None) -> Iterator[tuple[Window, int | None]]:
    """Give the bytes of a wav.scp entry and the side to read, and put the entry's name on every error."""
    name, stdin = source, b""
    try:
        if (call := parse_sph2pipe(source)) and (call.rest or call.span):
            name, stdin = call.rest or "cat |", _sph2pipe_output(call)
        elif call:
            name, side = call.file, side if call.side is None else call.side
        with _open_bytes(name, stdin) as file:
            yield file, side
    except SrekitError as error:
        raise type(error)(f"{audio_file(source) or source}: {error}") from None


def read_audio(source: str, rate: int, side: int | None = None) -> Floats:
    """One channel of a wav.scp entry, resampled block by block to `rate`. Side 0 is A; mono audio needs none."""
    with _open_entry(source, side) as (file, side):
        return _resampled(_blocks(containers.joined_files(file), BLOCK_SAMPLES), rate, side)


def read_unresampled(source: str, side: int | None = None) -> tuple[Floats, int]:
    """The samples at their own rate, or at the lowest of joined files, and that rate. It is 0 if there are none."""
    with _open_entry(source, side) as (file, side):
        blocks = list(_blocks(containers.joined_files(file), BLOCK_SAMPLES))
        rate = min((block.rate for block in blocks), default=0)
        return _resampled(blocks, rate, side), rate


def read_opening(source: str, side: int | None = None) -> tuple[Floats, int]:
    """The same for only the first block, which is about a minute at 16 kHz."""
    with _open_entry(source, side) as (file, side):
        for block in _blocks([file], BLOCK_SAMPLES):
            return _side_of(block, side), block.rate
    return np.empty(0, np.float32), 0


def _header_of(file: Window, rate: int, side: int | None) -> Header:
    with closing(_open_decoder(file)) as decoder:
        _check_not_below(decoder.rate, rate)
        seconds, channels = decoder.seconds(), decoder.channels
    if seconds is None:
        seconds = sum(len(block.samples) / block.rate for block in _blocks([file], BLOCK_SAMPLES))
    worth_a_look = side is None or not isinstance(decoder, Shorten)  # shorten cannot be glanced at
    if channels > 1 and worth_a_look and not any(map(_channels_differ, _blocks([file], GLANCE_SAMPLES))):
        channels = 1
    if channels > 1 and side is None:
        raise SideNeeded.among(channels)
    return Header(seconds, channels, decoder.rate)


def read_header(source: str, rate: int, side: int | None = None, needed: float = math.inf) -> Header:
    """Check what `read_audio` would, decoding only audio of unknown length, and channels until they first differ.

    A bulky file is searched for joined parts, which means reading it, only if it seems shorter than `needed` seconds.
    """
    with _open_entry(source, side) as (file, side):
        headers = [_header_of(file, rate, side)] if needed < math.inf and containers.is_bulky(file) else []
        if not headers or headers[0].seconds < needed:
            headers = [_header_of(each, rate, side) for each in containers.joined_files(file)]
        seconds = sum(header.seconds for header in headers)
        check_length(seconds)
        mark = zlib.crc32(file.at(0, containers.HEADER_BYTES), file.size % 2**32)
    return Header(seconds, max(each.channels for each in headers), min(each.rate for each in headers), mark)


def read_duration(source: str, rate: int, side: int | None = None, needed: float = math.inf) -> float:
    return read_header(source, rate, side, needed).seconds


def _encoded(samples: Floats, rate: int, kind: str) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, np.rint(samples).clip(-32768, 32767).astype(np.int16), rate, format=kind)
    return file.getvalue()


def write_audio(path: Path, samples: Floats, rate: int) -> None:
    """Write 16-bit audio in the format that the suffix names."""
    encoded = _encoded(samples, rate, path.suffix[1:])
    with replacing(path) as temporary:
        temporary.write_bytes(encoded)
