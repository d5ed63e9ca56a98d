"""Audio of every accepted kind, from files and from pipes."""

import shlex
import struct
import wave

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from srekit.data.datadir import read_datadir
from srekit.errors import SrekitError
from srekit.io import decoders
from srekit.io.audio import read_audio, read_duration
from srekit.io.audio_source import Source, parse_source

SPHERE_RATE = 20000
SPHERE_FILES = [
    f"123_{channels}{coding}{packing}"
    for channels in "12"
    for coding in ("pcbe", "pcle", "ulaw")
    for packing in ("", "_shn")
] + ["123_2alaw"]
CODINGS = [  # format, coding, and the largest error as a share of the signal
    ("WAV", "PCM_16", 1e-3),
    ("WAV", "PCM_24", 1e-3),
    ("WAV", "FLOAT", 1e-3),
    ("WAV", "ULAW", 0.03),
    ("WAV", "ALAW", 0.03),
    ("FLAC", "PCM_16", 1e-3),
    ("FLAC", "PCM_24", 1e-3),
    ("NIST", "PCM_16", 1e-3),
    ("OGG", "VORBIS", 0.1),
    ("OGG", "OPUS", 0.1),
    ("MP3", "MPEG_LAYER_III", 0.1),
]


def tone(rate, seconds=1, hertz=440):
    return 8000 * np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def save(path, samples, rate=8000, coding=None, kind=None):
    soundfile.write(path, np.asarray(samples) / 32768, rate, coding, format=kind)
    return str(path)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def right_decode(shared, name):
    """(frames, channels), read without libsndfile."""
    with wave.open(str(shared / "sphere" / f"{name.removesuffix('_shn')}.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2").reshape(-1, file.getnchannels())


@pytest.mark.parametrize("name", SPHERE_FILES)
def test_sphere_is_sample_exact_on_either_side(shared, tmp_path, name):
    expected, path = right_decode(shared, name), shlex.quote(str(shared / "sphere" / f"{name}.sph"))
    for side in range(expected.shape[1]):
        call = f"/no/such/sph2pipe_v2.5/sph2pipe -f wav -p -c {side + 1} {path} |"
        (tmp_path / "wav.scp").write_text(f"plain {path}\ncall {call}\nchain {call} cat |\n")
        (tmp_path / "utt2spk").write_text("plain s\ncall s\nchain s\n")
        (tmp_path / "reco2file_and_channel").write_text(f"plain {name} {'AB'[side]}\n")
        data = read_datadir(tmp_path, tmp_path)
        assert len(data) == 3
        for each in data.values():
            np.testing.assert_array_equal(read_audio(each.audio, SPHERE_RATE, each.side), expected[:, side])
            assert read_duration(each.audio, SPHERE_RATE, each.side) == len(expected) / SPHERE_RATE


def test_the_duration_of_shorten_comes_from_its_header(shared, tmp_path):
    (cut := tmp_path / "cut.sph").write_bytes((shared / "sphere/123_2ulaw_shn.sph").read_bytes()[:9000])
    assert read_duration(str(cut), 8000, 1) == 37120 / SPHERE_RATE
    with pytest.raises(SrekitError, match="2 channels"):
        read_duration(str(shared / "sphere/123_2ulaw_shn.sph"), 8000)
    with pytest.raises(SrekitError, match=r"cut\.sph: cannot be decoded"):
        read_audio(str(cut), 8000, 1)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sph2pipe -f wav -p -c 2 a.sph |", Source("a.sph", format="WAV", side=1)),
        ("/kaldi/tools/sph2pipe_v2.5/sph2pipe -f wav /wsj/a.wv1|", Source("/wsj/a.wv1", format="WAV")),
        ("$KALDI_ROOT/tools/sph2pipe -c1 -p -frif a.sph |", Source("a.sph", format="WAV", side=0)),
        ("sph2pipe a.sph -c 2 -f wav 2>/dev/null |", Source("a.sph", format="WAV", side=1)),
        ("sph2pipe -p a.sph |", Source("a.sph", format="NIST")),
        ("sph2pipe -f wav 'my disc/a.sph' |", Source("my disc/a.sph", format="WAV")),
        ("sph2pipe -f wav my disc/a.sph |", Source("my disc/a.sph", format="WAV")),
        ("sph2pipe -f wav -t 1.5:3 a.sph |", Source("a.sph", format="WAV", span=(1.5, 3))),
        ("sph2pipe -f wav -t 2: a.sph |", Source("a.sph", format="WAV", span=(2, -1))),
        (
            "sph2pipe -f wav -c 1 a.sph | sox - -r 8k -t wav - |",
            Source("a.sph", command="sox - -r 8k -t wav - |", format="WAV", side=0),
        ),
        ("sph2pipe -f wav $DISC/a.sph |", None),
        ("sph2pipe -f raw a.sph |", None),
        ("sph2pipe -f wav a.sph || cat b.wav |", None),
        ('sph2pipe -f wav "a\\"b.sph" |', Source('a"b.sph', format="WAV")),
        ('sph2pipe -f wav "unclosed\\" |', None),
        ("my-sph2pipe -f wav a.sph |", None),
    ],
)
def test_forms_of_sph2pipe_lines(line, expected):
    assert parse_source(line) == (expected or Source(command=line))
    assert parse_source(str(parse_source(line))) == parse_source(line)


