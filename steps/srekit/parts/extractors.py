"""Extractors turn a recording into what a back end takes: statistics, an i-vector, or an embedding."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field

from srekit.arrays import Floats
from srekit.errors import SrekitError
from srekit.frontend.features import FrontEnd, FrontEndChanges
from srekit.io.models import ParameterSet
from srekit.maths import gmm, subspace
from srekit.maths.gmm import Gmm
from srekit.maths.subspace import Subspace
from srekit.parts.extractor_settings import StatisticsSettings
from srekit.parts.microphones import MicrophoneMapper
from srekit.parts.moments import batches, stack_moments
from srekit.parts.network import Embedder, Graph, NetworkSettings
from srekit.parts.recording import Recording
from srekit.settings import Settings

STATISTICS, VECTORS = "statistics", "vectors"  # what extractors give, and back ends take


class ExtractorSettings(Settings):
    features: FrontEnd = Field(default_factory=FrontEnd)  # which finds the speech, for all systems alike
    front_end: FrontEndChanges = Field(default_factory=FrontEndChanges)
    statistics: StatisticsSettings = Field(default_factory=StatisticsSettings)
    network: NetworkSettings = Field(default_factory=NetworkSettings)

    @property
    def own_features(self) -> FrontEnd:
        return self.front_end.applied_to(self.features)


class Extractor(ABC):
    """An extractor says what it `gives`, and gives it when it is called on a recording."""

    gives: ClassVar[str] = VECTORS
    learns: ClassVar[bool] = False  # whether it is trained on the speakers of train/

    def __init__(self, settings: ExtractorSettings, parameters: ParameterSet) -> None:
        self.settings = settings

    @abstractmethod
    def __call__(self, recording: Recording) -> Floats: ...

    def of_windows(self, recording: Recording, windows: Sequence[slice]) -> Iterator[Floats]:
        """Give a vector for each window of the speech frames, so that voices can be told apart."""
        raise NotImplementedError

    def log_likelihood(self, recording: Recording) -> float | None:
        """Return how well the recording fits, if the extractor models speech. That tells whose gender fits better."""
        return None


class Statistics(Extractor):
    """Baum-Welch statistics under a diagonal UBM, centred and whitened by it. A microphone's chain maps them first."""

    gives = STATISTICS
    learns = True

    def __init__(self, settings: ExtractorSettings, parameters: ParameterSet) -> None:
        self.settings = settings
        self.front_end = settings.own_features
        self.ubm = parameters.load("ubm", Gmm)
        self.mapper = MicrophoneMapper(parameters)

    def _features(self, recording: Recording) -> Floats:
        cepstra = recording.cepstra(self.front_end, self.settings.features)
        if self.mapper.maps:
            cepstra = self.mapper(recording.analysis(self.front_end).cepstra, cepstra)[1]
        return self.front_end.with_deltas(cepstra)

    def of_features(self, features: Floats) -> Floats:
        return gmm.baum_welch(self.ubm, features, self.settings.statistics.order)

    def __call__(self, recording: Recording) -> Floats:
        return self.of_features(self._features(recording))

    def of_windows(self, recording: Recording, windows: Sequence[slice]) -> Iterator[Floats]:
        features = self._features(recording)
        return (self.of_features(features[window]) for window in windows)

    def log_likelihood(self, recording: Recording) -> float:
        return float(gmm.log_likelihoods(self.ubm, self._features(recording)).sum(dtype=float))


def ivectors(extractor: Subspace, statistics: Iterable[Floats], count: int) -> Floats:
    """Return the posterior means (U, R) of `count` utterances (McLaren, §2.1)."""
    moments = stack_moments(statistics, count, extractor.loadings.shape[1])
    return subspace.posterior_means(extractor, *moments).astype(np.float32)


class IVectors(Statistics):
    gives = VECTORS

    def __init__(self, settings: ExtractorSettings, parameters: ParameterSet) -> None:
        super().__init__(settings, parameters)
        self.subspace = parameters.load("extractor", Subspace)

    def __call__(self, recording: Recording) -> Floats:
        return ivectors(self.subspace, [super().__call__(recording)], 1)[0]

    def of_windows(self, recording: Recording, windows: Sequence[slice]) -> Iterator[Floats]:
        for batch in batches(super().of_windows(recording, windows)):
            yield from ivectors(self.subspace, batch, len(batch))


class Network(Extractor):
    """A pretrained network's embedding of the speech frames."""

    def __init__(self, settings: ExtractorSettings, parameters: ParameterSet) -> None:
        self.front_end = settings.features
        self.embedder = Embedder(parameters.load("network", Graph), settings.network, self.front_end)

    def __call__(self, recording: Recording) -> Floats:
        return self.embedder(recording.samples(self.front_end.sample_rate), recording.speech(self.front_end))

    def of_windows(self, recording: Recording, windows: Sequence[slice]) -> Iterator[Floats]:
        samples = recording.samples(self.front_end.sample_rate)
        speech = recording.speech(self.front_end)
        spoken = np.flatnonzero(speech)
        shift = self.front_end.mfcc.shift
        for window in windows:
            first, last = spoken[window][[0, -1]]
            yield self.embedder(samples[first * shift : (last + 1) * shift], speech[first : last + 1])


class Precomputed(Extractor):
    """The embedding that is given in place of audio, such as an x-vector."""

    def __init__(self, settings: ExtractorSettings, parameters: ParameterSet) -> None:
        self.dimension = len(parameters["wccn"]()["mean"]) if "wccn" in parameters else None  # plain cosine takes any

    def __call__(self, recording: Recording) -> Floats:
        if recording.embedding is None:
            raise SrekitError(f"{recording.name}: the system was trained on embeddings; give one, as a .npy file")
        if self.dimension not in (None, size := len(recording.embedding)):
            raise SrekitError(f"{recording.name}: has {size} numbers; give {self.dimension}, as in training")
        return recording.embedding
