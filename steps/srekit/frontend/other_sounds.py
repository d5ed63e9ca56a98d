"""Sounds that stand above the noise and are not speech: tones, music, clicks and bursts of noise.

A talker's pitch and formants never rest, so speech is told by its change. Each kind of stillness is measured in
decibels at every loud step of two frames. A vowel can be still for a moment, so no step is judged alone: the
evidence is summed along the recording, as in Page's cumulative sum test.
"""

from dataclasses import dataclass

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.frontend.windows import row_sums, running

STEP_FRAMES = 2
NEAR_STEPS, LOUD_RATIO = 15, 30  # a step is loud within 15 dB of the loudest that is this near
LINE_BINS = 3  # from a spectral line to the valley beside it
LINE_LAG, SHAPE_LAG, REPEAT_LAG = 3, 4, 8  # steps between the spectra that are compared
MOST_AGAINST_DB, MOST_FOR_DB = 8, 12  # what one step can count
PROOF_DB = 100  # the sum that proves a sound, and the price of a change between it and speech
SYLLABLE_STEPS = 5  # the least; smoothing makes a click last four
TINY = np.float32(1e-6)


@dataclass(frozen=True)
class Kind:
    name: str
    sure_db: float  # speech does not stay under this for long, so only this proves a sound
    speech_db: float  # usual in clear speech


HELD = Kind("tones or music", -12, -4)
REPEATED = Kind("clicks or bursts of noise", -14, -7)
NARROW = Kind("a whistle or siren", 5.5, 11)


def _dots(first: Floats, second: Floats) -> Floats:
    return np.einsum("tb,tb->t", first, second)


def _change_db(rows: Floats, lag: int) -> Floats:
    """(T, N) → (T,): one minus the cosine to the row `lag` earlier or `lag` later, whichever is more alike."""
    norms = np.sqrt(_dots(rows, rows)) + TINY
    distance = 1 - _dots(rows[lag:], rows[:-lag]) / (norms[lag:] * norms[:-lag])
    change = np.ones(len(rows), np.float32)
    change[lag:] = distance
    np.minimum(change[:-lag], distance, out=change[:-lag])
    return 10 * np.log10(np.maximum(change, TINY))


def _lines(spectra: Floats) -> Floats:
    """Power spectra → how far each bin stands out of its neighbours, over two steps."""
    height = spectra.copy()
    height[:-1] += spectra[1:]
    height = np.sqrt(np.sqrt(height, out=height), out=height)  # so that one loud line does not hide a voice
    slope = height[:, LINE_BINS:] - height[:, :-LINE_BINS]
    return slope[:, :-LINE_BINS] - slope[:, LINE_BINS:]


def _loud_steps(power: Floats, active: Bools) -> Ints:
    padded = np.zeros(len(power) + 2 * NEAR_STEPS, np.float32)
    padded[NEAR_STEPS:-NEAR_STEPS] = power * active
    peak = running(np.maximum, padded, 2 * NEAR_STEPS + 1)
    return np.flatnonzero((peak > 0) & (LOUD_RATIO * power > peak))


def _evidence(measure_db: Floats, limit_db: float) -> Floats:
    return np.minimum(np.maximum(limit_db - measure_db, -MOST_AGAINST_DB), MOST_FOR_DB)


def _best_sum(evidence: Floats) -> float:
    """Of any run of steps."""
    total = np.cumsum(evidence)
    return float((total - np.minimum(np.minimum.accumulate(total), 0)).max())


def _lead(evidence: Floats) -> Floats:
    """Viterbi's recursion for two states: how far the steps before each one put the sound ahead of speech."""
    lead, leads = 0.0, []
    for each in evidence.tolist():
        leads.append(lead)
        lead = min(max(lead + each, -PROOF_DB), PROOF_DB)
    return np.array(leads)


def _stretches_of(kind: Kind, measure_db: Floats) -> Bools:
    found = np.zeros(len(measure_db), bool)
    sure = _evidence(measure_db, kind.sure_db)
    proof = min(PROOF_DB, len(sure) * MOST_FOR_DB / 2)  # a lone beep has too few steps for the whole sum
    if _best_sum(sure) < proof:
        return found
    # Once proved, a sound lasts for as long as the measure is nearer to its own than to that of speech.
    midway_db = (float(np.median(measure_db[sure > 0])) + kind.speech_db) / 2
    likely = _evidence(measure_db, max(kind.sure_db, midway_db))
    ahead = _lead(likely) + likely + _lead(likely[::-1])[::-1] > 0
    for start, stop in np.flatnonzero(np.diff(ahead, prepend=False, append=False)).reshape(-1, 2):
        found[start:stop] = _best_sum(sure[start:stop]) >= proof
    return found


def find_other_sounds(spectra: Floats, excess: Floats, active: Bools) -> dict[str, Bools]:
    """The frames (T,) of each kind of sound that is heard.

    `spectra` (T // STEP_FRAMES, bins) are powers, `excess` (T, filters) is the smoothed mel band power over the
    noise, and `active` (T,) marks the frames that would pass for speech.
    """
    steps = slice(0, len(spectra) * STEP_FRAMES, STEP_FRAMES)
    if not active[steps].any():
        return {}
    loud = _loud_steps(row_sums(excess[steps]), active[steps])
    if not len(loud):
        return {}
    if not (loud[SYLLABLE_STEPS - 1 :] - loud[: 1 - SYLLABLE_STEPS] < SYLLABLE_STEPS).any():
        return {REPEATED.name: np.ones_like(active)}
    shapes = np.sqrt(excess[steps])
    measures = {
        HELD: (_change_db(_lines(spectra), LINE_LAG) + _change_db(shapes, SHAPE_LAG))[loud] / 2,
        REPEATED: _change_db(shapes[loud], REPEAT_LAG),
        NARROW: 10 * np.log10((row_sums(spectra) ** 2 + TINY) / (_dots(spectra, spectra) + TINY))[loud],
    }
    heard = {}
    for kind, measure_db in measures.items():
        found = _stretches_of(kind, measure_db)
        if found.any():
            nearest = np.searchsorted((loud[:-1] + loud[1:] + 1) * STEP_FRAMES / 2, np.arange(len(active)), "right")
            heard[kind.name] = found[nearest]
    return heard
