"""The one module that reads and writes audio. Samples are float32 on the int16 scale, as in Kaldi."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import desphere
import numpy as np
import soundfile
import soxr

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io import containers
from srekit.io.audio_source import Sph2pipe, audio_file, parse_archived, parse_sph2pipe
from srekit.io.pipes import open_source
from srekit.io.text import replacing

AUDIO_SUFFIXES = frozenset(
    {
        ".wav",
        ".wave",
        ".w64",
        ".rf64",
        ".flac",
        ".sph",
        ".nist",
        ".wv1",
        ".wv2",
        ".aif",
        ".aiff",
        ".aifc",
        ".au",
        ".caf",
    }
    | {".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".amr", ".amr-nb", ".amr-wb", ".awb"}
    | {".wma", ".wv", ".ape", ".ac3", ".mka", ".weba", ".webm", ".mkv", ".mp4", ".mov", ".3gp", ".3ga", ".avi", ".flv"}
)  # for finding audio in a folder; a file is decoded by its content
INT16_SCALE = 32768.0
INT16_CODINGS = ("PCM_16", "ULAW", "ALAW")
MAX_HOURS = 8
MAX_RATE = 768_000
BLOCK_SAMPLES = 1 << 20
UNKNOWN_FRAMES = 2**63 - 1  # libsndfile's length for a stream that states none
MP3_TAG_BYTES = 8192  # allowed for after the last frame
CUT_OFF = "holds fewer samples than its header says; copy the file again"


class SideNeeded(SrekitError):
    """The audio has several channels, which are never mixed."""


@dataclass(frozen=True)
class Header:
    seconds: float
    channels: int


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        """Stop soundfile from seeking after each read, which fails on streamed FLAC and disturbs the MP3 decoder."""
        return False


def _check_size(frames: int, rate: int) -> None:
    if not 0 < rate <= MAX_RATE:
        raise SrekitError(f"claims a rate of {rate} Hz, and the limit is {MAX_RATE}; export it again")
    if UNKNOWN_FRAMES > frames > MAX_HOURS * 3600 * rate:
        raise SrekitError(f"is longer than the limit of {MAX_HOURS} hours; cut it into shorter files")


def _check_fit(its_rate: int, channels: int, rate: int, side: int | None) -> None:
    if its_rate < rate:
        raise SrekitError(f"is sampled at {its_rate} Hz, below the recipe's {rate} Hz; leave it out")
    if channels > 1 and side is None:
        raise SideNeeded(f"has {channels} channels; name the side (A or B) in reco2file_and_channel")


def _shorten_header(file: IO[bytes]) -> tuple[int, int, int] | None:
    """Frames, rate and channels, if the file is in the one coding that libsndfile lacks."""
    header = os.pread(file.fileno(), containers.HEADER_BYTES, 0)
    if not containers.is_shorten(header):
        return None
    frames, rate = containers.sphere_field(header, "sample_count"), containers.sphere_field(header, "sample_rate")
    _check_size(frames, rate)
    return frames, rate, containers.sphere_field(header, "channel_count")


@contextmanager
def _open_sound(file: IO[bytes]) -> Iterator[_Sound]:
    header = os.pread(file.fileno(), containers.HEADER_BYTES, 0)
    with ExitStack() as stack:
        try:
            wav = io.BytesIO(desphere.transcode_bytes(file.read())) if _shorten_header(file) else None
            sound = stack.enter_context(_Sound(wav or os.dup(file.fileno())))
            if not sound.frames and header != (mended := containers.with_streamed_size(header)):
                copy = stack.enter_context(tempfile.TemporaryFile())
                copy.write(mended)
                file.seek(len(header))
                shutil.copyfileobj(file, copy)
                copy.seek(0)
                sound = stack.enter_context(_Sound(copy))
        except (soundfile.LibsndfileError, desphere.DesphereError) as error:
            reason = getattr(error, "error_string", str(error)).rstrip(".")
            raise SrekitError(f"cannot be decoded ({reason}); give WAV, FLAC, Ogg, MP3 or SPHERE") from None
        if containers.is_cut_off(sound.extra_info) or sound.frames < containers.sphere_field(header, "sample_count"):
            raise SrekitError(CUT_OFF)
        _check_size(sound.frames, sound.samplerate)
        yield sound


def _blocks(file: IO[bytes], sound: _Sound, side: int | None) -> Iterator[Floats]:
    """The samples of one side. As in sph2pipe, the only channel of mono audio serves as either side."""
    channel, decoded = min(side or 0, sound.channels - 1), 0
    wanted = min(BLOCK_SAMPLES // sound.channels, sound.frames)
    whole_numbers = sound.subtype in INT16_CODINGS  # several times as quick to read as they are
    while len(block := sound.read(wanted, dtype="int16" if whole_numbers else "float32", always_2d=True)[:, channel]):
        decoded += len(block)
        _check_size(decoded, sound.samplerate)
        if not (whole_numbers or (np.abs(block) < INT16_SCALE * 2).all()):
            raise SrekitError("holds NaN, infinite or huge samples; export it again")
        yield block.astype(np.float32) if whole_numbers else block * np.float32(INT16_SCALE)
    if sound.format == "MP3" and not containers.mp3_states_length(file):
        if os.fstat(file.fileno()).st_size - os.lseek(file.fileno(), 0, os.SEEK_CUR) > MP3_TAG_BYTES:
            raise SrekitError("is an MP3 that does not state its length, and cannot be read whole; convert it to WAV")
    elif decoded < sound.frames < UNKNOWN_FRAMES:
        raise SrekitError(CUT_OFF)


def cut_span(samples: Floats, rate: int, span: Sequence[float] | None) -> Floats:
    """`span` is a start and an end in seconds, as in a segments file: an end of -1 is the end of the samples."""
    start, end = span or (0, -1)
    return samples[round(start * rate) : None if end < 0 else round(end * rate)]


def _sph2pipe_output(call: Sph2pipe) -> bytes:
    with open_source(call.file) as file, _open_sound(file) as sound:
        blocks = [np.empty((0, sound.channels), np.int16)]
        while len(block := sound.read(BLOCK_SAMPLES // sound.channels, dtype="int16", always_2d=True)):
            blocks.append(block)
        rate, wav = sound.samplerate, io.BytesIO()
        samples = cut_span(np.concatenate(blocks), rate, call.span)
        chosen = samples if call.side is None else samples[:, min(call.side, sound.channels - 1)]
        soundfile.write(wav, chosen, rate, "PCM_16", format=call.format)
    return wav.getvalue()


@contextmanager
def _open_archived(path: Path, offset: int, header_only: bool) -> Iterator[IO[bytes]]:
    """libsndfile needs the entry in a file of its own. If only its header is wanted, the rest is left blank."""
    with path.open("rb") as ark, tempfile.TemporaryFile() as wav:
        riff = os.pread(ark.fileno(), 8, offset)
        if not riff.startswith(b"RIFF"):
            raise SrekitError("no WAV starts at this offset; write the ark and its scp again with wav-copy")
        size = min(8 + int.from_bytes(riff[4:], "little"), path.stat().st_size - offset)
        wanted = min(size, containers.HEADER_BYTES) if header_only else size
        while block := os.pread(ark.fileno(), min(BLOCK_SAMPLES, wanted - wav.tell()), offset + wav.tell()):
            wav.write(block)
        wav.truncate(size)
        wav.seek(0)
        yield wav


@contextmanager
def _open_entry(source: str, side: int | None, header_only: bool = False) -> Iterator[tuple[IO[bytes], int | None]]:
    """Give the bytes of a wav.scp entry and the side to read, and put the entry's name on every error."""
    name, stdin = source, b""
    try:
        if (call := parse_sph2pipe(source)) and (call.rest or call.span):
            name, stdin = call.rest or "cat |", _sph2pipe_output(call)
        elif call:
            name, side = call.file, side if call.side is None else call.side
        archived = parse_archived(source)
        with _open_archived(*archived, header_only) if archived else open_source(name, stdin) as file:
            yield file, side
    except soundfile.LibsndfileError as error:
        raise SrekitError(f"{audio_file(source) or source}: is damaged ({error.error_string}); copy it again") from None
    except SrekitError as error:
        raise type(error)(f"{audio_file(source) or source}: {error}") from None