def test_sph2pipe_hands_on_both_sides_even_if_they_are_equal(tmp_path):
    path = save(tmp_path / "a.sph", np.ones((100, 2)), kind="NIST")
    read_audio(f"sph2pipe -f wav {path} | tee {tmp_path}/handed.wav |", 8000)
    assert soundfile.info(tmp_path / "handed.wav").channels == 2


def test_sph2pipe_cuts_a_time_range(tmp_path):
    path = save(tmp_path / "a.sph", np.c_[np.zeros(8000), np.arange(8000)], kind="NIST")
    assert read_audio(f"sph2pipe -f wav -c 2 -t 0.25:0.5 {path} |", 8000).tolist() == list(range(2000, 4000))


@pytest.mark.parametrize(("kind", "coding", "tolerance"), CODINGS)
def test_every_format_comes_on_the_int16_scale(tmp_path, monkeypatch, kind, coding, tolerance):
    path = save(tmp_path / "sound", tone(8000), 8000, coding, kind)
    whole = read_audio(path, 8000)
    assert whole.dtype == np.float32
    assert relative_error(whole, tone(8000)) < tolerance
    monkeypatch.setattr(decoders, "BLOCK_FRAMES", 1000)
    np.testing.assert_array_equal(read_audio(f"cat {path} |", 8000), whole)


@pytest.mark.parametrize("rate", [11025, 16000, 44100, 48000, 192000])
def test_resampling_keeps_the_band_and_removes_what_would_alias(tmp_path, monkeypatch, rate):
    monkeypatch.setattr(decoders, "BLOCK_FRAMES", 5000)
    samples = read_audio(save(tmp_path / "a.wav", tone(rate, hertz=3000) + tone(rate, hertz=4700), rate), 8000)
    assert len(samples) == 8000
    assert relative_error(samples[200:-200], tone(8000, hertz=3000)[200:-200]) < 1e-3


def test_audio_below_the_rate_is_refused_by_name(tmp_path):
    with pytest.raises(SrekitError, match=r"low\.wav: is sampled at 6000 Hz"):
        read_audio(save(tmp_path / "low.wav", tone(6000), 6000), 8000)


def test_two_channels_are_never_mixed(tmp_path):
    path = save(tmp_path / "call.wav", [[1, 2]] * 10)
    assert [set(read_audio(path, 8000, side)) for side in (0, 1)] == [{1}, {2}]
    for source in (path, f"cat {path} |", f"sph2pipe -f wav {path} |"):
        with pytest.raises(SrekitError, match="2 channels; name the side"):
            read_audio(source, 8000)


