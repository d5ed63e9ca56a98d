"""The loops in which a recipe spends most of its time, compiled by Numba. Unless a kernel differs, a lane is a frame.

Importing this takes a third of a second, so it is done only where a kernel is called. Results are written into the
last arguments.
"""

import math
from typing import Any

import numpy as np
from numba import float32, int64, types
from numba.cpython.unsafe.numbers import trailing_zeros

from srekit.arrays import LANES, Floats, Ints
from srekit.lanes import above, count_bits, filled, kernel, lanes, load, store

VECTOR = types.Array(float32, 1, "A", readonly=True)
MATRIX = types.Array(float32, 2, "A", readonly=True)
PREEMPHASIS = 0.97
LOG_FLOOR = -40  # smaller shares are raised to this, since products with denormals are slow
TAYLOR = tuple(64.0**-power / math.factorial(power) for power in range(6, -1, -1))


@kernel(int64)
def _rows(count: int) -> Floats:
    """Return zeros, (count, LANES), that start on a cache line. Vectors that straddle two take twice as long."""
    room = np.zeros((count + 1) * LANES, np.float32)
    return room[16 - int64(room.ctypes.data) % 64 // 4 :][: count * LANES].reshape(count, LANES)


@kernel(lanes)
def _exp(logs: Any) -> Any:
    """It is the 64th power of a Taylor series in a 64th of the logs, and holds to 5e-6 where they are small."""
    logs = max(logs, LOG_FLOOR)
    power = filled(0)
    for coefficient in TAYLOR:
        power = power * logs + coefficient
    for _ in range(6):
        power = power * power
    return power


@kernel(lanes)
def _sigmoid(values: Any) -> Any:
    """An exponential that overflows gives 0, as it should."""
    return filled(1) / (_exp(values * -1) + 1)


@kernel(float32[:, ::1], float32[:, ::1])
def _fourier_powers(signal: Floats, turns: Floats) -> None:
    """Turn N real samples (N + N / 2 + 1, LANES) into the powers of their spectrum, which follow them.

    Pairs of samples count as N / 2 complex numbers, and must stand in bit-reversed order. `turns` are the real and
    imaginary parts of exp(−2πik / N), for k up to N / 2.
    """
    half = len(turns) - 1
    span = 1
    while span < half:
        for start in range(0, half, 2 * span):
            for k in range(span):
                cos, sin = turns[k * (half // span)]
                even = 2 * (start + k) * LANES
                odd = even + 2 * span * LANES
                real = load(signal, odd) * cos - load(signal, odd + LANES) * sin
                imaginary = load(signal, odd) * sin + load(signal, odd + LANES) * cos
                for part, term in ((0, real), (LANES, imaginary)):
                    store(signal, odd + part, load(signal, even + part) - term)
                    store(signal, even + part, load(signal, even + part) + term)
        span *= 2
    for k in range(half + 1):  # Z[k] and Z[−k] give the spectra of the even samples and of the odd
        cos, sin = turns[k]
        own = 2 * (k % half) * LANES
        mirror = 2 * (-k % half) * LANES
        odd_real = load(signal, own + LANES) + load(signal, mirror + LANES)
        odd_imaginary = load(signal, mirror) - load(signal, own)
        real = load(signal, own) + load(signal, mirror) + odd_real * cos - odd_imaginary * sin
        imaginary = load(signal, own + LANES) - load(signal, mirror + LANES) + odd_real * sin + odd_imaginary * cos
        store(signal, (2 * half + k) * LANES, (real * real + imaginary * imaginary) * 0.25)


@kernel(VECTOR, int64, VECTOR, int64[::1], float32[:, ::1], MATRIX, float32[:, ::1])
def band_powers(
    samples: Floats, shift: int, window: Floats, places: Ints, turns: Floats, bank: Floats, powers: Floats
) -> None:
    """Give each frame's powers in the filters of the `bank` (filters, bins), and then its energy, as Kaldi takes them.

    `powers` is (filters + 1, frames + LANES). `places` are those of the transform's samples in `_fourier_powers`.
    """
    size = len(places)
    raw = _rows(len(window))
    signal = _rows(size + len(turns))
    frames = powers.shape[1] - LANES
    for start in range(0, frames, LANES):
        for lane in range(min(LANES, frames - start)):
            for n, sample in enumerate(samples[(start + lane) * shift :][: len(window)]):
                raw[n, lane] = sample
        mean = squares = filled(0)
        for n in range(len(window)):
            mean += load(raw, n * LANES)
        mean = mean * (1 / len(window))
        previous = load(raw, 0) - mean
        for n in range(len(window)):
            centred = load(raw, n * LANES) - mean
            squares += centred * centred
            store(signal, places[n] * LANES, (centred - previous * PREEMPHASIS) * window[n])
            previous = centred
        for place in places[len(window) :]:
            store(signal, place * LANES, filled(0))
        _fourier_powers(signal, turns)
        for band, weights in enumerate(bank):
            power = filled(0)
            for k, weight in enumerate(weights):
                if weight:
                    power += load(signal, (size + k) * LANES) * weight
            store(powers, band * powers.shape[1] + start, power)
        store(powers, len(bank) * powers.shape[1] + start, squares)


@kernel(MATRIX, VECTOR, float32[:, ::1])
def warp(features: Floats, scores: Floats, warped: Floats) -> None:
    """Give each value the score of its rank in its column, among the len(scores) frames around it.

    Of equal values the earlier ranks lower. The lanes hold the neighbours of one frame.
    """
    frames = len(features)
    column = np.zeros(frames + LANES, np.float32)
    for dim in range(features.shape[1]):
        for frame in range(frames):
            column[frame] = features[frame, dim]
        for frame in range(frames):
            start = min(max(frame - len(scores) // 2, 0), frames - len(scores))
            stop = start + len(scores)
            value = filled(column[frame])
            rank = frame - start
            # A shift drops the lanes that lie beyond the end.
            for first in range(start, frame, LANES):
                rank -= count_bits((load(column, first) > value) << max(first + LANES - frame, 0))
            for first in range(frame + 1, stop, LANES):
                rank += count_bits((value > load(column, first)) << max(first + LANES - stop, 0))
            warped[frame, dim] = scores[rank]


@kernel(MATRIX, float32[:, :, ::1], VECTOR, float32, float32[:, ::1], float32[:, ::1], float32[::1])
def align(
    frames: Floats, whitening: Floats, heights: Floats, least: float, values: Floats, sums: Floats, likelihoods: Floats
) -> None:
    """Add each frame's `values`, times its posterior, to each Gaussian's `sums`. Give the frames' log-likelihoods.

    `whitening` (2, C, D) has a scale and an offset, and `heights` (C,) the log of each weighted density at its mean.
    Posteriors under the `least` share of a frame's best are left out. The width of `values` is a multiple of LANES.
    """
    _, components, dims = whitening.shape
    width = values.shape[1]
    block = _rows(dims)
    table = _rows(components)  # the log of each weighted density, and then its share of the best
    posteriors, peaks, totals = _rows(3)
    for start in range(0, len(frames), LANES):
        count = min(LANES, len(frames) - start)
        for lane in range(count):
            for dim in range(dims):
                block[dim, lane] = frames[start + lane, dim]
        peak = filled(-np.inf)
        for component in range(components):
            distance = filled(0)
            for dim in range(dims):
                white = load(block, dim * LANES) * whitening[0, component, dim] + whitening[1, component, dim]
                distance += white * white
            log = distance * -0.5 + heights[component]
            store(table, component * LANES, log)
            peak = max(peak, log)

        total = filled(0)
        for row in range(0, table.size, LANES):
            share = above(_exp(load(table, row) - peak), least)
            store(table, row, share)
            total += share

        scale = filled(1) / total
        for component in range(components):
            shares = load(table, component * LANES)
            kept = (shares > 0) & ~(-2 << (count - 1))
            store(posteriors, 0, shares * scale)
            for column in range(0, width if kept else 0, LANES):  # here the lanes are columns
                running = load(sums, component * width + column)
                left = kept
                while left:
                    lane = trailing_zeros(left)
                    running += load(values, (start + lane) * width + column) * posteriors[lane]
                    left &= left - 1
                store(sums, component * width + column, running)

        store(peaks, 0, peak)
        store(totals, 0, total)
        for lane in range(count):
            likelihoods[start + lane] = peaks[lane] + np.log(totals[lane])


@kernel(float32[:, ::1], float32[:, ::1], float32[::1], float32[:, ::1])
def lstm(gates: Floats, weights: Floats, cells: Floats, outputs: Floats) -> None:
    """Run an LSTM, given its inputs' part of the `gates` (T, 4 cells) and its recurrent `weights` (cells, 4 cells).

    `outputs` is (1 + T, cells), and starts with the one before. The lanes are cells.
    """
    for step, row in enumerate(gates):
        for column in range(0, len(row), LANES):
            total = load(row, column)
            for cell, output in enumerate(outputs[step]):
                total += load(weights, cell * len(row) + column) * output
            store(row, column, total)
        for column in range(0, len(cells), LANES):
            admit = _sigmoid(load(row, column))
            keep = _sigmoid(load(row, len(cells) + column))
            new = _sigmoid(load(row, 2 * len(cells) + column) * 2) * 2 - 1  # the tanh
            emit = _sigmoid(load(row, 3 * len(cells) + column))
            state = keep * load(cells, column) + admit * new
            store(cells, column, state)
            store(outputs[step + 1], column, emit * (_sigmoid(state * 2) * 2 - 1))
