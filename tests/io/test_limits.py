"""Input past the stated limits is refused by name, within a memory cap that holding it would break."""

import resource
import struct
import sys

import pytest

from helpers import ENVIRONMENT, ROOT, attempt

GIGABYTE = 1 << 30
SHORTEN = b"NIST_1A\n   1024\nsample_count -i 99999999999\nsample_rate -i 8000\nsample_coding -s26 pcm,embedded-shorten"


def wav_header(rate, size):
    return b"RIFF" + struct.pack(
        "<I8sIHHIIHH4sI", size + 36, b"WAVEfmt ", 16, 1, 1, rate, 2 * rate, 2, 16, b"data", size
    )


CASES = {  # the reader, the start of a 2 GiB file of zeros, and the message
    "line": ("trials.read_trials(Path(name))", b"a b target\n", ":2: line of over 1048576 characters"),
    "binary ark": ("list(ark.read_ark(name))", b"a \0BFV \4" + struct.pack("<i", 400_000_000), "the limit is"),
    "text ark": ("list(ark.read_ark(name))", b"a [ 1 ", "line of over 1048576 bytes"),
    "hours": ("audio.read_audio(name, 8000)", wav_header(8000, 2 * GIGABYTE - 44), "limit of 8 hours"),
    "rate": ("audio.read_audio(name, 8000)", wav_header(GIGABYTE, 2 * GIGABYTE - 44), "the limit is 768000"),
    "shorten": ("audio.read_audio(name, 8000)", SHORTEN, "limit of 8 hours"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
@pytest.mark.parametrize("case", CASES)
def test_past_a_limit(tmp_path, case):
    reader, start, said = CASES[case]
    with (tmp_path / "big").open("wb") as file:
        file.write(start)
        file.truncate(2 * GIGABYTE)  # sparse: it takes no disk
    imports = "from pathlib import Path; from srekit.errors import run_main; from srekit.io import ark, audio, trials"
    done = attempt(
        sys.executable,
        *["-c", f"{imports}; name = 'big'; run_main(lambda: {reader})"],
        cwd=tmp_path,
        env=ENVIRONMENT | {"PYTHONPATH": str(ROOT / "steps"), "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (GIGABYTE // 2, GIGABYTE // 2)),
    )
    assert done.stderr.startswith("error: big")
    assert said in done.stderr
