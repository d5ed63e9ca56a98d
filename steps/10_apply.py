#!/usr/bin/env python3
"""Write a system's final scores: for each trial list, `model test score` lines in its order.

The chains' scores are calibrated and fused with the model's weights for the same sources. Scores that cannot be
calibrated stay raw, and the table says why. A trial without speech on one side has the score 0.
"""

import use_venv

from pathlib import Path
from typing import Any

import numpy as np

from srekit import inputs
from srekit.arrays import Floats
from srekit.config import Config
from srekit.data.folder import find_conditions
from srekit.data.protocol import trials_among
from srekit.errors import NotRun
from srekit.io.text import read_lines
from srekit.io.trials import Trials, read_trials, write_scores
from srekit.maths.metrics import equal_error_rate, roc
from srekit.model import Model
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.scored_trials import PROTOCOLS, SCORES, ScoredSet, read_scored_sets
from srekit.step import Input, Step
from srekit.work import ScoreFacts


def final_scores(
    build: Build, model: Model, sets: list[ScoredSet], condition: str, whole: Trials, facts: ScoreFacts
) -> Floats:
    """Return NaN for a trial that has no score."""
    if not (sets := [scored for scored in sets if condition in scored.protocol.channels]):
        raise NotRun("no trial has speech on both sides")
    by_set = [scored.scores(model.members, condition) for scored in sets]
    if condition in model.not_run:
        raise NotRun(model.not_run[condition])
    final = np.full(len(whole), np.nan)
    for scored, scores in zip(sets, by_set, strict=True):
        protocol = scored.protocol
        trials = trials_among(whole, protocol.models, protocol.tests)
        enrolled, tested = scored.trial_seconds(next(iter(model.members)), condition)
        for sources, rows in protocol.by_sources(trials).items():
            name, reason = model.match(condition, sources)
            if (calibration := model.conditions[name].calibration).serves(protocol.gender):
                final[trials.lines[rows]] = calibration(protocol.gender, scores[rows], enrolled[rows], tested[rows])
            if reason:
                facts.uncalibrated[condition] = reason
            if not f"{name}:".startswith(f"{condition}:"):
                build.note(f"{condition}: scored as for the model's condition {name}")
    return final


def gender_eer(files: list[Path]) -> float | None:
    rows = [line.split() for file in files for _, line in read_lines(file)]
    male, female = (np.array([float(odds) for _, odds, label in rows if label == gender]) for gender in "mf")
    return equal_error_rate(*roc(male, female)) if len(male) and len(female) else None


def apply(
    build: Build, config: Config, trials: Path, model: Path, protocol: Any, scores: Any, log_odds: list[Path]
) -> None:
    trained = Model.of_folder(model)
    sets = read_scored_sets(protocol, scores)
    facts = ScoreFacts(gender_eer=gender_eer(log_odds))
    for condition, path in find_conditions(trials).items():
        whole = read_once(read_trials, path)
        try:
            final = final_scores(build, trained, sets, condition, whole, facts)
        except NotRun as reason:
            facts.not_run[condition] = str(reason)
            continue
        facts.no_speech[condition] = int(np.isnan(final).sum())
        write_scores(build.folder / condition, whole, np.where(np.isnan(final), 0, final))
    if not facts.no_speech:
        raise NotRun("; ".join(dict.fromkeys(facts.not_run.values())))
    build.facts = facts.model_dump()


STEP = Step(
    __doc__,
    apply,
    Input("trials", inputs.FILE, "a folder of trial lists"),
    Input("model", inputs.FILE, "from 10_model.py or 00_unpack.py"),
    PROTOCOLS,
    SCORES,
    Input(
        "--log-odds",
        inputs.FILE,
        "from 08_classify.py, for the table; repeatable",
        action="append",
        default=[],
        metavar="FILE",
    ),
    output="out",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
