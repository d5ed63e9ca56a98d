"""The domain check: what the calibration recordings were like, and how another recording differs from them.

Whatever two recordings share that the training data lacked reads as "same speaker". So a ratio holds only for
recordings whose quality measures lie within the calibration audio's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.frontend.quality import PITCH_HZ
from srekit.io.models import ParameterSet
from srekit.parts.recording import SECONDS, VECTOR, Quality, total_seconds
from srekit.settings import Settings

REFERENCE = "reference"  # among a chain's parameters: what its recordings were like
ENROLMENT_SECONDS, TEST_SECONDS, DISTANCE = "enrolment_seconds", "test_seconds", "distance"

FALSE_ALARMS = 1e-3  # the share of recordings in the domain that a limit would refuse, were the measure Gaussian
HEAVY_TAILED = 1e-5  # the same for how well a UBM or a subspace fits, which an unusual voice changes too
SHOULDER = 0.05  # the quantile that measures the spread on each side of the median
LEAST_RECORDINGS = 5  # fewer set no limits
RECORDINGS_A_SPEAKER = 3  # assumed, where the speakers are not known
SMALLEST = 1e-3  # of a measure whose logarithm is taken
WOMENS_LOWEST_HZ, MENS_HIGHEST_HZ, ONE_GENDER = 155, 170, 0.85


class DomainCheckSettings(Settings):
    check: bool = False  # whether calibrated systems learn what their calibration audio is like, and refuse other audio


def durations_name(condition: str) -> str:
    """Among a chain's parameters: the seconds of speech on each side of the calibration trials."""
    return f"durations.{condition}"


@dataclass(frozen=True)
class Measure:
    too_low: str | None  # what to say of a recording; None if that side does no harm
    too_high: str | None
    unit: str = ""
    margin: float = 1.15  # the least room on either side of the median: a factor, or decibels if not `logarithmic`
    logarithmic: bool = True
    follows_duration: bool = False  # so it is judged as it would be at the usual duration
    false_alarms: float = FALSE_ALARMS

    def scaled(self, values: Any) -> Floats:
        return np.log(np.maximum(values, SMALLEST)) if self.logarithmic else np.asarray(values, float)

    def unscaled(self, values: Any) -> Floats:
        return np.exp(values) if self.logarithmic else values


MEASURES = {
    ENROLMENT_SECONDS: Measure("has less speech than", "has more speech than", " s", margin=2),
    TEST_SECONDS: Measure("has less speech than", "has more speech than", " s", margin=2),
    "snr": Measure("is noisier than", None, " dB", margin=1.3),
    "tones": Measure(None, "has more music or hum in its pauses than", " dB", margin=1.3),
    "clipping": Measure(None, "is more clipped than", "% of samples", margin=10),
    "bass": Measure("has less bass than", "has more bass than", " dB", margin=6, logarithmic=False),
    "treble": Measure("has less treble than", "has more treble than", " dB", margin=6, logarithmic=False),
    "pitch": Measure("has a lower voice, perhaps a man's, than", "has a higher voice, perhaps a woman's, than", " Hz"),
    "occupancy": Measure(
        None, "has a less speech-like mix of sounds than", follows_duration=True, false_alarms=HEAVY_TAILED
    ),
    "offset": Measure(
        None, "lies further from the training speech than", follows_duration=True, false_alarms=HEAVY_TAILED
    ),
    "length": Measure(None, "has a more unusual i-vector than", follows_duration=True, false_alarms=HEAVY_TAILED),
    DISTANCE: Measure(None, "has a more unusual embedding than"),
}


def _limits(values: Floats, speakers: int, measure: Measure) -> Floats:
    """A prediction interval, with a spread of its own on each side. Student's t widens it for few speakers."""
    low, median, high = np.quantile(values, [SHOULDER, 0.5, 1 - SHOULDER])
    margin = float(measure.scaled(measure.margin))
    reach = stdtrit(speakers - 1, measure.false_alarms) * np.sqrt(1 + 1 / speakers) / ndtri(SHOULDER)
    return np.array([median - max(reach * (median - low), margin), median + max(reach * (high - median), margin)])


def _pitch_limits(hertz: Floats) -> tuple[float, float]:
    """Men's and women's voices overlap too much for an interval. Pitch only shuts out a gender that is absent."""
    low, high = np.quantile(hertz, [SHOULDER, 1 - SHOULDER])
    if np.mean(hertz < WOMENS_LOWEST_HZ) >= ONE_GENDER:
        return 0, max(high, MENS_HIGHEST_HZ)
    if np.mean(hertz > MENS_HIGHEST_HZ) >= ONE_GENDER:
        return min(low, WOMENS_LOWEST_HZ), PITCH_HZ[1]
    return 0, PITCH_HZ[1]


