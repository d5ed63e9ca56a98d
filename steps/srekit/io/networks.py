"""Speaker networks in ONNX format: finding one, and running it. Only this module needs the extra `networks`."""

import re
from dataclasses import dataclass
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
CURE = "give a WeSpeaker or 3D-Speaker network, exported to ONNX"
ERRORS_ONLY = 4  # onnxruntime's log level; what it would log, it also raises


def has_libraries() -> bool:
    return all(map(find_spec, ["onnxruntime", "huggingface_hub"]))


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError:
        cure = f"run `python3 utils/use_venv.py {EXTRA}` in a checkout, or install srekit with its extra [{EXTRA}]"
        raise SrekitError(f"a network needs {name}; {cure}") from None


def find_network(name: str) -> Path:
    """A file, or else `owner/repository` or `owner/repository/path.onnx` on Hugging Face, which is downloaded once."""
    if Path(name).is_file():
        return Path(name)
    if Path(name).exists() or not (parts := HUB_NAME.fullmatch(name)):
        raise SrekitError(f"{name}: no such file; give --network an ONNX file, or a Hugging Face name like owner/model")
    hub, pattern = _library("huggingface_hub"), parts["file"] or "*.onnx"
    wanted = {"allow_patterns": pattern, "ignore_patterns": None if parts["file"] else "*/*"}
    try:
        folder = Path(hub.snapshot_download(parts["repository"], **wanted))
    except Exception as error:  # the hub's client lets through those of whichever HTTP library it uses
        cause = str(error).strip().partition("\n")[0]
        cure = "check the name and the connection, or fetch the ONNX file elsewhere and give it to --network"
        raise SrekitError(f"{name}: is not a file, and cannot be had from Hugging Face ({cause}); {cure}") from None
    files = sorted(folder.glob(pattern))
    if len(files) != 1:
        found = ", ".join(each.name for each in files) or f"no {pattern}"
        raise SrekitError(f"{name}: holds {found}; name one file, as {parts['repository']}/path/to/network.onnx")
    return files[0]


def providers() -> list[str]:
    return _library("onnxruntime").get_available_providers()


@dataclass(frozen=True)
class Signature:
    """What a network says of its input."""

    input_name: str
    filters: int
    metadata: dict[str, str]


class Session:
    """A network that maps (batch, frames, filters) to (batch, dimension). Parallel work is left to jobs."""

    def __init__(self, name: str, graph: bytes, provider: str = CPU) -> None:
        runtime, self.name = _library("onnxruntime"), name
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, ERRORS_ONLY
        options.enable_mem_pattern = False  # it would keep a plan for each length of input
        try:
            self._session = runtime.InferenceSession(graph, options, providers=[provider])
        except Exception as error:  # onnxruntime's errors have no base class of their own
            raise SrekitError(f"{name}: is not a whole ONNX file ({error}); {CURE}") from None
        inputs, self._output = self._session.get_inputs(), self._session.get_outputs()[-1]
        takes_frames = [(each.type, len(each.shape)) for each in inputs] == [("tensor(float)", 3)]
        if not (takes_frames and isinstance(inputs[0].shape[2], int) and len(self._output.shape) == 2):
            takes = ", ".join(f"{each.name} {each.shape}" for each in inputs)
            fault = f"it takes {takes} and gives {self._output.name} {self._output.shape}"
            raise SrekitError(f"{name}: is not a speaker network on a filter bank: {fault}; {CURE}")
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.signature = Signature(inputs[0].name, inputs[0].shape[2], metadata)

    def __call__(self, frames: Floats) -> Floats:
        """(T, filters) → (dimension,)"""
        try:
            embedding = self._session.run([self._output.name], {self.signature.input_name: frames[None]})[0][0]
        except Exception as error:
            raise SrekitError(f"{self.name}: fails on {len(frames)} frames ({error}); {CURE}") from None
        if not np.isfinite(embedding).all():
            raise SrekitError(f"{self.name}: gives NaN or infinite numbers on {len(frames)} frames; {CURE}")
        return embedding
