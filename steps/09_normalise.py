#!/usr/bin/env python3
"""Apply z-, t- or zt-norm (Kenny, §4), s-norm or adaptive s-norm to the raw scores."""

import use_venv

from functools import partial

from srekit.crim.panel_scores import cohort_against_itself, read_panel_scores, table_rows, write_panel_scores
from srekit.crim.protocol import Protocol
from srekit.crim.sharing import ENROLMENT, NORMALISED, RAW_SCORES, units
from srekit.maths.score_norm import CohortScores, normalise
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.systems import System


def normalise_panel(system: System, protocol: Protocol, enrolment: Product, raw: Product, build: Build) -> None:
    unscored = build.facts["unscored"] = raw.facts["unscored"]
    for channel in protocol.channels():
        for condition in (name for name in protocol.conditions(channel) if name not in unscored):
            trials = protocol.trials(condition)
            z, t = table_rows(raw, f"z.{channel}", trials.models), table_rows(raw, f"t.{channel}", trials.tests)
            pairs = read_panel_scores(raw, condition, trials), trials.model_index, trials.test_index
            cohort = CohortScores(z, t, *cohort_against_itself(enrolment, raw, channel))
            scores = normalise(system.settings["score_norm"], *pairs, cohort, system.settings["closest"])
            write_panel_scores(build.folder, condition, trials, scores)


def main() -> None:
    paths = {"protocol": "from 04_protocol.py", "enrolment": "from 06_enrol.py", "raw": "from 08_jfa_scores.py"}
    step = Step("normalised", step_parser(__doc__, **paths, normalised="the output folder"))
    for unit in units(step.config, step.lists, NORMALISED):
        protocol = Product.open(step.args.protocol / unit.panel.name)
        enrolment, raw = unit.open(step.args.enrolment, ENROLMENT), unit.open(step.args.raw, RAW_SCORES)
        build = partial(normalise_panel, unit.system, Protocol(protocol), enrolment, raw)
        step.make(unit.name(NORMALISED), build, [protocol, enrolment, raw], data=unit.settings(NORMALISED))


if __name__ == "__main__":
    run_step(main)
