"""Stage 10: each system's final scores, calibrated and fused if it names calibration sets, and its decisions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from srekit.arrays import Bools, Floats, Ints
from srekit.backends.scorer import Side
from srekit.config import Record
from srekit.data.folder import POOLED
from srekit.data.protocol import ANY_SOURCE, by_sources
from srekit.data.splits import TrialSet
from srekit.errors import NotRun
from srekit.io.models import Store
from srekit.io.trials import NONTARGET, TARGET, read_scores, write_scores, write_trials
from srekit.maths.metrics import SRE06, equal_error_rate, roc
from srekit.pipeline.layout import Portion, ScoresOutcome, Task, model_files
from srekit.pipeline.protocols import StoredProtocol
from srekit.pipeline.scores import read_condition
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.scoring.calibration import (
    NO_CALIBRATION_SET,
    Calibration,
    CalibrationSettings,
    fit_bounds,
    fit_weights,
    with_durations,
)
from srekit.system import System, first


class _Calibrator:
    def __init__(self, work: Work, system: System) -> None:
        self.work, self.system, self.outcome = work, system, ScoresOutcome()
        self.settings = CalibrationSettings.pick(system.values)
        self.protocols = {each: StoredProtocol(work, each) for each in system.chains[0].trial_sets(work.splits)}

    def inputs(self) -> list[StageOutput]:
        return [
            self.work.final_scores(Task(chain, trial_set, channel))
            for chain in self.system.chains
            for trial_set in self.protocols
            for channel in self.work.channels(trial_set)
        ]

    def is_redundant(self) -> bool:
        """Whether it would, uncalibrated, only repeat an earlier system."""
        own = {link: settings for link, settings in self.system.settings.items() if link != "calibration"}
        twin = next(each for each in self.work.systems.values() if own.items() <= each.settings.items())
        return len(twin.calibration_sets) < len(self.system.calibration_sets) > 1

    def _scores(self, trial_set: TrialSet, condition: str) -> Floats:
        """(trials, chains)"""
        tasks = (Task(chain, trial_set, self.work.channel(condition)) for chain in self.system.chains)
        return np.column_stack([read_condition(self.work.final_scores(task), condition) for task in tasks])

    def _calibration_trials(self, trial_sets: Sequence[TrialSet], condition: str, group: str) -> tuple[Floats, Ints]:
        """The columns of one regression, and the labels."""
        if lack := first(map(self.work.splits.missing_speakers, trial_sets)):
            raise NotRun(lack)
        together, blocks, labels = [self.protocols[each] for each in trial_sets], [], []
        for stored in together:
            trials, columns = stored.trusted_trials(condition, together), self._scores(stored.trial_set, condition)
            if self.settings.calibrate_durations and not self.work.lists.embedded:
                columns = with_durations(columns, *stored.seconds(trials))
            rows = slice(*stored.protocol.groups.get(condition, {}).get(group, (0, len(trials))))
            blocks.append(columns[rows])
            labels.append(trials.labels[rows])
        return np.concatenate(blocks), np.concatenate(labels)

    def _fit(self, condition: str, name: str, genders: Sequence[str], group: str) -> None:
        """One set of weights for these genders together."""
        if not self.system.calibration_sets:
            raise NotRun(NO_CALIBRATION_SET)
        gender = genders[0] if len(genders) == 1 else POOLED
        sets = [
            self._calibration_trials([TrialSet(each, calibration) for each in genders], condition, group)
            for calibration in self.system.calibration_sets
        ]
        weights = np.mean([fit_weights(columns, labels, len(self.system.chains)) for columns, labels in sets], axis=0)
        self.outcome.weights.setdefault(name, {})[gender] = weights.tolist()
        columns, labels = map(np.concatenate, zip(*sets, strict=True))
        self.outcome.bounds.setdefault(name, {})[gender] = fit_bounds(weights, columns, labels)

    def _groups(self, trial_set: TrialSet, condition: str) -> dict[str, Bools | slice]:
        """The trials of the evaluation that share their weights."""
        stored, own = self.protocols[trial_set], (each for each in self.protocols if each.gender == trial_set.gender)
        if not any(condition in self.protocols[each].protocol.groups for each in own):
            return {ANY_SOURCE: slice(None)}
        groups = by_sources(self.work.lists, stored.protocol, stored.trials(condition))
        return {name: chosen for name, (_, chosen) in groups.items()}

    def _calibrate(self, condition: str, groups: Mapping[TrialSet, Collection[str]]) -> dict[str, Calibration]:
        """By group. Weights from trials that are too easy still join members and genders, but give no ratios."""
        distinct = sorted({group for own in groups.values() for group in own})
        names = {group: f"{condition}:{group}" if len(distinct) > 1 else condition for group in distinct}
        try:
            for group in distinct:
                genders = [trial_set.gender for trial_set, own in groups.items() if group in own]
                for together in [[each] for each in genders] if self.settings.calibrate_by_gender else [genders]:
                    self._fit(condition, names[group], together, group)
            lack = first(stored.protocol.too_easy.get(condition) for stored in self.protocols.values())
        except NotRun as reason:
            for name in names.values():
                self.outcome.weights.pop(name, None)
            if len(self.system.chains) > 1 or self.is_redundant():
                raise
            lack, names = str(reason), dict.fromkeys(distinct, condition)
        if lack:
            self.outcome.uncalibrated[condition] = lack
        if len(set(names.values())) > 1:
            self.outcome.groups[condition] = list(names.values())
        return {group: self.outcome.calibrations(condition)[name] for group, name in names.items()}

    def _final_scores(self, condition: str) -> Floats:
        evaluation = {each: stored for each, stored in self.protocols.items() if not each.calibration}
        if any(condition in stored.outcome.unsupported for stored in evaluation.values()):
            raise NotRun("needs microphone recordings of each gender, paired with telephone ones in train/stereo")
        scored = [each for each, stored in evaluation.items() if condition in stored.outcome.conditions]
        if not scored:
            raise NotRun("no trial has speech on both sides")
        scores = {each: self._scores(each, condition) for each in scored}
        groups = {each: self._groups(each, condition) for each in scored}
        calibrations = self._calibrate(condition, groups)
        final = np.zeros(len(self.work.trials(condition)))  # a trial without speech keeps its 0
        for each in scored:
            trials = evaluation[each].trials(condition)
            enrolled, tested = evaluation[each].seconds(trials)
            for group, rows in groups[each].items():
                final[trials.lines[rows]] = calibrations[group](
                    each.gender, scores[each][rows], enrolled[rows], tested[rows]
                )
        self.outcome.no_speech[condition] = len(final) - sum(map(len, scores.values()))
        return final

    def _gender_eer(self) -> float | None:
        """Of a mixture's classifier, on the enrolment and test utterances that have a gender label."""
        task, odds, male = Task(self.system, next(each for each in self.protocols if not each.calibration)), [], []
        scorer = self.system.load_scorer(Store.of_files(*model_files(self.work.backend_models(task))))
        for part in ("enroll", "test"):
            table = self.work.table(task, [Portion(part)])
            genders = {key: each.gender for key, each in self.work.lists.parts[part].items() if key in table}
            side = Side(table, [key for key in genders if genders[key]], list(filter(None, genders.values())))
            odds += [np.asarray(scorer.prepare_tests(batch).log_odds) for batch in side.batches(scorer.backend.batch)]
            male += [gender == "m" for gender in side.genders]
        if len(set(male)) < 2:
            return None
        values, is_male = np.concatenate(odds), np.array(male)
        return equal_error_rate(*roc(values[is_male], values[~is_male]))

    def __call__(self, build: Build) -> None:
        build.outcome = self.outcome
        for condition in self.work.lists.conditions:
            try:
                write_scores(build.folder / condition, self.work.trials(condition), self._final_scores(condition))
            except NotRun as reason:
                self.outcome.not_run[condition] = str(reason)
        if not self.outcome.no_speech and len(reasons := set(self.outcome.not_run.values())) == 1:
            raise NotRun(reasons.pop())
        if self.outcome.no_speech and not self.system.is_fusion and self.system.policy.classifies:
            self.outcome.gender_eer = self._gender_eer()
        build.note(*dict.fromkeys(note for each in (self.system, *self.system.members) for note in each.notes))


def calibrate_scores(stage: Stage) -> None:
    work = stage.work
    for system in work.runnable:
        calibrator, settings = _Calibrator(work, system), Record()
        for each in (system, *system.members):
            settings |= work.config.record_system(each.name, each.settings)
        data = [calibrator.is_redundant(), system.notes]
        stage.make(f"scores/{system.name}", calibrator, [work.open("lists")], settings, data, calibrator.inputs())


def _decide(work: Work, scores: StageOutput, build: Build) -> None:
    outcome = scores.read_outcome(ScoresOutcome)
    for condition in (name for name in outcome.no_speech if not outcome.lacking(name)):
        trials = work.trials(condition)
        accepted = read_scores(scores.path / condition, trials) >= SRE06.threshold
        write_trials(build.folder / condition, replace(trials, labels=np.where(accepted, TARGET, NONTARGET)))


def make_decisions(stage: Stage) -> None:
    work = stage.work
    names = work.config.chosen if work.config.model else [each.name for each in work.runnable if each.calibration_sets]
    for name in names:
        scores = work.open(f"scores/{name}")
        stage.make(f"decisions/{name}", partial(_decide, work, scores), [work.open("lists"), scores])
