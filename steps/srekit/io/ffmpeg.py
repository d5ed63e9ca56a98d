"""FFmpeg decodes MP3, m4a, WebM, AMR and the like. This is the only module that imports PyAV."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import IO, Any

import av
import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.io.decoders import CUT_OFF, Stream, bytes_at, undecodable

# These formats hold their own audio. Playlists are not among them, and no protocol is allowed, not even `file`.
FORMATS = (
    "aac,ac3,amr,ape,asf,avi,caf,dss,dts,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,ogg,rm,tak,tta,wav,wv"
)
OPTIONS: dict[str, Any] = {"container_options": {"format_whitelist": FORMATS, "protocol_whitelist": "none"}}
if av.__version__.startswith("18."):  # the last for Python 3.11; it would raise on tags that are not UTF-8
    OPTIONS["metadata_errors"] = "ignore"

SLACK_SECONDS = 0.25  # between a stated time and the packets, which include the coder's delay and padding
GAP_SECONDS = 0.015  # time stamps are rounded by less than this, and a packet usually lasts longer
PAUSE_BYTES = 6  # AMR marks a pause with packets of up to this size, which FFmpeg rejects
MP3_REJECTS = 0.1  # the share of an MP3's packets that may be rejected: tags lie between its frames
BLOCK_PACKETS = 100


@contextmanager
def _open_track(file: IO[bytes]) -> Iterator[Any]:
    file.seek(0)
    try:
        with av.open(file, "r", **OPTIONS) as container:
            tracks = [
                track for track in container.streams.audio if track.codec_context and track.codec_context.sample_rate
            ]
            if len(tracks) > 1:
                cure = "take one out with `ffmpeg -i FILE -map 0:a:0 OUT.wav`"
                raise SrekitError(f"has {len(tracks)} audio tracks; {cure}")
            if not tracks:
                raise undecodable("it has no audio in a known coding")
            yield tracks[0]
    except av.FFmpegError as error:
        raise undecodable(error.strerror) from None


def _claimed_seconds(track: Any) -> float:
    if track.duration:
        return float(track.duration * track.time_base)
    return (track.container.duration or 0) / av.time_base if len(track.container.streams) == 1 else 0


def _is_guess(file: IO[bytes], seconds: float) -> bool:
    """Where the header states no duration, FFmpeg guesses one from the file's size. Only a guess shrinks with it."""
    start = io.BytesIO(bytes_at(file, 0, file.seek(0, io.SEEK_END) * 99 // 100))
    with suppress(SrekitError), _open_track(start) as track:
        return _claimed_seconds(track) != seconds
    return False


def _samples(frame: Any) -> Floats:
    samples = frame.to_ndarray()
    samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    if samples.dtype == np.uint8:
        return samples / 128 - 1
    return samples / -float(np.iinfo(samples.dtype).min) if samples.dtype.kind == "i" else samples


def _pieces(file: IO[bytes], rate: int, channels: int) -> Iterator[Floats]:
    """Yield each frame's samples at the time of its stamp. A muted stretch or a lost packet becomes silence."""
    with _open_track(file) as track:
        is_mp3 = track.codec_context.name.startswith("mp")
        time = (track.container.start_time or 0) / av.time_base  # in seconds; that of the next sample
        started = False
        rejected = 0
        for count, packet in enumerate(track.container.demux(track)):  # noqa: B007
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if packet.size > PAUSE_BYTES and not is_mp3:
                    raise
                rejected += is_mp3
                frames = []
                yield (silence := np.zeros((round((packet.duration or 0) * track.time_base * rate), channels)))
                time += len(silence) / rate
            for frame in frames:
                if (frame.sample_rate, frame.layout.nb_channels) != (rate, channels):
                    raise SrekitError("changes its rate or its channels; convert it with `ffmpeg -i FILE OUT.wav`")
                gap = 0 if frame.time is None else frame.time - time
                if not started and gap < SLACK_SECONDS:  # this is the coder's delay
                    time += gap
                elif gap > GAP_SECONDS:
                    yield from (np.zeros((min(rate, left), channels)) for left in range(round(gap * rate), 0, -rate))
                    time += gap
                started = True
                time += frame.samples / rate
                yield _samples(frame)
        if rejected > 1 + MP3_REJECTS * count:
            raise undecodable(f"{rejected} of its {count} frames are damaged")


def _blocks(pieces: Iterator[Floats]) -> Iterator[Floats]:
    while block := list(islice(pieces, BLOCK_PACKETS)):
        yield np.concatenate(block, dtype=np.float32)


def open_ffmpeg(file: IO[bytes]) -> Stream:
    """The packets' time stamps give the length without decoding, and must reach as far as the header claims."""
    with _open_track(file) as track:
        rate = track.codec_context.sample_rate
        channels = track.codec_context.channels
        claimed = _claimed_seconds(track)
        start = (track.container.start_time or 0) / av.time_base
        ticks = 0
        for packet in track.container.demux(track):
            if packet.is_corrupt:
                raise undecodable("a packet is incomplete")
            ticks = max(ticks, packet.pts or 0) + (packet.duration or 0)
        end = float(ticks * track.time_base)
    if end < claimed - SLACK_SECONDS and not _is_guess(file, claimed):
        raise SrekitError(CUT_OFF)
    seconds = claimed if 0 < claimed < end - start < claimed + SLACK_SECONDS else max(end - start, 0)  # less padding
    return Stream(rate, channels, seconds, _blocks(_pieces(file, rate, channels)))
