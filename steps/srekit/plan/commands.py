"""The commands of a run, and the outputs that all its systems share."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srekit.config import Config, flattened
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import PARTS
from srekit.data.splits import MIN_SPEAKERS, TELEPHONE, Splits, Subset, TrialSet
from srekit.settings import Settings
from srekit.system import Sections, System

STEPS = [  # in an order in which none needs a later one
    *("00_unpack", "00_lists", "00_subset", "01_network", "01_copies", "01_features", "01_duplicates", "01_genders"),
    *("02_protocol", "02_splice", "02_map", "03_ubm", "04_statistics", "05_extractor", "06_ivectors", "06_embeddings"),
    *("07_backend", "07_sources", "07_cohort", "07_enrol", "08_scores", "08_classify", "09_adapt"),
    *("10_calibrate", "10_conditions", "10_model", "10_apply", "10_decide", "10_domain", "11_figure", "11_results"),
]
PLAIN_WORD = re.compile(r'(?<!\\)"(?!null")([a-z][\w.-]*)"')  # needs no quotes in YAML

Key = str | type[Settings]  # the name of a setting, or all those of a part


@dataclass(frozen=True, eq=False)
class Command:
    step: str
    words: list[str]
    output: Path
    needs: Collection["Command"] = ()

    @property
    def stage(self) -> int:
        return int(self.step[:2])


def settings(source: Settings, *keys: Key, entry: str = "backend", omit: Collection[str] = ()) -> list[str]:
    """Return, as `--set` takes them, those of some settings that differ from their defaults.

    A system's own keys go under the `entry`. A network is known by its content, so its name is never among them.
    """
    names = {name for key in keys for name in ([key] if isinstance(key, str) else key.model_fields)}
    return [
        ("" if key.split(".")[0] in Config.model_fields else f"{entry}.")
        + f"{key}="
        + PLAIN_WORD.sub(r"\1", json.dumps(value, ensure_ascii=False))
        for key, value in flattened(source.model_dump(mode="json", include=names, exclude_defaults=True)).items()
        if value != {} and key not in ("network.name", *omit)
    ]


def _words(option: str, value: Any) -> list[Any]:
    """A list repeats its option, and a tuple gives it several words."""
    flag = "--" + option.replace("_", "-")
    if isinstance(value, list):
        return [word for item in value for word in _words(option, item)]
    if value in (None, False, True):
        return [flag] * bool(value)
    if isinstance(value, tuple):
        return [flag, *value]
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, value]


class Commands:
    def __init__(self, work: Path, corpus: Path, config: Config, splits: Splits) -> None:
        self.work = work
        self.corpus = corpus
        self.config = config
        self.splits = splits
        self.lists = work / "lists"
        self.has_audio = not splits.lists.embedded
        self.microphone_conditions = [name for name in splits.lists.conditions if name in config.microphone.conditions]
        calibrated = [system for system in map(config.system, config.systems) if system.calibration]
        self.reads_quality = bool(config.model) or any(
            config.familiarity.check or system.calibrate_conditions for system in calibrated
        )
        self.training_audio: Path | None = None  # a model that stands in for train/
        self.genders: Path | None = None  # for the models that the lists give none
        self.by_output: dict[Path, Command] = {}
        self._outputs: dict[object, Path] = {}

    def command(self, step: str, output: Path, *inputs: Any, after: Iterable[Path] = (), **options: Any) -> Command:
        """It needs the commands that make its inputs, and those that it must come `after`."""
        words = [*inputs, output, *(word for option, value in options.items() for word in _words(option, value))]
        paths = (path for word in [*after, *words] if isinstance(word, Path) for path in (word, word.parent))
        return Command(step, list(map(str, words)), output, dict.fromkeys(filter(None, map(self.by_output.get, paths))))

    def add(self, step: str, name: str, *inputs: Any, **options: Any) -> Path:
        """Return the output of such a command. From stage 10 on, each system has its own."""
        identity = (step, inputs, repr(options), step >= "10" and name)
        if identity not in self._outputs:
            output = self.work / name
            while output in self.by_output:  # another system has made something else under this name
                output = output.with_name(f"{output.name}+")
            self.by_output[output] = self.command(step, output, *inputs, **options)
            self._outputs[identity] = output
        return self._outputs[identity]

    def subset(self, subset: Subset) -> Path:
        return self.add("00_subset", f"subsets/{subset}", self.lists, gender=subset.gender, without=subset.without)

    def copies(self, system: System) -> str | None:
        """Return the name of a further part, with copies of a system's first calibration set, if it is to have any."""
        if not (system.calibrate_conditions and system.calibration and self.has_audio) or self.microphone_conditions:
            return None
        first = system.calibration[0]
        if len(recurring_speakers(self.splits.held_out(Subset(without=first)))) < MIN_SPEAKERS:
            return None
        return self.add("01_copies", "copies", self.lists, calibration=first, set=self._front_end("copies")).name

    def data(self, part: str) -> Path:
        return (self.lists if part in PARTS else self.work) / part

    def _front_end(self, part: str) -> list[str]:
        """Copies are cut around speech, so Silero VAD would only cost time."""
        return settings(self.config, "features", omit=["features.vad.drop_other_sounds"] * (part not in PARTS))

    def features(self, part: str) -> Path:
        options = {"no_quality": not self.reads_quality, "set": self._front_end(part)}
        return self.add("01_features", f"features/{part}", self.data(part), **options)

    def duplicates(self) -> Path:
        after = [self.features(part) for part in PARTS if self.splits.lists.parts[part]]
        features = self.work / "features"
        return self.add("01_duplicates", "duplicates", self.corpus, features, after=after, model=self.training_audio)

    def protocol(self, trial_set: TrialSet) -> Path:
        """No trial is laid out before the audio has been searched for duplicates."""
        features = self.work / "features" if self.has_audio else None
        conditions = Sections.model_validate({"microphone": {"conditions": self.microphone_conditions}})
        derived = settings(self.config, "seed", "calibration_trials") if trial_set.calibration else []
        return self.add(
            "02_protocol",
            f"protocol/{trial_set}",
            self.lists,
            after=[self.duplicates()] if features else [],
            features=features,
            gender=trial_set.gender,
            calibration=trial_set.calibration,
            genders=self.genders,
            set=settings(conditions, "microphone") + derived,
        )

    def channels(self, trial_set: TrialSet) -> list[str]:
        return self.splits.channels(trial_set) if self.microphone_conditions else [TELEPHONE]
