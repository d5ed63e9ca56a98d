"""What a decoder gives, and those that read corpora as they are published: plain WAV, libsndfile, and desphere."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple, Protocol

import desphere
import numpy as np
import soundfile
from numpy.typing import NDArray

from srekit.errors import SrekitError
from srekit.io.containers import CUT_OFF, HEADER_BYTES, STREAMED_SIZE, sphere_field
from srekit.io.window import Window

MAX_HOURS = 8
MAX_RATE = 768_000
INT16_CODINGS = ("PCM_16", "ULAW", "ALAW")
UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a stream that states none


class Block(NamedTuple):
    samples: NDArray[Any]  # (frames, channels); int16, or float32 with a full scale of 1
    rate: int


class Decoder(Protocol):
    """Good for one pass: call either `seconds` or `blocks`."""

    rate: int
    channels: int

    def seconds(self) -> float | None:
        """The duration, if it can be told without decoding."""

    def blocks(self, size: int) -> Iterator[Block]:
        """All the audio, about `size` samples at a time."""

    def close(self) -> None: ...


def undecodable(reason: str) -> SrekitError:
    return SrekitError(f"cannot be decoded ({reason.rstrip('.')}); copy it again, or export it as WAV or FLAC")


def damaged(reason: str) -> SrekitError:
    return SrekitError(f"is damaged ({reason.rstrip('.')}); copy it again")


def check_rate(rate: int) -> None:
    if not 0 < rate <= MAX_RATE:
        raise SrekitError(f"claims a rate of {rate} Hz, and the limit is {MAX_RATE}; export it again")


def check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise SrekitError(f"is longer than the limit of {MAX_HOURS} hours; cut it into shorter files")


class RawSamples:
    """Those of a plain WAV need no decoding, and libsndfile takes longer to open a short one than to read it."""

    def __init__(self, rate: int, channels: int, samples: Window) -> None:
        self.rate, self.channels, self._samples = rate, channels, samples
        self._frames = samples.size // (2 * channels)
        check_rate(rate)
        check_length(self.seconds())

    def seconds(self) -> float:
        return self._frames / self.rate

    def blocks(self, size: int) -> Iterator[Block]:
        step, frame_bytes = size // self.channels, 2 * self.channels
        for start in range(0, self._frames, step):
            wanted = min(step, self._frames - start) * frame_bytes
            if len(content := self._samples.at(start * frame_bytes, wanted)) < wanted:
                raise SrekitError(CUT_OFF)
            yield Block(np.frombuffer(content, "<i2").reshape(-1, self.channels), self.rate)

    def close(self) -> None:
        """The file is the caller's."""


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which fails on streamed FLAC."""
        return False


def _is_cut_off(log: str) -> bool:
    """Judge by the log that libsndfile keeps as it opens an AIFF, AU, Wave64, RF64 or big-endian WAV file."""
    if claim := re.search(r"^ *(?:data|SSND|riff|Data Size) +: (\d+) \(should be (\d+)\)", log, re.MULTILINE):
        return int(claim[2]) + 1 < int(claim[1]) < STREAMED_SIZE
    claim = re.search(r"frame count (\d+) does not match value from 'ds64' chunk of (\d+)", log)
    return claim is not None and int(claim[1]) < int(claim[2])


class Libsndfile:
    """Raises `soundfile.LibsndfileError` if the format or coding is not one of its own."""

    def __init__(self, file: Window | io.BytesIO, header: bytes = b"") -> None:
        if isinstance(file, Window) and file.is_whole_file():  # quicker than reading through Python
            os.lseek(file.descriptor, 0, os.SEEK_SET)
            self._sound = _Sound(os.dup(file.descriptor))
        else:
            self._sound = _Sound(file)
        self.rate, self.channels, self._frames = self._sound.samplerate, self._sound.channels, self._sound.frames
        if _is_cut_off(self._sound.extra_info) or self._frames < sphere_field(header, "sample_count"):
            self.close()
            raise SrekitError(CUT_OFF)
        check_rate(self.rate)
        check_length(self.seconds() or 0)

    def seconds(self) -> float | None:
        return None if self._frames == UNKNOWN_FRAMES else self._frames / self.rate

    def blocks(self, size: int) -> Iterator[Block]:
        dtype = "int16" if self._sound.subtype in INT16_CODINGS else "float32"  # several times as quick as they are
        wanted, decoded = min(size // self.channels, self._frames), 0
        try:
            while len(samples := self._sound.read(wanted, dtype=dtype, always_2d=True)):
                decoded += len(samples)
                yield Block(samples, self.rate)
        except soundfile.LibsndfileError as error:
            raise damaged(error.error_string) from None
        if decoded < self._frames < UNKNOWN_FRAMES:
            raise SrekitError(CUT_OFF)

    def close(self) -> None:
        self._sound.close()


class Shorten:
    """The one coding of SPHERE that libsndfile lacks. It can only be decoded whole."""

    def __init__(self, file: Window, header: bytes) -> None:
        self._file, self._frames = file, sphere_field(header, "sample_count")
        self.rate, self.channels = sphere_field(header, "sample_rate"), sphere_field(header, "channel_count")
        check_rate(self.rate)
        check_length(self.seconds())

    def seconds(self) -> float:
        return self._frames / self.rate

    def blocks(self, size: int) -> Iterator[Block]:
        try:
            wav = io.BytesIO(desphere.transcode_bytes(self._file.at(0, self._file.size)))
            decoder = Libsndfile(wav, self._file.at(0, HEADER_BYTES))
        except (desphere.DesphereError, soundfile.LibsndfileError) as error:
            raise undecodable(str(error)) from None
        with closing(decoder):
            yield from decoder.blocks(size)

    def close(self) -> None:
        """Nothing is open between reads."""
