"""Silero VAD (Silero Team, MIT licence) is a small network that gives the probability of speech."""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.frontend.windows import windows

FILE = "silero_vad_16k_sequence.onnx"
SHA256 = "b8918bcf4e9e13870dd43a6eda22ab4faaa0afcb22b9c7cd6bc85900d30cffca"  # scores depend on the weights
CURE = f"run `pip install --no-deps silero-vad==6.3`, or set SREKIT_SILERO_VAD to the {FILE} of that package"
RATE = 16000
FRAME = 512  # new samples in each frame
CONTEXT = 64  # the samples before them
FRAME_SECONDS = FRAME / RATE
BLOCK_SECONDS = 32  # a whole number of frames


@cache
def _session() -> Any:
    """hatch_build.py puts the file in the installed srekit, which need not be the one that is running."""
    named = os.environ.get("SREKIT_SILERO_VAD")
    installed = (Path(folder, package, FILE) for package in ("srekit", "silero_vad/data") for folder in sys.path)
    path = Path(named or next(filter(Path.exists, installed), FILE))
    if not path.is_file() or hashlib.sha256(onnx := path.read_bytes()).hexdigest() != SHA256:
        raise SrekitError(f"{path}: is missing, or is not the file of Silero VAD 6.3; {CURE}")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads this once, as it is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for a program that imported onnxruntime before srekit did
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # so it starts no threads, which a forked job would lack
    return onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])


def speech_probabilities(samples: Floats, rate: int, seconds: Floats) -> Floats:
    """Return the probability of speech at each of these times. The samples may have any level."""
    gain = np.float32(0.5 / max(samples.max(), -samples.min(), 1e-9))
    hidden = cell = np.zeros((1, 1, 128), np.float32)
    context = np.zeros(CONTEXT, np.float32)
    blocks = []
    for start in range(0, len(samples), BLOCK_SECONDS * rate):
        block = soxr.resample(gain * samples[start : start + BLOCK_SECONDS * rate].astype(np.float32), rate, RATE)
        padded = np.concatenate([context, block, np.zeros(-len(block) % FRAME if len(block) else FRAME, np.float32)])
        context = padded[-CONTEXT:]
        frames = windows(padded, CONTEXT + FRAME, FRAME)  # (frames, 576)
        probabilities, hidden, cell = _session().run(None, {"input": frames, "h": hidden, "c": cell})
        blocks.append(probabilities)
    return np.concatenate(blocks).take((seconds / FRAME_SECONDS).astype(int), mode="clip")
