"""The auxiliary microphone path: identify a recording's microphone, and map it to the telephone (Kenny, §2)."""

from itertools import count, takewhile
from typing import Annotated

from pydantic import Field

from srekit.arrays import Floats
from srekit.io.models import ParameterSet
from srekit.maths.gmm import Gmm
from srekit.maths.splice import Splice, identify
from srekit.settings import AUTO, Auto, DataSize, Gaussians, Positive, Settings


class MicrophoneSettings(Settings):
    conditions: tuple[str, ...] = ()  # whose tests take the microphone path
    components: Gaussians | Auto = AUTO  # of each identifier and each SPLICE map
    frames_per_component: Annotated[int, Field(ge=10)] = 1000  # at most
    iterations: Positive = 8

    def automatic(self, data: DataSize) -> dict[str, int]:
        return {"components": data.gaussians // 4 or 1}


class MicrophoneMapper:
    """An identifier and a SPLICE map for each microphone, which is known by its number."""

    def __init__(self, parameters: ParameterSet) -> None:
        numbers = list(takewhile(lambda number: f"splice{number}" in parameters, count()))
        self.identifiers = [parameters.load(f"identifier{number}", Gmm) for number in numbers]
        self.maps = [parameters.load(f"splice{number}", Splice) for number in numbers]

    def __call__(self, unwarped: Floats, warped: Floats) -> tuple[int, Floats]:
        """Return the microphone that the unwarped cepstra point to, and the warped ones after its map."""
        number = identify(self.identifiers, unwarped)
        return number, self.maps[number](warped)