def read_audio(source: str, rate: int, side: int | None = None) -> Floats:
    """One channel of a wav.scp entry, resampled block by block to `rate`. Side 0 is A; mono audio needs none."""
    samples = bytearray()  # grows in place, where joining the blocks would take twice the memory
    with _open_entry(source, side) as (file, side), _open_sound(file) as sound:
        _check_fit(sound.samplerate, sound.channels, rate, side)
        resampler = soxr.ResampleStream(sound.samplerate, rate, 1) if sound.samplerate != rate else None
        for block in _blocks(file, sound, side):
            samples += (resampler.resample_chunk(block) if resampler else block).data
        if resampler:
            samples += resampler.resample_chunk(np.empty(0, np.float32), last=True).data
    return np.frombuffer(samples, np.float32)


def read_header(source: str, rate: int, side: int | None = None) -> Header:
    """Make those checks of `read_audio` that need no samples. Only audio that states no length is decoded."""
    with _open_entry(source, side, header_only=True) as (file, side):
        if not (shape := _shorten_header(file)):
            with _open_sound(file) as sound:
                frames = sum(map(len, _blocks(file, sound, side))) if sound.frames == UNKNOWN_FRAMES else sound.frames
                shape = frames, sound.samplerate, sound.channels
        frames, its_rate, channels = shape
        _check_fit(its_rate, channels, rate, side)
    return Header(frames / its_rate, channels)


def read_duration(source: str, rate: int, side: int | None = None) -> float:
    return read_header(source, rate, side).seconds


def write_audio(path: Path, samples: Floats, rate: int) -> None:
    """Write 16-bit audio in the format that the suffix names."""
    encoded = io.BytesIO()
    soundfile.write(encoded, np.rint(samples).clip(-32768, 32767).astype(np.int16), rate, format=path.suffix[1:])
    with replacing(path) as temporary:
        temporary.write_bytes(encoded.getbuffer())
