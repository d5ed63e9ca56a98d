#!/usr/bin/env python3
"""Measure what the search for duplicate audio finds, and what it costs. The microphones are simulated."""

import use_venv

import argparse
import io
import time
from pathlib import Path

import numpy as np
import soundfile

from srekit.data.duplicates import find_duplicates
from srekit.frontend.channels import MICROPHONES, TELEPHONE, simulate
from srekit.frontend.fingerprint import fingerprint
from srekit.frontend.mfcc import Mfcc
from srekit.io.audio import read_audio

RATE = 8000


def recoded(samples, kind, coding=None):
    soundfile.write(file := io.BytesIO(), samples / 32768, RATE, coding, format=kind, compression_level=0.9)
    return read_audio(file.getvalue(), RATE)


def fingerprints(signals):
    return {number: fingerprint(samples, RATE) for number, samples in enumerate(signals)}


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path, help="a tree of speech, of which 100 files are used")
    parser.add_argument("--suffix", default="opus")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    paths = rng.permutation(sorted(map(str, args.audio.rglob(f"*.{args.suffix}"))))[:100]
    speech = [read_audio(str(path), RATE) for path in paths]
    calls = [simulate(samples, RATE, TELEPHONE, rng) for samples in speech]
    cases = {
        "MP3": (speech, [recoded(samples, "MP3") for samples in speech]),
        "Opus": (speech, [recoded(samples, "OGG", "OPUS") for samples in speech]),
    }
    for share in (0.9, 0.75, 0.5):
        cases[f"first {share:.0%}"] = speech, [samples[: int(share * len(samples))] for samples in speech]
    for name in MICROPHONES:
        cases[name] = calls, [simulate(samples, RATE, name, rng) for samples in speech]
    for name, sides in cases.items():
        pairs = find_duplicates(*map(fingerprints, sides))
        found = sum(one == other for one, other in pairs)
        print(f"{name}: {found} of {len(speech)} found, {len(pairs) - found} other pairs")
    mfcc = cpu_seconds(lambda analyse: list(map(analyse, speech)), Mfcc().analyse)
    print(f"a fingerprint takes {cpu_seconds(fingerprints, speech) / mfcc:.0%} of the time of the MFCCs")
    tables = [dict(enumerate(rng.integers(0, 65536, (count, 64)).astype(np.float32))) for count in (100_000, 50_000)]
    print(f"100,000 x 50,000 random fingerprints: {cpu_seconds(find_duplicates, *tables):.0f} CPU seconds")


if __name__ == "__main__":
    main()
