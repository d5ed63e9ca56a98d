#!/usr/bin/env python3
"""Score the adaptive systems: each model meets its tests in list order and adapts to those it accepts (Kenny, §3.1).

No label of the evaluation is read. With `adaptation_threshold: auto`, a calibration set tries a few thresholds on
the z-normed score, and the one with the lowest minimum DCF there is used for the evaluation.
"""

import use_venv

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.arrays import Floats
from srekit.crim.panel_scores import SCORING_PATHS, ScoringInputs, Share, join_shares, write_panel_scores
from srekit.crim.protocol import Protocol
from srekit.crim.scoring import ChannelScorer
from srekit.crim.sharing import ADAPTED, NORMALISED, Unit, units
from srekit.crim.trust import calibration_scores, fit_weights, trusted_trials
from srekit.data.held_out import EVALUATION, find_panel
from srekit.errors import NotRun
from srekit.io.trials import NONTARGET, TARGET
from srekit.maths.adaptation import adaptive_scores
from srekit.maths.jfa import Speaker
from srekit.maths.metrics import SRE06, evaluate
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.rules import AUTO
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job

CANDIDATE_LLRS = (SRE06.threshold, 2 * SRE06.threshold, 3 * SRE06.threshold)  # of the system before it adapts
NO_THRESHOLD = "too little calibration data to choose the adaptation threshold; set adaptation_threshold"
CACHE_BYTES = 1 << 30  # of prepared tests, which many models meet
TRIAL_FLOPS = 4e6  # with its share of the updates


def adapt(job: Job, protocol: Path, condition: str, enrolment: Path, channel: Any, thresholds: list[float]) -> None:
    """Each item is the number of a model in the condition's trials."""
    trials, scorer = Protocol(Product.open(protocol)).trials(condition), ChannelScorer.open(**channel)
    speakers, cohort = Product.open(enrolment).table("models"), scorer.terms(scorer.cohort, scorer.z_keys)
    cache = lru_cache(CACHE_BYTES // (cohort.first[0].nbytes + cohort.whiteners[0].nbytes))
    prepared = cache(lambda test: scorer.terms(scorer.tests, [trials.tests[test]]))
    order = np.argsort(trials.model_index, kind="stable")
    by_model = np.split(order, np.cumsum(np.bincount(trials.model_index)))
    scores = np.zeros((len(thresholds), len(trials)))
    for model in job:
        speaker, places = Speaker.from_matrix(speakers[trials.models[model]]), by_model[model]
        for row, threshold in zip(scores, thresholds, strict=True):
            tests = map(prepared, trials.test_index[places].tolist())
            row[places] = list(adaptive_scores(scorer.jfa, speaker, tests, cohort, threshold, scorer.uncertainty))
    places = np.concatenate([by_model[model] for model in job.items])
    for number, row in enumerate(scores):
        Share(places, row[places]).save(job.folder, str(number))


def run_thresholds(inputs: ScoringInputs, condition: str, thresholds: list[float], build: Build) -> list[Floats]:
    protocol, trials = inputs.protocol, inputs.protocol.trials(condition)
    task = {"protocol": protocol.product.path, "condition": condition, "enrolment": inputs.enrolment.path}
    task |= {"channel": inputs.channels[protocol.product.facts["channels"][condition]], "thresholds": thresholds}
    name, flops = f"adapt{protocol.conditions().index(condition)}", TRIAL_FLOPS * len(trials) * len(thresholds)
    outputs = build.run(name, adapt, range(len(trials.models)), flops=flops, **task)
    return [join_shares(outputs, str(number), trials) for number in range(len(thresholds))]


def choose_thresholds(inputs: ScoringInputs, static: Product, build: Build) -> None:
    """Score a calibration panel with the best of the candidates."""
    chosen, unscored = {}, dict(inputs.unscored)
    for condition in inputs.conditions():
        try:
            trials = trusted_trials(inputs.protocol, condition)
            slope, offset = fit_weights(trials, calibration_scores(static, condition, trials)[:, None])
        except NotRun as reason:
            unscored[condition] = str(reason)
            continue
        thresholds = [float((llr - offset) / slope) for llr in CANDIDATE_LLRS]
        results = run_thresholds(inputs, condition, thresholds, build)
        costs = [
            evaluate(each[trials.labels == TARGET], each[trials.labels == NONTARGET])["min_dcf06"] for each in results
        ]
        best = int(np.argmin(costs))
        chosen[condition] = thresholds[best]
        tried = ", ".join(f"{cost:.3f} at {threshold:.2f}" for cost, threshold in zip(costs, thresholds, strict=True))
        build.say(f"{condition}: minDCF {tried}")
        write_panel_scores(build.folder, condition, trials, results[best])
    build.facts = {"thresholds": chosen, "unscored": unscored}


def apply_thresholds(inputs: ScoringInputs, thresholds: Mapping[str, float], build: Build) -> None:
    build.facts["thresholds"] = {name: thresholds[name] for name in inputs.conditions() if name in thresholds}
    build.facts["unscored"] = inputs.unscored | {
        name: NO_THRESHOLD for name in inputs.conditions() if name not in thresholds
    }
    for condition, threshold in build.facts["thresholds"].items():
        (scores,) = run_thresholds(inputs, condition, [threshold], build)
        build.say(f"{condition}: adapted to {int((scores >= threshold).sum()):,} tests, at threshold {threshold:.2f}")
        write_panel_scores(build.folder, condition, inputs.protocol.trials(condition), scores)


def make_unit(step: Step, unit: Unit) -> None:
    inputs, settings = ScoringInputs.find(step, unit), unit.system.settings
    if settings["adaptation_threshold"] != AUTO:
        thresholds = dict.fromkeys(step.lists.conditions, settings["adaptation_threshold"])
        more, build = [], partial(apply_thresholds, inputs, thresholds)
    elif unit.panel.trial_set != EVALUATION:
        more = [unit.open(step.args.normalised, NORMALISED)]
        build = partial(choose_thresholds, inputs, more[0])
    else:
        panels = (find_panel(step.lists, name, unit.panel.gender) for name in settings["calibration"][:1])
        more = [replace(unit, panel=panel).open(step.output, ADAPTED) for panel in panels if panel]
        build = partial(apply_thresholds, inputs, more[0].facts.get("thresholds", {}) if more else {})
    data = [unit.settings(ADAPTED), inputs.unscored]
    step.make(unit.name(ADAPTED), build, inputs.products, data=data, optional=more)


def main() -> None:
    parser = step_parser(__doc__, **SCORING_PATHS, normalised="from 09_normalise.py", adapted="the output folder")
    step = Step("adapted", parser)
    for unit in units(step.config, step.lists, ADAPTED):
        if unit.system.settings["adapt"]:
            make_unit(step, unit)


if __name__ == "__main__":
    run_step(main)
