"""A system's settings: those of every part together, and which parts they choose."""

import builtins
from typing import Annotated, Any, Literal

from pydantic import Field

from srekit.data.derived_trials import DerivedTrialSettings
from srekit.data.folder import POOLED
from srekit.frontend.features import FrontEnd
from srekit.parts.backend import Backend
from srekit.parts.calibration import CalibrationSettings
from srekit.parts.domain import DomainCheckSettings
from srekit.parts.extractor_settings import StatisticsSettings, SubspaceSettings, UbmSettings
from srekit.parts.extractors import VECTORS, ExtractorSettings
from srekit.parts.gender import GenderPolicy
from srekit.parts.jfa import Schedule
from srekit.parts.microphones import MicrophoneSettings
from srekit.parts.network import NetworkSettings
from srekit.parts.norm import NormSettings
from srekit.parts.registry import BACKENDS, EXTRACTORS, GENDER_POLICIES, TRANSFORMS
from srekit.parts.transforms import Transform
from srekit.settings import AUTO, Auto, Count, Settings, Share, one_of

FUSION = "fusion"  # the `type` of a system that is made of others
JFA = "jfa"  # as `type`, it is short for gd with scoring: jfa
OUTSIDE = "outside"  # as `input`: any extractor that was trained elsewhere


class Sections(Settings):
    """The settings that all the systems of a run share."""

    seed: Count = 0
    features: FrontEnd = Field(default_factory=FrontEnd)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    microphone: MicrophoneSettings = Field(default_factory=MicrophoneSettings)
    calibration_trials: DerivedTrialSettings = Field(default_factory=DerivedTrialSettings)
    familiarity: DomainCheckSettings = Field(default_factory=DomainCheckSettings)
    ubm: UbmSettings = Field(default_factory=UbmSettings)
    statistics: StatisticsSettings = Field(default_factory=StatisticsSettings)
    extractor: SubspaceSettings = Field(default_factory=SubspaceSettings)
    jfa: Schedule = Field(default_factory=Schedule)


class AdaptationSettings(Settings):
    adapt: bool = False
    accept_on: Literal["adapted", "unadapted"] = "adapted"  # whose score must reach the threshold
    adaptation_threshold: float | Auto = AUTO  # on the z-normed score; auto chooses it on a calibration set
    adaptation_confidence: Share = 0  # that adapting gains, short of which auto does not adapt


def _settings_of_all_parts() -> Any:
    """Return a class that derives from the settings of each registered part, so that any part can be given it."""
    kinds = [transform.Training for transform in TRANSFORMS.values()]
    kinds += [kind for backend in BACKENDS.values() for kind in (backend.Training, backend.Scoring)]
    kinds += [policy.Scoring for policy in GENDER_POLICIES.values()]
    derived_first = sorted(dict.fromkeys(kinds), key=lambda kind: -len(kind.__mro__))
    return type("PartSettings", tuple(derived_first), {"__module__": __name__})


PartSettings: Any = _settings_of_all_parts()


class System(Sections, ExtractorSettings, NormSettings, CalibrationSettings, AdaptationSettings, PartSettings):  # type: ignore[misc]
    """The shared sections, and the keys of one entry under `systems`."""

    type: Annotated[str, one_of([*GENDER_POLICIES, JFA, FUSION])] = "gi"
    scoring: Annotated[str, one_of(BACKENDS)] = "plda"
    input: Annotated[str, one_of([AUTO, OUTSIDE, *EXTRACTORS])] = AUTO
    members: tuple[str, ...] = ()  # of a fusion
    optional: bool = False  # where the lists cannot support it, it is left out of the table without a word
    without_genders: Literal["skip", "pool"] = "skip"  # a system by gender, on lists without: not run, or run as gi
    share_extractors: bool = False  # calibration sets use the evaluation's UBM, and its T if that is cross-fitted
    refit: bool = False  # a calibration set's back end comes from the evaluation's, and is not trained anew
    splice: bool = False  # whether tests on microphones are mapped to the telephone
    telephone_twins: bool = False  # whether retraining for microphones takes both sides of the stereo pairs

    def spelt_out(self) -> "System":
        """Return it without the shorthand `type: jfa`."""
        return self.but(type="gd", scoring=JFA) if self.type == JFA else self

    @property
    def backend(self) -> builtins.type[Backend]:
        return BACKENDS[self.scoring]

    @property
    def policy(self) -> builtins.type[GenderPolicy]:
        return GENDER_POLICIES[self.type]

    @property
    def transforms(self) -> dict[str, builtins.type[Transform]]:
        """Return those that its settings turn on."""
        return {name: kind for name, kind in TRANSFORMS.items() if self.backend.takes == VECTORS and kind.applies(self)}

    @property
    def backend_names(self) -> dict[str, str]:
        """Return the name of each gender's back end among a chain's parameters."""
        genders = self.policy.backend_genders
        return {gender: self.scoring if gender == POOLED else f"{self.scoring}.{gender}" for gender in genders}

    @property
    def training(self) -> list[builtins.type[Settings]]:
        """Return the kinds of settings that its transforms and back end are trained with."""
        transforms = TRANSFORMS.values() if self.backend.takes == VECTORS else ()
        return [*(transform.Training for transform in transforms), self.backend.Training]

    @property
    def open_choices(self) -> dict[str, tuple[Any, ...]]:
        """Return the candidates for each setting of its training that is left to cross-validation."""
        kinds = [*(transform.Training for transform in self.transforms.values()), self.backend.Training]
        return {key: values for kind in kinds for key, values in kind.candidates.items() if getattr(self, key) == AUTO}

    @property
    def inputs(self) -> list[str]:
        """Return the extractors that could serve it, the preferred one first."""
        fitting = [name for name, kind in EXTRACTORS.items() if kind.gives == self.backend.takes]
        if self.input in EXTRACTORS:
            return [name for name in fitting if name == self.input]
        usable = [name for name in fitting if name != "network" or self.network.name]
        return [name for name in usable if self.input == AUTO or not EXTRACTORS[name].learns]

    def fault(self) -> str | None:
        """Say what to change, if a chain's settings are each allowed but do not go together."""
        if not self.inputs:
            return f"scoring: {self.scoring} takes {self.backend.takes}, which input: {self.input} is not"
        if self.input == "network" and not self.network.name:
            return "name a network with --network"
        if self.front_end.name and self.input != AUTO and not EXTRACTORS[self.inputs[0]].learns:
            return f"input: {self.input} has features of its own; remove its front_end"
        if self.refit and not self.share_extractors:
            return "refit needs share_extractors: true"
        if self.front_end.name and self.splice:
            return "SPLICE maps only the shared features; remove its front_end, or set splice: false"
        if self.adapt and self.score_norm != "z":
            return "adaptation needs score_norm: z"
        band = self.own_features.mfcc.fault() if self.front_end.name else None
        return band or self.policy.fault(self.backend) or self.backend.fault(self)
