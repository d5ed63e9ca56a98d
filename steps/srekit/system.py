"""A system as its settings describe it: a chain of parts, or a fusion of several chains.

audio → extractor → transforms → back end → normalisation → calibration → score
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal

from srekit.backends.base import Backend
from srekit.backends.gender import GenderPolicy
from srekit.backends.scorer import Scorer
from srekit.backends.transforms import Transform
from srekit.data.folder import POOLED
from srekit.data.splits import Splits, Subset, TrialSet
from srekit.extractors.base import Extractor
from srekit.frontend.features import FrontEnd, OwnFrontEnd
from srekit.io.models import Store
from srekit.parts import BACKENDS, EXTRACTORS, FUSION, GENDER_POLICIES, SHORTHANDS, TRANSFORMS
from srekit.scoring.adaptation import AdaptationSettings
from srekit.scoring.calibration import CalibrationSettings
from srekit.scoring.normalisation import Normaliser, NormSettings
from srekit.settings import AUTO, Settings, one_of

TELEPHONE, MICROPHONE = "tel", "mic"  # the channels of tests, for which a chain may have parameters of its own
OUTSIDE = "outside"  # as `input`: any extractor that was trained elsewhere


class ChainSettings(OwnFrontEnd):
    type: Annotated[str, one_of([*GENDER_POLICIES, *SHORTHANDS, FUSION])] = "gi"
    scoring: Annotated[str, one_of(BACKENDS)] = "plda"
    input: Annotated[str, one_of([AUTO, OUTSIDE, *EXTRACTORS])] = AUTO
    without_genders: Literal["skip", "pool"] = "skip"  # a system by gender, on lists without: not run, or run as gi
    share_extractors: bool = False  # calibration sets use the evaluation's UBM, and its T if that is cross-fitted
    refit: bool = False  # a calibration set's back end comes from the evaluation's, and is not trained anew


class RowSettings(Settings):
    optional: bool = False  # where the lists cannot support it, it is left out of the table without a word


class SpliceSettings(Settings):
    splice: bool = False  # whether tests on microphones are mapped to the telephone
    telephone_twins: bool = False  # whether retraining for microphones takes both sides of the stereo pairs


class FusionSettings(Settings):
    members: tuple[str, ...] = ()


SHARED_SETTINGS = (
    ChainSettings,
    RowSettings,
    SpliceSettings,
    FusionSettings,
    NormSettings,
    CalibrationSettings,
    AdaptationSettings,
)


def first(reasons: Iterator[str | None]) -> str | None:
    return next(filter(None, reasons), None)


@dataclass(frozen=True)
class System:
    name: str
    values: dict[str, Any]  # the sections of the configuration, then `backend`, then the system's own entry
    members: tuple["System", ...] = ()  # of a fusion
    notes: tuple[str, ...] = ()  # how the lists made it differ from its settings

    @cached_property
    def chain(self) -> ChainSettings:
        return ChainSettings.pick(self.values | SHORTHANDS.get(self.values.get("type", ""), {}))

    @cached_property
    def normalisation(self) -> NormSettings:
        return NormSettings.pick(self.values)

    @cached_property
    def adaptation(self) -> AdaptationSettings:
        return AdaptationSettings.pick(self.values)

    @cached_property
    def calibration_sets(self) -> tuple[str, ...]:
        return CalibrationSettings.pick(self.values).calibration

    @cached_property
    def splices(self) -> bool:
        return SpliceSettings.pick(self.values).splice

    @property
    def retrains_on_twins(self) -> bool:
        return SpliceSettings.pick(self.values).telephone_twins

    @property
    def is_optional(self) -> bool:
        return RowSettings.pick(self.values).optional

    @property
    def front_end(self) -> FrontEnd:
        return self.chain.front_end.applied_to(FrontEnd.pick(self.values.get("features", {})))

    @property
    def sample_rate(self) -> int:
        return self.front_end.sample_rate

    @property
    def is_fusion(self) -> bool:
        return self.chain.type == FUSION

    @property
    def chains(self) -> tuple["System", ...]:
        """The systems whose scores it calibrates: its members, or itself."""
        return self.members if self.is_fusion else (self,)

    @property
    def extractors(self) -> dict[str, type[Extractor]]:
        """Those that could serve it."""
        fitting = {name: kind for name, kind in EXTRACTORS.items() if kind.gives == self.backend.takes}
        if self.chain.input in EXTRACTORS:
            return {name: kind for name, kind in fitting.items() if name == self.chain.input}
        usable = {name: kind for name, kind in fitting.items() if not kind.unset(self.values)}
        return {name: kind for name, kind in usable.items() if self.chain.input == AUTO or not kind.learns}

    @property
    def extractor(self) -> type[Extractor]:
        return next(iter(self.extractors.values()))

    @property
    def transforms(self) -> dict[str, type[Transform]]:
        """Those that its settings turn on."""
        fitting = {name: kind for name, kind in TRANSFORMS.items() if name in self.settings}
        return {name: kind for name, kind in fitting.items() if kind.applies(self.settings[name])}

    @property
    def backend(self) -> type[Backend]:
        return BACKENDS[self.chain.scoring]

    @property
    def policy(self) -> type[GenderPolicy]:
        return GENDER_POLICIES[self.chain.type]

    @cached_property
    def settings(self) -> dict[str, Settings]:
        """Of each link of the chain, in order. What a link makes depends on its own and on all the earlier ones."""
        kinds: dict[str, type[Settings]] = {"fusion": FusionSettings}
        if not self.is_fusion:
            kinds = {name: kind.Training for name, kind in TRANSFORMS.items() if kind.takes == self.backend.takes}
            kinds |= {"training": self.backend.Training, "splice": SpliceSettings}
            kinds |= {"scoring": self.backend.Scoring, "gender": self.policy.Scoring, "normalisation": NormSettings}
        kinds |= {"calibration": CalibrationSettings, "adaptation": AdaptationSettings}
        return {"chain": self.chain} | {link: kind.pick(self.values) for link, kind in kinds.items()}

    @property
    def open_choices(self) -> dict[str, tuple[Any, ...]]:
        """The candidates for each setting of its training that is left to cross-validation."""
        links = [self.settings[name] for name in [*self.transforms, "training"]]
        return {key: values for link in links for key, values in link.candidates.items() if getattr(link, key) == AUTO}

    def with_values(self, values: Mapping[str, Any]) -> "System":
        return replace(self, values={**self.values, **values})

    def fault(self) -> str | None:
        """What to change, if its settings are each allowed but do not go together."""
        if self.is_fusion:
            for name in FusionSettings.pick(self.values).members:
                if name not in (each.name for each in self.members):
                    return f"its member {name!r} is not a system: change systems.{self.name}.members"
            if len({each.name for each in self.members}) < 2 or any(each.is_fusion for each in self.members):
                return "its members must be two or more other systems, none of them a fusion"
            if not self.calibration_sets or {each.calibration_sets for each in self.members} != {self.calibration_sets}:
                return "it and its members need the same calibration sets"
            return None
        if not self.extractors:
            return f"scoring: {self.chain.scoring} takes {self.backend.takes}, which input: {self.chain.input} is not"
        if cure := self.extractor.unset(self.values):
            return cure
        if self.chain.front_end.name and not self.extractor.learns and self.chain.input != AUTO:
            return f"input: {self.chain.input} has features of its own; remove its front_end"
        if self.chain.refit and not self.chain.share_extractors:
            return "refit needs share_extractors: true"
        if self.chain.front_end.name and self.splices:
            return "SPLICE maps only the shared features; remove its front_end, or set splice: false"
        return (
            (self.front_end.mfcc.fault() if self.chain.front_end.name else None)
            or self.policy.fault(self.backend)
            or self.backend.fault(self.settings["training"])
            or self.adaptation.fault(self.normalisation)
        )

    def fitted_to(self, splits: Splits) -> "System":
        """The system that these lists get: with its extractor chosen, and only the members that they can serve."""
        if self.is_fusion:
            members = [each.fitted_to(splits) for each in self.members]
            lacks = {each.name: each.missing_data(splits) for each in members}
            served = tuple(each for each in members if not lacks[each.name]) or tuple(members)
            missed = [each.name for each in members if lacks[each.name] and not each.is_optional]
            notes = [f"fused without {name}, which {lacks[name]}" for name in missed]
            return replace(self, members=served, notes=tuple(notes))
        values, notes = self.values | self.chain.model_dump(), []
        fed = [name for name, kind in self.extractors.items() if not kind.missing_data(splits.lists)]
        values["input"] = [*fed, *self.extractors][0]
        if not EXTRACTORS[values["input"]].learns:
            values["front_end"] = {}
        values["splice"] = self.splices and EXTRACTORS[values["input"]].learns
        if self.policy.by_gender and splits.missing_genders and self.chain.without_genders == "pool":
            values["type"], notes = "gi", [f"one model for all speakers, since one by gender {splits.missing_genders}"]
        if caution := self.backend.caution(values):
            notes.append(caution)
        return replace(self, values=values, notes=tuple(notes))

    def _lacks(self, splits: Splits) -> Iterator[str | None]:
        no_training = None if splits.lists.parts["train"] else "needs train/"
        if self.is_fusion:
            yield no_training
            yield from (each.missing_data(splits) for each in self.members)
            for name in self.calibration_sets:  # its weights must come from somewhere
                yield from (splits.missing_speakers(TrialSet(gender, name)) for gender in splits.genders)
            return
        training = splits.lists.role(self.backend.role)
        yield self.extractor.missing_data(splits.lists)
        yield no_training if self.extractor.learns or self.transforms or self.normalisation.cohorts else None
        yield self.backend.missing_data(training)
        yield from (kind.missing_data(self.settings[name], training) for name, kind in self.transforms.items())
        yield self.policy.missing_data(splits, self.backend.role)

    def missing_data(self, splits: Splits) -> str | None:
        """Why the lists cannot support this system, if they cannot."""
        return first(self._lacks(splits))

    def trial_sets(self, splits: Splits) -> list[TrialSet]:
        """The calibration sets that have enough speakers, then the evaluation. By gender, only if it needs that."""
        genders = splits.genders if self.calibration_sets or self.policy.by_gender else [POOLED]
        wanted = (TrialSet(gender, name) for name in [*self.calibration_sets, None] for gender in genders)
        return [trial_set for trial_set in wanted if not splits.missing_speakers(trial_set)]

    def subset(self, trial_set: TrialSet) -> Subset:
        """Who trains the chain that scores a trial set."""
        return Subset(trial_set.gender if self.policy.by_gender else POOLED, trial_set.calibration)

    def backend_name(self, gender: str) -> str:
        """In a store."""
        return self.chain.scoring if gender == POOLED else f"{self.chain.scoring}.{gender}"

    def load_scorer(self, store: Store) -> Scorer:
        transforms = [store.load(name, kind.Parameters) for name, kind in self.transforms.items()]
        parameters = [
            store.load(self.backend_name(each), self.backend.Parameters) for each in self.policy.backend_genders
        ]
        backends = [self.backend(self.settings["scoring"], each) for each in parameters]
        return Scorer(transforms, backends, self.policy(self.settings["gender"]))

    def load_normaliser(self, store: Store) -> Normaliser:
        return Normaliser(self.normalisation, self.load_scorer(store), store)


def all_settings() -> Iterator[type[Settings]]:
    """Of every part."""
    for extractor in EXTRACTORS.values():
        yield from (extractor.Extraction, extractor.Training)
    yield from (transform.Training for transform in TRANSFORMS.values())
    for backend in BACKENDS.values():
        yield from (backend.Training, backend.Scoring)
    yield from (policy.Scoring for policy in GENDER_POLICIES.values())
    yield from SHARED_SETTINGS


def make_systems(
    sections: Mapping[str, Any], defaults: Mapping[str, Any], entries: Mapping[str, Any]
) -> dict[str, System]:
    """A member that is not among the entries is left out, for `System.fault` to name."""
    systems = {name: System(name, {**sections, **defaults, **entry}) for name, entry in entries.items()}
    for name, system in systems.items():
        if system.is_fusion:
            names = FusionSettings.pick(system.values).members
            systems[name] = replace(system, members=tuple(systems[each] for each in names if each in systems))
    return systems
