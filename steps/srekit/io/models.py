"""Models on disk: a dataclass of arrays as an .npz file, with a JSON header. Nothing is pickled."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np

from srekit.errors import SrekitError
from srekit.io.text import replacing

FORMAT_VERSION = 1
REDO = "redo the stage that wrote it with --stage"
SIGNS_OF_DAMAGE = (zipfile.BadZipFile, TokenError, ValueError, KeyError, EOFError, TypeError, RuntimeError, OSError)

Parameters = TypeVar("Parameters")
Arrays = Mapping[str, Any]


def arrays_of(parameters: Any) -> Arrays:
    return {field.name: np.asarray(getattr(parameters, field.name)) for field in fields(parameters)}


def save_arrays(path: Path, kind: str, arrays: Arrays, **header: Any) -> None:
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise SrekitError(f"{path}: training made `{name}` NaN or infinite; use more data or a smaller model")
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, header=json.dumps({"format_version": FORMAT_VERSION, "kind": kind, **header}), **arrays)


def save_model(path: Path, parameters: Any, settings: Mapping[str, Any] | None = None) -> None:
    save_arrays(path, type(parameters).__name__, arrays_of(parameters), settings=settings or {})


@contextmanager
def open_arrays(path: Path, kind: str | None, cure: str = REDO) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header, and the arrays, each read when it is asked for."""
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                header = json.loads(str(stored["header"]))
                if header["format_version"] > FORMAT_VERSION:
                    raise SrekitError(f"{path}: format version {header['format_version']} needs a newer srekit")
                if kind and header["kind"] != kind:
                    raise SrekitError(f"{path}: holds a {header['kind']}, where a {kind} is needed; {cure}")
                yield header, stored
        except SIGNS_OF_DAMAGE:
            raise SrekitError(f"{path}: not a whole srekit model; {cure}") from None


def read_arrays(path: Path, kind: str | None = None) -> Arrays:
    with open_arrays(path, kind) as (_, stored):
        return {name: stored[name] for name in stored if name != "header"}


def _build(kind: type[Parameters], arrays: Arrays) -> Parameters:
    return kind(**{name: array[()] for name, array in arrays.items()})


def load_model(path: Path, kind: type[Parameters]) -> Parameters:
    return _build(kind, read_arrays(path, kind.__name__))


class Store(dict[str, Callable[[], Arrays]]):
    """The parameters of a chain of parts by name, wherever they are kept. Each is read when it is asked for."""

    @classmethod
    def of_files(cls, *paths: Path) -> "Store":
        """Of two files with one name, the later counts."""
        return cls({path.stem: partial(read_arrays, path) for path in paths})

    @classmethod
    def holding(cls, **parameters: Any) -> "Store":
        return cls({name: partial(arrays_of, each) for name, each in parameters.items()})

    def load(self, name: str, kind: type[Parameters]) -> Parameters:
        return _build(kind, self[name]())
