#!/usr/bin/env python3
"""Teach a calibration what the conditions do to a ratio, from simulated copies. This is beyond the papers.

With familiarity.check, all the kinds of copy then count as calibration audio.
"""

import use_venv

from dataclasses import replace
from pathlib import Path

import numpy as np

from srekit.adapt.recalibration import ScoredPairs
from srekit.config import Config
from srekit.data.folder import POOLED
from srekit.inputs import FOLDER, LABELS, read_labels, read_qualities
from srekit.io.trials import read_scores
from srekit.model import CALIBRATION, calibrations
from srekit.parts.recording import VECTOR
from srekit.run.build import Build
from srekit.run.output import Output
from srekit.scored_trials import ENROLMENT_QUALITY
from srekit.step import Input, Step


def correct(build: Build, config: Config, calibration: Path, copies: Path, scores: list[tuple[str, str, Path]]) -> None:
    conditions, failures, or_not_run = calibrations.validate_json((calibration / CALIBRATION).read_bytes())
    if conditions:
        tables = [read_qualities(folder, name=ENROLMENT_QUALITY) for _, _, folder in scores]
        measured = max(tables, key=lambda table: VECTOR in next(iter(table.values())))  # the first with vectors
        pairs = ScoredPairs({entry: measured[key] for key, entry in read_labels(copies).items()})
        members = list(dict.fromkeys(member for member, _, _ in scores))
        columns = np.zeros((len(pairs.labels), len(members)))
        for member, gender, folder in scores:
            own = (pairs.genders == gender) | (gender == POOLED)
            columns[own, members.index(member)] = read_scores(folder / "scores", pairs.trials)[own]
        for name, condition in conditions.items():
            corrected = pairs.corrected(condition.calibration, columns)
            domains = [pairs.domain] * 2 if config.familiarity.check else condition.domains
            conditions[name] = replace(condition, calibration=corrected, domains=domains)
    (build.folder / CALIBRATION).write_bytes(calibrations.dump_json((conditions, failures, or_not_run)))
    # The table speaks only of the models that score the evaluation.
    build.notes = (Output.find(calibration) or build).notes


STEP = Step(
    __doc__,
    correct,
    Input("calibration", FOLDER, "from 10_calibrate.py"),
    Input("copies", LABELS, "from 01_copies.py"),
    Input(
        "--scores",
        FOLDER,
        "a chain's scores for their trials, from 08_scores.py; repeatable, in the order of the members",
        labels=2,
        nargs=3,
        metavar=("SYSTEM", "m|f|pooled", "SCORES"),
    ),
    output="out",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
