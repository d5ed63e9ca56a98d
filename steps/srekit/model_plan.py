"""The commands that evaluate a system which was trained elsewhere."""

from pathlib import Path

from srekit.config import Config
from srekit.data.folder import POOLED
from srekit.data.splits import MICROPHONE, TELEPHONE, Splits, Subset, TrialSet
from srekit.model import Model
from srekit.plan import Plan
from srekit.system import System


class ModelPlan(Plan):
    """The same commands for `--model`, with the folders of its chains in place of the trained parts."""

    def __init__(self, work: Path, corpus: Path, config: Config, splits: Splits, model: Model, folder: Path) -> None:
        super().__init__(work, corpus, config, splits)
        self.trained = model
        self.folder = folder
        self.genders = sorted({gender for name in model.conditions for gender in model.genders(name)})

    def _chain(self, system: System, subset: Subset, channel: str = TELEPHONE) -> Path:
        """Members with one extractor all get the first one's copy of it, and so share their tables."""
        members = self.trained.members.items()
        same = [
            name
            for name, other in members
            if (other.front_end, other.policy.by_gender) == (system.front_end, system.policy.by_gender)
        ]
        name = next(
            name
            for name in same
            if self.trained.members[name].input == system.input
            and (channel == TELEPHONE or self.trained.members[name].splice)
        )
        return self.folder.joinpath(*self.trained.chain_key(name, subset.gender, channel))

    ubm = extractor = network = _chain

    def splice(self, system: System, subset: Subset) -> Path:
        return self._chain(system, subset, MICROPHONE)

    def backend(self, name: str, system: System, subset: Subset, channel: str) -> Path:
        return self.folder.joinpath(*self.trained.chain_key(name, subset.gender, channel))

    def cohorts(self, name: str, system: System, subset: Subset, channel: str) -> list[Path]:
        return []

    def checked_features(self, model: Path | None = None) -> list[Path]:
        return super().checked_features(self.folder)

    def protocol(self, trial_set: TrialSet, genders: Path | None = None) -> Path:
        if self.genders and None in self.splits.lists.model_genders().values():
            speech = None if self.splits.lists.embedded else self.features("enroll")
            genders = (
                self.add("01_genders", "genders", self.lists / "enroll", self.folder, speech=speech) / "spk2gender"
            )
        return super().protocol(trial_set, genders)

    @property
    def microphone_conditions(self) -> list[str]:
        channels = {
            name: self.trained.conditions[self.trained.namesakes(name)[0]].channel
            for name in self.splits.lists.conditions
        }
        return [name for name, channel in channels.items() if channel == MICROPHONE]

    def channels(self, trial_set: TrialSet) -> list[str]:
        return [TELEPHONE, MICROPHONE] if self.microphone_conditions else [TELEPHONE]

    def model_results(self) -> list[Path]:
        evaluation = [TrialSet(gender) for gender in self.genders or [POOLED]]
        return self._results(self.trained.name, self.trained.members, self.folder, evaluation, True, True)
