#!/usr/bin/env python3
"""Score the i-vector systems on each gender's evaluation and calibration trials, for calibration and fusion."""

import use_venv

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from srekit.backend import Backend
from srekit.crim.panel_scores import write_panel_scores
from srekit.crim.protocol import Protocol, Statistics
from srekit.maths.scorers import Labelled, score_pairs
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.systems import IVECTOR_TYPES, System, runnable_systems


def gather(sources: Sequence[Product], groups: Mapping[str, Sequence[str]]) -> Labelled:
    table = ChainMap(*(source.table("ivectors") for source in sources))  # type: ignore[arg-type, var-annotated]
    vectors = np.array([table[key] for keys in groups.values() for key in keys], np.float64)
    return Labelled(vectors, [name for name, keys in groups.items() for _ in keys])


def score_panel(system: System, trained: Product, ivectors: Statistics, build: Build) -> None:
    backend, protocol = Backend.load(trained, system, system.population(ivectors.panel)), ivectors.protocol
    models, build.facts["unscored"] = protocol.models(), {}
    for condition in protocol.conditions():
        trials = protocol.trials(condition)
        enrolment = gather(ivectors.enrolment(), {name: models[name] for name in trials.models})
        tests = gather(ivectors.tests(spliced=False), {name: [name] for name in trials.tests})
        pairs = trials.models, trials.tests, trials.model_index, trials.test_index
        write_panel_scores(build.folder, condition, trials, score_pairs([backend.scorer(enrolment, tests)], *pairs)[0])


def main() -> None:
    paths = {"protocol": "from 04_protocol.py", "ivectors": "from 06_ivectors.py", "backend": "from 07_backend.py"}
    step = Step("normalised", step_parser(__doc__, **paths, normalised="the output folder"))
    for system in runnable_systems(step.config, step.lists, IVECTOR_TYPES):
        backend = Product.open(step.args.backend / system.name)
        for panel in system.panels(step.lists):
            protocol = Protocol(Product.open(step.args.protocol / panel.name))
            ivectors = Statistics(step.args.ivectors / system.population(panel), panel, protocol)
            inputs = [protocol.product, backend, *ivectors.enrolment(), *ivectors.tests(spliced=False)]
            step.make(f"{system.name}/{panel.name}", partial(score_panel, system, backend, ivectors), inputs)


if __name__ == "__main__":
    run_step(main)
