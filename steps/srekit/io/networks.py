"""Speaker networks in ONNX format: finding one, and running it. Only this module needs the extra `networks`."""

import os
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.errors import SrekitError

EXTRA = "networks"
CPU = "CPUExecutionProvider"
HUB_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*(?<!\.onnx))(/(?P<file>.+\.onnx))?")
REVISIONS = {"wespeaker/wespeaker-voxceleb-resnet34-lm": "f0c48c298fd835726c27956a5d617bad7115627e"}  # of the default
CURE = "give a WeSpeaker or 3D-Speaker network, exported to ONNX"
ERRORS_ONLY = 4  # onnxruntime's log level; what it would log, it also raises


def has_libraries() -> bool:
    return all(map(find_spec, ["onnx", "onnxruntime", "huggingface_hub"]))


def library(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads this once, as it is imported
    try:
        return import_module(name)
    except ModuleNotFoundError:
        cure = f"run `python3 utils/use_venv.py {EXTRA}` in a checkout, or install srekit with its extra [{EXTRA}]"
        raise SrekitError(f"a network needs {name}; {cure}") from None


def _download(name: str, repository: str, **wanted: Any) -> Path:
    hub = library("huggingface_hub")
    try:
        return Path(hub.snapshot_download(repository, **wanted))
    except Exception as error:  # the hub's client lets through those of whichever HTTP library it uses
        cause = str(error).strip().partition("\n")[0]
        cure = "check the name and the connection, or fetch the ONNX file elsewhere and give it to --network"
        raise SrekitError(f"{name}: is not a file, and cannot be had from Hugging Face ({cause}); {cure}") from None


def find_network(name: str) -> Path:
    """The name is a file, or else `owner/repository[/path.onnx]` on Hugging Face, which is downloaded once."""
    if Path(name).is_file():
        return Path(name)
    if Path(name).exists() or not (parts := HUB_NAME.fullmatch(name)):
        raise SrekitError(f"{name}: no such file; give --network an ONNX file, or a Hugging Face name like owner/model")
    repository = parts["repository"]
    pattern = parts["file"] or "*.onnx"
    wanted = {"allow_patterns": pattern, "ignore_patterns": None if parts["file"] else "*/*"}
    snapshot = _download(name, repository, revision=REVISIONS.get(repository.lower()), **wanted)
    files = sorted(snapshot.glob(pattern))
    if len(files) != 1:
        found = ", ".join(file.name for file in files) or f"no {pattern}"
        raise SrekitError(f"{name}: holds {found}; name one file, as {repository}/path/to/network.onnx")
    if weights := [str(file.relative_to(snapshot)) for file in OnnxFile(files[0]).weight_files]:
        _download(name, repository, revision=snapshot.name, allow_patterns=weights)  # a snapshot is named by its commit
    return files[0]


class OnnxFile:
    """An ONNX file may keep its weights in other files, which it names."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = path.read_bytes()
        self._outside: list[tuple[Any, Any]] = []  # each such tensor, with its location, offset and length
        if b"location" in self._content:  # most files lack this key, and need no parsing
            helper = library("onnx.external_data_helper")
            try:
                self._model = library("onnx").load_model_from_string(self._content)
                tensors = filter(helper.uses_external_data, helper._get_all_tensors(self._model))
                self._outside = [(tensor, helper.ExternalDataInfo(tensor)) for tensor in tensors]
            except (library("google.protobuf.message").DecodeError, ValueError) as error:
                raise SrekitError(f"{path}: is not a whole ONNX file ({error}); {CURE}") from None
        locations = sorted({Path(place.location) for _, place in self._outside})
        for location in locations:
            if location.is_absolute() or ".." in location.parts:  # any file of the user's could end up in a model
                raise SrekitError(f"{path}: takes its weights from {location}, outside its folder; {CURE}")
        self.weight_files = [path.parent / location for location in locations]

    def files(self) -> list[Path]:
        """Return all that the network is made of. A missing one is an error."""
        for file in self.weight_files:
            if not file.is_file():
                raise SrekitError(f"{self.path}: keeps its weights in {file}, which is missing; put that file there")
        return [self.path, *self.weight_files]

    def whole(self) -> bytes:
        """The weights are put inside. onnx's own loader refuses links, which is how Hugging Face keeps its files."""
        self.files()
        for tensor, place in self._outside:
            with (self.path.parent / place.location).open("rb") as file:
                file.seek(place.offset or 0)
                tensor.raw_data = file.read(place.length)
            tensor.ClearField("data_location")
            tensor.ClearField("external_data")
        return self._model.SerializeToString() if self._outside else self._content


def providers() -> list[str]:
    return library("onnxruntime").get_available_providers()


class Session:
    """A session maps (batch, frames, filters) to (batch, dimension). It leaves parallel work to jobs."""

    def __init__(self, name: str, onnx: bytes, provider: str = CPU) -> None:
        self.name = name
        runtime = library("onnxruntime")
        runtime.disable_telemetry_events()  # for a program that imported onnxruntime before srekit did
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = ERRORS_ONLY
        options.enable_mem_pattern = False  # it would keep a plan for each length of input
        try:
            self._session = runtime.InferenceSession(onnx, options, providers=[provider])
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise SrekitError(f"{name}: is not a whole ONNX file ({error}); {CURE}") from None
        if provider not in self._session.get_providers():
            cure = f"install the driver and libraries that it needs, or use plain onnxruntime and {CPU}"
            raise SrekitError(f"network.provider: onnxruntime has {provider}, but could not load it; {cure}")
        self._session.disable_fallback()  # or else a failure in a later call would move it to the CPU
        inputs = self._session.get_inputs()
        self._output = self._session.get_outputs()[-1]
        takes_frames = [(tensor.type, len(tensor.shape)) for tensor in inputs] == [("tensor(float)", 3)]
        if not (takes_frames and isinstance(inputs[0].shape[2], int) and len(self._output.shape) == 2):
            takes = ", ".join(f"{tensor.name} {tensor.shape}" for tensor in inputs)
            fault = f"it takes {takes} and gives {self._output.name} {self._output.shape}"
            raise SrekitError(f"{name}: is not a speaker network on a filter bank: {fault}; {CURE}")
        self._input_name = inputs[0].name
        self.filters: int = inputs[0].shape[2]
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def tensors(self, names: list[str], frames: Floats) -> list[Floats]:
        try:
            return self._session.run(names, {self._input_name: frames[None]})
        except Exception as error:
            raise SrekitError(f"{self.name}: fails on {len(frames)} frames ({error}); {CURE}") from None

    def __call__(self, frames: Floats) -> Floats:
        """(T, filters) → (dimension,)"""
        embedding = self.tensors([self._output.name], frames)[0][0]
        if not np.isfinite(embedding).all():
            raise SrekitError(f"{self.name}: gives NaN or infinite numbers on {len(frames)} frames; {CURE}")
        return embedding
