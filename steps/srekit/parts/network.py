"""A pretrained speaker network of the WeSpeaker or 3D-Speaker family: its settings, its features and its embeddings."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import soxr
from numpy.typing import NDArray
from pydantic import Field

from srekit.arrays import Bools, Floats
from srekit.errors import SrekitError
from srekit.frontend.features import FrontEnd
from srekit.frontend.mfcc import FLOOR, Mfcc
from srekit.io.audio import INT16_SCALE
from srekit.io.networks import CPU, CURE, OnnxFile, Session, find_network, providers
from srekit.settings import AUTO, Auto, Settings

FAMILIES = {  # the window of the filter bank, and whether the samples lie in [-1, 1]
    "wespeaker": ("hamming", False),
    "3d-speaker": ("povey", True),
}
WESPEAKER_ON_HUB = ("wespeaker/", "onnx-community/wespeaker-")  # how those names begin, in lower case
WIDE_FILTERS = 80  # both families use this many at WIDE_RATE, and WeSpeaker fewer at 8 kHz
WIDE_RATE = 16000
LEAST_FRAMES = 25  # fewer are repeated, since a network pools over a fraction of its frames


class NetworkSettings(Settings):
    name: str = ""  # an ONNX file, or a name on Hugging Face
    family: Literal["auto", "wespeaker", "3d-speaker"] = AUTO  # auto goes by the file's metadata or its name on the hub
    sample_rate: Annotated[int, Field(ge=8000, le=48000)] | Auto = AUTO  # that it was trained at
    window: Literal["auto", "hamming", "povey"] = AUTO  # that it was trained with; auto goes by its family
    piece_seconds: Annotated[float, Field(ge=1)] = 60  # longer speech is embedded in pieces, and those are averaged
    provider: str = CPU  # of onnxruntime
    precision: Literal["exact", "auto", "int8"] = "exact"  # auto is int8 if that agrees and is faster; int8 only agrees


@dataclass(frozen=True)
class Graph:
    """A graph holds the whole network, so that an exported model does too, and says which features it takes."""

    onnx: NDArray[np.uint8]
    sample_rate: int
    filters: int
    window: Any
    scale: float  # of the samples, where 1 is the int16 scale


def _agreed(settings: NetworkSettings, key: str, stated: Any) -> Any:
    """The user's setting and the file's metadata must not differ. The result is None if neither gives a value."""
    given = getattr(settings, key)
    if given == AUTO:
        return stated
    if stated not in (None, given):
        cure = f"give --set network.{key}=auto, or mend the metadata"
        raise SrekitError(f"{settings.name}: its metadata says {stated}, but network.{key} is {given}; {cure}")
    return given


def _family(settings: NetworkSettings, session: Session) -> str:
    """The name of the input is no guide, since each family's tools also export the other's networks."""
    framework = session.metadata.get("framework", "").lower()
    if family := _agreed(settings, "family", framework if framework in FAMILIES else None):
        return family
    if settings.name.lower().startswith(WESPEAKER_ON_HUB) and not Path(settings.name).exists():
        return "wespeaker"
    raise SrekitError(
        f"{settings.name}: does not say which toolkit trained it, and their features differ; give "
        "--set network.family=wespeaker (Hamming window, 16-bit samples) or "
        "--set network.family=3d-speaker (Povey window, samples in [-1, 1])"
    )


def _sample_rate(settings: NetworkSettings, session: Session) -> int:
    stated = session.metadata.get("sample_rate", "")
    if rate := _agreed(settings, "sample_rate", int(stated) if stated.isdecimal() else None):
        return rate
    if session.filters == WIDE_FILTERS:
        return WIDE_RATE
    raise SrekitError(
        f"{settings.name}: takes {session.filters} bands, and does not say at which sample rate; give "
        "--set network.sample_rate=8000 if it was trained on telephone speech, as WeSpeaker's SRE networks were, "
        f"or else --set network.sample_rate={WIDE_RATE}"
    )


def fetch_network(settings: NetworkSettings) -> Graph:
    """The network is found, tried on a few frames, and given its features. sherpa-onnx's copies state theirs."""
    if settings.provider not in providers():
        cure = f"install the build that has it, such as onnxruntime-gpu, or choose from {', '.join(providers())}"
        raise SrekitError(f"network.provider: this onnxruntime has no {settings.provider}; {cure}")
    onnx = OnnxFile(find_network(settings.name)).whole()
    session = Session(settings.name, onnx, settings.provider)
    if (normalisation := session.metadata.get("feature_normalize_type") or "global-mean") != "global-mean":
        raise SrekitError(f"{settings.name}: wants {normalisation} normalisation of its features; {CURE}")
    session(np.random.default_rng(0).standard_normal((LEAST_FRAMES, session.filters), np.float32))
    window, unit_samples = FAMILIES[_family(settings, session)]
    if "normalize_samples" in session.metadata:
        unit_samples = session.metadata["normalize_samples"] == "1"
    return Graph(
        onnx=np.frombuffer(onnx, np.uint8),
        sample_rate=_sample_rate(settings, session),
        filters=session.filters,
        window=window if settings.window == AUTO else settings.window,
        scale=1 / INT16_SCALE if unit_samples else 1,
    )


