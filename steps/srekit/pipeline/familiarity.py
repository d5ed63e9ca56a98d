"""Stage 10: what each calibrated system's calibration audio is like, and which evaluation recordings are unlike it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from itertools import chain as joined

import numpy as np

from srekit.errors import NotRun
from srekit.extractors.base import SECONDS, Extractor, Traits
from srekit.frontend.traits import AUDIO_TRAITS
from srekit.io.models import Store, save_model
from srekit.io.text import write_lines
from srekit.pipeline.layout import (
    TRAITS_TABLE,
    UNFAMILIAR,
    Extraction,
    FamiliarityOutcome,
    Portion,
    ScoresOutcome,
    Task,
    model_files,
    reference_folder,
    speech_frames,
)
from srekit.pipeline.protocols import StoredProtocol
from srekit.pipeline.stage import Stage
from srekit.pipeline.work import Work
from srekit.runner.build import Build
from srekit.scoring.familiarity import (
    ENROLMENT_SECONDS,
    REFERENCE,
    TEST_SECONDS,
    Familiarity,
    Reference,
    durations_name,
)
from srekit.system import System

Findings = dict[tuple[str, str], list[str]]  # `model`, `enroll` or `test`, and a name → its doubts


class _Measurer:
    """Traits, from the tables of earlier stages. Systems share them, and each is measured once."""

    def __init__(self, work: Work) -> None:
        self.work, self.stored = work, cache(partial(StoredProtocol, work))
        self._audio_table = cache(self._open_audio_table)
        self._measured: dict[tuple[Extraction, Portion], dict[str, Traits]] = defaultdict(dict)

    def _open_audio_table(self, part: str) -> dict[str, Traits]:
        if self.work.lists.embedded:
            return {}
        features = self.work.open(f"features/{part}")
        if TRAITS_TABLE not in features.tables:
            raise NotRun("its features were made without the traits of the audio; run again with --stage 1")
        return {
            key: dict(zip(AUDIO_TRAITS, row.tolist(), strict=True)) for key, row in features.table(TRAITS_TABLE).items()
        }

    def _load_extractor(self, task: Task) -> Extractor:
        models = [*self.work.extractor_models(self.work.extraction(task)), *self.work.backend_models(task)]
        return task.system.extractor(task.system.values, Store.of_files(*model_files(models)))

    def audio(self, part: str, key: str) -> Traits:
        return self._audio_table(part).get(key, {})

    def extracted(self, task: Task, portions: list[Portion], keys: set[str]) -> dict[str, Traits]:
        kind, extraction = task.system.extractor, self.work.extraction(task)
        extractor = self._load_extractor(task)
        found: dict[str, Traits] = {}
        for portion, output in zip(portions, self.work.extracted(task, portions), strict=True):
            frames, measured = speech_frames(output), self._measured[extraction, portion]
            table, own = output.table(kind.table_name), sorted(keys & frames.keys())
            for key in (key for key in own if key not in measured):
                seconds = frames[key] * self.work.config.features.mfcc.shift_ms / 1000 if kind.hears_audio else 1
                measured[key] = {SECONDS: seconds, **extractor.traits(table[key])}
            found |= {key: measured[key] for key in own}
        return found


class _Sides:
    """The recordings on each side of a task's trials."""

    def __init__(self, measurer: _Measurer, task: Task) -> None:
        self.task, stored, parts = task, measurer.stored(task.trial_set), measurer.work.lists.parts
        self.trials = {name: stored.trials(name) for name in stored.conditions(task.channel)}
        self.models = {name: stored.protocol.models[name] for each in self.trials.values() for name in each.models}
        tests = {name for each in self.trials.values() for name in each.tests}
        self.extracted = {
            "enroll": measurer.extracted(task, task.enrolment, set(joined(*self.models.values()))),
            "test": measurer.extracted(task, task.tests, tests),
        }
        self.audio: dict[str, dict[str, Traits]] = {"enroll": {}, "test": {}}
        self.speakers = set()
        for side, keys in self.extracted.items():
            part = "train" if task.trial_set.calibration else side
            for key in keys:
                origin = stored.protocol.origin(key)
                self.audio[side][key] = measurer.audio(part, origin)
                self.speakers.add(parts[part][origin].speaker)

    def of_channel(self, traits: Mapping[str, dict[str, Traits]]) -> list[Traits]:
        """Enrolment is always on the telephone."""
        return list((traits["test"] | ({} if self.task.on_microphone else traits["enroll"])).values())

    def enrolment_seconds(self, model: str) -> Traits:
        return {ENROLMENT_SECONDS: sum(self.extracted["enroll"][key][SECONDS] for key in self.models[model])}

    def test_seconds(self, test: str) -> Traits:
        return {TEST_SECONDS: self.extracted["test"][test][SECONDS]}


