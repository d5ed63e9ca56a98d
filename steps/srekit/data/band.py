"""Whether a lists folder holds wide-band audio, so that the front end can use what lies above the telephone's band."""

import random
import re
from collections.abc import Iterator

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import AUGMENTED, Utterance
from srekit.data.folder import Lists
from srekit.data.validate import Headers
from srekit.errors import SrekitError
from srekit.io.audio import read_opening
from srekit.io.pipes import is_pipe

NARROW_RATE, WIDE_RATE = 8000, 16000  # higher rates add cost, and next to nothing of the speaker
TELEPHONE_HZ, TREBLE_HZ = (300, 3400), (4500, 7000)
EMPTY_DB = -50  # treble this far under the telephone's band is no more than resampling and rounding leave
MOST_EMPTY = 0.2  # of the sample: a few recordings may just be muffled
SAMPLED_RECORDINGS = 60
SPECTRUM_SAMPLES = 1024


def _lacks_treble(samples: Floats, rate: int) -> bool:
    """Whether the audio was once sampled at 8 kHz, or passed a telephone. Silence tells nothing, and so passes."""
    frames = samples[: len(samples) // SPECTRUM_SAMPLES * SPECTRUM_SAMPLES].reshape(-1, SPECTRUM_SAMPLES)
    power = (np.abs(np.fft.rfft(frames * np.hanning(SPECTRUM_SAMPLES))) ** 2).sum(axis=0)
    hertz = np.fft.rfftfreq(SPECTRUM_SAMPLES, 1 / rate)
    telephone, treble = (power[(low < hertz) & (hertz < high)].sum() for low, high in (TELEPHONE_HZ, TREBLE_HZ))
    return bool(treble < telephone * 10 ** (EMPTY_DB / 10))


def _sample(lists: Lists) -> Iterator[Utterance]:
    """Recordings of every kind: an even share of each part, corpus, source and form of command."""
    kinds: dict[tuple[str | None, ...], dict[str, Utterance]] = {}
    for part, data in lists.parts.items():
        for each in (each for each in data.values() if each.corpus != AUGMENTED):
            command = re.sub(r"\S*[/.]\S*", "", each.audio) if is_pipe(each.audio) else ""  # less its files
            kinds.setdefault((part, each.corpus, each.source, command), {})[each.recording] = each
    chance, groups = random.Random(0), [list(group.values()) for group in kinds.values()]
    for group in chance.sample(groups, min(len(groups), SAMPLED_RECORDINGS)):
        yield from chance.sample(group, min(len(group), max(1, SAMPLED_RECORDINGS // len(groups))))


def why_narrow(lists: Lists, headers: Headers) -> str | None:
    """What keeps the lists from being wide-band, if anything does.

    Every file's rate is in the `headers`. Commands must be run, and spectra computed, so those are sampled.
    """
    utterances = [each for data in lists.parts.values() for each in data.values()]
    for each in utterances:
        if (header := headers.get((each.audio, each.side))) and 0 < header.rate < WIDE_RATE:
            return f"{each.recording} is sampled at {header.rate} Hz"
    sample, empty = list(_sample(lists)), []
    for each in sample:
        try:
            samples, rate = read_opening(each.audio, each.side)
        except SrekitError as error:
            raise SrekitError(f"recording {each.recording}: {error}") from None
        if 0 < rate < WIDE_RATE:
            return f"{each.recording} is sampled at {rate} Hz"
        if rate and _lacks_treble(samples, rate):
            empty.append(each.recording)
    if len(empty) > MOST_EMPTY * len(sample):
        return f"{len(empty)} of {len(sample)} sampled recordings hold nothing above 4.5 kHz, such as {empty[0]}"
    return None