class Embedder:
    """An embedder takes audio at the front end's sample rate, and resamples it to the network's."""

    def __init__(self, graph: Graph, settings: NetworkSettings, front_end: FrontEnd) -> None:
        self.graph = graph
        self.settings = settings
        self.front_end = front_end
        # Kaldi's defaults, without dither. The network takes the bands, so the cepstra are as few as can be.
        rate = int(graph.sample_rate)
        self.bank = Mfcc(
            sample_rate=rate,
            filters=int(graph.filters),
            high_hz=rate / 2,
            window=np.asarray(graph.window).item(),
            cepstra=2,
        )

    @property
    def remarks(self) -> list[str]:
        """These notes go under a table of results."""
        remarks = [f"embeddings from {Path(self.settings.name).name}, with network.window={self.bank.window}"]
        if self.front_end.sample_rate < self.bank.sample_rate:
            made_for = f"the network was made for {self.bank.sample_rate} Hz"
            remarks += [f"narrow-band audio: {made_for}, and hears {self.front_end.sample_rate} Hz audio resampled up"]
        return remarks

    @cached_property
    def session(self) -> Session:
        """A model may travel to a machine whose onnxruntime was built without its provider."""
        provider = self.settings.provider if self.settings.provider in providers() else CPU
        return Session(self.settings.name, self.graph.onnx.tobytes(), provider)

    def frames(self, samples: Floats, speech: Bools) -> Floats:
        """Return what the network takes: the log bands of the speech, less their mean, (T, filters)."""
        bank = self.bank
        detector = self.front_end.mfcc
        samples = samples * np.float32(self.graph.scale)
        if detector.sample_rate != bank.sample_rate:
            samples = soxr.resample(samples, detector.sample_rate, bank.sample_rate)
        bands = bank.analyse(samples if len(samples) >= bank.length else np.resize(samples, bank.length))[0]
        bands = np.log(np.maximum(bands, FLOOR))
        # Each frame goes by the detector's frame whose centre is nearest.
        centres = (bank.shift * np.arange(len(bands)) + bank.length / 2) * detector.sample_rate / bank.sample_rate
        spoken = speech.take(np.rint((centres - detector.length / 2) / detector.shift).astype(int), mode="clip")
        frames = bands[spoken] if spoken.any() else bands
        return np.resize(frames, (max(len(frames), LEAST_FRAMES), frames.shape[1])) - frames.mean(axis=0)

    def __call__(self, samples: Floats, speech: Bools) -> Floats:
        """The samples are on the int16 scale, and `speech` marks at least one of the front end's frames.

        The pieces have equal shares of the speech. Beside the samples, only one piece is in memory at a time.
        """
        spoken = np.flatnonzero(speech)
        pieces = np.array_split(spoken, math.ceil(self.front_end.seconds(len(spoken)) / self.settings.piece_seconds))
        cuts = np.array([piece[0] for piece in pieces[1:]], int)  # frames
        frames = map(self.frames, np.split(samples, cuts * self.front_end.mfcc.shift), np.split(speech, cuts))
        return np.mean(list(map(self.session, frames)), axis=0)
