"""A recording on its way through the extractors, and the measures of its quality that they take."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from srekit.arrays import Bools, Floats
from srekit.errors import NoSpeech, SrekitError
from srekit.frontend.features import Analysis, FrontEnd
from srekit.io.audio import cut_span

Quality = Mapping[str, Any]  # what a recording is like: numbers by name, and perhaps its VECTOR
SECONDS = "seconds"  # of speech; an embedding has none
VECTOR = "vector"


def total_seconds(recordings: Iterable[Quality]) -> float:
    """The length of an embedding's audio is not known, so each counts as one second."""
    return sum(quality.get(SECONDS, 1) for quality in recordings)


class Recording:
    """Audio, or an embedding in its place. It is read and analysed once, however many chains ask."""

    def __init__(
        self,
        name: str,
        read: Callable[[int], Floats] | None = None,
        embedding: Floats | None = None,
        words: Floats | None = None,
        start: float = 0,
        speakers: int | None = None,
    ) -> None:
        """`read` gives the samples at a rate. `words` are the (start, end) of its speech, if time stamps give them."""
        self.name = name
        self.embedding = embedding
        self.words = words
        self.start = start  # seconds into its file
        self.speakers = speakers  # how many voices it holds, if that is known
        self.known_speech: Bools | None = None  # its speech frames, if an earlier step has found them
        self._read = read and cache(read)
        self._analyses: dict[FrontEnd, Analysis] = {}

    def samples(self, rate: int) -> Floats:
        if not self._read:
            raise SrekitError(f"{self.name}: is an embedding, and the system takes audio: a file, or (samples, rate)")
        return self._read(rate)

    def cut(self, name: str, spans: Floats) -> "Recording":
        """Return a recording of these (start, end) in seconds alone, one after another."""

        def read(rate: int) -> Floats:
            samples = self.samples(rate)
            if spans[:, 0].max() >= (seconds := len(samples) / rate):
                raise SrekitError(f"{self.name}: ends at {seconds:.1f} s; give a span that starts before that")
            return np.concatenate([cut_span(samples, rate, span) for span in spans.tolist()])

        return Recording(name, read, start=self.start + spans[0, 0])

    def analysis(self, front_end: FrontEnd) -> Analysis:
        if front_end not in self._analyses:
            words = self.words if front_end.use_ctm else None
            self._analyses[front_end] = front_end(self.samples(front_end.sample_rate), words)
        return self._analyses[front_end]

    def speech(self, front_end: FrontEnd) -> Bools:
        """Return which frames are speech, or raise NoSpeech."""
        if self.known_speech is not None:
            return self.known_speech
        if reason := self.analysis(front_end).no_speech:
            raise NoSpeech(f"{self.name}: has no speech ({reason})")
        return self.analysis(front_end).speech

    def cepstra(self, front_end: FrontEnd, detector: FrontEnd) -> Floats:
        """Return the normalised cepstra of the frames that the `detector` finds to be speech."""
        speech = self.speech(detector)
        if front_end == detector and self.known_speech is None:
            return self.analysis(detector).normalised
        return front_end.of_speech(self.samples(front_end.sample_rate), speech)

    def quality(self, front_end: FrontEnd) -> Quality:
        """Return what the front end measured of the audio."""
        if self.embedding is not None:
            return {}
        seconds = front_end.seconds(int(np.count_nonzero(self.speech(front_end))))
        return {SECONDS: seconds, **self.analysis(front_end).quality}
