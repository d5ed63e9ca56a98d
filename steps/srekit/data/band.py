"""Whether a lists folder holds wide-band audio, so that the front end can use what lies above the telephone's band."""

import random
import re

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import AUGMENTED
from srekit.data.folder import Lists
from srekit.data.validate import Headers
from srekit.io.audio import read_unresampled

NARROW_RATE = 8000
WIDE_RATE = 16000  # higher rates add cost, and next to nothing of the speaker
EMPTY = 1e-5  # treble this far under the telephone's band is no more than resampling and rounding leave
MOST_EMPTY = 0.2  # of the sample: a few recordings may just be muffled
SAMPLED_RECORDINGS = 60
FRAME = 1024


def _lacks_treble(samples: Floats, rate: int) -> bool:
    """Tell whether the audio was once sampled at 8 kHz, or passed a telephone. Silence tells nothing, and so passes."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)[:FRAME]  # a minute at 16 kHz
    power = (np.abs(np.fft.rfft(frames * np.hanning(FRAME))) ** 2).sum(axis=0)
    bands = np.histogram(np.fft.rfftfreq(FRAME, 1 / rate), [300, 3400, 4500, 7000], weights=power)[0]
    return bool(bands[2] < EMPTY * bands[0])


def why_narrow(lists: Lists, headers: Headers) -> str | None:
    """Say what keeps the lists from being wide-band, if anything does.

    Every file's rate is in the `headers`. They tell nothing of commands or of upsampled calls, so an even share of
    each part, corpus, source and form of command is decoded.
    """
    kinds: dict[object, dict[tuple[str, int | None], str]] = {}  # the recordings of each, by entry and side
    for part, data in lists.parts.items():
        for utterance in data.values():
            entry = utterance.audio, utterance.side
            if entry in headers and 0 < headers[entry].rate < WIDE_RATE:
                return f"{utterance.recording} is sampled at {headers[entry].rate} Hz"
            if utterance.corpus != AUGMENTED:
                form = utterance.audio.endswith("|") and re.sub(r"\S*[/.]\S*", "", utterance.audio)  # less its files
                kinds.setdefault((part, utterance.corpus, utterance.source, form), {})[entry] = utterance.recording
    chance = random.Random(0)
    share = max(1, SAMPLED_RECORDINGS // len(kinds))
    groups = chance.sample(list(kinds.values()), min(len(kinds), SAMPLED_RECORDINGS))
    sample = [row for group in groups for row in chance.sample(list(group.items()), min(len(group), share))]
    empty = []
    for entry, recording in sample:
        samples, rate = read_unresampled(*entry)
        if rate < WIDE_RATE:
            return f"{recording} is sampled at {rate} Hz"
        if _lacks_treble(samples, rate):
            empty.append(recording)
    if len(empty) > MOST_EMPTY * len(sample):
        return f"{len(empty)} of {len(sample)} sampled recordings hold nothing above 4.5 kHz, such as {empty[0]}"
    return None
