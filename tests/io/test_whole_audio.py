"""All of a file is read, each sample at its time, or else the file is refused."""

import io
import struct
import sys

import av
import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from helpers import ENVIRONMENT, ROOT, attempt
from srekit.errors import SrekitError
from srekit.io import decoders
from srekit.io.audio import Header, SideNeeded, read_audio, read_duration, read_header

RATE = 16000
CODECS = {  # container and codec
    "m4a": ("ipod", "aac"),
    "alac": ("ipod", "alac"),
    "aac": ("adts", "aac"),
    "webm": ("webm", "libopus"),
    "mkv": ("matroska", "aac"),
    "wma": ("asf", "wmav2"),
    "mp3": ("mp3", "libmp3lame"),
    "mp3 in wav": ("wav", "libmp3lame"),
    "flac in ogg": ("ogg", "flac"),
    "opus": ("ogg", "libopus"),
}


def tone(seconds, hertz=440, rate=RATE):
    return np.rint(8000 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)).astype(np.int16)


def pitch(samples):
    return round(np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples), -1)


def written(samples, kind="WAV", rate=RATE, **coding):
    soundfile.write(file := io.BytesIO(), samples, rate, format=kind, **coding)
    return file.getvalue()


def encoded(samples, name, channels=1, tracks=1, rate=RATE, lost=(0, 0), title=None):
    """The packets between the two times of `lost` are left out."""
    kind, codec = CODECS[name]
    layout = "mono" if channels == 1 else "stereo"
    with av.open(file := io.BytesIO(), "w", kind) as container:
        container.metadata.update({"title": title} if title else {})
        streams = [container.add_stream(codec, rate, layout=layout, bit_rate=32000) for _ in range(tracks)]
        for stream in streams:
            frame = av.AudioFrame.from_ndarray(np.repeat(samples, channels)[None], "s16", layout)
            frame.sample_rate, frame.pts = rate, 0
            packets = [*stream.encode(frame), *stream.encode(None)]
            container.mux([packet for packet in packets if not lost[0] < packet.pts * packet.time_base < lost[1]])
    return file.getvalue()


@pytest.fixture
def stored(tmp_path, capfd):
    """Put bytes in a file with no suffix. No decoder may print anything."""

    def store(*contents):
        (tmp_path / "sound").write_bytes(b"".join(contents))
        return str(tmp_path / "sound")

    yield store
    assert capfd.readouterr() == ("", "")


def with_sizes(wav, riff, data):
    return wav[:4] + struct.pack("<I", riff) + wav[8:40] + struct.pack("<I", data) + wav[44:]


@pytest.mark.parametrize("name", CODECS)
def test_formats_of_ffmpeg_alone_and_joined(stored, name):
    first, second = encoded(tone(0.5), name), encoded(tone(1.5, 1000), name)
    alone = read_audio(stored(first), RATE)
    assert (pitch(alone), alone[3000:6000].std()) == (440, pytest.approx(tone(1).std(), rel=0.05))
    assert read_duration(stored(first), RATE) == pytest.approx(len(alone) / RATE, abs=0.1)
    if name in ("aac", "mp3"):  # these are mere runs of frames
        joined = read_audio(stored(first, second), RATE)
        assert (pitch(joined[:7000]), pitch(joined[-RATE:])) == (440, 1000)
        assert len(joined) / RATE == pytest.approx(2, abs=0.25)
    else:
        with pytest.raises(SrekitError, match="`ffmpeg -i"):
            read_audio(stored(first, second), RATE)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "OGG", "NIST", "AIFF", "AU", "CAF", "W64", "RF64"])
def test_joined_files_are_refused(stored, monkeypatch, kind):
    monkeypatch.setattr(decoders, "SCAN_BYTES", 7)  # signatures lie across the edges
    with pytest.raises(SrekitError, match=r"joined end to end; .*`ffmpeg -i"):
        read_audio(stored(written(tone(0.1), kind), written(tone(0.2, 1000, 48000), kind, 48000)), RATE)


def test_mp3s_of_two_rates_are_refused(stored):
    with pytest.raises(SrekitError, match="changes its rate or its channels"):
        read_audio(stored(written(tone(1), "MP3"), written(tone(2, 1000, 32000), "MP3", 32000)), RATE)


@pytest.mark.parametrize("name", ["webm", "mkv", "m4a"])
@pytest.mark.parametrize("lost", [(1, 1.025), (0.5, 1.7)], ids=["one packet", "a muted stretch"])
def test_a_gap_in_the_time_stamps_shifts_nothing(stored, name, lost):
    samples = np.r_[tone(2), np.zeros(4000, np.int16), tone(0.5, 1000)]
    whole, muted = (read_audio(stored(encoded(samples, name, lost=span)), RATE) for span in ((0, 0), lost))
    onsets = [np.argmax(np.abs(audio[35000:]) > 4000) for audio in (whole, muted)]
    assert onsets[1] == pytest.approx(onsets[0], abs=RATE / 1000)  # Matroska counts milliseconds
    assert len(muted) == pytest.approx(len(whole), abs=RATE / 1000)
    assert np.abs(muted[16000:16800] - whole[16000:16800]).max() > 4000  # audio was indeed lost


def test_tags_need_not_be_utf8(stored):
    content = encoded(tone(0.5), "webm", title="cafe")
    expected = read_audio(stored(content), RATE)
    assert_array_equal(read_audio(stored(content.replace(b"cafe", b"caf\xe9")), RATE), expected)


