"""Damaged input is read or refused with a message, and nothing else. FUZZ_ROUNDS=20000 makes a longer search."""

import os
import random
import struct
from contextlib import suppress

import pytest
from small_lists import FILES, noise, problems_of, write

from helpers import ROOT
from manifest import read_manifest
from own_corpus import Corpus
from srekit.config_files import file_layer, load_checked_config
from srekit.data.editing import read_directory
from srekit.errors import Problems, SrekitError
from srekit.io.ark import Table, read_ark, read_scp
from srekit.io.audio import read_audio
from srekit.io.audio_source import files_of, locate, parse_source
from srekit.io.ctm import read_ctm
from srekit.io.text import read_lines
from srekit.io.trials import read_scores, read_trials

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
TOKENS = [
    *(bytes([byte]) for byte in b"\0\4\t\n\r \"'\\|,;:[]{}*&!-.01~$#?\xff\x7f"),
    *(word.encode() for word in ("nan", "1e999", "-1", "9" * 30, "9" * 5000, "\u2028", "\x85", "\ufeff", "²", "٣")),
    *(b"!!int ", b"!!bool ", b"!!timestamp ", b"<<: ", b"-t ", b"-c ", b"--", b"CM ", b"\xff\xff\xff\x7f", bytes(4)),
]
ARK = b"".join(
    [
        b"a \0BFM \4" + struct.pack("<ibi2f", 1, 4, 2, 1, 2),
        b"b \0BCM " + struct.pack("<2f2i4H2B", 0, 1, 2, 1, 0, 9, 99, 999, 1, 200),
        b"c \0BCM2 " + struct.pack("<2f2i2H", 0, 1, 2, 1, 5, 6),
        b"d \0B\4" + struct.pack("<ibi", 1, 4, 7),
        b"e [\n 1 2\n 3 4 ]\nf 8\n",
    ]
)
TRAIN = {
    "train/segments": "1_2 1_2 0 0.5\n1_3 1_3 0.1 -1\n13_1 13_1 0 1\nzoë-1 zoë-1 0 1\n",
    "train/reco2file_and_channel": "1_2 call A\n",
    "train/utt2source": "1_2 mic\n1_3 tel\n13_1 tel\nzoë-1 tel\n",
    "train/stereo": "1_2 1_3\n",
    "train/ctm": ";; words\ncall A 0.1 0.2 yes 0.9\ncall B * * <ALT>\n",
    "enroll/spk2person": "007 bond\n",
    "roles/ubm": "1_3\n13_1\n",
    "calibration1/models": "c 1_2\n",
    "calibration1/trials/all": "c 1_3 target\n",
}


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        place, other = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1)
        insert = rng.choice(
            [rng.choice(TOKENS), rng.choice(TOKENS), content[other : other + 12], rng.randbytes(1), b""]
        )
        content[place : place + rng.choice([0, 0, 1, len(insert), 6])] = insert
    return bytes(content)


def read_table(path):
    """No command that the mutations make up is run."""
    locations = {key: f"{path.parent}/{where}" for key, where in read_scp(path).items() if not where.endswith("|")}
    return list(Table(locations).values())


def read_entries(path):
    for _, line in read_lines(path):
        files_of(entry := locate(line, path.parent))
        assert parse_source(line).format == parse_source(entry).format


PARSERS = {
    "ark": (ARK, lambda path: list(read_ark(str(path)))),
    "scp": (f"a x.ark:2\nb x.ark:{ARK.index(b'b ') + 2}\n", read_table),
    "trials": (FILES["trials/all"], read_trials),
    "voxceleb": ("1 a b\n0 a c\n", read_trials),
    "scores": (
        "007 t1 1\n007 t2 -2.5\n7 t1 3e2\n7 t2 0\n",
        lambda p: read_scores(p, read_trials(p.parent / "trials/all")),
    ),
    "ctm": (TRAIN["train/ctm"], lambda path: read_ctm(path, Problems())),
    "sph2pipe": ("/k/sph2pipe -f wav -p -c 1 -t 1.5:2 'a b.sph' | sox \"-\" x\\ y |\ncat audio/t1.wav |", read_entries),
    "manifest": (
        'path,speaker,gender,side,start,end\n"audio/t1.wav",a,m,A,0,0.5\naudio/t2.wav,b,f,B,0.25,1\n',
        lambda path: Corpus(path, 8000).fill(read_manifest(path)[0], {}),
    ),
    "settings": (
        "ubm: {components: 8}\nfeatures:\n  mfcc:\n    low_hz: 2e1\nsystems:\n  x: &a {normalise: [gender]}\n  y: *a\n",
        lambda path: load_checked_config([file_layer(ROOT / "egs/sre10/conf/base.yaml"), file_layer(path)]),
    ),
}


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_file(lists, name):
    sample, parse = PARSERS[name]
    parse(write(lists, {"x.ark": ARK, "fuzzed": sample}) / "fuzzed")
    sample, rng = (lists / "fuzzed").read_bytes(), random.Random(ROUNDS)
    for _ in range(ROUNDS // 8 if name == "settings" else ROUNDS):
        with suppress(SrekitError):
            parse(write(lists, {"fuzzed": mutated(sample, rng)}) / "fuzzed")


def test_a_damaged_lists_folder(lists):
    files, rng = FILES | TRAIN, random.Random(ROUNDS)
    assert problems_of(write(lists, files)) == []
    for _ in range(ROUNDS // 2):
        name = rng.choice(sorted(files))
        problems_of(write(lists, {name: mutated(files[name].encode(), rng)}))
        with suppress(SrekitError):
            read_directory(lists / "train", Problems())
        write(lists, {name: files[name]})


@pytest.mark.parametrize("suffix", ["wav", "sph", "flac"])
def test_a_damaged_audio_header(tmp_path, suffix):
    sample, rng = noise(tmp_path / f"a.{suffix}", 0.05, 16000, 2).read_bytes(), random.Random(ROUNDS)
    header = 200 if suffix == "sph" else 50
    for _ in range(ROUNDS):
        write(tmp_path, {"fuzzed": mutated(sample[:header], rng) + sample[header:]})
        with suppress(SrekitError):
            read_audio(str(tmp_path / "fuzzed"), 8000, 1)
