"""Embeddings that the lists give in place of audio, such as x-vectors."""

from collections.abc import Iterable, Mapping
from typing import Any

from srekit.arrays import Floats
from srekit.data.folder import Lists
from srekit.errors import SrekitError
from srekit.extractors.base import VECTORS, Extractor, Recording
from srekit.io.embeddings import open_embeddings
from srekit.io.models import Store


class Precomputed(Extractor):
    gives = VECTORS
    table_folder = table_name = "ivectors"  # whose place they take

    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        self.dimension = len(store["wccn"]()["mean"])  # the first transform is all that records it

    @classmethod
    def missing_data(cls, lists: Lists) -> str | None:
        return None if lists.embedded else "needs embeddings in place of audio"

    def convert(self, inputs: Iterable[Floats], count: int) -> Iterable[Floats]:
        return inputs

    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        if not recording.file.endswith(".npy"):
            raise SrekitError(f"{recording.file}: the system was trained on embeddings; give one as a .npy file")
        vector = open_embeddings({"embedding": recording.file})["embedding"]
        if len(vector) != self.dimension:
            raise SrekitError(f"{recording.file}: has {len(vector)} numbers; give {self.dimension}, as in training")
        return vector
