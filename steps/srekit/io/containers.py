"""Where the audio in a file starts and ends.

Decoders trust the first header that they meet. Left to themselves, they read only the first of several files that
were joined, stop early in a WAV whose sizes were never brought up to date, and take a cut-off file for a shorter one.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from srekit.errors import SrekitError
from srekit.io.window import HEAD_BYTES, Window

AUDIO_SUFFIXES = frozenset(  # for finding audio in a folder; a file is decoded by its content
    {".wav", ".wave", ".w64", ".rf64", ".flac", ".sph", ".nist", ".wv1", ".wv2", ".aif", ".aiff", ".aifc", ".au"}
    | {".ogg", ".oga", ".opus", ".spx", ".mp3", ".mp2", ".m4a", ".m4b", ".aac", ".caf", ".wma", ".wv", ".ape", ".ac3"}
    | {".amr", ".amr-nb", ".amr-wb", ".awb", ".3gp", ".3ga", ".dss", ".tta", ".mka", ".weba"}
    | {".webm", ".mkv", ".mp4", ".mov", ".avi", ".flv"}
)
HEADER_BYTES = HEAD_BYTES
SCAN_BYTES = 1 << 20
STREAMED_SIZE = 0x7FFF0000  # a program that streams a WAV cannot know its size, and claims this much or more
CUT_OFF = "holds fewer samples than its header says; copy the file again"

_OGG_MAX_PAGE = 65307
_OGG_LAST_PAGE = 4  # a flag
_MPEG_CODINGS = (b"\x50\0", b"\x55\0")  # in a WAV's fmt chunk
_TAGS = (b"LIST", b"id3 ", b"ID3", b"TAG", b"APETAGEX")
_PLAIN_WAV = re.compile(
    rb"RIFF.{4}WAVEfmt \x10\0{3}\x01\0(?P<channels>[\x01\x02])\0(?P<rate>.{4}).{6}\x10\0", re.DOTALL
)
_CHUNK_NAME = re.compile(rb"[ -~]{4}")

# How a file starts. Each is too long to occur in coded audio by chance, and shorter than _SIGNATURE_BYTES.
_SIGNATURE_BYTES = 32
_BULKY = (
    re.compile(rb"fLaC[\0\x80]\0\0\x22"),
    re.compile(rb"NIST_1A\n +\d+\n"),
    re.compile(rb"RF64.{4}WAVEds64", re.DOTALL),
    re.compile(rb"riff\x2e\x91\xcf\x11\xa5\xd6\x28\xdb"),  # Wave64
)
_SIGNATURES = (
    *_BULKY,
    re.compile(rb"RIFX.{4}WAVE", re.DOTALL),
    re.compile(rb"FORM.{4}AIF[FC]", re.DOTALL),
    re.compile(rb"\.snd\0\0.{6}\0\0\0[\x01-\x1b]\0", re.DOTALL),  # AU
    re.compile(rb"dns\..{2}\0\0.{4}[\x01-\x1b]\0\0\0", re.DOTALL),  # little-endian AU
    re.compile(rb"caff\0\x01\0\0desc"),
    re.compile(rb"TTA1\x01\0[\x01-\x08]\0[\x08\x10\x18]\0"),
    re.compile(rb"FLV\x01[\x04\x05]\0\0\0\x09\0{4}"),
    re.compile(rb"OggS\0\x02\0{8}"),
    re.compile(rb"ID3[\x02-\x04]\0[\0\x10\x40\x80\xc0][\0-\x07][\0-\x7f]{3}"),  # the tag in front of an MP3
    re.compile(rb"\0\0\0[\x10-\x40]ftyp"),  # MP4
    re.compile(rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81\x01", re.DOTALL),  # Matroska and WebM
    re.compile(rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11"),  # WMA
    re.compile(rb"#!AMR(?:-WB)?\n"),
)


def without_audio_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name


def sphere_field(header: bytes, name: str) -> int:
    """An integer of a SPHERE header; 0 if it is not there."""
    match = header.startswith(b"NIST_1A") and re.search(rb"\n" + name.encode() + rb" +-i +(\d{1,18})", header)
    return int(match[1]) if match else 0


def is_shorten(header: bytes) -> bool:
    return header.startswith(b"NIST_1A") and b"embedded-shorten" in header.partition(b"end_head")[0]


def is_mpeg(header: bytes) -> bool:
    """Whether it is MP3 or a relative of it, bare or inside a WAV."""
    if _is_wav(header):
        return header.partition(b"fmt ")[2][4:6] in _MPEG_CODINGS
    return header.startswith((b"ID3", b"\xff"))


def _is_wav(header: bytes) -> bool:
    return header[:4] == b"RIFF" and header[8:12] == b"WAVE"


def chunk_size(chunk: bytes) -> int:
    """Of a RIFF chunk, with the 8 bytes of its name and size."""
    return 8 + int.from_bytes(chunk[4:8], "little")


def _chunks(file: Window, position: int) -> Iterator[tuple[int, bytes]]:
    """The place and first bytes of each RIFF chunk from `position` on."""
    while _CHUNK_NAME.match(chunk := file.at(position, 12)):
        yield position, chunk
        position += chunk_size(chunk)
        position += file.at(position, 1) == b"\0" and chunk_size(chunk) % 2  # not every writer pads an odd size


def _are_samples(file: Window, position: int) -> bool:
    """Whether what follows a WAV's data chunk is more of its audio, and no chunk, tag or padding."""
    rest = file.at(position, HEADER_BYTES)
    for after in (rest, rest[1:]):
        is_chunk = _CHUNK_NAME.match(after) and position + chunk_size(after) <= file.size
        if is_chunk or after.startswith((b"RIFF", *_TAGS)):
            return False
    return len(rest) == HEADER_BYTES or (len(rest) >= 8 and len(set(rest)) > 1)


