"""A trained system. It enrols and scores with the same parts as the stages, and travels as one file."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from pydantic import ValidationError

from srekit.arrays import Floats
from srekit.backends.scorer import Side
from srekit.data.folder import POOLED
from srekit.data.splits import GENDER_NAMES
from srekit.errors import SrekitError
from srekit.extractors.base import Recording
from srekit.io.models import Arrays, Store, open_arrays, save_arrays
from srekit.scoring.adaptation import ONLY
from srekit.scoring.calibration import Calibration, Score
from srekit.scoring.normalisation import normalise
from srekit.system import MICROPHONE, TELEPHONE, System

KIND = "System"
CURE = "give a work folder, or a file from utils/export_model.py"

ChainKey = tuple[str, str, str]  # the system or member, the gender that it was trained on, and the tests' channel


@dataclass(frozen=True)
class Condition:
    channel: str
    calibration: Calibration


@dataclass(frozen=True)
class Speaker:
    gender: str  # which chains and weights score them; POOLED if none depends on it
    models: list[Floats]  # one for each chain


class Chain:
    """One member of a model, from audio to a normalised score."""

    def __init__(self, system: System, telephone: Store, tested: Store, spliced: bool) -> None:
        """Enrolment is always with the telephone's parameters."""
        self.extractor, self.spliced = system.extractor(system.values, tested), spliced
        self.normaliser = system.load_normaliser(tested)
        self.enroller = self.normaliser.scorer if tested is telephone else system.load_scorer(telephone)

    def enrol(self, recordings: Sequence[Recording]) -> Floats:
        return self.enroller.enrol([self.extractor.extract(each) for each in recordings])

    def score(self, model: Floats, test: Recording, gender: str) -> float:
        normaliser, scorer = self.normaliser, self.normaliser.scorer
        enrolled = scorer.prepare_models(Side.of([model], [gender]))
        tested = scorer.prepare_tests(Side.of([self.extractor.extract(test, self.spliced)], [gender]))
        norms = normaliser.of_prepared_models(enrolled), normaliser.of_prepared_tests(tested)
        return normalise(normaliser.settings, scorer.score(enrolled, tested, ONLY, ONLY), *norms, ONLY, ONLY).item()


@dataclass(frozen=True)
class Model:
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
        header = {"system": asdict(self.system), "data": self.data, "conditions": conditions, "chains": index}
        save_arrays(path, KIND, arrays, **header, names=list(arrays))

    @classmethod
    def load(cls, path: Path) -> "Model":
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
            conditions = {
                name: Condition(each["channel"], Calibration(**each["calibration"]))
                for name, each in header["conditions"].items()
            }
            stores = {
                tuple(key.split("/")): Store({name: partial(read, prefix) for name, prefix in prefixes.items()})
                for key, prefixes in header["chains"].items()
            }
            return cls(system_of(**header["system"]), header["data"], conditions, stores)

    def for_condition(self, name: str | None = None) -> "LoadedModel":
        """By default the first that is calibrated, or else the first."""
        if name is None:
            name = min(self.conditions, key=lambda each: bool(self.conditions[each].calibration.lacking))
        if name not in self.conditions:
            raise SrekitError(f"{self.system.name} has no condition {name!r}; choose from {', '.join(self.conditions)}")
        return LoadedModel(self, name)


class LoadedModel:
    """A model for one condition, with all that it needs in memory."""

    def __init__(self, model: Model, condition: str) -> None:
        self.system, self.data, self.condition = model.system, model.data, condition
        channel, self.calibration = model.conditions[condition].channel, model.conditions[condition].calibration
        members = {each.name: each for each in self.system.chains}
        self._chains: dict[tuple[str, str], Chain] = {}
        for (name, gender, tested), store in model.stores.items():
            has_trials = not self.calibration.weights or gender in (POOLED, *self.calibration.weights)
            if tested == channel and has_trials:
                spliced = channel == MICROPHONE and members[name].splices
                self._chains[name, gender] = Chain(members[name], model.stores[name, gender, TELEPHONE], store, spliced)

    def _chains_of(self, gender: str) -> list[Chain]:
        return [self._chains[each.name, gender if each.policy.by_gender else POOLED] for each in self.system.chains]

    @property
    def genders(self) -> list[str]:
        """Those that a speaker must have one of. None, if the scores do not depend on it."""
        trained = {gender for _, gender in self._chains}
        if any(each.policy.reads_labels for each in self.system.chains):
            trained = set(GENDER_NAMES)
        return [gender for gender in GENDER_NAMES if gender in (self.calibration.weights or trained)]

    def _choose_gender(self, recordings: Sequence[Recording], given: str | None) -> str:
        """Unless given, it is the one whose UBM fits the recordings better."""
        genders = self.genders
        if given in genders or (not genders and given in (None, *GENDER_NAMES)):
            return str(given) if genders else POOLED
        judge = next((each.name for each in self.system.chains if each.policy.by_gender), None)
        if judge and not given:
            fits = {gender: list(map(self._chains[judge, gender].extractor.fit, recordings)) for gender in genders}
            if None not in fits[genders[0]]:
                return max(genders, key=lambda gender: np.sum(np.array(fits[gender])))
        known = ", ".join(genders or GENDER_NAMES)
        raise SrekitError(f"{self.system.name} needs the enrolment's gender; give one of {known}")

    def enrol(self, recordings: Sequence[Recording], gender: str | None = None) -> Speaker:
        gender = self._choose_gender(recordings, gender)
        return Speaker(gender, [chain.enrol(recordings) for chain in self._chains_of(gender)])

    def score(self, speaker: Speaker, test: Recording) -> Score:
        chains = zip(self._chains_of(speaker.gender), speaker.models, strict=True)
        scores = np.array([[chain.score(model, test, speaker.gender) for chain, model in chains]])
        calibrated_on = None if self.calibration.lacking else f"{self.condition} of {self.data}"
        return Score(self.calibration(speaker.gender, scores).item(), calibrated_on)
