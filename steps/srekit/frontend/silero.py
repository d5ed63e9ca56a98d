"""Silero VAD (Silero Team, MIT licence) is a small network that gives the probability of speech.

It is run here in NumPy, so that verifying needs no runtime for networks, which new Pythons lack for months.
"""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.frontend.windows import windows

FILE = "silero_vad_16k.safetensors"
SHA256 = "64cf7fecff23d5f1c4053940a94290b21959efae78b32b6e535f69758591797d"  # scores depend on the weights
CURE = f"run `pip install --no-deps silero-vad==6.3`, or set SREKIT_SILERO_VAD to the {FILE} of that package"
RATE = 16000
FRAME = 512  # new samples in each frame
CONTEXT = 64  # the samples before them
FRAME_SECONDS = FRAME / RATE
BLOCK_SECONDS = 32  # a whole number of frames
SPECTRUM = 256  # samples in each of a frame's four short spectra, which overlap by half
STRIDES = {"conv1": 1, "conv2": 2, "conv3": 2, "conv4": 1}
CELLS = 128


@cache
def _weights() -> dict[str, Floats]:
    """hatch_build.py puts the file in the installed srekit, which need not be the one that is running."""
    named = os.environ.get("SREKIT_SILERO_VAD")
    installed = (Path(folder, package, FILE) for package in ("srekit", "silero_vad/data") for folder in sys.path)
    path = Path(named or next(filter(Path.exists, installed), FILE))
    if not path.is_file() or hashlib.sha256(content := path.read_bytes()).hexdigest() != SHA256:
        raise SrekitError(f"{path}: is missing, or is not the file of Silero VAD 6.3; {CURE}")
    return safetensors.numpy.load(content)


def _encode(frames: Floats) -> Floats:
    """(frames, 576) → (frames, 128): magnitude spectra, then convolutions along them until one is left."""
    weights = _weights()
    pieces = sliding_window_view(np.pad(frames, ((0, 0), (0, CONTEXT)), "reflect"), SPECTRUM, axis=1)
    real, imaginary = np.hsplit(
        pieces[:, :: SPECTRUM // 2].reshape(-1, SPECTRUM) @ weights["stft_conv.weight"][:, 0].T, 2
    )
    values = np.sqrt(real**2 + imaginary**2)  # (frames × steps, channels)
    for layer, stride in STRIDES.items():
        kernel = weights[f"{layer}.weight"]  # (outputs, channels, 3)
        padded = np.pad(values.reshape(len(frames), -1, kernel.shape[1]), ((0, 0), (1, 1), (0, 0)))
        patches = sliding_window_view(padded, 3, axis=1)[:, ::stride].reshape(-1, kernel[0].size)
        values = np.maximum(patches @ kernel.reshape(len(kernel), -1).T + weights[f"{layer}.bias"], 0)
    return values


def _probabilities(frames: Floats, hidden: Floats, cell: Floats) -> Floats:
    """Run the LSTM over the frames. Its state, `hidden` and `cell`, is changed in place."""
    weights = _weights()
    biases = weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]
    outputs = np.empty((len(frames), CELLS), np.float32)
    for output, gates in zip(outputs, _encode(frames) @ weights["lstm_cell.weight_ih"].T + biases, strict=True):
        gates += weights["lstm_cell.weight_hh"] @ hidden
        admit, keep, _, emit = expit(gates).reshape(4, CELLS)
        cell[:] = keep * cell + admit * np.tanh(gates[2 * CELLS : 3 * CELLS])
        hidden[:] = output[:] = emit * np.tanh(cell)
    return expit(np.maximum(outputs, 0) @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"])


def speech_probabilities(samples: Floats, rate: int, seconds: Floats) -> Floats:
    """Return the probability of speech at each of these times. The samples may have any level."""
    gain = np.float32(0.5 / max(samples.max(), -samples.min(), 1e-9))
    hidden, cell = np.zeros((2, CELLS), np.float32)
    context = np.zeros(CONTEXT, np.float32)
    blocks = []
    for start in range(0, len(samples), BLOCK_SECONDS * rate):
        block = soxr.resample(gain * samples[start : start + BLOCK_SECONDS * rate].astype(np.float32), rate, RATE)
        padded = np.concatenate([context, block, np.zeros(-len(block) % FRAME if len(block) else FRAME, np.float32)])
        context = padded[-CONTEXT:]
        frames = windows(padded, CONTEXT + FRAME, FRAME)  # (frames, 576)
        blocks.append(_probabilities(frames, hidden, cell))
    return np.concatenate(blocks).take((seconds / FRAME_SECONDS).astype(int), mode="clip")
