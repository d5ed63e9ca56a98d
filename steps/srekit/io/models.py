"""Models on disk: a dataclass of arrays as an .npz file, with a JSON header. Nothing is pickled."""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any, TypeVar, cast

import numpy as np

from srekit.errors import SrekitError
from srekit.io.text import replacing

FORMAT_VERSION = 2
REDO = "run the step that wrote it again"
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


def save_models(folder: Path, models: Mapping[str, Any]) -> None:
    """Write each dataclass of arrays to a file of its name."""
    for name, parameters in models.items():
        save_arrays(folder / f"{name}.npz", type(parameters).__name__, arrays_of(parameters))


@contextmanager
def open_arrays(path: Path, kind: str | None, hint: str = REDO) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Give the header and the arrays, each of which is read when it is asked for."""
    with path.open("rb") as file:
        try:
            with np.load(file, allow_pickle=False) as stored:
                header = json.loads(str(stored["header"]))
                if header["format_version"] > FORMAT_VERSION:
                    raise SrekitError(f"{path}: format version {header['format_version']} needs a newer srekit")
                if kind and header["kind"] != kind:
                    raise SrekitError(f"{path}: holds a {header['kind']}, where a {kind} is needed; {hint}")
                yield header, stored
        except SIGNS_OF_DAMAGE:
            raise SrekitError(f"{path}: not a whole srekit model; {hint}") from None


def read_arrays(path: Path, prefix: str = "", hint: str = REDO) -> Arrays:
    """Return the arrays whose names start with the prefix, under the rest of their names."""
    with open_arrays(path, None, hint) as (_, stored):
        return {
            name.removeprefix(prefix): stored[name] for name in stored if name.startswith(prefix) and name != "header"
        }


def save_rows(path: Path, rows: Mapping[str, Mapping[str, Any]]) -> None:
    """Write the named values that every id has, as one array for each name."""
    ids = sorted(rows)
    names = [name for name in (rows[ids[0]] if ids else ()) if all(name in row for row in rows.values())]
    save_arrays(
        path,
        "Rows",
        {"ids": np.array(ids, str), **{name: np.array([rows[key][name] for key in ids]) for name in names}},
    )


def read_rows(path: Path) -> dict[str, dict[str, Any]]:
    """Undo `save_rows`."""
    columns = {name: array if array.ndim > 1 else array.tolist() for name, array in read_arrays(path).items()}
    return {
        key: {name: columns[name][row] for name in columns if name != "ids"} for row, key in enumerate(columns["ids"])
    }


class ParameterSet(dict[str, Callable[[], Arrays]]):
    """The parameters of some parts by name, wherever they are kept. Each is read when it is asked for."""

    @classmethod
    def of_folders(cls, *folders: Path) -> "ParameterSet":
        """Of two files with one name, the later counts."""
        files = (path for folder in folders for path in sorted(folder.glob("*.npz")))
        return cls({path.stem: partial(read_arrays, path) for path in files})

    @classmethod
    def holding(cls, **parameters: Any) -> "ParameterSet":
        return cls({name: partial(arrays_of, value) for name, value in parameters.items()})

    def load(self, name: str, kind: type[Parameters]) -> Parameters:
        if not fields(cast(Any, kind)):
            return kind()
        if name not in self:
            raise SrekitError(
                f"the model has no {name}.npz; give the output of the step that trains it, or export again"
            )
        try:
            return kind(**{field: array[()] for field, array in self[name]().items()})
        except TypeError:
            raise SrekitError(f"the model's {name} is not a whole {kind.__name__}; train or export it again") from None
