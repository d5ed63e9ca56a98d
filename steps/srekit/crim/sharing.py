"""Systems that agree on the settings that matter to a stage share its work, under the first one's name."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srekit.data.folder import Lists
from srekit.data.held_out import Panel
from srekit.errors import SrekitError
from srekit.runner.config import Config
from srekit.runner.products import Product
from srekit.systems import System, get_system, runnable_systems

MODEL = ("type", "speaker_factors", "channel_factors")
ENROLMENT = (*MODEL, "enrolment", "score_norm", "cohort_size", "lead_corpus", "lead_corpus_share")
RAW_SCORES = (*ENROLMENT, "uncertainty", "splice")
NORMALISED = (*RAW_SCORES, "closest")
ADAPTED = (*NORMALISED, "adapt", "adaptation_threshold", "calibration")


@dataclass(frozen=True)
class Unit:
    """One system's work on one panel."""

    config: Config
    system: System
    panel: Panel

    def settings(self, keys: tuple[str, ...]) -> dict[str, Any]:
        return {key: self.system.settings[key] for key in keys}

    def name(self, keys: tuple[str, ...]) -> str:
        systems = (get_system(self.config, name) for name in self.config["systems"])
        owner = next(each for each in systems if self.settings(keys).items() <= each.settings.items())
        return f"{owner.name}/{self.panel.name}"

    def open(self, folder: Path, keys: tuple[str, ...], suffix: str = "") -> Product:
        return Product.open(folder / (self.name(keys) + suffix))


def units(config: Config, lists: Lists, keys: tuple[str, ...]) -> Iterator[Unit]:
    """The distinct pieces of work that the chosen systems need at a stage. Calibration sets come first."""
    seen = set()
    for system in runnable_systems(config, lists, ["jfa"]):
        for panel in sorted(system.panels(lists), key=lambda panel: panel.trial_set):
            if (name := (unit := Unit(config, system, panel)).name(keys)) not in seen:
                seen.add(name)
                yield unit


def normalised_scores(unit: Unit, normalised: Path, adapted: Path | None) -> Product:
    """What a system of any type hands on to calibration."""
    if unit.system.type != "jfa":
        return Product.open(normalised / unit.system.name / unit.panel.name)
    if not unit.system.settings["adapt"]:
        return unit.open(normalised, NORMALISED)
    if adapted is None:
        raise SrekitError(f"{unit.system.name} adapts; give the output of 09_adapt.py as --adapted")
    return unit.open(adapted, ADAPTED)
