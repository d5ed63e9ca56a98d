"""The settings of a run: the sections that its systems share, and an entry for each system."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from pydantic_core import PydanticCustomError

from srekit.data.band import NARROW_RATE, WIDE_RATE
from srekit.maths.metrics import METRICS, POINT_FORM, OperatingPoint
from srekit.settings import AUTO, DataSize, Settings, chosen, one_of
from srekit.system import FUSION, Sections, System

RATE = "features.mfcc.sample_rate"
FILTERS = "features.mfcc.filters"
FOLLOW_AUDIO = (RATE, FILTERS)  # these may be `auto`, and have their defaults until stage 0 has seen the audio
NARROW_FILTERS, WIDE_FILTERS = 32, 40  # about equally far apart on the mel scale


def flattened(tree: Mapping[str, Any], section: str = "") -> dict[str, Any]:
    """Return each value of a nested tree by its dotted key."""
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= flattened(value, f"{section}{name}.") if isinstance(value, dict) and value else {section + name: value}
    return flat


def assign(tree: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        tree = tree.setdefault(section, {})
    tree[name] = value


def _operating_point(text: str) -> str:
    try:
        return str(OperatingPoint.parse(text))
    except ValueError:
        raise PydanticCustomError("one_of", f"a list of {POINT_FORM} (in quotes)") from None


class ResultsSettings(Settings):
    conditions: tuple[str, ...] = ()  # these lead the table; any others follow
    metrics: tuple[Annotated[str, one_of(METRICS)], ...] = ("eer", "min_dcf06", "min_dcf10")  # shown in RESULTS.md
    dcf: tuple[Annotated[str, AfterValidator(_operating_point)], ...] = ()  # further operating points

    @property
    def points(self) -> list[OperatingPoint]:
        return list(map(OperatingPoint.parse, self.dcf))


class Config(Sections):
    recipe: str = ""
    model: str = ""  # as --model gives it: a system that was trained elsewhere, and is only evaluated
    run: tuple[str, ...] = ()  # the systems to run; none means all
    backend: System = Field(default_factory=System)  # only its own keys are set, and an entry may override any
    systems: dict[str, System] = Field(default_factory=dict)
    results: ResultsSettings = Field(default_factory=ResultsSettings)
    following_audio: tuple[str, ...] = ()  # those of FOLLOW_AUDIO that were left at `auto`

    @property
    def tree(self) -> dict[str, Any]:
        """Return what was set, nested as in a YAML file."""
        return self.model_dump(mode="json", exclude_unset=True, exclude={"following_audio"})

    def with_values(self, values: Mapping[str, Any]) -> "Config":
        tree = self.tree
        for key, value in values.items():
            assign(tree, key, value)
        return Config(**tree)

    def system(self, name: str | None = None) -> System:
        """Return all the settings of one system. Without a name, it has those of `backend` alone."""
        tree = self.tree
        return System(**tree | tree.get("backend", {}) | (tree["systems"][name] if name else {})).spelt_out()

    def _fusion_fault(self, name: str, fusion: System) -> str | None:
        if unknown := [member for member in fusion.members if member not in self.systems]:
            return f"its member {unknown[0]!r} is not a system: change systems.{name}.members"
        members = list(map(self.system, set(fusion.members)))
        if len(members) < 2 or any(member.type == FUSION for member in members):
            return "its members must be two or more other systems, none of them a fusion"
        if not fusion.calibration or {member.calibration for member in members} != {fusion.calibration}:
            return "it and its members need the same calibration sets"
        return None

    def faults(self) -> Iterator[str]:
        """Give what to change, among settings that are each allowed."""
        widest = self.with_values(self.automatic_band(wide_audio=True))
        if fault := widest.features.mfcc.fault():
            yield fault
        if self.microphone.conditions and not self.features.keep_cepstra:
            yield "microphone identification needs the unwarped cepstra; set features.keep_cepstra to true"
        for name in self.systems:
            system = widest.system(name)
            if hint := self._fusion_fault(name, system) if system.type == FUSION else system.fault():
                yield f"system {name} cannot work as set; {hint}"
        for name in self.run:
            if name not in self.systems:
                yield f"--systems: no system {name!r}; choose from {', '.join(self.systems)}, or give `all`"

    def automatic_band(self, wide_audio: bool) -> dict[str, int]:
        """Return, by dotted key, what the front end's settings that are left at `auto` stand for."""
        mfcc = self.features.mfcc
        wants_treble = "high_hz" not in mfcc.model_fields_set or mfcc.high_hz > NARROW_RATE / 2
        rate = mfcc.sample_rate
        if RATE in self.following_audio:
            rate = WIDE_RATE if wide_audio and wants_treble else NARROW_RATE
        values = {RATE: rate, FILTERS: WIDE_FILTERS if rate >= WIDE_RATE and wants_treble else NARROW_FILTERS}
        return {key: values[key] for key in self.following_audio}

    def automatic_sizes(self, data: DataSize) -> dict[str, int]:
        """Return, by dotted key, what `auto` stands for in each part that some system uses."""
        chains = [system for system in map(self.system, self.systems) if system.type != FUSION]
        inputs = {system.inputs[0] for system in chains}
        data = replace(data, gaussians=chosen(self.ubm.sized_for(data).components))
        sizes: dict[str, Any] = {}
        if inputs & {"statistics", "ivectors"}:
            sizes["ubm"] = self.ubm.automatic(data)
        if self.microphone.conditions:
            sizes["microphone"] = self.microphone.automatic(data)
        if "ivectors" in inputs:
            sizes["extractor"] = self.extractor.automatic(data)
            data = replace(data, dimension=chosen(self.extractor.sized_for(data).dimension))
        for_backends = (system.backend.Training.automatic(system, data) for system in chains)
        sizes["backend"] = {key: size for own in for_backends for key, size in own.items()}
        sizes["systems"] = dict.fromkeys(self.systems, sizes["backend"])
        given = flattened(self.model_dump() | {"systems": self.tree.get("systems")})  # entries have no defaults
        return {key: size for key, size in flattened(sizes).items() if given.get(key) == AUTO}
