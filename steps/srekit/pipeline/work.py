"""A work folder: its settings and lists, the work that they call for, and where each piece of it stands."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.config import Config, Record
from srekit.data.datadir import Utterance, person_of
from srekit.data.folder import POOLED, Lists, read_lists
from srekit.data.folds import deal_folds
from srekit.data.splits import Splits, Subset, TrialSet
from srekit.errors import NotRun
from srekit.io.ark import Table
from srekit.io.trial_arrays import load_trials
from srekit.io.trials import Trials
from srekit.pipeline.layout import Extraction, Portion, Task, speech_frames
from srekit.runner.outputs import StageOutput
from srekit.scoring.normalisation import Z_COHORT
from srekit.system import MICROPHONE, TELEPHONE, System
from srekit.training import TrainingData

# Each folder of a chain's work, and the last link of the chain that it depends on.
LAST_LINKS = {
    "backend": "splice",
    "enrolment": "gender",
    "raw": "gender",
    "cohort": "normalisation",
    "normalised": "normalisation",
    "adapted": "adaptation",
}
BY_SUBSET = ("backend", "cohort")  # the others are by trial set


@lru_cache(maxsize=1)
def _read_copy(path: Path, version: str) -> Lists:
    """Steps that run in one process read the lists once."""
    return read_lists(path)


class Work:
    def __init__(self, root: Path, config: Config, folders: Mapping[str, Path] | None = None) -> None:
        """`folders` are those that stand elsewhere than under their own name in `root`."""
        self.root, self.config, self.folders = root, config, dict(folders or {})
        self.open = cache(lambda name: StageOutput.open(self.path(name)))
        self.trials = cache(self._trials)

    def path(self, name: str) -> Path:
        folder, _, rest = name.partition("/")
        return self.folders.get(folder, self.root / folder) / rest

    def find(self, name: str) -> StageOutput | None:
        return StageOutput.find(self.path(name))

    def is_current(self, output: StageOutput) -> bool:
        """Whether the settings and the ancestors are still those that it was made from.

        An ancestor that was deleted, as features are to save space, outdates nothing until it is made again.
        """
        ancestors = ((self.find(name), made_from) for name, made_from in output.ancestors.items())
        same = all(ancestor is None or ancestor.id == made_from for ancestor, made_from in ancestors)
        return same and not self.config.changed(output.settings)

    # The lists.

    @cached_property
    def lists(self) -> Lists:
        copy = self.open("lists")
        return _read_copy(copy.path, copy.id)

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.lists)

    def trials_file(self, condition: str) -> Path:
        return self.path(f"lists/.arrays/{condition}.npz")

    def _trials(self, condition: str) -> Trials:
        return load_trials(self.trials_file(condition))

    def channel(self, condition: str) -> str:
        return MICROPHONE if condition in self.config.microphone.conditions else TELEPHONE

    def channels(self, trial_set: TrialSet) -> list[str]:
        """Microphones need trials of their own, and stereo data to train for them."""
        wanted = MICROPHONE in map(self.channel, self.lists.conditions)
        return [TELEPHONE, MICROPHONE] if wanted and self.splits.microphones(trial_set.subset) else [TELEPHONE]

    def _tested(self, gender: str, conditions: Sequence[str]) -> set[str]:
        """A trial has the gender of its model, so a test needs no label of its own."""
        genders, tested = self.lists.model_genders(), set[str]()
        for trials in map(self.trials, conditions):
            chosen = np.array([gender in (POOLED, genders[model]) for model in trials.models])[trials.model_index]
            tested.update(trials.tests[test] for test in np.flatnonzero(np.bincount(trials.test_index[chosen])))
        return tested

    def utterances(self, subset: Subset, portion: Portion) -> list[Utterance]:
        """Those that the extractor of a subset has to process, held out or not."""
        utterances, conditions = list(self.lists.parts[portion.part].values()), list(self.lists.conditions)
        if portion.part != "test":
            whole = Subset(subset.gender)
            return self.splits.microphones(whole) if portion.spliced else list(filter(whole.admits, utterances))
        if portion.spliced:
            conditions = [name for name in conditions if self.channel(name) == MICROPHONE]
        elif subset.gender == POOLED:
            return utterances
        tested = self._tested(subset.gender, conditions)
        return [each for each in utterances if each.id in tested]

    # The systems, and their work.

    @cached_property
    def systems(self) -> dict[str, System]:
        return {name: system.fitted_to(self.splits) for name, system in self.config.systems.items()}

    @cached_property
    def chosen(self) -> list[str]:
        """Those of the settings, less the optional ones that the lists cannot support and no one asked for by name."""
        silent = (name for name in self.config.chosen if self.systems[name].is_optional and not self.config.run)
        dropped = {name for name in silent if self.systems[name].missing_data(self.splits)}
        return [name for name in self.config.chosen if name not in dropped]

    @cached_property
    def unsupported(self) -> dict[str, str]:
        """The chosen systems that the lists cannot support, and why."""
        chosen = [] if self.config.model else self.chosen
        lacks = {name: self.systems[name].missing_data(self.splits) for name in chosen}
        return {name: lack for name, lack in lacks.items() if lack}

    @cached_property
    def runnable(self) -> list[System]:
        """The other chosen systems, with the members of any fusion."""
        chosen = [self.systems[name] for name in self.chosen if name not in self.unsupported]
        return list({each.name: each for system in chosen for each in (*system.members, system)}.values())

    @cached_property
    def tasks(self) -> list[Task]:
        """A chain's calibration sets come before its evaluation, and telephones before microphones."""
        return [
            Task(system, trial_set, channel)
            for system in self.runnable
            if not system.is_fusion
            for trial_set in system.trial_sets(self.splits)
            for channel in self.channels(trial_set)
        ]

    # Extractors, which all systems share.

    def extraction(self, task: Task) -> Extraction:
        system, extraction = task.system, None
        subset = system.extractor.subset_for(self.splits, task.subset)
        for kind in system.extractor.lineage():
            shared = system.chain.share_extractors and kind.serves_its_own_speakers(system.values)
            extraction = Extraction(
                kind, Subset(subset.gender) if shared else subset, system.chain.front_end, extraction
            )
        assert extraction
        return extraction

    def extractions(self, gives: str) -> dict[Extraction, list[Portion]]:
        """The extractors of one kind that are needed, and the tables that each must make."""
        needed: dict[Extraction, dict[Portion, None]] = {}
        for task in self.tasks:
            for extraction in (each for each in self.extraction(task).lineage if each.kind.gives == gives):
                portions = needed.setdefault(extraction, {})
                portions |= dict.fromkeys([task.training, *task.enrolment, *task.tests])
        return {key: list(portions) for key, portions in needed.items()}

    def extractor_settings(self, extraction: Extraction) -> dict[str, Any]:
        return self.config.sections | {"front_end": extraction.front_end}

    def folds(self, extraction: Extraction) -> dict[str, int]:
        """The fold of each utterance of train/ whose speaker trains the extractor, if that is cross-fitted."""
        if not (count := extraction.kind.folds(self.config.sections)):
            return {}
        dealt = deal_folds(self.splits.training(extraction.kind.role, extraction.subset), count)
        return {
            key: dealt[person_of(each)] for key, each in self.lists.parts["train"].items() if person_of(each) in dealt
        }

    def extractor_models(self, extraction: Extraction) -> list[StageOutput]:
        return [self.open(each.model) for each in extraction.lineage if each.kind.model_folder]

    def extracted(self, task: Task, portions: Sequence[Portion]) -> list[StageOutput]:
        return [self.open(self.extraction(task).table(portion)) for portion in portions]

    def table(self, task: Task, portions: Sequence[Portion]) -> Table:
        locations: dict[str, str] = {}
        for output in self.extracted(task, portions):
            if output.not_run:
                raise NotRun(output.not_run)
            locations |= output.table(task.system.extractor.table_name).locations
        return Table(locations)

    # The rest of a chain. Systems that agree up to a link share the work up to there, under the first one's name.

    def _links(self, folder: str, task: Task) -> list[str]:
        links = list(task.system.settings)
        links = links[: links.index(LAST_LINKS[folder]) + 1]
        return [link for link in links if link != "splice" or task.on_microphone]

    def _owner(self, folder: str, task: Task) -> str:
        own = {link: task.system.settings[link] for link in self._links(folder, task)}
        return next(name for name, system in self.systems.items() if own.items() <= system.settings.items())

    def name(self, folder: str, task: Task) -> str:
        place = task.subset if folder in BY_SUBSET else task.trial_set
        home = (
            f"enrolment/{self._owner(folder, task)}/cohort"
            if folder == "cohort"
            else f"{folder}/{self._owner(folder, task)}"
        )
        return f"{home}/{place}" + ("-mic" if task.on_microphone else "")

    def record(self, folder: str, task: Task) -> Record:
        """The settings that the work depends on."""
        return self.config.record_system(self._owner(folder, task), self._links(folder, task))

    def output(self, folder: str, task: Task) -> StageOutput:
        return self.open(self.name(folder, task))

    def distinct(self, folder: str) -> Iterator[Task]:
        """One task for each output of a folder."""
        named: dict[str, Task] = {}
        for task in self.tasks:
            named.setdefault(self.name(folder, task), task)
        return iter(named.values())

    def backend_models(self, task: Task) -> list[StageOutput]:
        """Those for microphones take the place of some of the telephone's."""
        retrained = task.on_microphone and task.system.backend.retrains
        return [self.output("backend", each) for each in [task.on_telephone, task][: 1 + retrained]]

    def cohort_models(self, task: Task) -> list[StageOutput]:
        cohorts = task.system.normalisation.cohorts
        tasks = [task.on_telephone, task] if task.on_microphone and Z_COHORT in cohorts else [task.on_telephone]
        return [self.output("cohort", each) for each in tasks] if cohorts else []

    def final_scores(self, task: Task) -> StageOutput:
        """What a chain hands on to calibration. A link that is off passes scores through."""
        if task.system.adaptation.adapt:
            return self.output("adapted", task)
        return self.output("normalised" if task.system.normalisation.cohorts else "raw", task)

    def familiarity(self, system: str) -> StageOutput | None:
        """What the system's calibration audio is like, if that was learnt and is up to date."""
        output = self.find(f"familiarity/{system}")
        return output.checked() if output and self.is_current(output) else None

    def current_scores(self) -> dict[str, StageOutput]:
        """Of each system whose scores are up to date, chosen in the last run or not."""
        found = {name: self.find(f"scores/{name}") for name in self.config.systems}
        return {name: scores for name, scores in found.items() if scores and self.is_current(scores)}


def training_data(
    source: StageOutput, table: Mapping[str, Floats], subset: Subset, utterances: Sequence[Utterance]
) -> TrainingData:
    frames = speech_frames(source, (each.id for each in utterances))
    return TrainingData(subset, [each for each in utterances if each.id in frames], table, frames)
