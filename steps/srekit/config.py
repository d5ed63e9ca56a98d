"""The settings of a run: those of every part, assembled."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field
from pydantic_core import PydanticCustomError

from srekit.data.band import NARROW_RATE, WIDE_RATE
from srekit.data.protocol import ProtocolSettings
from srekit.extractors.ivectors import SubspaceSettings
from srekit.extractors.microphones import MicrophoneSettings
from srekit.extractors.statistics import UbmSettings
from srekit.frontend.features import FrontEnd
from srekit.maths.metrics import METRICS, POINT_FORM, OperatingPoint
from srekit.scoring.familiarity import Familiarity
from srekit.settings import AUTO, Count, DataSize, Settings, one_of
from srekit.system import System, all_settings, make_systems

DEFAULTS, ENTRIES = "backend", "systems"  # an entry under `systems` may override any key of `backend`
RATE, FILTERS, BAND_EDGE = (f"features.mfcc.{name}" for name in ("sample_rate", "filters", "high_hz"))
FOLLOW_AUDIO = (RATE, FILTERS)  # these may be `auto`, and have their defaults until stage 0 has heard the audio
NARROW_FILTERS, WIDE_FILTERS = 32, 40  # about equally far apart on the mel scale

Record = dict[str, Any]  # what a stamp keeps: a section's name, or `systems.NAME/link`, → those settings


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


class RecipeSettings(Settings):
    recipe: str = ""
    model: str = ""  # as --model gives it: a system that was trained elsewhere, and is only evaluated
    run: tuple[str, ...] = ()  # the systems to run; none means all
    seed: Count = 0
    features: FrontEnd = Field(default_factory=FrontEnd)
    microphone: MicrophoneSettings = Field(default_factory=MicrophoneSettings)
    results: ResultsSettings = Field(default_factory=ResultsSettings)


ALL_SETTINGS: list[type[Settings]] = [RecipeSettings, ProtocolSettings, Familiarity, *all_settings()]


def section_kind(kind: type[Settings], name: str) -> type[Settings] | None:
    """The class of a field, if the field is a section."""
    annotation: Any = kind.model_fields[name].annotation
    return annotation if type(annotation) is type(Settings) and issubclass(annotation, Settings) else None


def is_shared(kind: type[Settings], name: str) -> bool:
    """Whether a field stands at the top of the configuration, and not in a system's entry."""
    section = section_kind(kind, name)
    return name in RecipeSettings.model_fields or bool(section and not section.in_entry)


def _difference(key: str, stored: Any, current: Any, default: Any) -> str | None:
    """The first key whose value differs. One that is not stored had its default."""
    if not (isinstance(stored, dict) and isinstance(current, dict)):
        return None if stored == current else key
    for name, value in current.items():
        if changed := _difference(f"{key}.{name}", stored.get(name, default[name]), value, default[name]):
            return changed
    return None


def _record(settings: Settings, owner: str) -> Record:
    """`owner` is the key for the fields that belong to one system."""
    record: Record = {}
    for name, value in settings.model_dump(mode="json").items():
        if is_shared(type(settings), name):
            record[name] = value
        else:
            record.setdefault(owner, {})[name] = value
    return record