def _distances(vectors: Floats, centre: Floats, scale: Floats) -> Floats:
    return np.sqrt(np.mean(np.square((vectors - centre) / scale), axis=-1))


def _describe_vectors(vectors: Floats, speakers: int) -> tuple[Floats, Floats, Floats]:
    """Their centre and scale, and the distances that they would have if they had not helped to set those."""
    centre, variances = vectors.mean(axis=0), vectors.var(axis=0)
    scale = np.sqrt((variances + variances.mean()) / 2) + np.finfo(np.float32).tiny
    return centre, scale, _distances(vectors, centre, scale) * np.sqrt((speakers + 1) / (speakers - 1))


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Reference:
    """The limits of each measure, among recordings that the extractor was not trained on."""

    names: Any  # (measures,) keys of MEASURES
    limits: Floats  # (measures, 2), lowest and highest
    slopes: Floats  # (measures,) of the scaled measure against log seconds
    seconds: float  # the usual duration
    centre: Floats  # of the embeddings; empty without any
    scale: Floats

    @classmethod
    def fit(cls, recordings: Sequence[Quality], speakers: int | None = None) -> "Reference":
        """A recording need not have every measure. The fewer the `speakers`, the wider the limits."""
        speakers = max(speakers or len(recordings) // RECORDINGS_A_SPEAKER, LEAST_RECORDINGS)
        centre: Floats = np.zeros(0)
        scale: Floats = np.zeros(0)
        if vectors := [each[VECTOR] for each in recordings if VECTOR in each]:
            centre, scale, distances = _describe_vectors(np.array(vectors, float), speakers)
            recordings = [*recordings, *({DISTANCE: each} for each in distances)]
        usual = float(np.median([each[SECONDS] for each in recordings if SECONDS in each] or [1]))
        limits, slopes = {}, []
        for name, measure in MEASURES.items():
            having = [each for each in recordings if name in each]
            if len(having) < LEAST_RECORDINGS:
                continue
            values, slope = measure.scaled([each[name] for each in having]), 0.0
            if measure.follows_duration:
                lengths = np.log([each[SECONDS] / usual for each in having])
                slope = (lengths - lengths.mean()) @ values / (len(lengths) * lengths.var() + SMALLEST)
                values = values - slope * lengths
            if name == "pitch":
                limits[name] = np.array(_pitch_limits(measure.unscaled(values)))
            else:
                limits[name] = measure.unscaled(_limits(values, speakers, measure))
            slopes.append(slope)
        bounds = np.reshape(list(limits.values()), (-1, 2))
        return cls(np.array(list(limits), str), bounds, np.array(slopes), usual, centre, scale)

    def warnings(self, quality: Quality) -> list[str]:
        """How a recording is unlike those that were fitted, in phrases that follow its name."""
        if VECTOR in quality and len(self.centre):
            if (size := len(quality[VECTOR])) != len(self.centre):
                raise SrekitError(f"an embedding has {size} numbers; give {len(self.centre)}, as in training")
            quality = {**quality, DISTANCE: _distances(quality[VECTOR], self.centre, self.scale)}
        found = []
        for name, (lowest, highest), slope in zip(self.names, self.limits, self.slopes, strict=True):
            if name not in quality:
                continue
            measure, value = MEASURES[name], float(quality[name])
            if slope:
                value *= (self.seconds / quality[SECONDS]) ** slope
            if measure.too_low and value < lowest:
                found.append((measure.too_low, f"{_number(value)}{measure.unit}, against at least {_number(lowest)}"))
            if measure.too_high and value > highest:
                found.append((measure.too_high, f"{_number(value)}{measure.unit}, against at most {_number(highest)}"))
        return [f"{phrase} the calibration audio: {figures}" for phrase, figures in found]


def load_reference(parameters: ParameterSet, name: str) -> Reference:
    """A model that has none warns of nothing."""
    return parameters.load(name, Reference) if name in parameters else Reference.fit([])


class DomainCheck:
    """Says how the two sides of a trial are unlike one chain's calibration audio for one condition."""

    def __init__(self, enrolling: ParameterSet, testing: ParameterSet, condition: str) -> None:
        self.enrolled = load_reference(enrolling, REFERENCE)
        self.tested = load_reference(testing, REFERENCE)
        self.durations = load_reference(testing, durations_name(condition))

    def of_enrolment(self, recordings: Sequence[Quality]) -> list[str]:
        """An enrolment's duration is that of all its recordings."""
        return self.durations.warnings({ENROLMENT_SECONDS: total_seconds(recordings)})

    def of_test(self, quality: Quality) -> list[str]:
        return self.tested.warnings(quality) + self.durations.warnings({TEST_SECONDS: total_seconds([quality])})
