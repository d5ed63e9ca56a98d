"""The domain check: what the calibration recordings were like, and how another recording differs from them.

Whatever two recordings share that the training data lacked reads as "same speaker". So a ratio holds only for a
recording that lies near some kind of calibration audio: that which was recorded, or a kind of simulated copy.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, compress
from typing import Self

import numpy as np

from srekit.arrays import Ints
from srekit.data.folder import POOLED
from srekit.errors import SrekitError
from srekit.frontend.quality import PROFILE, UNHEARD
from srekit.parts.recording import SECONDS, VECTOR, Quality, total_seconds
from srekit.settings import Settings

WOMENS_LOWEST_HZ, MENS_HIGHEST_HZ = 155, 170
SYLLABLE_SECONDS = 2  # a shorter recording may be a lone syllable, which Silero VAD often misses
PHRASES = {  # for a measure under its range, and over it; None if that does no harm. New models have two ranges.
    "snr": ("is noisier", None),
    "tones": (None, "has more music or hum in its pauses"),
    "clipping": (None, "is more clipped"),
    "bass": ("has less bass", "has more bass"),
    "treble": ("has less treble", "has more treble"),
    "pitch": ("has a lower voice, perhaps a man's,", "has a higher voice, perhaps a woman's,"),
}
NO_SYLLABLE = "sounds like tones, music or noise throughout; give a recording with clear speech"
ASPECTS = ("noise", "music or hum", "clipping", "bass", "treble", "spectrum")  # of the profile, in its order


class DomainCheckSettings(Settings):
    check: bool = False  # whether calibrated systems learn what their calibration audio is like, and refuse other audio


@dataclass(frozen=True)
class Domain:
    """The audio that one side of a trial may have. By default, that is any."""

    shortest: float = 0  # seconds of speech
    ranges: Mapping[str, Sequence[float]] = field(default_factory=dict)  # of single measures
    measure: str = ""  # whose distance counts: the PROFILE, or the VECTOR
    centres: Sequence[Sequence[float]] = ()  # (kinds, dimensions)
    spreads: Sequence[Sequence[float]] = ()
    farthest: float = 0
    power: int = 4  # of the norm, so that one measure far out counts as much as many that are a little out
    judged_from: float = SYLLABLE_SECONDS  # the length from which a recording must have a syllable that is heard

    @classmethod
    def fit(
        cls, sides: Sequence[Sequence[Quality]], speakers: int, genders: Collection[str], kinds: Ints | int = 0
    ) -> Self:
        """A side is the recordings of an enrolment, or one test. The fewer the `speakers`, the wider the limit.

        `kinds` numbers the kind of each recording, with 0 for those that are as recorded.
        """
        recordings = list(chain(*sides))
        kinds = np.resize(kinds, len(recordings))
        measure = PROFILE if PROFILE in recordings[0] else VECTOR
        values = np.array([quality[measure] for quality in recordings], float)
        groups = [values[kinds == kind] for kind in np.unique(kinds)]
        centres = np.array([group.mean(axis=0) for group in groups])
        spreads = np.array([group.std(axis=0) for group in groups]) + 1e-3 * values.std()
        distances = np.linalg.norm((values[:, None] - centres) / spreads, cls.power, axis=2).min(axis=1)
        margin = 1 + (8 if kinds.any() else 5) / speakers  # a real condition is never quite its copy
        farthest = margin * np.quantile(distances, 0.995)
        domain = cls(0, {}, measure, centres.tolist(), spreads.tolist(), farthest)
        if measure == VECTOR:
            return domain
        ranges = {}
        if not kinds.any():  # strangers who share a tune score far too high, and only copies can correct that
            ranges["tones"] = 0, centres[0, 1] + max(2.5 * margin * spreads[0, 1], 3.6)  # in dB
        # Pitch only shuts out a gender that is absent. The labels say which is, or else nearly all the voices do.
        as_recorded = list(compress(recordings, kinds == 0))
        low, high = np.quantile([quality["pitch"] for quality in as_recorded], [0.05, 0.95])
        if "f" not in genders and (POOLED not in genders or high < MENS_HIGHEST_HZ):
            ranges["pitch"] = 0, max(high, MENS_HIGHEST_HZ)
        elif "m" not in genders and (POOLED not in genders or low > WOMENS_LOWEST_HZ):
            ranges["pitch"] = min(low, WOMENS_LOWEST_HZ), 1000
        shortest = np.quantile(list(map(total_seconds, sides)), 0.01) / 1.5
        # Only a model that was calibrated on such lone syllables takes a short sound for one.
        lone = [quality[SECONDS] < SYLLABLE_SECONDS and quality.get(UNHEARD, 1) > 0 for quality in as_recorded]
        judged_from = SYLLABLE_SECONDS if np.mean(lone) > 0.1 else 0
        return replace(domain, shortest=shortest, ranges=ranges, judged_from=judged_from)

    def of_recording(self, quality: Quality) -> list[str]:
        """Return how it is out of the domain, in phrases that follow its name."""
        found = [NO_SYLLABLE] if 0 < quality.get(UNHEARD, 0) >= self.judged_from else []
        for name, phrases in PHRASES.items():
            for phrase, sign, limit in zip(phrases, (-1, 1), self.ranges.get(name, ()), strict=False):
                if phrase and sign * (quality[name] - limit) > 0:
                    found.append(f"{phrase} than the calibration audio: {quality[name]:.4g}, against {limit:.4g}")
        if self.measure in quality:
            if (size := len(quality[self.measure])) != len(self.centres[0]):
                raise SrekitError(f"an embedding has {size} numbers; give {len(self.centres[0])}, as in training")
            deviations = abs(quality[self.measure] - self.centres) / self.spreads
            distances = np.linalg.norm(deviations, self.power, axis=1)
            if (distance := distances.min()) > self.farthest:
                worst = deviations[distances.argmin()].argmax()
                aspect = "embedding" if self.measure == VECTOR else ASPECTS[min(worst, 5)]
                excess = math.ceil(100 * (distance / self.farthest - 1))
                found.append(f"is unlike all the calibration audio in its {aspect}: {excess}% past the limit")
        return found

    def of_side(self, recordings: Sequence[Quality]) -> list[str]:
        """An enrolment's duration is that of all its recordings. No speech is too long."""
        seconds = total_seconds(recordings)
        least = math.ceil(10 * self.shortest) / 10
        short = f"has less speech than the calibration audio: {seconds:.2f} s; give at least {least} s"
        return [short] if seconds < self.shortest else []


ANY_AUDIO = (Domain(), Domain())
