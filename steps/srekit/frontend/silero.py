"""Silero VAD (Silero Team, MIT licence) is a small network that gives the probability of speech.

It is run here by srekit's own code, so that verifying needs no runtime for networks, which new Pythons lack for months.
"""

import hashlib
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.fft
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
    return {name: array.T.copy() for name, array in safetensors.numpy.load(content).items()}  # outputs last


def _encode(frames: Floats) -> Floats:
    """(frames, 576) → (frames, 128): magnitude spectra, then convolutions along them until one is left."""
    weights = _weights()
    pieces = sliding_window_view(np.pad(frames, ((0, 0), (0, CONTEXT)), "reflect"), SPECTRUM, axis=1)
    values = np.abs(scipy.fft.rfft(pieces[:, :: SPECTRUM // 2] * weights["stft_conv.weight"][:, 0, 0]))
    for layer, stride in STRIDES.items():
        kernel = weights[f"{layer}.weight"]  # (3, channels, outputs)
        steps = []
        for centre in range(0, values.shape[1], stride):  # the padding's zeros are left out
            patch = values[:, max(centre - 1, 0) : centre + 2]
            taps = kernel[int(centre == 0) :][: patch.shape[1]]
            steps.append(patch.reshape(len(frames), -1) @ taps.reshape(-1, kernel.shape[2]))
        values = np.maximum(np.stack(steps, axis=1) + weights[f"{layer}.bias"], 0)  # (frames, steps, channels)
    return values[:, 0]


def _probabilities(frames: Floats, hidden: Floats, cell: Floats) -> Floats:
    """Run the LSTM over the frames. Its state, `hidden` and `cell`, is changed in place."""
    from srekit.kernels import lstm

    weights = _weights()
    gates = (
        _encode(frames) @ weights["lstm_cell.weight_ih"] + weights["lstm_cell.bias_ih"] + weights["lstm_cell.bias_hh"]
    )
    outputs = np.tile(hidden, (1 + len(frames), 1))
    lstm(gates, weights["lstm_cell.weight_hh"], cell, outputs)
    hidden[:] = outputs[-1]
    return expit(np.maximum(outputs[1:], 0) @ weights["final_conv.weight"].ravel() + weights["final_conv.bias"])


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
