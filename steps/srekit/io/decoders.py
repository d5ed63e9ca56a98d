"""One decoder reads each kind of audio: desphere for shorten, libsndfile for what it knows, and FFmpeg for the rest.

Plain WAV needs none. Decoders trust the first header that they meet, and stop at any damage. So a file must
hold neither less audio than its header says, nor more.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple

import desphere
import numpy as np
import soundfile
from numpy.typing import NDArray

from srekit.errors import SrekitError

BLOCK_FRAMES = 1 << 16
HEAD_BYTES = 4096
SCAN_BYTES = 1 << 20
SLACK_BYTES = 100  # some programs count the header in the size of the data
STREAMED_SIZE = 0x7FFF0000  # a program that streams audio cannot know its size, and claims this much or more
UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a stream that states none

MEND = "copy it again or, if that does not help, re-encode it with `ffmpeg -i FILE -af aresample=async=1 OUT.wav`"
CUT_OFF = f"holds fewer samples than its header says; {MEND}"
JOINED = (
    "is several files joined end to end; "
    "join the original pieces with `ffmpeg -i FIRST -i SECOND -filter_complex concat=n=2:v=0:a=1 OUT.wav`"
)

# This is how a file starts, in the formats whose decoders would stop where a second file begins.
_SIGNATURE = re.compile(
    rb"(?s)(?:fLaC|NIST|OggS|\.snd|dns\.|caff|riff|TTA1|FLV\x01|\x1a\x45\xdf\xa3|\x30\x26\xb2\x75|#!AM).{4}"
    rb"|(?:RIFX|RF64|FORM).{4}(.{8})|.{4}(ftyp.{4})"
)
_MP3 = re.compile(rb"(?s)ID3|\xff|RIFF.*?fmt .{4}[\x50\x55]\0")  # bare, or inside a WAV
_PLAIN_WAV = re.compile(  # one channel of 16 bits; the groups are its rate and the size of its data
    rb"(?s)RIFF.{4}WAVEfmt \x10\0\0\0\x01\0\x01\0(.{4}).{4}\x02\0\x10\0(?:LIST.{4}INFO.*?)?data(.{4})"
)


class Stream(NamedTuple):
    rate: int
    channels: int
    seconds: float  # 0 if only decoding can tell
    blocks: Iterator[NDArray[Any]]  # (frames, channels); int16, or float32 with a full scale of 1
    decodes_at_once: bool = False  # the first block then costs as much as all


def undecodable(reason: object) -> SrekitError:
    return SrekitError(f"cannot be decoded ({str(reason).rstrip('.')}); {MEND}")


def bytes_at(file: IO[bytes], position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def chunk_size(chunk: bytes) -> int:
    """Return the size of a RIFF chunk, with the 8 bytes of its name and size."""
    return 8 + int.from_bytes(chunk[4:8], "little")


def _sphere_field(head: bytes, name: bytes) -> int:
    match = re.match(rb"(?s)NIST_1A.*?\n%s +-i +(\d{1,18})" % name, head)
    return int(match[1]) if match else 0


def check_not_joined(file: IO[bytes]) -> None:
    if match := _SIGNATURE.match(bytes_at(file, 0, 16)):
        signature = match[match.lastindex or 0]
        position = 256  # each track of an Ogg file has a first page, and those stand together
        while content := bytes_at(file, position, SCAN_BYTES + len(signature)):
            if signature in content:
                raise SrekitError(JOINED)
            position += SCAN_BYTES


def _whole_wav(file: IO[bytes]) -> IO[bytes]:
    """Refuse a WAV with audio after its data. As in Kaldi, a size of 0 means that the data run to the end."""
    position = 12
    while re.match(rb"(?!data)[ -~]{4}", chunk := bytes_at(file, position, 8)):
        position += chunk_size(chunk) + chunk_size(chunk) % 2
    rest = bytes_at(file, position + chunk_size(chunk), HEAD_BYTES) if chunk.startswith(b"data") else b""
    if re.search(rb"(?s)RIFF.{4}WAVE", rest):
        raise SrekitError(JOINED)
    if re.match(rb"(?s)\0?(?:ID3[\x02-\x04]\0|APETAGEX|[A-Za-z_][\w ]{3}.{3}\0)|\Z", rest):  # a tag, a chunk or nothing
        return file
    if chunk_size(chunk) == 8:
        return io.BytesIO(bytes_at(file, 0, position + 4) + b"\xff" * 4 + bytes_at(file, position + 8, -1))
    if len(rest) == HEAD_BYTES:
        raise SrekitError("holds more than its header says; mend it with `ffmpeg -ignore_length 1 -i FILE OUT.wav`")
    return file


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which fails on streamed FLAC."""
        return False


