"""The same commands for `--model`, with the folders of its chains in place of the trained parts."""

from pathlib import Path

from srekit.data.folder import POOLED
from srekit.data.splits import MICROPHONE, TELEPHONE, TrialSet
from srekit.model import Model
from srekit.plan.chains import ChainPlan
from srekit.plan.systems import Plan

UNPACKED = "model"  # in the work folder


class UnpackedChain(ChainPlan):
    def _folder(self, name: str) -> Path:
        return self.plan.work / UNPACKED / name / self.subset.gender / self.channel

    def ubm(self) -> Path:
        """Members with one extractor all get the first one's copy of it, and so share their tables."""
        members = Model.of_folder(self.plan.work / UNPACKED).members
        kinds = {name: (member.input, member.front_end, member.policy.by_gender) for name, member in members.items()}
        return self.telephone._folder(next(name for name in kinds if kinds[name] == kinds[self.name]))

    extractor = network = ubm

    def backend(self) -> Path:
        return self._folder(self.name)

    splice = backend

    def cohorts(self) -> list[Path]:
        return []


class EvaluationPlan(Plan):
    Chain = UnpackedChain

    def channels(self, trial_set: TrialSet) -> list[str]:
        return [TELEPHONE, MICROPHONE] if self.microphone_conditions else [TELEPHONE]

    def evaluate(self, model: Model) -> list[Path]:
        lists = self.splits.lists
        self.training_audio = folder = self.work / UNPACKED
        channels = {name: model.conditions[model.namesakes(name)[0]].channel for name in lists.conditions}
        self.microphone_conditions = [name for name in channels if channels[name] == MICROPHONE]
        genders = sorted({gender for name in model.conditions for gender in model.genders(name)})
        if genders and None in lists.model_genders().values():
            speech = self.features("enroll") if self.has_audio else None
            self.genders = (
                self.add("01_genders", "genders", self.lists / "enroll", folder, speech=speech) / "spk2gender"
            )
        return self.final_scores(
            model.name, folder, self.chains(model.members, list(map(TrialSet, genders or [POOLED]))), True
        )
