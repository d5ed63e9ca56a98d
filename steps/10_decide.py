#!/usr/bin/env python3
"""Write hard decisions, `model test target|nontarget`: target where the log-likelihood ratio reaches 2.29 (Kenny, §4).

Scores that could not be calibrated get none.
"""

import use_venv

from dataclasses import replace
from functools import partial

import numpy as np

from srekit.data.folder import Lists
from srekit.io.trials import NONTARGET, TARGET, read_scores, read_trials, write_trials
from srekit.maths.metrics import SRE06
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.systems import runnable_systems


def decide(lists: Lists, scores: Product, build: Build) -> None:
    for condition in scores.facts["weights"]:
        trials = read_trials(lists.conditions[condition])
        accepted = read_scores(scores.path / condition, trials) >= SRE06.threshold
        write_trials(build.folder / condition, replace(trials, labels=np.where(accepted, TARGET, NONTARGET)))


def main() -> None:
    step = Step("decisions", step_parser(__doc__, scores="from 10_calibrate.py", decisions="the output folder"))
    for system in runnable_systems(step.config, step.lists):
        scores = Product.open(step.args.scores / system.name)
        step.make(system.name, partial(decide, step.lists, scores), [step.lists_product, scores])


if __name__ == "__main__":
    run_step(main)
