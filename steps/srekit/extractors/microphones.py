"""The auxiliary microphone path: identify a recording's microphone, and map it to the telephone (Kenny, §2)."""

from itertools import count, takewhile
from typing import Annotated

import numpy as np
from pydantic import Field

from srekit.arrays import Floats
from srekit.frontend.features import FrontEnd
from srekit.io.models import Store
from srekit.maths.gmm import Gmm, grow
from srekit.maths.splice import Splice, identify, train_splice
from srekit.settings import AUTO, Auto, Count, DataSize, Gaussians, Positive, Settings, chosen

MIN_FRAMES_PER_COMPONENT = 50


class MicrophoneSettings(Settings):
    conditions: tuple[str, ...] = ()  # whose tests take the microphone path
    components: Gaussians | Auto = AUTO  # of each identifier and each SPLICE map
    frames_per_component: Annotated[int, Field(ge=10)] = 1000  # at most
    iterations: Positive = 8

    @classmethod
    def automatic(cls, data: DataSize) -> dict[str, int]:
        return {"components": data.gaussians // 4 or 1}


class MicrophonePath(Settings):
    microphone: MicrophoneSettings = Field(default_factory=MicrophoneSettings)
    seed: Count = 0


class MicrophoneMapper:
    """An identifier and a SPLICE map for each microphone, which is known by its number."""

    def __init__(self, front_end: FrontEnd, store: Store) -> None:
        numbers = list(takewhile(lambda number: f"splice{number}" in store, count()))
        self.identifiers = [store.load(f"identifier{number}", Gmm) for number in numbers]
        self.maps = [store.load(f"splice{number}", Splice) for number in numbers]
        self.front_end = front_end

    @staticmethod
    def train(settings: MicrophonePath, unwarped: Floats, microphone: Floats, telephone: Floats) -> tuple[Gmm, Splice]:
        """One microphone's models, from its identification features, and its frames beside the telephone's."""
        components = min(chosen(settings.microphone.components), len(microphone) // MIN_FRAMES_PER_COMPONENT)
        rng, iterations = np.random.default_rng(settings.seed), settings.microphone.iterations
        identifier, regions = (grow(frames, components, iterations, rng) for frames in (unwarped, microphone))
        return identifier, train_splice(regions, microphone, telephone)

    def __call__(self, cepstra: Floats, features: Floats) -> tuple[int, Floats]:
        """The microphone that the unwarped cepstra point to, and the features after its map."""
        number = identify(self.identifiers, cepstra)
        return number, self.front_end.with_deltas(self.maps[number](features[:, : cepstra.shape[1]]))
