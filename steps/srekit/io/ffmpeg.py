"""MP3, m4a, WebM, AMR and the other formats that FFmpeg decodes. The only module that imports PyAV."""

import math
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from srekit.errors import SrekitError
from srekit.io.containers import CUT_OFF
from srekit.io.decoders import Block, check_rate, damaged, undecodable
from srekit.io.window import Window

# Formats that hold their own audio. Playlists are not among them, and no protocol is allowed, not even `file`.
FORMATS = (
    "aac,ac3,amr,ape,asf,avi,caf,dss,dts,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,ogg,rm,tak,tta,wav,wv"
)
CONFINED = {"format_whitelist": FORMATS, "protocol_whitelist": "none"}

SLACK_SECONDS = 0.25  # between a stated duration and the packets, which include the coder's delay and padding
PAUSE_BYTES = 6  # AMR marks a pause with packets of up to this size, which FFmpeg rejects
MP3_REJECTS = 0.1  # the share of an MP3's packets that may be rejected: tags lie between its frames


def _open(file: Window) -> InputContainer:
    file.seek(0)
    return av.open(file, "r", container_options=dict(CONFINED), metadata_errors="ignore")


def _claimed_seconds(container: InputContainer) -> float:
    """The duration of the audio as FFmpeg has it before reading; 0 if it has none."""
    for stream in container.streams.audio:
        if stream.duration and stream.time_base:
            return float(stream.duration * stream.time_base)
    return (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0


def _is_guess(file: Window, seconds: float) -> bool:
    """Where the header states no duration, FFmpeg guesses one from the file's size. Only a guess shrinks with it."""
    try:
        with _open(file.part(0, file.size * 99 // 100, file.patches)) as container:
            return _claimed_seconds(container) != seconds
    except av.FFmpegError:
        return False


def _block(frame: av.AudioFrame) -> Block:
    samples: Any = frame.to_ndarray()
    samples = samples.T if frame.format.is_planar else samples.reshape(frame.samples, -1)
    if samples.dtype == np.uint8:
        samples = samples / 128 - 1
    elif samples.dtype.kind == "i":
        samples = samples / -float(np.iinfo(samples.dtype).min)
    return Block(samples.astype(np.float32, copy=False), frame.sample_rate)


def _gathered(blocks: Iterator[Block], size: int) -> Iterator[Block]:
    """Join the short blocks of single packets. Rate and channels can change from one packet to the next."""
    for (rate, _), run in groupby(blocks, lambda block: (block.rate, block.samples.shape[1])):
        check_rate(rate)
        held, count = [], 0
        for block in run:
            held.append(block.samples)
            count += block.samples.size
            if count >= size:
                yield Block(np.concatenate(held), rate)
                held, count = [], 0
        if held:
            yield Block(np.concatenate(held), rate)


class Ffmpeg:
    def __init__(self, file: Window) -> None:
        self._file = file
        try:
            self._container = _open(file)
        except av.FFmpegError:
            raise undecodable("it is in no known audio format, or its header is missing") from None
        tracks = [track for track in self._container.streams.audio if track.codec_context is not None]
        if len(tracks) > 1:
            self.close()
            raise SrekitError(f"has {len(tracks)} audio tracks; take one out with `ffmpeg -i FILE -map 0:a:0 OUT.wav`")
        if not tracks or not tracks[0].codec_context.sample_rate:
            self.close()
            raise undecodable("it has no audio in a known coding")
        self._track, self._claimed = tracks[0], _claimed_seconds(self._container)
        self.rate, self.channels = self._track.codec_context.sample_rate, self._track.codec_context.channels

    def _packets(self) -> Iterator[tuple[Any, float, float]]:
        """Each packet with its start and end in seconds. At the end, check that they reach as far as is claimed."""
        tick, end = float(self._track.time_base or 0), 0.0
        try:
            for packet in self._container.demux(self._track):
                if packet.is_corrupt:
                    raise damaged("a packet is incomplete")
                start = max(end, (packet.pts or 0) * tick)
                end = start + (packet.duration or 0) * tick
                yield packet, start, end
        except av.FFmpegError as error:
            raise damaged(error.strerror or "") from None
        if end < self._claimed - SLACK_SECONDS and not _is_guess(self._file, self._claimed):
            raise SrekitError(CUT_OFF)

    def seconds(self) -> float | None:
        """By the packets' time stamps, which take no decoding. The header may know of padding at their end."""
        first, last = math.inf, 0.0
        for _, start, end in self._packets():
            first, last = min(first, start), end
        if (seconds := last - first) <= 0:
            return None
        return self._claimed if 0 < self._claimed < seconds < self._claimed + SLACK_SECONDS else seconds

    def _decoded(self) -> Iterator[Block]:
        """A block for each packet. One that the decoder may reject keeps its time as silence."""
        is_mp3 = self._track.codec_context.name.startswith(("mp2", "mp3"))
        packets = rejected = 0
        for packet, start, end in self._packets():
            packets += 1
            try:
                frames = packet.decode()
            except av.FFmpegError as error:
                if packet.size > PAUSE_BYTES and not is_mp3:
                    raise damaged(error.strerror or "") from None
                rejected += is_mp3
                yield Block(np.zeros((round(min(end - start, 1) * self.rate), 1), np.float32), self.rate)
            else:
                yield from (_block(frame) for frame in frames if frame.samples)
        if rejected > 1 + MP3_REJECTS * packets:
            raise damaged(f"{rejected} of its {packets} frames cannot be decoded")

    def blocks(self, size: int) -> Iterator[Block]:
        return _gathered(self._decoded(), size)

    def close(self) -> None:
        self._container.close()
