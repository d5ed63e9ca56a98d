"""Which recordings take the auxiliary microphone path."""

from srekit.data.folder import Lists
from srekit.data.held_out import microphone_utterances, split_population
from srekit.data.selection import tests_of_gender
from srekit.runner.config import Config
from srekit.systems import runnable_systems

MIN_RECORDINGS = 10  # of a gender


def microphone_conditions(config: Config, lists: Lists) -> list[str]:
    return [name for name in lists.conditions if name in (config.get("microphone.conditions") or ())]


def has_microphone_path(config: Config, lists: Lists, population: str, trial_set: str = "") -> bool:
    """Whether there are microphone trials, and stereo data to train for them."""
    wanted = bool(microphone_conditions(config, lists))
    return wanted and len(microphone_utterances(lists, population, trial_set)) >= MIN_RECORDINGS


def spliced_parts(config: Config, lists: Lists, population: str) -> dict[str, list[str]]:
    """The utterances of train/ and test/ that a population's SPLICE maps apply to."""
    if not has_microphone_path(config, lists, population):
        return {}
    if not any(system.settings["splice"] for system in runnable_systems(config, lists, ["jfa"])):
        return {}
    gender, held_out = split_population(population)
    parts = {"train": [each.id for each in microphone_utterances(lists, gender)]}
    if not held_out and (tests := tests_of_gender(lists, gender, microphone_conditions(config, lists))):
        parts["test"] = sorted(tests)
    return parts
