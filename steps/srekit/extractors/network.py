"""A pretrained network as an extractor. srekit.network does the work."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import Field

from srekit.arrays import Floats
from srekit.data.splits import Splits, Subset
from srekit.extractors.base import VECTORS, Extractor, Recording
from srekit.frontend.features import FrontEnd
from srekit.io.checksum import file_digest
from srekit.io.models import Store
from srekit.network import Embedder, Graph, NetworkSettings, fetch_network, network_files
from srekit.settings import Settings

FRAME_FLOPS = 20e6  # of a typical network


class NetworkSection(Settings):
    network: NetworkSettings = Field(default_factory=NetworkSettings)


class Network(Extractor):
    gives = VECTORS
    model_folder, table_folder, table_name = "network", "embeddings", "embeddings"
    Training = NetworkSection
    learns, reads_audio = False, True

    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        self.front_end = FrontEnd.pick(settings.get("features", {}))
        self.embedder = Embedder(store.load("network", Graph), NetworkSection.pick(settings).network, self.front_end)

    @classmethod
    def unset(cls, settings: Mapping[str, Any]) -> str | None:
        return None if NetworkSection.pick(settings).network.name else "name a network with --network"

    @classmethod
    def subset_for(cls, splits: Splits, wanted: Subset) -> Subset:
        return Subset()

    @classmethod
    def origin(cls, settings: NetworkSection) -> str:
        return " ".join(map(file_digest, network_files(settings.network))) or settings.network.name

    @classmethod
    def fetch(cls, settings: NetworkSection) -> dict[str, Any]:
        return {"network": fetch_network(settings.network)}

    @property
    def remarks(self) -> list[str]:
        return self.embedder.remarks

    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        return self.embedder(recording.samples(self.front_end.sample_rate), recording.speech(self.front_end))

    def flops(self, frames: Sequence[int]) -> float:
        return FRAME_FLOPS * sum(frames)
