"""What is done to vectors before a back end sees them, the same in training, enrolment and test."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar

from srekit.arrays import Floats
from srekit.data.datadir import Utterance
from srekit.data.splits import missing_label
from srekit.maths.domain import vector_shift
from srekit.maths.wccn import Wccn, add_lda, train_wccn
from srekit.parts.backend import missing_repeats, training_vectors
from srekit.parts.training import Trainer, TrainingData
from srekit.settings import Auto, Count, Settings, Share, chosen, one_of

LABEL_FILES = {"source": "train/utt2source", "gender": "train/spk2gender"}


class Transform(ABC):
    """Trains parameters that are called on a batch of vectors, (U, R), and give another."""

    Parameters: ClassVar[type[Any]]
    Training: ClassVar[type[Settings]]

    @classmethod
    def applies(cls, settings: Any) -> bool:
        """Whether its `Training` settings turn it on. One that is off is neither trained nor stored."""
        return True

    @classmethod
    def missing_data(cls, settings: Any, utterances: Sequence[Utterance]) -> str | None:
        return None

    @classmethod
    @abstractmethod
    def train(cls, settings: Any, data: TrainingData, trainer: Trainer) -> Any: ...

    @classmethod
    def adapt(cls, parameters: Any, vectors: Floats, speakers: Sequence[str]) -> Any:
        """See `Backend.adapt`."""
        return parameters

    @classmethod
    def shift(cls, vectors: Floats, old: Any, new: Any) -> Floats:
        """See `Backend.shift`."""
        return vectors


class WccnSettings(Settings):
    candidates = {"wccn_shrinkage": (0.8, 1, 0.5, 0.2, 0)}  # noqa: RUF012

    wccn: bool = True  # false leaves the vectors as the extractor gives them, whatever the keys below say
    normalise: tuple[Annotated[str, one_of(LABEL_FILES)], ...] = ()  # the labels that count as sources (§4)
    wccn_shrinkage: Share | Auto = 0.0  # at 1, vectors are only centred and length-normalised
    lda_dimension: Count = 0  # 0 is no LDA
    length_normalise: bool = True


class WccnTransform(Transform):
    """Centring, WCCN over any labelling of sources, LDA, and length normalisation (McLaren, §2.2 and §4)."""

    Parameters, Training = Wccn, WccnSettings

    @classmethod
    def applies(cls, settings: WccnSettings) -> bool:
        return settings.wccn

    @classmethod
    def missing_data(cls, settings: WccnSettings, utterances: Sequence[Utterance]) -> str | None:
        for label, file in LABEL_FILES.items():
            if label in settings.normalise and (lack := missing_label(utterances, label, file, varied=True)):
                return lack
        return missing_repeats(utterances)

    @classmethod
    def train(cls, settings: WccnSettings, data: TrainingData, trainer: Trainer) -> Wccn:
        vectors = training_vectors(data, by_source="source" in settings.normalise)
        sources = [tuple(getattr(each, label) for label in settings.normalise) for each in data.utterances]
        wccn, notes = train_wccn(vectors, data.speakers, sources, chosen(settings.wccn_shrinkage))
        trainer.note(*(f"{note} ({data.name})" for note in notes))
        if settings.lda_dimension:
            wccn = add_lda(wccn, vectors, data.speakers, sources, settings.lda_dimension)
        return replace(wccn, length_normalise=settings.length_normalise)

    @classmethod
    def adapt(cls, parameters: Wccn, vectors: Floats, speakers: Sequence[str]) -> Wccn:
        return replace(parameters, mean=parameters.mean + vector_shift(vectors - parameters.mean, speakers))

    @classmethod
    def shift(cls, vectors: Floats, old: Wccn, new: Wccn) -> Floats:
        return vectors + (new.mean - old.mean)