class Config:
    def __init__(self, tree: Mapping[str, Any]) -> None:
        """`tree` is nested as the YAML files are. What it lacks has its default."""
        self.tree: dict[str, Any] = {DEFAULTS: {}, ENTRIES: {}, **tree}
        self.sections = deepcopy({name: value for name, value in self.tree.items() if name not in (DEFAULTS, ENTRIES)})
        self.following_audio = [key for key in FOLLOW_AUDIO if lookup(self.tree, key) == AUTO]
        for key in self.following_audio:
            section, _, name = key.rpartition(".")
            del lookup(self.sections, section)[name]
        self.systems = make_systems(self.sections, self.tree[DEFAULTS], self.tree[ENTRIES])
        own = RecipeSettings.pick(self.sections)
        self.recipe, self.run, self.seed, self.model = own.recipe, own.run, own.seed, own.model
        self.features, self.microphone, self.results = own.features, own.microphone, own.results

    @property
    def chosen(self) -> list[str]:
        """The systems that `--systems` chose, or else all."""
        return [name for name in self.systems if name in (self.run or self.systems)]

    def faults(self) -> Iterable[str]:
        """Among settings that are each allowed."""
        widest = self.with_values(self.automatic_band(wide_audio=True)) if self.following_audio else self
        if fault := widest.features.mfcc.fault():
            yield fault
        if self.microphone.conditions and not self.features.keep_cepstra:
            yield "microphone identification needs the unwarped cepstra; set features.keep_cepstra to true"
        for name, system in widest.systems.items():
            if cure := system.fault():
                yield f"system {name} cannot work as set; {cure}"
        for name in self.run:
            if name not in self.systems:
                yield f"--systems: no system {name!r}; choose from {', '.join(self.systems)}, or give `all`"

    def record(self, kind: type[Settings]) -> Record:
        """For a part that all systems share."""
        return _record(kind.pick(self.sections), "")

    def record_system(self, name: str, links: Iterable[str]) -> Record:
        record: Record = {}
        for link in links:
            record |= _record(self.systems[name].settings[link], f"{ENTRIES}.{name}/{link}")
        return record

    @cached_property
    def _records(self) -> tuple[Record, Record]:
        """All that a stamp may hold, as it is now and by default."""
        parts = [("", kind.pick(self.sections)) for kind in ALL_SETTINGS]
        for name, system in self.systems.items():
            parts += [(f"{ENTRIES}.{name}/{link}", settings) for link, settings in system.settings.items()]
        current: Record = {}
        defaults: Record = {}
        for owner, settings in parts:
            current |= _record(settings, owner)
            defaults |= _record(type(settings)(), owner)
        return current, defaults

    def changed(self, record: Record) -> str | None:
        """The first setting that is no longer as recorded. None stands for the defaults."""
        current, defaults = self._records
        for key, stored in record.items():
            if key in current:
                then = defaults[key] if stored is None else stored
                changed = _difference(key.partition("/")[0], then, current[key], defaults[key])
            else:  # a system that is gone, or in format version 1 any branch of the tree
                changed = None if stored == lookup(self.tree, key) else key.partition("/")[0]
            if changed:
                return changed
        return None

    def _chains(self) -> list[System]:
        return [system for system in self.systems.values() if not system.is_fusion]

    def automatic_band(self, wide_audio: bool) -> dict[str, int]:
        """By dotted key, what the front end's settings that are left at `auto` stand for."""
        rate = self.features.mfcc.sample_rate
        wants_treble = (lookup(self.tree, BAND_EDGE) or WIDE_RATE) > NARROW_RATE / 2
        if RATE in self.following_audio:
            rate = WIDE_RATE if wide_audio and wants_treble else NARROW_RATE
        values = {RATE: rate, FILTERS: WIDE_FILTERS if rate >= WIDE_RATE and wants_treble else NARROW_FILTERS}
        return {key: values[key] for key in self.following_audio}

    def automatic_sizes(self, data: DataSize) -> dict[str, int]:
        """By dotted key, what `auto` stands for in each part that some system uses."""
        sections: dict[str, type[Settings]] = {}
        for system in self._chains():
            for kind in [*(each.Training for each in system.extractor.lineage()), system.backend.Training]:
                sections |= {name: each for name in kind.model_fields if (each := section_kind(kind, name))}
        if self.microphone.conditions:
            sections["microphone"] = MicrophoneSettings

        def settled(section: str, kind: type[Settings], name: str) -> int:
            value = getattr(kind.pick(self.sections.get(section, {})), name)
            return kind.automatic(data)[name] if value == AUTO else value

        data = replace(data, gaussians=settled("ubm", UbmSettings, "components"))
        if "extractor" in sections:
            data = replace(data, dimension=settled("extractor", SubspaceSettings, "dimension"))
            data = replace(data, random_start=not settled("extractor", SubspaceSettings, "svd_passes"))
        kinds = [*sections.items(), *((DEFAULTS, system.backend.Training) for system in self._chains())]
        return {f"{section}.{name}": size for section, kind in kinds for name, size in kind.automatic(data).items()}

    def unsettled(self, sizes: Mapping[str, int]) -> dict[str, int]:
        """Those of the `automatic_sizes` that are left at `auto`, in `backend` and in the entries too."""
        left = {key: size for key, size in sizes.items() if lookup(self.tree, key) in (AUTO, None)}
        for name, entry in self.tree[ENTRIES].items():
            own = (key for key, value in entry.items() if value == AUTO and f"{DEFAULTS}.{key}" in sizes)
            left |= {f"{ENTRIES}.{name}.{key}": sizes[f"{DEFAULTS}.{key}"] for key in own}
        return left

    def with_values(self, values: Mapping[str, Any]) -> "Config":
        tree = deepcopy(self.tree)
        for key, value in values.items():
            assign(tree, key, value)
        return Config(tree)


def lookup(tree: Mapping[str, Any], key: str) -> Any:
    node: Any = tree
    for name in key.split("."):
        node = node.get(name) if isinstance(node, dict) else None
    return node


def assign(tree: dict[str, Any], key: str, value: Any) -> None:
    *sections, name = key.split(".")
    for section in sections:
        tree = tree.setdefault(section, {})
    tree[name] = value
