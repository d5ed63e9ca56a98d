#!/usr/bin/env python3
"""Fit the weights that turn one system's scores, or fuse several, into log-likelihood ratios (Kenny, §4).

Logistic regression gives weights for each gender and condition. Those from two calibration sets are averaged.
Give the evaluation's protocols, which say what is to be calibrated, and the scores of the calibration sets.
With familiarity.check, CALIBRATION also learns what the calibration audio is like.
With calibrate_conditions, simulated copies of the first set's audio teach it the conditions: give --lists and --chain.
"""

import use_venv

from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from srekit import inputs
from srekit.adapt.recalibration import score_copies
from srekit.config import Config
from srekit.data.folder import POOLED, read_lists
from srekit.data.protocol import Protocol
from srekit.data.splits import Splits, Subset
from srekit.errors import NotRun
from srekit.model import CALIBRATION, Condition, calibrations
from srekit.parts.calibration import Calibration, fit_bounds, fit_weights
from srekit.parts.domain import ANY_AUDIO, Domain
from srekit.parts.recording import SECONDS, total_seconds
from srekit.run.build import Build
from srekit.scored_trials import CHAINS, PROTOCOLS, SCORES, ScoredSet, read_scored_sets
from srekit.step import Input, Option, Step


def regression(config: Config, sets: list[ScoredSet], condition: str, group: str) -> list[Any]:
    """Return the columns and labels of one calibration set. One gender's few trials may join another's many."""
    if reason := next(filter(None, (scored.protocol.missing for scored in sets)), None):
        raise NotRun(reason)
    has_enough = any(condition in scored.protocol.channels.keys() - scored.protocol.too_few for scored in sets)
    blocks = []
    for scored in sets:
        protocol = scored.protocol
        if condition in protocol.too_few and not has_enough:
            raise NotRun(protocol.too_few[condition])
        if condition not in protocol.channels:
            raise NotRun(f"{protocol.calibration}/{protocol.gender} has no recordings like this condition's")
        columns = scored.scores(config.systems, condition)
        trials = scored.trials(condition)
        sides = scored.sides(config.systems, condition)
        if config.backend.calibrate_durations and SECONDS in sides[0][0][0]:  # outside embeddings have none
            enrolled, tested = (np.log(list(map(total_seconds, side))) for side in sides)
            columns = np.c_[columns, enrolled[trials.model_index], tested[trials.test_index]]
        rows = slice(*protocol.groups.get(condition, {}).get(group, [None]))
        blocks.append((columns[rows], trials.labels[rows]))
    return list(map(np.concatenate, zip(*blocks, strict=True)))


def fit(config: Config, sets: list[ScoredSet], condition: str, group: str, genders: list[str]) -> Calibration:
    """Weights from trials that are too easy still join members and genders, but give no ratios."""
    weights = {}
    bounds = {}
    for gender in genders if config.backend.calibrate_by_gender or len(genders) == 1 else [POOLED]:
        own = [scored for scored in sets if gender in (POOLED, scored.protocol.gender)]
        regressions = [
            regression(config, [scored for scored in own if scored.protocol.calibration == name], condition, group)
            for name in config.backend.calibration
        ]
        mean = np.mean([fit_weights(columns, labels, len(config.systems)) for columns, labels in regressions], axis=0)
        weights[gender] = mean.tolist()
        bounds[gender] = fit_bounds(mean, *map(np.concatenate, zip(*regressions, strict=True)))
    too_easy = next(filter(None, (scored.protocol.too_easy.get(condition) for scored in sets)), None)
    return Calibration(weights, too_easy, bounds)


def calibrate_condition(
    config: Config, sets: list[ScoredSet], tried: list[Protocol], condition: str, copies: Any
) -> dict[str, Condition]:
    """Each pair of sources gets weights of its own, if the calibration sets have trials for each.

    `copies()` gives the scored trials among the simulated copies, if there are any.
    """
    by_source = any(condition in scored.protocol.groups for scored in sets)
    groups: dict[str, dict[str, Any]] = {}  # then by gender
    for protocol in tried:
        for pair in protocol.sources[condition]:
            groups.setdefault("-".join(pair) if by_source else "", {}).setdefault(protocol.gender, []).append(pair)
    conditions = {}
    for group, genders in sorted(groups.items()):
        calibration = fit(config, sets, condition, group, list(genders))
        own = [scored for scored in sets if scored.protocol.gender in genders]
        sides = [
            list(chain(*side))
            for side in zip(*(scored.sides(config.systems, condition) for scored in own), strict=True)
        ]
        if pairs := copies():
            calibration = pairs.corrected(calibration, [list(map(total_seconds, side)) for side in sides])
        speakers = len({speaker for scored in own for speaker in scored.protocol.speakers.values()})
        domains = [
            pairs.domain if pairs else Domain.fit(side, speakers, genders) for side in sides if config.familiarity.check
        ]
        conditions[f"{condition}:{group}" if len(groups) > 1 else condition] = Condition(
            tried[0].channels[condition], calibration, sorted(set(chain(*genders.values()))), domains or ANY_AUDIO
        )
    return conditions


def calibrate(
    build: Build, config: Config, protocol: Any, scores: Any, or_not_run: bool, lists: Path | None, chain: Any
) -> None:
    given = read_scored_sets(protocol, scores)
    evaluation = [scored.protocol for scored in given if not scored.protocol.calibration]
    sets = [scored for scored in given if scored.protocol.calibration]

    @cache
    def copies() -> Any:
        if not lists:
            return None
        held_out = Splits(read_lists(lists)).held_out
        items = [entry for own in evaluation for entry in held_out(Subset(own.gender, config.backend.calibration[0]))]
        members = {name: config.system(name) for name in config.systems}
        return build.map("copies", score_copies, items, threaded=True, members=members, chains=chain)[0]

    conditions: dict[str, Any] = {}
    failures = {}
    for condition in dict.fromkeys(name for own in evaluation for name in own.channels):
        try:
            tried = [own for own in evaluation if condition in own.channels]
            conditions |= calibrate_condition(config, sets, tried, condition, copies)
        except NotRun as reason:
            failures[condition] = str(reason)
    (build.folder / CALIBRATION).write_bytes(
        calibrations.dump_json((conditions, failures, or_not_run or len(config.systems) > 1))
    )
    build.notes.clear()  # the table speaks only of the models that score the evaluation


STEP = Step(
    __doc__,
    calibrate,
    PROTOCOLS,
    SCORES,
    Option("--or-not-run", "give no scores at all for a condition that cannot be calibrated", action="store_true"),
    Input(
        "--lists", inputs.LISTS, "from 00_lists.py; its first calibration set's audio is copied for that set's --chain"
    ),
    CHAINS,
    output="calibration",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
