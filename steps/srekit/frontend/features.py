"""The whole front end: cepstra, then speech frames only, then normalisation, then deltas."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from srekit.arrays import Bools, Floats
from srekit.frontend.mfcc import Mfcc
from srekit.frontend.normalise import append_deltas, subtract_sliding_mean, warp
from srekit.frontend.quality import UNHEARD, measure_quality
from srekit.frontend.silero import speech_probabilities
from srekit.frontend.vad import Vad, has_syllable, is_audible, other_sounds, widened
from srekit.settings import Positive, Settings, one_of

NORMALISERS = {"warp": warp, "mean": subtract_sliding_mean}


@dataclass(frozen=True)
class Analysis:
    speech: Bools  # (all frames,)
    cepstra: Floats  # (speech frames, cepstra), before normalisation
    normalised: Floats  # the same after it
    no_speech: str | None  # why there are no features, if there are none
    measure: Callable[[], dict[str, Any]] = dict

    @cached_property
    def quality(self) -> dict[str, Any]:
        """Its measures, which cost as much as the features. There are none without speech."""
        return self.measure()


class FrontEnd(Settings):
    mfcc: Mfcc = Field(default_factory=Mfcc)
    vad: Vad = Field(default_factory=Vad)
    normalise: Annotated[str, one_of(NORMALISERS)] = "warp"
    normalise_frames: Annotated[int, Field(ge=3, le=30000)] = 300
    delta_order: Annotated[int, Field(ge=0, le=3)] = 2
    delta_frames: Annotated[int, one_of((3, 5, 7, 9))] = 5
    min_speech_frames: Positive = 10
    use_ctm: bool = False
    keep_cepstra: bool = False

    def seconds(self, frames: float) -> float:
        return frames * self.mfcc.shift_ms / 1000

    def _centres(self, frames: int) -> Floats:
        """Return the time of each frame, in seconds."""
        return (self.mfcc.shift * np.arange(frames) + self.mfcc.length / 2) / self.mfcc.sample_rate

    def _within_words(self, frames: int, words: Floats) -> Bools:
        """Which frames have their centre in one of the (start, end) spans."""
        begun, ended = (np.searchsorted(np.sort(times), self._centres(frames), "right") for times in words.T)
        return begun > ended

    def _speech_probabilities(self, samples: Floats, start: int, stop: int, speed: float) -> Floats:
        span = samples[start * self.mfcc.shift : stop * self.mfcc.shift]
        return speech_probabilities(span, round(speed * self.sample_rate), self._centres(stop - start) / speed)

    def with_deltas(self, normalised: Floats) -> Floats:
        return append_deltas(normalised, self.delta_order, self.delta_frames)

    def _normalised(self, cepstra: Floats) -> Floats:
        return NORMALISERS[self.normalise](cepstra, self.normalise_frames)

    @property
    def sample_rate(self) -> int:
        return self.mfcc.sample_rate

    def of_speech(self, samples: Floats, speech: Bools) -> Floats:
        """The normalised cepstra of the frames that another front end has found to be speech."""
        return self._normalised(self.mfcc.analyse(samples)[1][speech])

    def __call__(self, samples: Floats, words: Floats | None = None) -> Analysis:
        """Time stamps of `words`, in seconds from the first sample, take the detector's place."""
        bands, cepstra = self.mfcc.analyse(samples)
        cut = np.zeros(len(bands), bool)
        heard: dict[str, float] = {}
        if words is None:
            loud = self.vad.loud(bands)
            if self.vad.drop_other_sounds and loud.any():
                probabilities = cache(partial(self._speech_probabilities, samples))
                cut = other_sounds(loud, probabilities, self.seconds(1))
                is_heard = has_syllable(len(loud), probabilities, self.seconds(1))
                heard[UNHEARD] = 0 if is_heard else len(samples) / self.sample_rate
            speech = widened(loud & ~cut, self.vad.hangover_frames) & ~cut
        else:
            speech = self._within_words(len(bands), words)
        speech &= is_audible(bands)
        if (frames := int(speech.sum())) < self.min_speech_frames:
            if len(speech) < self.min_speech_frames:
                reason = f"only {len(samples) / self.mfcc.sample_rate:.2f} s long"
            elif cut.any():
                reason = "it sounds like tones, music or noise"
            else:
                reason = f"{frames} speech frames, under {self.min_speech_frames}" if samples.any() else "all silence"
            return Analysis(np.zeros_like(speech), cepstra[:0], cepstra[:0], reason)
        cepstra = cepstra.compress(speech, axis=0)

        def measure() -> dict[str, Any]:
            return measure_quality(self.mfcc, samples, bands, speech) | heard

        return Analysis(speech, cepstra, self._normalised(cepstra), None, measure)


class FrontEndChanges(Settings):
    """How one system's features differ from `features`. Its speech frames stay the same, as a fusion needs."""

    scale: Literal["mel", "linear"] | None = None
    filters: Annotated[int, Field(ge=3, le=128)] | None = None
    low_hz: Annotated[float, Field(ge=0, le=24000)] | None = None
    high_hz: Annotated[float, Field(ge=0, le=24000)] | None = None
    cepstra: Annotated[int, Field(ge=2, le=128)] | None = None
    normalise: Literal["warp", "mean"] | None = None
    delta_order: Annotated[int, Field(ge=0, le=3)] | None = None

    @property
    def name(self) -> str:
        """For its folders, such as `scale-linear+normalise-mean`. It is empty if nothing is changed."""
        return "+".join(f"{key}-{value}" for key, value in self if value is not None)

    def applied_to(self, shared: FrontEnd) -> FrontEnd:
        changes = self.model_dump(exclude_none=True)
        return shared.but(**changes, mfcc=shared.mfcc.but(**changes)) if changes else shared
