"""Stage 4: the models and trials of each trial set."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.backends.scorer import Side
from srekit.data.calibration import write_models
from srekit.data.datadir import by_speaker
from srekit.data.folder import PARTS
from srekit.data.protocol import CalibrationProtocol, Frames, Protocol, ProtocolSettings, evaluation_protocol
from srekit.data.splits import TrialSet
from srekit.errors import NotRun
from srekit.extractors.microphones import MicrophonePath
from srekit.io.ark import Table
from srekit.io.text import write_lines
from srekit.io.trial_arrays import load_trials, save_trials
from srekit.io.trials import Trials, write_trials
from srekit.pipeline.layout import ProtocolOutcome, speech_frames
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.runner.outputs import StageOutput
from srekit.system import MICROPHONE


class StoredProtocol:
    def __init__(self, work: Work, trial_set: TrialSet) -> None:
        self.work, self.trial_set, self.output = work, trial_set, work.open(f"protocol/{trial_set}")
        self.outcome = self.output.read_outcome(ProtocolOutcome)

    @cached_property
    def protocol(self) -> Protocol:
        return Protocol(**json.loads((self.output.path / "protocol.json").read_bytes()))

    def conditions(self, channel: str) -> list[str]:
        return [name for name in self.outcome.conditions if self.work.channel(name) == channel]

    def trials_file(self, condition: str) -> Path:
        return self.output.path / f".arrays/{condition}.npz"

    def trials(self, condition: str) -> Trials:
        return load_trials(self.trials_file(condition))

    def trusted_trials(self, condition: str, beside: Sequence["StoredProtocol"] = ()) -> Trials:
        """Of a calibration set. NotRun if they are too few to fit weights to, unless they join enough `beside` them."""
        enough = (condition in each.outcome.conditions and condition not in each.protocol.too_few for each in beside)
        if (reason := self.protocol.too_few.get(condition)) and not any(enough):
            raise NotRun(reason)
        if condition not in self.outcome.conditions:
            raise NotRun(f"{self.trial_set} has no recordings like this condition's")
        return self.trials(condition)

    def seconds(self, trials: Trials) -> tuple[Floats, Floats]:
        """Of speech in each trial's enrolment, and in its test. An embedding counts as one second."""
        second = 1 if self.work.lists.embedded else self.work.config.features.seconds(1)
        enrolled = np.array([self.protocol.model_frames[name] for name in trials.models]) * second
        tested = np.array([self.protocol.test_frames[name] for name in trials.tests]) * second
        return enrolled[trials.model_index], tested[trials.test_index]

    def models(self, enrolment: StageOutput, names: list[str]) -> Side:
        return Side(enrolment.table("models"), names, [self.protocol.model_genders[name] for name in names])

    def tests(self, table: Table, names: list[str]) -> Side:
        return Side(table, names, [self.protocol.test_genders[name] for name in names])


def _frames(work: Work, features: list[StageOutput]) -> Frames:
    """The lengths of outside embeddings are not known, so all count as equal."""
    if not features:
        return {part: dict.fromkeys(data, 1) for part, data in work.lists.parts.items()}
    return {part: speech_frames(output, work.lists.parts[part]) for part, output in zip(PARTS, features, strict=True)}


def _store(work: Work, trial_set: TrialSet, protocol: Protocol, trials: dict[str, Trials], build: Build) -> None:
    present, channels = [name for name, each in trials.items() if len(each)], work.channels(trial_set)
    conditions = [name for name in present if work.channel(name) in channels]
    build.outcome = ProtocolOutcome(conditions=conditions, unsupported=sorted(set(present) - set(conditions)))
    write_lines(build.folder / "protocol.json", [json.dumps(asdict(protocol))])
    for name in conditions:
        save_trials(build.folder / f".arrays/{name}.npz", trials[name])


def _make_evaluation(work: Work, trial_set: TrialSet, features: list[StageOutput], build: Build) -> None:
    whole = {name: work.trials(name) for name in work.lists.conditions}
    _store(work, trial_set, *evaluation_protocol(work.splits, trial_set, whole, _frames(work, features)), build)


def _make_calibration(work: Work, trial_set: TrialSet, features: list[StageOutput], build: Build) -> None:
    evaluation = StoredProtocol(work, TrialSet(trial_set.gender))
    settings = ProtocolSettings.pick(work.config.sections).calibration_trials
    maker = CalibrationProtocol(work.splits, trial_set, _frames(work, features), work.config.seed, settings)
    for name in evaluation.outcome.conditions:
        maker.add(name, evaluation.protocol, evaluation.trials(name), work.channel(name) == MICROPHONE)
    protocol, trials = maker.finish()
    _store(work, trial_set, protocol, trials, build)

    write_models(build.folder / "models", protocol.models)  # for people to read, like the text of the trials
    for name, each in trials.items():
        write_trials(build.folder / "trials" / name, each)
    origin = "derived from train/" if work.splits.is_derived(str(trial_set.calibration)) else "named by the lists"
    counts = ", ".join(f"{len(each):,} for {name}" for name, each in trials.items())
    build.say(f"holds out {len(by_speaker(maker.held_out))} speakers, {origin}; trials: {counts or 'none'}")


def lay_out_trials(stage: Stage) -> None:
    work = stage.work
    features = [] if work.lists.embedded else [work.open(f"features/{part}") for part in PARTS]
    trial_sets = dict.fromkeys(task.trial_set for task in work.tasks)
    for trial_set in sorted(trial_sets, key=lambda each: each.calibration or ""):
        inputs = [work.open("lists"), *features]
        build = partial(_make_evaluation, work, trial_set, features)
        if trial_set.calibration:
            inputs.append(work.open(f"protocol/{TrialSet(trial_set.gender)}"))
            build = partial(_make_calibration, work, trial_set, features)
        settings = work.config.record(MicrophonePath) | work.config.record(ProtocolSettings)
        stage.make(f"protocol/{trial_set}", build, inputs, settings)
