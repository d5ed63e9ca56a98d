"""Embeddings from a pretrained speaker network of the WeSpeaker or 3D-Speaker family."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from srekit.arrays import Bools, Floats
from srekit.data.splits import Splits, Subset
from srekit.errors import SrekitError
from srekit.extractors.base import VECTORS, Extractor, Recording
from srekit.frontend.features import FrontEnd
from srekit.frontend.filter_bank import filter_bank, log_bands, speech_among
from srekit.io.audio import INT16_SCALE
from srekit.io.checksum import file_digest
from srekit.io.models import Store
from srekit.io.networks import CPU, CURE, Session, find_network, providers
from srekit.settings import AUTO, Settings

USUAL_RATE = 16000
WESPEAKER_INPUT = "feats"  # its networks are trained with the Hamming window, and 3D-Speaker's with Povey's
LEAST_FRAMES = 25  # fewer are repeated, since a network pools over a fraction of its frames
FRAME_FLOPS = 20e6  # of a typical network


class NetworkSettings(Settings):
    name: str = ""  # an ONNX file, or a name on Hugging Face
    window: Literal["auto", "hamming", "povey"] = AUTO  # that it was trained with; auto goes by its family
    piece_seconds: Annotated[float, Field(ge=1)] = 60  # longer speech is embedded in pieces, and those are averaged
    provider: str = CPU  # of onnxruntime


class NetworkSection(Settings):
    network: NetworkSettings = Field(default_factory=NetworkSettings)


@dataclass(frozen=True)
class Graph:
    """The network itself, so that an exported model holds it, and the features that it takes."""

    onnx: NDArray[np.uint8]
    sample_rate: int
    filters: int
    window: Any
    scale: float  # of the samples, where 1 is the int16 scale


def describe(settings: NetworkSettings, onnx: bytes) -> Graph:
    """sherpa-onnx's copies state their features. Other files have their family's."""
    session = Session(settings.name, onnx, settings.provider)
    input_name, filters, metadata = vars(session.signature).values()
    if (normalisation := metadata.get("feature_normalize_type") or "global-mean") != "global-mean":
        raise SrekitError(f"{settings.name}: wants {normalisation} normalisation of its features; {CURE}")
    session(np.random.default_rng(0).standard_normal((LEAST_FRAMES, filters), np.float32))
    usual_window = "hamming" if input_name == WESPEAKER_INPUT else "povey"
    return Graph(
        np.frombuffer(onnx, np.uint8),
        int(metadata.get("sample_rate", USUAL_RATE)),
        filters,
        usual_window if settings.window == AUTO else settings.window,
        1 / INT16_SCALE if metadata.get("normalize_samples") == "1" else 1,
    )


class Network(Extractor):
    """It hears the speech frames at the recipe's sample rate, resampled to its own."""

    gives = VECTORS
    model_folder, table_folder, table_name = "network", "embeddings", "embeddings"
    Training = NetworkSection
    learns, reads_audio = False, True

    def __init__(self, settings: Mapping[str, Any], store: Store) -> None:
        self.front_end, self.settings = (
            FrontEnd.pick(settings.get("features", {})),
            NetworkSection.pick(settings).network,
        )
        self.graph = store.load("network", Graph)
        self.bank = filter_bank(int(self.graph.sample_rate), int(self.graph.filters), self.graph.window.item())

    @classmethod
    def unset(cls, settings: Mapping[str, Any]) -> str | None:
        return None if NetworkSection.pick(settings).network.name else "name a network with --network"

    @classmethod
    def subset_for(cls, splits: Splits, wanted: Subset) -> Subset:
        return Subset()

    @classmethod
    def origin(cls, settings: NetworkSection) -> str:
        """A name on the hub stands for one network, so a rerun needs no connection."""
        path = Path(settings.network.name)
        return file_digest(path) if path.is_file() else settings.network.name

    @classmethod
    def fetch(cls, settings: NetworkSection) -> dict[str, Any]:
        if (provider := settings.network.provider) not in (known := providers()):
            cure = f"install the build that has it, such as onnxruntime-gpu, or choose from {', '.join(known)}"
            raise SrekitError(f"network.provider: this onnxruntime has no {provider}; {cure}")
        return {"network": describe(settings.network, find_network(settings.network.name).read_bytes())}

    @property
    def remarks(self) -> list[str]:
        heard, wanted = self.front_end.sample_rate, self.bank.sample_rate
        narrow = f"narrow-band audio: the network was made for {wanted} Hz, and hears {heard} Hz audio resampled up"
        named = f"embeddings from {Path(self.settings.name).name}, with network.window={self.bank.window}"
        return [named, narrow] if heard < wanted else [named]

    @cached_property
    def _session(self) -> Session:
        """A model may travel to a machine that lacks its provider."""
        provider = self.settings.provider if self.settings.provider in providers() else CPU
        return Session(self.settings.name, self.graph.onnx.tobytes(), provider)

    def _embed(self, samples: Floats, speech: Bools) -> Floats:
        bands = log_bands(self.bank, samples * np.float32(self.graph.scale), self.front_end.sample_rate)
        spoken = speech_among(len(bands), self.bank, speech, self.front_end.mfcc)
        frames = bands[spoken] if spoken.any() else bands
        repeated = np.resize(frames, (max(len(frames), LEAST_FRAMES), frames.shape[1]))
        return self._session(repeated - frames.mean(axis=0))

    def extract(self, recording: Recording, spliced: bool = False) -> Floats:
        """The pieces have equal shares of the speech. Beside the samples, only one piece is in memory at a time."""
        samples, speech = recording.samples(self.front_end.sample_rate), recording.speech(self.front_end)
        spoken = np.flatnonzero(speech)
        pieces = np.array_split(spoken, math.ceil(self.front_end.seconds(len(spoken)) / self.settings.piece_seconds))
        cuts = np.array([piece[0] for piece in pieces[1:]], int)  # frames
        stretches = zip(np.split(samples, cuts * self.front_end.mfcc.shift), np.split(speech, cuts), strict=True)
        return np.mean([self._embed(*each) for each in stretches], axis=0)

    def flops(self, frames: Sequence[int]) -> float:
        return FRAME_FLOPS * sum(frames)
