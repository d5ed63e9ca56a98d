#!/usr/bin/env python3
"""Score the trials and the cohorts by the channel-integrated likelihood (Kenny, §3.2).

Beside scores/<condition>, three tables for each channel hold what normalisation needs: z (each model against the
z-norm utterances), t (each test against the t-norm speakers) and zt (those speakers against those utterances).
"""

import use_venv

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit.batches import BATCH
from srekit.crim.panel_scores import SCORING_PATHS, ScoringInputs, Share, join_shares, write_panel_scores
from srekit.crim.protocol import Protocol
from srekit.crim.scoring import ChannelScorer
from srekit.crim.sharing import RAW_SCORES, units
from srekit.io.ark import TableWriter
from srekit.runner.build import Build
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job

CHUNK = 16 * BATCH  # tests or models whose cohort scores are in memory at once
TEST_PAIRS = 30  # preparing a test or a model costs as much as scoring this many pairs


def score(job: Job, parts: int, protocol: Path, enrolment: Path, channels: dict[str, dict[str, Any]]) -> None:
    """The job takes its share of the tests for the trials and t-norm, and its share of the models for z-norm."""
    panel, enrolled = Protocol(Product.open(protocol)), Product.open(enrolment)
    speakers, impostors = enrolled.table("models"), enrolled.table("tnorm")

    def own(names: Any) -> list[str]:
        return [name for number, name in enumerate(sorted(names)) if number % parts in job.items]

    for channel, arguments in channels.items():
        scorer = ChannelScorer.open(**arguments)
        conditions = {name: panel.trials(name) for name in panel.conditions(channel)}
        for name, trials in conditions.items():
            places = np.flatnonzero(np.isin(trials.test_index % parts, job.items))
            pairs = trials.model_index[places], trials.test_index[places]
            scores = scorer.pairs(speakers, trials.models, scorer.tests, trials.tests, *pairs)
            Share(places, scores).save(job.folder, name)
        models = own({model for trials in conditions.values() for model in trials.models})
        tests = own({test for trials in conditions.values() for test in trials.tests})
        for stem, table, names in (("z", speakers, models), ("zt", impostors, own(impostors)), ("t", impostors, tests)):
            with TableWriter(job.folder, f"{stem}.{channel}") as writer:
                for chunk in (names[start : start + CHUNK] for start in range(0, len(names), CHUNK)):
                    if stem == "t":
                        grid = scorer.grid(table, list(table), scorer.tests, chunk).T
                    else:
                        grid = scorer.grid(table, chunk, scorer.cohort, scorer.z_keys)
                    writer.write_all(zip(chunk, grid, strict=True))


def make_scores(inputs: ScoringInputs, cohort_size: int, build: Build) -> None:
    build.facts["unscored"] = inputs.unscored
    conditions = {name: inputs.protocol.trials(name) for name in inputs.conditions()}
    pairs = sum(
        (len(trials.models) + cohort_size + TEST_PAIRS) * (len(trials.tests) + cohort_size + TEST_PAIRS)
        for trials in conditions.values()
    )
    parts, flops = build.launcher.nj, 3 * pairs * inputs.enrolment.facts["pair_flops"]
    task = {"protocol": inputs.protocol.product.path, "enrolment": inputs.enrolment.path, "channels": inputs.channels}
    outputs = build.run("score", score, range(parts), flops=flops, parts=parts, **task)
    for name, trials in conditions.items():
        write_panel_scores(build.folder, name, trials, join_shares(outputs, name, trials))
    build.gather_tables(outputs, *(f"{stem}.{channel}" for channel in inputs.channels for stem in ("z", "t", "zt")))


def main() -> None:
    step = Step("raw", step_parser(__doc__, **SCORING_PATHS, raw="the output folder"))
    for unit in units(step.config, step.lists, RAW_SCORES):
        inputs = ScoringInputs.find(step, unit)
        build = partial(make_scores, inputs, unit.system.settings["cohort_size"])
        step.make(unit.name(RAW_SCORES), build, inputs.products, data=[unit.settings(RAW_SCORES), inputs.unscored])


if __name__ == "__main__":
    run_step(main)