def _first_wav(file: Window) -> Window:
    """The WAV at the start of a file, with its sizes put right."""
    for place, chunk in _chunks(file, 12):
        if chunk.startswith(b"data"):
            data, claimed_end = place, place + chunk_size(chunk)
            break
    else:
        return file
    if claimed_end > file.size + 1:
        riff_fits = abs(chunk_size(file.at(0, 8)) - file.size) <= 1
        if not riff_fits and claimed_end - data < STREAMED_SIZE:
            raise SrekitError(CUT_OFF)
    elif claimed_end >= file.size:
        return file
    elif not _are_samples(file, claimed_end):
        next_wavs = (place for place, chunk in _chunks(file, data) if _is_wav(chunk))
        return file.part(0, next(next_wavs, file.size))
    sizes = {4: file.size - 8, data + 4: file.size - data - 8}
    patches = {place: min(size, 0xFFFFFFFF).to_bytes(4, "little") for place, size in sizes.items()}
    return file.part(0, file.size, patches)


def plain_wav(file: Window) -> tuple[int, int, Window] | None:
    """The rate, the channels and the samples of a whole 16-bit WAV with nothing unusual about it."""
    if not (match := _PLAIN_WAV.match(file.at(0, 36))):
        return None
    channels, rate = match["channels"][0], int.from_bytes(match["rate"], "little")
    for place, chunk in _chunks(file, match.end()):
        if chunk.startswith(b"data") and place + 8 < place + chunk_size(chunk) <= file.size and rate:
            return rate, channels, file.part(place + 8, place + chunk_size(chunk))
        if not chunk.startswith(b"LIST"):
            break
    return None


def _wavs(file: Window) -> Iterator[Window]:
    while file.size:
        wav = _first_wav(file)
        yield wav
        file = file.part(wav.size, file.size)


def _header_size(file: Window, position: int) -> int:
    """Of the Ogg page or ID3 tag at `position`; 0 for anything else."""
    header = file.at(position, 27 + 255)
    if header.startswith(b"OggS"):
        segments = sum(header[26:27])
        return 27 + segments + sum(header[27 : 27 + segments])
    if header.startswith(b"ID3"):
        return 10 + sum(byte << 7 * digit for digit, byte in enumerate(reversed(header[6:10])))
    return 0


def _starts(file: Window, signature: re.Pattern[bytes]) -> Iterator[int]:
    """Where further files start. Headers that follow each other belong to one file, as does one with nothing after."""
    header_end = 0
    for offset in range(0, file.size, SCAN_BYTES):
        for match in signature.finditer(file.at(offset, SCAN_BYTES + _SIGNATURE_BYTES)):
            place = offset + match.start()
            end = place + _header_size(file, place)
            if header_end < place and end < file.size:
                yield place
            header_end = max(header_end, end)


def _ends_inside_a_page(ogg: Window) -> bool:
    tail = max(ogg.size - _OGG_MAX_PAGE, 0)
    last = tail + ogg.at(tail, _OGG_MAX_PAGE).rfind(b"OggS\0")
    end = last + _header_size(ogg, last)
    return end > ogg.size or (tail <= last < end < ogg.size and not ogg.at(last + 5, 1)[0] & _OGG_LAST_PAGE)


def is_bulky(file: Window) -> bool:
    """Whether it is in a format of large corpora, in which `joined_files` has to read every byte."""
    header = file.at(0, _SIGNATURE_BYTES)
    return any(signature.match(header) for signature in _BULKY)


def joined_files(file: Window) -> Iterator[Window]:
    """The files that were joined end to end to make this one, which is nearly always just itself."""
    header = file.at(0, _SIGNATURE_BYTES)
    if _is_wav(header):
        yield from _wavs(file)
        return
    signature = next((each for each in _SIGNATURES if each.match(header)), None)
    starts = _starts(file, signature) if signature else []
    for start, end in pairwise([0, *starts, file.size]):
        part = file.part(start, end)
        if header.startswith(b"OggS") and _ends_inside_a_page(part):
            raise SrekitError(CUT_OFF)
        yield part
