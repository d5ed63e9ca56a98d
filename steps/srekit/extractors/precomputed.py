"""Embeddings that the lists give in place of audio, such as x-vectors."""

from collections.abc import Mapping
from typing import Any

from srekit.arrays import Floats
from srekit.data.folder import Lists
from srekit.errors import SrekitError
from srekit.extractors.base import VECTORS, Extractor, Recording
from srekit.io.models import Store


class Precomputed(Extractor):
    gives = VECTORS
    table_folder = table_name = "ivectors"  # whose place they take
    learns = hears_audio = False

    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        self.dimension = len(store["wccn"]()["mean"]) if "wccn" in store else None  # plain cosine takes any

    @classmethod
    def missing_data(cls, lists: Lists) -> str | None:
        return None if lists.embedded else "needs embeddings in place of audio"

    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        if recording.embedding is None:
            raise SrekitError(f"{recording.name}: the system was trained on embeddings; give one, as a .npy file")
        if self.dimension not in (None, size := len(recording.embedding)):
            raise SrekitError(f"{recording.name}: has {size} numbers; give {self.dimension}, as in training")
        return recording.embedding

    def speech_seconds(self, recording: Recording) -> float:
        """Not known, so all count as equal."""
        return 1
