"""The systems that a configuration names, and what each needs of the lists."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from srekit.data.folder import POOLED, Lists
from srekit.data.held_out import EVALUATION, WITHOUT, Panel, find_panel
from srekit.runner.config import SYSTEM_DEFAULTS, Config

GENDER_NAMES = {"m": "male", "f": "female"}
IVECTOR_TYPES = ("gi", "gmix", "gmix-oracle", "gd")
SCORED_TYPES = (*IVECTOR_TYPES, "jfa")
ALL_TYPES = (*SCORED_TYPES, "fusion")


@dataclass(frozen=True)
class System:
    name: str
    settings: dict[str, Any]  # the `backend` section, overlaid by the system's own entry
    members: tuple["System", ...] = ()  # of a fusion

    @property
    def type(self) -> str:
        return self.settings["type"]

    @property
    def setting_keys(self) -> list[str]:
        return [SYSTEM_DEFAULTS, *(f"systems.{each.name}" for each in (self, *self.members))]

    def panels(self, lists: Lists) -> list[Panel]:
        """For each gender, the evaluation and those of its calibration sets that have enough speakers."""
        names = [EVALUATION, *self.settings["calibration"]] if "calibration" in self.settings else []
        return [
            panel for name in names for gender in model_genders(lists) if (panel := find_panel(lists, name, gender))
        ]

    def population(self, panel: Panel) -> str:
        """Whose UBM scores a panel. An extractor belongs to its UBM, so each calibration set needs one of its own."""
        if self.type == "jfa":
            return panel.population
        gender = panel.gender if self.type == "gd" else POOLED
        return gender if panel.trial_set == EVALUATION else gender + WITHOUT + panel.trial_set

    def populations(self, lists: Lists) -> list[str]:
        """Whose UBMs it uses."""
        if "calibration" in self.settings:
            return list(dict.fromkeys(map(self.population, self.panels(lists))))
        return model_genders(lists) if self.type == "gd" else [POOLED]

    def missing_data(self, lists: Lists) -> str | None:
        """Why the lists cannot support this system, if they cannot."""
        if "calibration" in self.settings and (reason := _missing_for_panels(lists)):
            return reason
        if self.type not in IVECTOR_TYPES:
            return next(filter(None, (member.missing_data(lists) for member in self.members)), None)
        training = lists.role("backend")
        if len({each.speaker for each in training}) == len(training):
            return "needs training speakers with two or more utterances"
        labels = set(self.settings["normalise"]) | (set() if self.type == "gi" else {"gender"})
        for label, file in (("source", "utt2source"), ("gender", "spk2gender")):
            values = {getattr(utterance, label) for utterance in training}
            if label in labels and None in values:
                return f"needs train/{file} for every speaker" if len(values) > 1 else f"needs train/{file}"
            if label in labels and len(values) < 2:
                return f"needs more than one {label} in train/{file}"
        for part in {"gmix-oracle": ["enroll", "test"], "gd": ["enroll"]}.get(self.type, []):
            if not all(utterance.gender for utterance in lists.parts[part].values()):
                return f"needs {part}/spk2gender"
        return None


def _missing_for_panels(lists: Lists) -> str | None:
    if lists.embedded:
        return "needs audio; embeddings serve only the sre10 recipe"
    for part in ("train", "enroll"):
        if not all(utterance.gender for utterance in lists.parts[part].values()):
            return f"needs {part}/spk2gender"
    for gender in model_genders(lists):
        if not lists.role("subspace", gender):
            return f"needs {GENDER_NAMES[gender]} training speakers"
    return None


def model_genders(lists: Lists) -> list[str]:
    return sorted(set(filter(None, lists.model_genders().values())))


def get_system(config: Config, name: str) -> System:
    settings = config[SYSTEM_DEFAULTS] | config[f"systems.{name}"]
    members = settings["members"] if settings["type"] == "fusion" else ()
    return System(name, settings, tuple(get_system(config, member) for member in members))


def selected_systems(config: Config) -> list[System]:
    """Those that `--systems` chose, or else all."""
    chosen = config["run"] or config["systems"]
    return [get_system(config, name) for name in config["systems"] if name in chosen]


def runnable_systems(config: Config, lists: Lists, types: Container[str] = ALL_TYPES) -> list[System]:
    """The chosen systems that the lists support, with the members of any fusion."""
    chosen = [system for system in selected_systems(config) if not system.missing_data(lists)]
    systems = {each.name: each for system in chosen for each in (*system.members, system)}
    return [system for system in systems.values() if system.type in types]


def needed_populations(config: Config, lists: Lists, types: Container[str] = SCORED_TYPES) -> list[str]:
    """Whose UBMs must be trained. Embeddings need none."""
    systems = [] if lists.embedded else runnable_systems(config, lists, types)
    return list(dict.fromkeys(population for system in systems for population in system.populations(lists)))