def _count_speakers(sides: list[_Sides]) -> int:
    return len({speaker for each in sides for speaker in each.speakers})


def _fit_reference(calibration: list[_Sides], task: Task) -> Reference:
    """The audio of all genders counts, so the members of a fusion agree on it. An extractor knows only its own."""
    heard = [each for each in calibration if each.task.channel == task.channel]
    own = [each for each in heard if each.task.subset.gender == task.subset.gender]
    traits = [*joined(*(each.of_channel(each.audio) for each in heard))]
    traits += joined(*(each.of_channel(each.extracted) for each in own))
    return Reference.fit(traits, _count_speakers(heard))


def _fit_durations(calibration: list[_Sides], condition: str, groups: list[str]) -> Reference:
    """Those behind outside embeddings are not known."""
    traits = []
    for sides in (each for each in calibration if each.task.system.extractor.hears_audio):
        for trials in (sides.trials[name] for name in {condition, *groups} & sides.trials.keys()):
            traits += [*map(sides.enrolment_seconds, trials.models), *map(sides.test_seconds, trials.tests)]
    return Reference.fit(traits, _count_speakers(calibration))


def _doubts(sides: _Sides, condition: str, store: Store, telephone: Store) -> Iterator[tuple[str, str, list[str]]]:
    trials, durations = sides.trials[condition], store.load(durations_name(condition), Reference)
    enrolled, tested = telephone.load(REFERENCE, Reference), store.load(REFERENCE, Reference)
    for model in trials.models:
        yield "model", model, durations.doubts(sides.enrolment_seconds(model))
        for key in sides.models[model]:
            yield "enroll", key, enrolled.doubts({**sides.audio["enroll"][key], **sides.extracted["enroll"][key]})
    for key in trials.tests:
        traits = {**sides.audio["test"][key], **sides.extracted["test"][key]}
        yield "test", key, tested.doubts(traits) + durations.doubts(sides.test_seconds(key))


def _count_trials(sides: _Sides, condition: str, findings: Findings) -> int:
    trials = sides.trials[condition]
    models = [
        ("model", model) in findings or any(("enroll", key) in findings for key in sides.models[model])
        for model in trials.models
    ]
    tests = [("test", key) in findings for key in trials.tests]
    return int((np.array(models)[trials.model_index] | np.array(tests)[trials.test_index]).sum())


def _tasks(work: Work, chain: System) -> list[Task]:
    return [task for task in work.tasks if task.system.name == chain.name]


def _check(measurer: _Measurer, system: System, build: Build) -> None:
    work, scores = measurer.work, measurer.work.open(f"scores/{system.name}").read_outcome(ScoresOutcome)
    calibrated = [name for name in scores.no_speech if not scores.lacking(name)]
    findings: dict[str, Findings] = {name: {} for name in calibrated}

    def store(task: Task) -> Store:
        return Store.of_files(*(build.folder / reference_folder(task)).glob("*.npz"))

    evaluation: list[_Sides] = []
    for chain in system.chains if calibrated else ():
        tasks = [task for task in _tasks(work, chain) if not work.final_scores(task).not_run]
        calibration = [_Sides(measurer, task) for task in tasks if task.trial_set.calibration]
        evaluation = [_Sides(measurer, task) for task in tasks if not task.trial_set.calibration]
        for sides in evaluation:
            folder = build.folder / reference_folder(sides.task)
            save_model(folder / f"{REFERENCE}.npz", _fit_reference(calibration, sides.task))
            for condition in (name for name in calibrated if name in sides.trials):
                groups = list(scores.calibrations(condition))
                durations = _fit_durations(calibration, condition, groups)
                for name in {condition, *groups}:
                    save_model(folder / f"{durations_name(name)}.npz", durations)
                for side, name, doubts in _doubts(sides, condition, store(sides.task), store(sides.task.on_telephone)):
                    if doubts:
                        findings[condition].setdefault((side, name), []).extend(doubts)

    build.outcome = outcome = FamiliarityOutcome()
    for condition, found in findings.items():
        lines = ("\t".join([*key, "; ".join(dict.fromkeys(doubts))]) for key, doubts in sorted(found.items()))
        write_lines(build.folder / UNFAMILIAR / condition, lines)
        counts = [_count_trials(sides, condition, found) for sides in evaluation if condition in sides.trials]
        outcome.trials[condition] = sum(counts)


def check_familiarity(stage: Stage) -> None:
    work, measurer = stage.work, _Measurer(stage.work)
    if not Familiarity.pick(work.config.sections).familiarity.check:
        return
    for system in (each for each in work.runnable if each.calibration_sets):
        scores, settings = work.open(f"scores/{system.name}"), work.config.record(Familiarity)
        stage.make(f"familiarity/{system.name}", partial(_check, measurer, system), [scores], settings)
