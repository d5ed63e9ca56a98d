"""A trained system. All that scoring needs, which travels as one file. `Matcher` puts it to work."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import xxhash
from pydantic import ValidationError

from srekit.errors import SrekitError
from srekit.io.models import Arrays, Store, open_arrays, save_arrays
from srekit.scoring.calibration import Calibration
from srekit.system import System

KIND = "System"
ADAPTED_TO = ", adapted to "  # in a model's `data`
CURE = "give a work folder, or a file from utils/export_model.py"

ChainKey = tuple[str, str, str]  # the system or member, the gender that it was trained on, and the tests' channel


@dataclass(frozen=True)
class Condition:
    channel: str
    calibration: Calibration


@dataclass(frozen=True)
class Model:
    id: str  # tells a speaker enrolled with it from one enrolled with another
    system: System
    data: str  # what it was trained and calibrated on
    conditions: Mapping[str, Condition]  # in the table's order
    stores: Mapping[ChainKey, Store]

    def save(self, path: Path) -> None:
        """Chains share some of their parameters, and those are written once."""
        arrays: dict[str, Any] = {}
        index: dict[str, dict[str, str]] = {}
        for key, store in self.stores.items():
            for name, read in store.items():
                parameters, checksum = read(), xxhash.xxh3_64()
                for array in parameters.values():
                    checksum.update(array.tobytes())
                prefix = index.setdefault("/".join(key), {})[name] = f"{name}-{checksum.hexdigest()}"
                arrays |= {f"{prefix}/{field}": array for field, array in parameters.items()}
        conditions = {name: asdict(condition) for name, condition in self.conditions.items()}
        header = {"id": self.id, "system": asdict(self.system), "data": self.data, "conditions": conditions}
        save_arrays(path, KIND, arrays, chains=index, names=list(arrays), **header)

    @classmethod
    def load(cls, path: Path, system: str | None = None) -> "Model":
        """A file holds one system. If a name is given, it must be that one's."""

        def read(prefix: str) -> Arrays:
            with open_arrays(path, KIND, CURE) as (header, stored):
                names = [name for name in header["names"] if name.startswith(f"{prefix}/")]
                return {name.partition("/")[2]: stored[name] for name in names}

        def system_of(name: str, values: dict[str, Any], members: list[Any], notes: list[str]) -> System:
            system = System(name, values, tuple(system_of(**each) for each in members), tuple(notes))
            try:
                system.settings  # noqa: B018  which checks them
            except ValidationError as error:
                unknown = error.errors()[0]
                raise SrekitError(f"{path}: {unknown['loc'][0]}: {unknown['input']} needs a newer srekit") from None
            return system

        with open_arrays(path, KIND, CURE) as (header, _):
            if system not in (None, held := header["system"]["name"]):
                raise SrekitError(f"{path}: holds {held}, not {system}; export that from its work folder")
            conditions = {
                name: Condition(each["channel"], Calibration(**each["calibration"]))
                for name, each in header["conditions"].items()
            }
            stores = {
                tuple(key.split("/")): Store({name: partial(read, prefix) for name, prefix in prefixes.items()})
                for key, prefixes in header["chains"].items()
            }
            return cls(header["id"], system_of(**header["system"]), header["data"], conditions, stores)

    def calibration_data(self, condition: str) -> str:
        """An adapted model is calibrated on the user's audio alone."""
        held_out = f"speakers held out of train/, for the condition {condition} of {self.data}"
        return self.data.partition(ADAPTED_TO)[2] or held_out

    def choose_condition(self, name: str | None) -> str:
        """By default the first that is calibrated, or else the first."""
        if name is None:
            return min(self.conditions, key=lambda each: bool(self.conditions[each].calibration.lacking))
        if name not in self.conditions:
            raise SrekitError(f"{self.system.name} has no condition {name!r}; choose from {', '.join(self.conditions)}")
        return name
