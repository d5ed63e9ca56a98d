"""A trained system: its chains' parameters and its calibration. It travels as one file."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import xxhash
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from srekit.data.folder import POOLED
from srekit.data.protocol import UNKNOWN_SOURCES, SourcePair
from srekit.data.splits import GENDER_NAMES
from srekit.errors import SrekitError
from srekit.frontend.features import FrontEnd
from srekit.io.models import ParameterSet, read_arrays, save_arrays
from srekit.io.text import write_lines
from srekit.parts.calibration import Calibration
from srekit.parts.domain import ANY_AUDIO, Domain
from srekit.run.checksums import Checksums
from srekit.system import System

KIND = "System"
DESCRIPTION = "model.json"  # in a work folder, a model is only the names and checksums of its parts
CALIBRATION = "calibration.json"
FINGERPRINTS = "fingerprints"  # among a chain's parameters: those of its training audio
ADAPTED_TO = ", adapted to "  # in a model's `data`
HINT = "give a work folder, or a file from utils/export_model.py"


class ChainKey(NamedTuple):
    member: str
    gender: str  # that it was trained on
    channel: str  # of its tests


@dataclass(frozen=True)
class Condition:
    channel: str
    calibration: Calibration
    sources: list[SourcePair] = field(default_factory=list)  # of the trials that it was calibrated for
    domains: Sequence[Domain] = ANY_AUDIO  # of an enrolment, and of a test


# What 10_calibrate.py writes: the conditions, why any others have no weights, and whether those are then not run.
calibrations = TypeAdapter(tuple[dict[str, Condition], dict[str, str], bool], config=ConfigDict(defer_build=True))


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    id: str  # tells a speaker enrolled with it from one enrolled with another
    name: str
    data: str  # what it was trained and calibrated on
    members: dict[str, System]  # a fusion's, or the one system
    conditions: dict[str, Condition]  # in the table's order; one with several pairs of sources is `name:tel-mic`
    not_run: dict[str, str] = {}  # why a condition could not be calibrated
    parameters: dict[ChainKey, ParameterSet] = Field(default={}, exclude=True)

    @property
    def features(self) -> FrontEnd:
        """Return the front end that finds the speech for all its members."""
        return next(iter(self.members.values())).features

    @property
    def takes_audio(self) -> bool:
        return next(iter(self.members.values())).input != "embeddings"

    def _header(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def _from_header(cls, path: Path, header: Mapping[str, Any], reader: Any) -> "Model":
        """`reader` takes an entry of the header's index of parts, and returns the function that reads it."""
        try:
            index = header["chains"].items()
            parameters = {
                ChainKey(*key.split("/")): ParameterSet({name: reader(entry) for name, entry in parts.items()})
                for key, parts in index
            }
            return cls(**header, parameters=parameters)
        except ValidationError as error:
            fault = error.errors()[0]
            raise SrekitError(f"{path}: {fault['loc'][-1]} is damaged, or needs a newer srekit; {HINT}") from None
        except (KeyError, TypeError, AttributeError):
            raise SrekitError(f"{path}: not a whole srekit model; {HINT}") from None

    # As one file.

    def save(self, path: Path) -> None:
        """Chains share some of their parameters, and those are written once."""
        arrays: dict[str, Any] = {}
        index: dict[str, dict[str, str]] = {}
        for key, parameters in self.parameters.items():
            for name, read in parameters.items():
                part = read()
                checksum = xxhash.xxh3_64_hexdigest(b"".join(array.tobytes() for array in part.values()))
                prefix = index.setdefault("/".join(key), {})[name] = f"{name}-{checksum}"
                arrays |= {f"{prefix}/{own}": array for own, array in part.items()}
        save_arrays(path, KIND, arrays, chains=index, **self._header())

    @classmethod
    def of_file(cls, path: Path, header: Mapping[str, Any]) -> "Model":
        return cls._from_header(path, header, lambda prefix: partial(read_arrays, path, f"{prefix}/", HINT))

    # As a description of files that steps made.

    def describe(
        self, folder: Path, home: Path, files: Mapping[ChainKey, Mapping[str, Path]], checksums: Checksums
    ) -> None:
        """Write the description in a folder, with the paths of the `files` as seen from `home`."""
        index = {
            "/".join(key): {
                name: (os.path.relpath(path, home), *checksums.of([path])) for name, path in sorted(parts.items())
            }
            for key, parts in files.items()
        }
        write_lines(folder / DESCRIPTION, [json.dumps({**self._header(), "chains": index}, indent=1)])

    @classmethod
    def of_folder(cls, folder: Path) -> "Model":
        checksums = Checksums()

        def read(name: str, checksum: str) -> Any:
            if checksums.of([path := (folder / name).resolve()]) != [checksum]:
                raise SrekitError(f"{path}: is missing, or not what the scores were made with; run the recipe again")
            return read_arrays(path)

        try:
            header = json.loads((folder / DESCRIPTION).read_bytes())
        except (ValueError, FileNotFoundError):
            raise SrekitError(f"{folder / DESCRIPTION}: is missing or damaged; run the recipe again") from None
        return cls._from_header(folder, header, lambda entry: partial(read, *entry))

    # Its conditions.

    def calibration_data(self, condition: str) -> str:
        """An adapted model is calibrated on the user's audio alone."""
        held_out = f"speakers held out of train/, for the condition {condition} of {self.data}"
        return self.data.partition(ADAPTED_TO)[2] or held_out

    def choose_condition(self, name: str | None) -> str:
        """The default is the first that is calibrated, or else the first."""
        if name is None:
            return min(self.conditions, key=lambda own: bool(self.conditions[own].calibration.reason))
        if name not in self.conditions:
            raise SrekitError(f"{self.name} has no condition {name!r}; choose from {', '.join(self.conditions)}")
        return name

    def namesakes(self, condition: str) -> list[str]:
        """Return its conditions of that name, or else its default one."""
        own = [name for name in self.conditions if f"{name}:".startswith(f"{condition}:")]
        return own or [self.choose_condition(None)]

    def match(self, condition: str, sources: SourcePair) -> tuple[str, str | None]:
        """Return its condition for a trial list's trials from these sources, and why their scores are raw if they are.

        The sources decide, and the list's name only chooses among equals.
        """
        namesakes = self.namesakes(condition)
        channel = self.conditions[namesakes[0]].channel
        candidates = [name for name in [*namesakes, *self.conditions] if self.conditions[name].channel == channel]
        fitting = (
            name for name in candidates if sources != UNKNOWN_SOURCES and sources in self.conditions[name].sources
        )
        name = next(fitting, namesakes[0])
        known = [pair for pair in self.conditions[name].sources if pair != UNKNOWN_SOURCES]
        if sources in [UNKNOWN_SOURCES, *known] or (not known and sources[0] == sources[1]):
            return name, self.conditions[name].calibration.reason
        calibrated_for = ", ".join(map("-".join, known)) or "unnamed sources"
        return name, f"its trials are {'-'.join(sources)}, and the model's calibration is for {calibrated_for}"

    def genders(self, condition: str) -> list[str]:
        """Return those that a speaker must have one of, or none if the scores do not depend on it."""
        own = self.conditions[condition]
        trained = {key.gender for key in self.parameters if key.channel == own.channel}
        if any(member.policy.reads_labels for member in self.members.values()):
            trained = set(GENDER_NAMES)
        weighted = own.calibration.weights.keys() - {POOLED}
        return [gender for gender in GENDER_NAMES if gender in (weighted or trained)]

    def chain_key(self, member: str, gender: str, channel: str) -> ChainKey:
        """Return which of a member's chains scores the speakers of a gender."""
        return ChainKey(member, gender if self.members[member].policy.by_gender else POOLED, channel)