@pytest.mark.parametrize("kind", ["FLAC", "OGG"])
def test_a_tag_may_follow_the_audio(stored, kind):
    expected = read_audio(stored(content := written(tone(5), kind)), RATE)
    assert_array_equal(read_audio(stored(content, b"TAG" + b"x" * 125), RATE), expected)


@pytest.mark.parametrize("order", [1, -1], ids=["guessed too short", "guessed too long"])
def test_a_variable_rate_mp3_that_states_no_length(stored, rng, order):
    mp3 = written(np.r_[rng.normal(0, 0.1, RATE * 3), np.zeros(RATE * 3)][::order], "MP3")
    path = stored(mp3[mp3.index(mp3[:2], 100) :])
    assert [len(read_audio(path, RATE)) / RATE, read_duration(path, RATE)] == pytest.approx([6.1, 6.1], abs=0.1)


def test_tags_that_follow_each_other_start_no_new_file(stored):
    mp3, tag = encoded(tone(0.5), "mp3"), b"ID3\3\0\0\0\0\0\x10" + bytes(16)
    expected = read_audio(stored(mp3), RATE)
    assert_array_equal(read_audio(stored(tag, mp3, tag), RATE)[:7000], expected[:7000])


def test_the_pauses_of_amr_keep_their_time(stored):
    speech, pause = b"\x3c" + bytes(range(31)), b"\x44" + bytes(5) + b"\x7c" * 9  # frames of 20 ms
    path = stored(b"#!AMR\n", speech * 20, pause, speech * 20)
    assert (len(read_audio(path, 8000)), read_duration(path, 8000)) == (8000, pytest.approx(1))


@pytest.mark.parametrize("name", ["m4a", "webm", "mp3", "mp3 in wav", "opus"])
def test_a_cut_off_file_is_refused_by_its_header_too(stored, rng, name):
    content = encoded(rng.normal(0, 3000, RATE * 2).astype(np.int16), name)
    for read in (read_audio, read_header):
        with pytest.raises(SrekitError, match=r"sound: .*; copy"):
            read(stored(content[: len(content) * 2 // 3]), RATE)


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(claimed=st.integers(0, 3000) | st.integers(5950, 10**6), stale_riff=st.booleans())
def test_a_wav_with_a_wrong_data_size_is_refused_unless_that_is_zero_or_nearly_right(stored, claimed, stale_riff):
    samples = tone(6000 / RATE)
    path = stored(with_sizes(written(samples), 36 + 2 * (claimed if stale_riff else 6000), 2 * claimed))
    if claimed == 0 or abs(claimed - 6000) <= 50:
        assert_array_equal(read_audio(path, RATE), samples[: claimed or None])
    else:
        for read in (read_audio, read_header):
            with pytest.raises(SrekitError, match=r"than its header says; .*`ffmpeg -i"):
                read(path, RATE)


@pytest.mark.parametrize(
    "trailer",
    [
        b"cue \4\0\0\0abcd",
        b"LIST\xff\0\0\0cut",
        b"TAG" + b"x " * 62,
        bytes(500),
        b"\n",
        b"JUNK\0\x20\0\0" + bytes(8192),
    ],
    ids=range(6),
)
def test_what_else_follows_a_wav_is_not_audio(stored, trailer):
    assert_array_equal(read_audio(stored(written(tone(0.1)), trailer), RATE), tone(0.1))


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST", "OGG", "mp3", "m4a"])
def test_identical_channels_are_mono(stored, kind):
    content = encoded(tone(1), kind, channels=2) if kind in CODECS else written(np.c_[tone(1), tone(1)], kind)
    path = stored(content)
    assert_array_equal(read_audio(path, RATE), read_audio(path, RATE, 0))
    assert [read_header(path, RATE, side).channels for side in (None, 1)] == [1, 1]


def test_sides_that_only_begin_alike_are_not_mono(stored):
    call = np.zeros((RATE * 40, 2), np.int16)
    call[-1, 1] = 1
    path = stored(written(call))
    for read in (read_audio, read_header):
        with pytest.raises(SideNeeded, match=r"has 2 channels; name the side [^;]*$"):
            read(path, RATE)
    assert read_header(path, RATE, 0) == Header(40, 2, RATE)


def test_one_of_several_tracks_is_never_picked(stored):
    with pytest.raises(SrekitError, match="has 2 audio tracks; take one out"):
        read_audio(stored(encoded(tone(0.2), "m4a", tracks=2)), RATE)


@pytest.mark.parametrize(
    "playlist",
    ["ffconcat version 1.0\nfile a.mp3\n", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.mp3\n#EXT-X-ENDLIST\n"],
)
def test_a_playlist_is_not_followed(stored, tmp_path, monkeypatch, playlist):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.mp3").write_bytes(encoded(tone(1), "mp3"))
    with pytest.raises(SrekitError, match="cannot be decoded"):
        read_audio(stored(playlist.encode()), RATE)


def test_a_wav_is_read_without_importing_ffmpeg(stored):
    program = "import sys; from srekit.io.audio import *; read_audio(sys.argv[1], 8000); print('av' in sys.modules)"
    environment = ENVIRONMENT | {"PYTHONPATH": str(ROOT / "steps")}
    assert attempt(sys.executable, "-c", program, stored(written(tone(0.1))), env=environment).stdout == "False\n"
