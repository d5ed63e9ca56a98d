#!/usr/bin/env python3
"""Lay out each gender's models and trials: those of the evaluation, and those of each calibration set.

Where the lists give no calibration trials for a condition, held-out training speakers imitate it. The file
`excerpts` names the utterances that are cut short for that.
"""

import use_venv

import random
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from statistics import median_low

from srekit.crim.microphone import has_microphone_path, microphone_conditions
from srekit.crim.protocol import MICROPHONE, TELEPHONE, Protocol
from srekit.crim.trust import shortfall
from srekit.data.calibration import write_models
from srekit.data.datadir import Utterance, by_speaker
from srekit.data.held_out import EVALUATION, Panel, calibration_utterances, is_derived
from srekit.data.imitation import Imitator, Shape, find_crossing
from srekit.io.text import write_pairs
from srekit.io.trials import Trials, make_trials, read_trials, write_trials
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.systems import runnable_systems
from srekit.trial_subsets import subset


def with_speech(models: Mapping[str, list[str]], frames: Mapping[str, int]) -> dict[str, list[str]]:
    return {model: kept for model, keys in models.items() if (kept := [key for key in keys if key in frames])}


def store(step: Step, panel: Panel, models: Mapping[str, list[str]], trials: dict[str, Trials], build: Build) -> None:
    on_microphone = microphone_conditions(step.config, step.lists)
    if not has_microphone_path(step.config, step.lists, panel.population, panel.trial_set):
        build.facts["unsupported"] = [name for name in on_microphone if len(trials.pop(name, ()))]
    trials = {name: each for name, each in trials.items() if len(each)}
    build.facts["channels"] = {name: MICROPHONE if name in on_microphone else TELEPHONE for name in trials}
    write_models(build.folder / "models", {model: models[model] for each in trials.values() for model in each.models})
    for name, each in trials.items():
        write_trials(build.folder / "trials" / name, each)


def make_evaluation(step: Step, panel: Panel, enroll: Product, test: Product, build: Build) -> None:
    groups = by_speaker(each for each in step.lists.parts["enroll"].values() if each.gender == panel.gender)
    enrolled = {model: [each.id for each in group] for model, group in groups.items()}
    models = with_speech(enrolled, enroll.speech_frames(step.lists.parts["enroll"]))
    tests = test.speech_frames(step.lists.parts["test"])
    trials = {name: subset(read_trials(path), models, tests) for name, path in step.lists.conditions.items()}
    store(step, panel, models, trials, build)


def imitate(imitator: Imitator, shape: Shape, utterances: list[Utterance]) -> tuple[Trials, str | None]:
    """If too few trials can cross sources as the condition's do, give others, and say what is lacking."""
    trials = make_trials(imitator.trials(shape, utterances, utterances, cut_tests=True))
    speakers = {each.id: each.speaker for each in utterances}
    if not (shape.crossing and shortfall(trials, {name: speakers[imitator.origin(name)] for name in trials.tests})):
        return trials, None
    enrolled, tested = ("/".join(sorted(side)) for side in shape.crossing)
    within, _ = imitate(imitator, replace(shape, crossing=None), utterances)
    return within, f"too few target trials from {enrolled} to {tested}"


def make_calibration(step: Step, panel: Panel, inputs: list[Product], build: Build) -> None:
    train, enroll, test, evaluation = inputs
    lists, imitated, frames = step.lists, Protocol(evaluation), train.speech_frames()
    held_out = calibration_utterances(lists, panel.trial_set, panel.gender)
    telephone = [each for each in held_out if each.id not in lists.stereo]
    microphone = [each for each in held_out if each.id in lists.stereo]
    twins = {lists.stereo[each.id] for each in microphone}
    given = lists.calibration.get(panel.trial_set)
    own = {key: count for key, count in frames.items() if lists.parts["train"][key].gender == panel.gender}
    imitator = Imitator(frames, random.Random(step.config["seed"]), with_speech(given.models, own) if given else {})
    models, enrolment_frames, test_frames = imitated.models(), enroll.speech_frames(), test.speech_frames()

    trials, build.facts["unlike"] = {}, {}
    for condition in imitated.conditions():
        on_microphone = condition in imitated.conditions(MICROPHONE)
        if given and condition in given.conditions:
            tests = own.keys() & lists.stereo.keys() if on_microphone else own
            trials[condition] = subset(read_trials(given.conditions[condition]), imitator.models, tests)
            continue
        original = imitated.trials(condition)
        shape = Shape(
            median_low(len(models[model]) for model in original.models),
            [enrolment_frames[key] for model in original.models for key in models[model]],
            [test_frames[key] for key in original.tests],
        )
        if on_microphone:
            calls = [each for each in telephone if each.id in twins]
            trials[condition] = make_trials(imitator.trials(shape, calls, microphone, cut_tests=False))
        else:
            enrolled = [[lists.parts["enroll"][key] for key in models[model]] for model in original.models]
            crossing = find_crossing(original, enrolled, [lists.parts["test"][key] for key in original.tests])
            trials[condition], unlike = imitate(imitator, replace(shape, crossing=crossing), telephone)
            if unlike:
                build.facts["unlike"][condition] = f"{panel.name} has {unlike}"
        build.say(f"derived {len(trials[condition]):,} trials for {condition}, {shape.recordings} recording(s) a model")
    store(step, panel, imitator.models, trials, build)

    origin = "derived from train/" if is_derived(lists, panel.trial_set) else "named by the lists"
    build.say(f"holds out {len(by_speaker(held_out))} speakers, {origin}")
    speakers = {each.id: each.speaker for each in held_out}
    used = set(chain(*imitator.models.values(), *(each.tests for each in trials.values())))
    excerpts = {name: excerpt for name, excerpt in imitator.excerpts.items() if name in used}
    speakers |= {name: speakers[imitator.origin(name)] for name in excerpts}
    write_pairs(build.folder / "utt2spk", speakers.items())
    write_pairs(build.folder / "excerpts", ((name, f"{key} {frames}") for name, (key, frames) in excerpts.items()))


def main() -> None:
    parser = step_parser(__doc__, features="from 01_features.py", protocol="the output folder")
    step = Step("protocol", parser)
    train, enroll, test = (Product.open(step.args.features / part) for part in ("train", "enroll", "test"))
    systems, settings = runnable_systems(step.config, step.lists), ["microphone.conditions", "seed"]
    for panel in dict.fromkeys(panel for system in systems for panel in system.panels(step.lists)):
        if panel.trial_set == EVALUATION:
            inputs, build = [enroll, test], partial(make_evaluation, step, panel, enroll, test)
        else:
            inputs = [train, enroll, test, Product.open(step.output / EVALUATION / panel.gender)]
            build = partial(make_calibration, step, panel, inputs)
        step.make(panel.name, build, [step.lists_product, *inputs], settings)


if __name__ == "__main__":
    run_step(main)
