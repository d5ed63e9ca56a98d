"""The commands that calibrate and fuse a system's chains, and write its results."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from srekit.data.datadir import with_several_voices
from srekit.data.splits import TrialSet
from srekit.parts.calibration import CalibrationSettings
from srekit.parts.norm import NormSettings
from srekit.plan.chains import ChainPlan
from srekit.plan.commands import Command, Commands, Key, settings
from srekit.selection import Row, trial_genders
from srekit.system import System

MODEL_KEYS: list[Key] = ["input", "features", "front_end", "statistics", "network", "splice", "adapt", NormSettings]


def _entries(chains: Iterable[ChainPlan], keys: Callable[[ChainPlan], list[Key]]) -> list[str]:
    """Return an entry under `systems` for each member."""
    entries = (
        [f"systems.{chain.name}={{}}", *settings(chain.system, *keys(chain), entry=f"systems.{chain.name}")]
        for chain in chains
    )
    return list(dict.fromkeys(text for entry in entries for text in entry))


def _parts(chains: Iterable[ChainPlan]) -> list[tuple[Any, ...]]:
    """Return the values of `--chain`."""
    return list(dict.fromkeys((chain.name, chain.subset.gender, chain.channel, *chain.parts()) for chain in chains))


class Plan(Commands):
    Chain = ChainPlan

    def chains(self, members: dict[str, System], trial_sets: list[TrialSet]) -> list[ChainPlan]:
        return [
            self.Chain(self, name, system, trial_set, channel)
            for name, system in members.items()
            for trial_set in trial_sets
            for channel in self.channels(trial_set)
        ]

    def _scores(self, chains: list[ChainPlan]) -> list[tuple[Any, ...]]:
        return [(chain.name, chain.channel, self.protocol(chain.trial_set), chain.scores()) for chain in chains]

    def calibration(self, row: Row, evaluation: list[TrialSet], rows: Iterable[Row]) -> Path:
        """A system that would, uncalibrated, only repeat an earlier one with fewer calibration sets is then not run."""
        sets = [TrialSet(own.gender, name) for name in row.settings.calibration for own in evaluation]
        missing = list(filter(self.splits.missing_speakers, sets))
        uncalibrated = row.settings.but(calibration=())
        first = next(other.settings for other in rows if other.settings.but(calibration=()) == uncalibrated)
        chains = self.chains(row.members, [own for own in sets if own not in missing])
        plain = self.add(
            "10_calibrate",
            f"calibration/{row.name}",
            protocol=list(map(self.protocol, evaluation + missing)),
            scores=self._scores(chains),
            or_not_run=len(first.calibration) < len(row.settings.calibration) > 1,
            set=settings(row.settings, CalibrationSettings, "familiarity")
            + _entries(self.chains(row.members, evaluation), lambda chain: ["type"]),
        )
        # The i-vectors of a T that is not the model's own would tell it nothing of the conditions.
        own_t = any(chain.system.input == "ivectors" and chain.extractor_subset.without for chain in chains)
        if own_t or missing or not (copies := self.copies(row.settings)):
            return plain
        first_set = (chain for chain in chains if chain.trial_set.calibration == row.settings.calibration[0])
        scores = list(dict.fromkeys(chain.scores_among(copies) for chain in first_set))
        familiarity = settings(row.settings, "familiarity")
        return self.add(
            "10_conditions", f"conditions/{row.name}", plain, self.data(copies), scores=scores, set=familiarity
        )

    def final_scores(self, name: str, model: Path, chains: list[ChainPlan], is_calibrated: bool) -> list[Path]:
        """Return a system's final scores, and whatever else is made from them."""
        trials = self.lists / "trials"
        scores = self._scores(chains)
        classifies = chains[0].name == name and chains[0].system.policy.classifies
        log_odds = list(map(chains[0].gender_odds, ["enroll", "test"] * classifies))
        lists = self.lists if self.has_audio and with_several_voices(self.splits.lists.parts["test"]) else None
        outputs = [self.add("10_apply", f"scores/{name}", trials, model, scores=scores, log_odds=log_odds, lists=lists)]
        if is_calibrated:
            outputs.append(self.add("10_decide", f"decisions/{name}", trials, outputs[0]))
        if is_calibrated and (self.config.familiarity.check or self.config.model):
            outputs.append(self.add("10_domain", f"familiarity/{name}", model, scores=scores))
        return outputs

    def results(self, row: Row, rows: Iterable[Row]) -> list[Path]:
        evaluation = list(map(TrialSet, trial_genders(row.settings, self.splits)))
        chains = self.chains(row.members, evaluation)
        model = self.add(
            "10_model",
            f"models/{row.name}",
            protocol=list(map(self.protocol, evaluation)),
            calibration=self.calibration(row, evaluation, rows) if row.settings.calibration else None,
            chain=_parts(chains),
            data=self.splits.lists.description,
            note=row.notes,
            set=_entries(chains, lambda chain: MODEL_KEYS + chain.keys)
            + settings(self.config, "results", omit=["results.metrics", "results.dcf"]),
        )
        return self.final_scores(row.name, model, chains, bool(row.settings.calibration))

    def figure(self, shown: Iterable[Row]) -> Command | None:
        """The panels are the least and the most normalised of the systems that have one WCCN and one back end."""
        rows = [row for row in shown if row.settings.type == "gi" and "wccn" in row.settings.transforms]
        rows.sort(key=lambda row: len(row.settings.normalise))
        chains = [ChainPlan(self, row.name, row.settings, TrialSet()) for row in rows[:1] + rows[1:][-1:]]
        panels = [
            (f"after {chain.name.removesuffix('-gi').upper()}", chain.table("train"), chain.backend())
            for chain in chains
        ]
        return self.command("11_figure", self.work, self.lists, panel=panels) if panels else None
