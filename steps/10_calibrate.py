#!/usr/bin/env python3
"""Turn normalised scores into log-likelihood ratios, by logistic regression for each gender and condition (Kenny, §4).

A fusion has a weight for each of its members.

A system with two calibration sets averages their weights. Where a system's one set cannot be trusted, its scores stay
as they are, and the table says so. Where a condition crosses sources and the calibration trials cannot, the weights
still join the members and the genders, but the result does not count as calibrated.
"""

import use_venv

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.crim.panel_scores import check_scored, read_panel_scores
from srekit.crim.protocol import Protocol
from srekit.crim.sharing import Unit, normalised_scores
from srekit.crim.trust import calibration_scores, fit_weights, trusted_trials
from srekit.data.held_out import EVALUATION, MIN_SPEAKERS
from srekit.errors import NotRun
from srekit.io.trials import read_trials, write_scores
from srekit.maths.calibration import apply_calibration
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.systems import GENDER_NAMES, System, runnable_systems
from srekit.trial_subsets import positions


@dataclass
class Scored:
    """A panel's protocol, and the normalised scores that go into the regression."""

    protocol: Protocol
    scores: list[Product]


Panels = dict[tuple[str, str], Scored]  # by trial set and gender


def evaluation_panels(panels: Panels) -> dict[str, Scored]:
    return {gender: panel for (name, gender), panel in panels.items() if name == EVALUATION}


def find_weights(system: System, panels: Panels, gender: str, condition: str) -> Floats:
    weights = []
    for name in system.settings["calibration"]:
        if not (panel := panels.get((name, gender))):
            whom = f"{MIN_SPEAKERS} {GENDER_NAMES[gender]} speakers with two or more occasions"
            raise NotRun(f"train/ cannot spare {whom} for {name}")
        trials = trusted_trials(panel.protocol, condition)
        scores = [calibration_scores(product, condition, trials) for product in panel.scores]
        weights.append(fit_weights(trials, np.column_stack(scores)))
    if not weights:
        raise NotRun("the system names no calibration set")
    return np.mean(weights, axis=0)


def calibrate_condition(step: Step, system: System, panels: Panels, condition: str, build: Build) -> None:
    evaluation = evaluation_panels(panels)
    if any(condition in panel.protocol.product.facts.get("unsupported", ()) for panel in evaluation.values()):
        raise NotRun("needs microphone recordings of each gender, paired with telephone ones in train/stereo")
    evaluation = {gender: panel for gender, panel in evaluation.items() if condition in panel.protocol.conditions()}
    if not evaluation:
        raise NotRun("no trial has speech on both sides")
    for product in (product for panel in evaluation.values() for product in panel.scores):
        check_scored(product, condition)
    try:
        weights = {gender: find_weights(system, panels, gender, condition) for gender in evaluation}
        reasons = (panel.protocol.why_unlike(condition) for panel in panels.values())
        if unlike := next(filter(None, reasons), None):
            build.facts["uncalibrated"][condition] = unlike
        else:
            build.facts["weights"][condition] = {gender: each.tolist() for gender, each in weights.items()}
    except NotRun as reason:
        if len(system.settings["calibration"]) > 1 or any(len(panel.scores) > 1 for panel in evaluation.values()):
            raise  # it would be a copy of a simpler system
        weights = dict.fromkeys(evaluation, np.array([1.0, 0.0]))
        build.facts["uncalibrated"][condition] = str(reason)

    whole = read_trials(step.lists.conditions[condition])
    llrs, scored = np.zeros(len(whole)), 0  # a trial without speech keeps its 0
    for gender, panel in evaluation.items():
        trials = panel.protocol.trials(condition)
        scores = np.column_stack([read_panel_scores(product, condition, trials) for product in panel.scores])
        llrs[positions(trials, whole)] = apply_calibration(weights[gender], scores)
        scored += len(trials)
    write_scores(build.folder / condition, whole, llrs)
    build.facts["no_speech"][condition] = len(whole) - scored


def calibrate(step: Step, system: System, panels: Panels, build: Build) -> None:
    build.facts = {"weights": {}, "uncalibrated": {}, "not_run": {}, "no_speech": {}}
    for panel in evaluation_panels(panels).values():
        for product in panel.scores:
            if product.not_run and panel.protocol.conditions():  # a gender without trials needs no model
                raise NotRun(product.not_run)
    for condition in step.lists.conditions:
        try:
            calibrate_condition(step, system, panels, condition, build)
        except NotRun as reason:
            build.facts["not_run"][condition] = str(reason)


def main() -> None:
    paths = {"protocol": "from 04_protocol.py", "normalised": "from 09_normalise.py or 08_ivector_panels.py"}
    parser = step_parser(__doc__, **paths, scores="the output folder")
    parser.add_argument("--adapted", type=Path, help="from 09_adapt.py")
    step = Step("scores", parser)
    for system in runnable_systems(step.config, step.lists):
        panels = {}
        for panel in system.panels(step.lists):
            units = [Unit(step.config, member, panel) for member in system.members or [system]]
            columns = [normalised_scores(unit, step.args.normalised, step.args.adapted) for unit in units]
            protocol = Protocol(Product.open(step.args.protocol / panel.name))
            panels[panel.trial_set, panel.gender] = Scored(protocol, columns)
        scores = [product for panel in panels.values() for product in panel.scores]
        build = partial(calibrate, step, system, panels)
        step.make(system.name, build, [step.lists_product], system.setting_keys, optional=scores)


if __name__ == "__main__":
    run_step(main)
