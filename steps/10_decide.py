#!/usr/bin/env python3
"""Write hard decisions, `model test target|nontarget`: target where the log-likelihood ratio reaches 2.29 (Kenny, §4).

Scores that could not be calibrated get none.
"""

import use_venv

from dataclasses import replace
from pathlib import Path

import numpy as np

from srekit.config import Config
from srekit.data.folder import find_conditions
from srekit.inputs import FILE
from srekit.io.trials import NONTARGET, TARGET, read_scores, read_trials, write_trials
from srekit.maths.metrics import SRE06
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.run.output import Output
from srekit.step import Input, Step


def decide(build: Build, config: Config, trials: Path, scores: Path) -> None:
    output = Output.find(scores)
    raw = output.facts.get("uncalibrated", {}) if output else {}
    for condition, path in find_conditions(trials).items():
        if (scores / condition).is_file() and condition not in raw:
            listed = read_once(read_trials, path)
            accepted = read_scores(scores / condition, listed) >= SRE06.threshold
            write_trials(build.folder / condition, replace(listed, labels=np.where(accepted, TARGET, NONTARGET)))


STEP = Step(
    __doc__,
    decide,
    Input("trials", FILE, "a folder of trial lists"),
    Input("scores", FILE, "a folder with the log-likelihood ratios of each"),
    output="decisions",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
