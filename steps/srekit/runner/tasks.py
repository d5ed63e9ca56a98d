"""The arguments of a job as JSON. Beside JSON's own types, they may be paths, tables, settings and dataclasses."""

import dataclasses
import importlib
import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from srekit.io.ark import Table


def _encode(value: Any) -> dict[str, Any]:
    if isinstance(value, Path):
        return {"$path": str(value.absolute())}
    if isinstance(value, Table):
        fields = {"locations": value.locations}
    elif isinstance(value, BaseModel):
        fields = dict(value)
    elif dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    else:
        raise TypeError(f"a job cannot take a {type(value).__name__}")
    return {"$module": type(value).__module__, "$class": type(value).__name__, "$fields": fields}


def _decode(entry: dict[str, Any]) -> Any:
    if entry.keys() == {"$path"}:
        return Path(entry["$path"])
    if entry.keys() == {"$module", "$class", "$fields"}:
        return getattr(importlib.import_module(entry["$module"]), entry["$class"])(**entry["$fields"])
    return entry


def dump_task(task: dict[str, Any]) -> str:
    return json.dumps(task, default=_encode)


def load_task(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes(), object_hook=_decode)
