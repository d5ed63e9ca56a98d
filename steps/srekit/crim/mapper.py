"""What the auxiliary microphone path does to a recording."""

from srekit.arrays import Floats
from srekit.frontend.pipeline import FrontEnd
from srekit.maths.gmm import Gmm
from srekit.maths.splice import Splice, identify
from srekit.runner.products import Product


class MicrophoneMapper:
    """One population's models from 02_splice.py."""

    def __init__(self, models: Product, front_end: FrontEnd) -> None:
        numbered = list(enumerate(models.facts["microphones"]))
        self.identifiers = {name: models.model(f"identifier{number}", Gmm) for number, name in numbered}
        self.maps = {name: models.model(f"splice{number}", Splice) for number, name in numbered}
        self.front_end = front_end

    def __call__(self, cepstra: Floats, features: Floats) -> tuple[str, Floats]:
        """The microphone that the unwarped cepstra point to, and the features after its map."""
        microphone = identify(self.identifiers, cepstra)
        return microphone, self.front_end.with_deltas(self.maps[microphone](features[:, : cepstra.shape[1]]))