def _open_libsndfile(file: IO[bytes], least_frames: int) -> Stream:
    file.seek(0)
    sound = _Sound(file if isinstance(file, io.BytesIO) else os.dup(file.fileno()))
    frames = 0 if sound.frames == UNKNOWN_FRAMES else sound.frames
    # libsndfile shortens a size that passes the end of the file, and says so only in its log.
    log = sound.extra_info
    sizes = re.findall(r"(?m)^ *(?:data|SSND|riff|Riff size|Data Size) +: (\d+) \(should be (\d+)\)", log)
    is_cut = any(int(found) + SLACK_BYTES < int(claimed) < STREAMED_SIZE for claimed, found in sizes)
    if is_cut or frames < least_frames or ("Junk after the last page" in log and "lacks an end-of-stream" in log):
        raise SrekitError(CUT_OFF)

    def blocks() -> Iterator[NDArray[Any]]:
        dtype = "int16" if sound.subtype in ("PCM_16", "ULAW", "ALAW") else "float32"  # int16 is several times as quick
        missing = sound.frames  # no more are asked for, since a tag may follow them
        try:
            while len(block := sound.read(min(missing, BLOCK_FRAMES), dtype, always_2d=True)):
                missing -= len(block)
                yield block
        except soundfile.LibsndfileError as error:
            raise undecodable(error.error_string) from None
        if frames and missing:
            raise SrekitError(CUT_OFF)

    return Stream(sound.samplerate, sound.channels, frames / sound.samplerate, blocks())


def _shorten_blocks(file: IO[bytes], frames: int) -> Iterator[NDArray[Any]]:
    try:
        yield from _open_libsndfile(io.BytesIO(desphere.transcode_bytes(bytes_at(file, 0, -1))), frames).blocks
    except (desphere.DesphereError, soundfile.LibsndfileError) as error:
        raise undecodable(error) from None


def open_stream(file: IO[bytes]) -> Stream:
    """`file` is unbuffered, since libsndfile shares its position. Nothing is decoded until a block is asked for."""
    head = bytes_at(file, 0, HEAD_BYTES)
    if plain := _PLAIN_WAV.match(head):  # libsndfile takes longer to open such a file than to read it
        rate, size = struct.unpack("<II", plain[1] + plain[2])
        if rate and size % 2 == 0 and file.seek(0, os.SEEK_END) == plain.end() + size:
            starts = range(plain.end(), plain.end() + size, 2 * BLOCK_FRAMES)
            blocks = (np.frombuffer(bytes_at(file, start, 2 * BLOCK_FRAMES), "<i2")[:, None] for start in starts)
            return Stream(rate, 1, size / 2 / rate, blocks)
    frames = _sphere_field(head, b"sample_count")
    if re.match(rb"NIST_1A[^\0]*embedded-shorten", head.partition(b"end_head")[0]):
        rate = _sphere_field(head, b"sample_rate")
        channels = _sphere_field(head, b"channel_count")
        return Stream(rate, channels, rate and frames / rate, _shorten_blocks(file, frames), decodes_at_once=True)
    if head.startswith(b"RIFF"):
        file = _whole_wav(file)
    if not _MP3.match(head):  # libsndfile would guess its length, and stop there
        with suppress(soundfile.LibsndfileError):
            return _open_libsndfile(file, frames)
    from srekit.io.ffmpeg import open_ffmpeg  # slow to import, and most corpora never need it

    return open_ffmpeg(file)
