#!/usr/bin/env python3
"""Train each system's WCCN, plain or normalised for gender and source, and its PLDA (McLaren, §2.2 to §4)."""

import use_venv

from functools import partial

from srekit.backend import Backend, read_vectors
from srekit.data.datadir import Utterance
from srekit.data.held_out import split_population, training_utterances
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.systems import IVECTOR_TYPES, System, runnable_systems


def train(system: System, training: dict[str, tuple[Product, list[Utterance]]], build: Build) -> None:
    for population, (ivectors, utterances) in training.items():
        backend, notes = Backend.train(system, population, *read_vectors(ivectors, utterances))
        _, held_out = split_population(population)
        if not held_out:  # the table speaks only of the models that score the evaluation
            build.note(*notes)
        for name, model in backend.models(population).items():
            build.save(name, model)


def main() -> None:
    step = Step("backend", step_parser(__doc__, ivectors="from 06_ivectors.py", backend="the output folder"))
    for system in runnable_systems(step.config, step.lists, IVECTOR_TYPES):
        training = {
            each: (Product.open(step.args.ivectors / each / "train"), training_utterances(step.lists, "backend", each))
            for each in system.populations(step.lists)
        }
        utterances = [each for _, group in training.values() for each in group]
        labels: list[object] = [(each.id, each.speaker, each.gender, each.source) for each in utterances]
        if system.settings["score_norm"] != "none":  # the cohort is drawn across corpora
            labels += [each.corpus for each in utterances if each.corpus]
        inputs = [ivectors for ivectors, _ in training.values()]
        step.make(system.name, partial(train, system, training), inputs, system.setting_keys, labels)


if __name__ == "__main__":
    run_step(main)
