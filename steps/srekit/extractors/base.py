"""What an extractor must provide, and the recordings that it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar

from srekit.arrays import Bools, Floats
from srekit.data.folder import Lists
from srekit.data.splits import Splits, Subset
from srekit.errors import NoSpeech, SrekitError
from srekit.frontend.features import Analysis, FrontEnd
from srekit.frontend.traits import AUDIO_TRAITS
from srekit.io.models import Store
from srekit.settings import NoSettings, Settings
from srekit.training import Trainer, TrainingData

STATISTICS, VECTORS = "statistics", "vectors"  # what extractors give, and back ends take

Traits = Mapping[str, Any]  # what a recording is like: numbers by name, and perhaps its VECTOR
SECONDS, VECTOR = "seconds", "vector"


class Recording:
    """Audio, or an embedding in its place. It is read and analysed once, however many chains ask."""

    def __init__(
        self,
        name: str,
        read: Callable[[int], Floats] | None = None,
        embedding: Floats | None = None,
        speech: Bools | None = None,
    ) -> None:
        """`read` gives the samples at a rate. `speech` marks its speech frames, if they are known already."""
        self.name, self._read, self.embedding, self._speech = name, read and cache(read), embedding, speech
        self._analyses: dict[FrontEnd, Analysis] = {}
        self._features: dict[FrontEnd, Floats] = {}
        self._arrays: dict[tuple[Extractor, bool], Floats] = {}

    def samples(self, rate: int) -> Floats:
        if not self._read:
            raise SrekitError(f"{self.name}: is an embedding, and the system takes audio: a file, or (samples, rate)")
        return self._read(rate)

    def speech(self, front_end: FrontEnd) -> Bools:
        return self.analysis(front_end).speech if self._speech is None else self._speech

    def analysis(self, front_end: FrontEnd) -> Analysis:
        if front_end not in self._analyses:
            self._analyses[front_end] = front_end(self.samples(front_end.sample_rate))
        if reason := self._analyses[front_end].no_speech:
            raise NoSpeech(f"{self.name}: has no speech ({reason})")
        return self._analyses[front_end]

    def features(self, front_end: FrontEnd, shared: FrontEnd) -> Floats:
        """Of the frames that the `shared` front end finds to be speech."""
        if front_end == shared:
            return self.analysis(shared).features
        if front_end not in self._features:
            normalised = front_end.of_speech(self.samples(shared.sample_rate), self.speech(shared))
            self._features[front_end] = front_end.with_deltas(normalised)
        return self._features[front_end]

    def extracted(self, extractor: "Extractor", spliced: bool = False) -> Floats:
        if (extractor, spliced) not in self._arrays:
            self._arrays[extractor, spliced] = extractor.extract(self, spliced)
        return self._arrays[extractor, spliced]


class Extractor(ABC):
    """Turns an utterance into one array. The stages give it the table of its `source`; a model gives it audio."""

    gives: ClassVar[str]
    source: ClassVar["type[Extractor] | None"] = None  # whose arrays it converts; None for the features
    model_folder: ClassVar[str | None] = None  # in the work folder; None if it has no parameters
    table_folder: ClassVar[str]
    table_name: ClassVar[str]
    Training: ClassVar[type[Settings]] = NoSettings
    Extraction: ClassVar[type[Settings]] = NoSettings
    role: ClassVar[str] = "subspace"  # of the utterances that train it
    learns: ClassVar[bool] = True  # whether it depends on the training speakers; if not, its model is fetched
    hears_audio: ClassVar[bool] = True
    reads_audio: ClassVar[bool] = False  # whether the stages too call `extract`, and not `convert`
    batch: ClassVar[int] = 256  # utterances to convert at once
    front_end: FrontEnd  # the one that all systems share, which finds the speech

    @abstractmethod
    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        """Pick what it needs from all the settings, and load what `train` made."""

    @classmethod
    def lineage(cls) -> list["type[Extractor]"]:
        """Its sources, and then itself."""
        return [*cls.source.lineage(), cls] if cls.source else [cls]

    @classmethod
    def unset(cls, settings: Mapping[str, Any]) -> str | None:
        """What to set, if the settings leave it off."""
        return None

    @classmethod
    def missing_data(cls, lists: Lists) -> str | None:
        return "needs audio, and the lists give embeddings" if lists.embedded else None

    @classmethod
    def subset_for(cls, splits: Splits, wanted: Subset) -> Subset:
        """Whom it is trained on, to serve a back end that is trained on `wanted`."""
        return wanted if cls.model_folder else Subset(wanted.gender)

    @classmethod
    def serves_its_own_speakers(cls, settings: Mapping[str, Any]) -> bool:
        """Whether it treats its training speakers as it does strangers, so that calibration sets may share it."""
        return bool(cls.folds(settings))

    @classmethod
    def folds(cls, settings: Mapping[str, Any]) -> int:
        """Of training speakers. `train` saves a model without each, in its `fold_folder`, which serves that fold."""
        return 0

    @classmethod
    def scoring_settings(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """For utterances that train nothing, which may need less stored."""
        return settings

    @classmethod
    def train(cls, settings: Any, data: TrainingData, trainer: Trainer) -> dict[str, Any]:
        """Dataclasses of arrays, by their names in the store. Raise NotRun if the data is too little."""
        return {}

    @classmethod
    def origin(cls, settings: Any) -> str:
        """What tells the model that `fetch` would bring from any other."""
        raise NotImplementedError

    @classmethod
    def fetch(cls, settings: Any) -> dict[str, Any]:
        """Like `train`, for a model that was trained elsewhere."""
        raise NotImplementedError

    @property
    def remarks(self) -> list[str]:
        """For the table."""
        return []

    def convert(self, inputs: Iterable[Floats], count: int) -> Iterable[Floats]:
        """From the inputs of `count` utterances to their outputs."""
        raise NotImplementedError

    @abstractmethod
    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        """The same from audio. With `spliced`, it is first mapped from its microphone to the telephone."""

    def speech_seconds(self, recording: Recording) -> float:
        return self.front_end.seconds(int(recording.speech(self.front_end).sum()))

    def traits(self, array: Floats) -> Traits:
        """What one output says of how usual its recording is; `scoring.familiarity.TRAITS` has the names.

        Calibration trials are scored by extractors that were trained without their speakers, so the traits must mean
        the same for each. A vector itself does only where nothing is trained.
        """
        return {VECTOR: array} if self.gives == VECTORS and not (self.learns and self.model_folder) else {}

    def audio_traits(self, recording: Recording) -> Traits:
        """What the front end measured, if it hears audio."""
        measured = recording.analysis(self.front_end).traits.tolist() if self.hears_audio else []
        return dict(zip(AUDIO_TRAITS, measured, strict=False))

    def flops(self, frames: Sequence[int]) -> float:
        """About what `convert` costs, for utterances of these lengths."""
        return 0

    def require_room(self, trainer: Trainer, utterances: int) -> None:  # noqa: B027
        """Refuse to convert this many utterances if memory or disk cannot hold the work."""

    def fit(self, recording: Recording) -> float | None:
        """The recording's log-likelihood, if the extractor models speech. It tells whose gender fits better."""
        return None
