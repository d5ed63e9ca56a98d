"""Who is held out for calibration, and so who is left to train the models that score them."""

import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from srekit.data.calibration import CALIBRATION_SETS
from srekit.data.datadir import AUGMENTED, Utterance
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import POOLED, Lists
from srekit.io.trials import read_trials

EVALUATION = "evaluation"
WITHOUT = "-without-"
MIN_SPEAKERS = 5  # of a gender; a calibration set with fewer is not trusted
MAX_SPEAKERS = 100
SHARE = 1 / 3  # of the speakers who could give target trials, for each set


@dataclass(frozen=True)
class Panel:
    """One gender's trials, of the evaluation or of a calibration set. Each panel is scored by models of its own."""

    trial_set: str
    gender: str
    population: str  # of its UBM

    @property
    def name(self) -> str:
        return f"{self.trial_set}/{self.gender}"


def split_population(population: str) -> tuple[str, str]:
    """`f-without-calibration1` → the gender, and the set that is left out, if any."""
    gender, _, held_out = population.partition(WITHOUT)
    return gender, held_out


def is_derived(lists: Lists, trial_set: str) -> bool:
    return trial_set in CALIBRATION_SETS and trial_set not in lists.calibration and trial_set not in lists.roles


def _recurring(utterances: Iterable[Utterance]) -> list[str]:
    return [occasions[0][0].speaker for occasions in recurring_speakers(utterances)]


def _deal(candidates: list[str], trial_set: str) -> list[str]:
    """The sets get disjoint hands, and the models of each keep at least half the candidates."""
    size = min(max(round(SHARE * len(candidates)), MIN_SPEAKERS), MAX_SPEAKERS)
    if 2 * size > len(candidates):
        return []
    return random.Random(0).sample(candidates, len(candidates))[size * CALIBRATION_SETS.index(trial_set) :][:size]


@lru_cache(maxsize=64)
def _tests_of(path: Path) -> list[str]:
    return read_trials(path).tests


def _dated(lists: Lists, key: str) -> Utterance:
    """A microphone recording is of its telephone twin's occasion, whatever utt2session says or leaves unsaid."""
    train = lists.parts["train"]
    return replace(train[key], session=train[lists.stereo[key]].occasion[1]) if key in lists.stereo else train[key]


def calibration_utterances(lists: Lists, trial_set: str, gender: str) -> list[Utterance]:
    """The utterances that a set's trials may use. Microphone speakers are always derived, from the stereo pairs."""
    if trial_set == EVALUATION:
        return []
    if gender == POOLED:
        return [each for one in "fm" for each in calibration_utterances(lists, trial_set, one)]
    train = lists.parts["train"]
    keys = set(lists.roles.get(trial_set, ()))
    if given := lists.calibration.get(trial_set):
        keys.update(*given.models.values(), *map(_tests_of, given.conditions.values()))
    recorded = [_dated(lists, key) for key in lists.stereo if train[key].gender == gender]
    if is_derived(lists, trial_set):
        on_microphone = {each.speaker for each in recorded}
        pool = [each for each in lists.role("subspace", gender) if each.speaker not in on_microphone]
        pool = [each for each in pool if each.corpus != AUGMENTED]
        dealt = set(_deal(_recurring(pool), trial_set))
        keys.update(each.id for each in pool if each.speaker in dealt)
    dealt = set(_deal(_recurring(recorded), trial_set))
    keys.update(key for each in recorded if each.speaker in dealt for key in (each.id, lists.stereo[each.id]))
    return [_dated(lists, key) for key in sorted(keys) if train[key].gender == gender]


def held_out_speakers(lists: Lists, trial_set: str, gender: str) -> set[str]:
    return {each.speaker for each in calibration_utterances(lists, trial_set, gender)}


def find_panel(lists: Lists, trial_set: str, gender: str) -> Panel | None:
    """A calibration set gets a UBM without its speakers, unless the lists give both the set and roles/ubm."""
    if trial_set != EVALUATION and len(held_out_speakers(lists, trial_set, gender)) < MIN_SPEAKERS:
        return None
    shared = trial_set == EVALUATION or ("ubm" in lists.roles and not is_derived(lists, trial_set))
    return Panel(trial_set, gender, gender if shared else gender + WITHOUT + trial_set)


def _remaining(lists: Lists, utterances: Iterable[Utterance], gender: str, trial_set: str) -> list[Utterance]:
    """A person may stand under several speaker ids, as copies at other speeds do. All of them are held out."""
    calibrating = calibration_utterances(lists, trial_set or EVALUATION, gender)
    held_out = {name for each in calibrating for name in (each.speaker, each.person) if name}
    return [
        each for each in utterances if gender in (POOLED, each.gender) and not {each.speaker, each.person} & held_out
    ]


def training_utterances(lists: Lists, role: str, population: str, trial_set: str = "") -> list[Utterance]:
    """A role's utterances in a population, less those of the speakers of `trial_set`."""
    gender, held_out = split_population(population)
    return _remaining(lists, lists.role(role), gender, trial_set or held_out)


def microphone_utterances(lists: Lists, population: str, trial_set: str = "") -> list[Utterance]:
    """The same for the microphone side of the stereo pairs."""
    gender, held_out = split_population(population)
    return _remaining(lists, (lists.parts["train"][key] for key in lists.stereo), gender, trial_set or held_out)