@pytest.mark.parametrize("sizes", [(0, 0), (36, 0), (0x7FFFF024, 0x7FFFF000), (0xFFFFFFFF, 0xFFFFFFFF)])
def test_a_streamed_wav_is_read_to_its_end(tmp_path, sizes):
    save(path := tmp_path / "a.wav", np.arange(5000))
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = (struct.pack("<I", size) for size in sizes)
    path.write_bytes(content)
    for source in (str(path), f"cat {path} |"):
        assert read_audio(source, 8000).tolist() == list(range(5000))


def test_a_streamed_flac_is_read_to_its_end(tmp_path):
    save(path := tmp_path / "a.flac", np.arange(4000))
    content = path.read_bytes()
    path.write_bytes(content[:22] + bytes(4) + content[26:])  # the sample count
    assert read_audio(str(path), 8000).tolist() == list(range(4000))
    assert read_duration(str(path), 8000) == 0.5


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST", "OGG", "MP3", "AIFF", "AU", "CAF", "W64", "RF64"])
def test_a_file_that_was_cut_off_is_refused(tmp_path, rng, kind):
    save(path := tmp_path / "cut", rng.normal(0, 3000, 40000), kind=kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SrekitError, match=r"cut: .*copy"):
        read_audio(str(path), 8000)


def test_what_is_not_audio_is_refused(tmp_path):
    (tmp_path / "empty.wav").touch()
    for source in (str(tmp_path / "empty.wav"), "echo hello |", "true |"):
        with pytest.raises(SrekitError, match="cannot be decoded"):
            read_audio(source, 8000)
    with pytest.raises(SrekitError, match="NaN"):
        read_audio(save(tmp_path / "nan.wav", [0, np.nan], coding="FLOAT"), 8000)


def test_a_wav_without_samples_is_empty(tmp_path):
    assert len(read_audio(save(tmp_path / "a.wav", [], 16000), 8000)) == 0


def test_a_pipe_that_fails_after_printing_audio_is_refused(tmp_path):
    path = save(tmp_path / "a.wav", tone(8000))
    with pytest.raises(SrekitError, match="status 2: disc error"):
        read_audio(f"cat {path}; echo disc error >&2; exit 2 |", 8000)


def test_content_is_read_as_a_path_is(tmp_path):
    for kind in ("WAV", "FLAC", "MP3"):
        expected = read_audio(save(path := tmp_path / kind, tone(16000), 16000, kind=kind), 8000)
        np.testing.assert_array_equal(read_audio(path.read_bytes(), 8000), expected)
    with pytest.raises(SrekitError, match="the audio: cannot be decoded"):
        read_audio(b"hello", 8000)


TAGS = st.sampled_from(
    [b"", b"LIST\x14\0\0\0INFOISFT\x08\0\0\0Lavf 60\0", b"LIST\x14\0\0\0INFOINAM\x08\0\0\0data 12\0"]
)


@given(st.integers(0, 40), st.integers(1, 9), TAGS, st.booleans())
def test_plain_wav_gives_the_samples_that_were_written(tmp_path, monkeypatch, length, block, tags, tags_last):
    monkeypatch.setattr(decoders, "BLOCK_FRAMES", block)
    samples = np.random.default_rng(length).integers(-32768, 32768, length, np.int16)
    with wave.open(str(path := tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 11025, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    plain = path.read_bytes()
    chunks = plain[8:] + tags if tags_last else plain[8:36] + tags + plain[36:]
    path.write_bytes(b"RIFF" + struct.pack("<I", len(chunks)) + chunks)
    assert read_audio(str(path), 11025).tolist() == samples.tolist()
    assert read_duration(str(path), 8000) == length / 11025
