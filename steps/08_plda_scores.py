#!/usr/bin/env python3
"""Score every condition's trials with each system, as log-likelihood ratios (McLaren, eqs. 4 and 5)."""

import use_venv

import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.backend import Backend, read_vectors
from srekit.data.folder import POOLED, Lists, read_lists
from srekit.errors import Problems
from srekit.io.text import BLOCK, write_pairs
from srekit.io.trials import read_trial_blocks, write_scores
from srekit.maths.metrics import equal_error_rate, roc
from srekit.maths.scorers import Labelled, Scorer, score_pairs
from srekit.runner.build import Build, gather_pairs
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import System, runnable_systems

BLOCK_FLOPS = 2e9  # parsing and printing included
BLOCKS_PER_JOB = 8  # of the trial lists; fewer are scored in less time than a job takes to start


def make_scorer(backend: Backend, lists: Lists, ivectors: Path) -> Scorer:
    sides, genders = [], []
    for part in ("enroll", "test"):
        source = Product.open(ivectors / part)
        vectors, utterances = read_vectors(source, [lists.parts[part][key] for key in source.speech_frames()])
        sides.append(Labelled(vectors, [each.speaker if part == "enroll" else each.id for each in utterances]))
        genders.append({name: each.gender for name, each in zip(sides[-1].names, utterances, strict=True)})
    return backend.scorer(sides[0], sides[1], genders)


def score(job: Job, parts: int, lists: Path, ivectors: Path, backend: Path, name: str, settings: Any) -> None:
    """Each item is one part of the trial lists: every `parts`-th block of each, starting one later in each list."""
    corpus, system, trained = read_lists(lists), System(name, settings), Product.open(backend)
    scorers = [
        make_scorer(Backend.load(trained, system, population), corpus, ivectors / population)
        for population in system.populations(corpus)
    ]
    no_speech = {}
    for part in job:
        for number, path in enumerate(corpus.conditions.values()):
            for line, block in read_trial_blocks(path, Problems(), (part + number) % parts, parts):
                pairs = block.models, block.tests, block.model_index, block.test_index
                scores, no_speech[f"{number}.{line}"] = score_pairs(scorers, *pairs)
                write_scores(job.folder / f"{number}.{line}", block, scores)
    write_pairs(job.folder / "no_speech", no_speech.items())


def gender_eer(backend: Backend, lists: Lists, ivectors: Mapping[str, Product]) -> float | None:
    """Of the Gmix classifier, on the enrolment and test utterances that have a gender label."""
    odds, male = [], []
    for part, source in ivectors.items():
        vectors, utterances = read_vectors(source, [each for each in lists.parts[part].values() if each.gender])
        odds += list(backend.gender_log_odds(Labelled(vectors, [each.id for each in utterances])))
        male += [each.gender == "m" for each in utterances]
    return equal_error_rate(*roc(np.array(odds)[male], np.array(odds)[~np.array(male)])) if len(set(male)) > 1 else None


def make_scores(step: Step, system: System, backend: Product, build: Build) -> None:
    blocks = sum(path.stat().st_size for path in step.lists.conditions.values()) // BLOCK
    parts = max(1, min(step.launcher.nj, blocks // BLOCKS_PER_JOB))
    inputs = {"lists": step.args.lists, "ivectors": step.args.ivectors, "backend": backend.path}
    task = {"parts": parts, "name": system.name, "settings": system.settings, **inputs}
    outputs = build.run("score", score, range(parts), flops=blocks * BLOCK_FLOPS, **task)
    no_speech = gather_pairs(outputs, "no_speech")
    for number, condition in enumerate(step.lists.conditions):
        pieces = [piece for output in outputs for piece in output.glob(f"{number}.*")]
        with (build.folder / condition).open("wb") as whole:
            for piece in sorted(pieces, key=lambda path: int(path.suffix[1:])):
                with piece.open("rb") as file:
                    shutil.copyfileobj(file, whole)
        build.facts.setdefault("no_speech", {})[condition] = sum(int(no_speech[piece.name]) for piece in pieces)
    if system.type == "gmix":
        ivectors = {part: Product.open(step.args.ivectors / POOLED / part) for part in ("enroll", "test")}
        build.facts["gender_eer"] = gender_eer(Backend.load(backend, system, POOLED), step.lists, ivectors)


def main() -> None:
    paths = {"ivectors": "from 06_ivectors.py", "backend": "from 07_backend.py"}
    step = Step("scores", step_parser(__doc__, **paths, scores="the output folder"))
    for system in runnable_systems(step.config, step.lists):
        inputs = [step.lists_product, backend := Product.open(step.args.backend / system.name)]
        for population in system.populations(step.lists):
            inputs += [Product.open(step.args.ivectors / population / part) for part in ("enroll", "test")]
        step.make(system.name, partial(make_scores, step, system, backend), inputs, system.setting_keys)


if __name__ == "__main__":
    run_step(main)
