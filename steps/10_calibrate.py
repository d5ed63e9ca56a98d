#!/usr/bin/env python3
"""Fit the weights that turn one system's scores, or fuse several, into log-likelihood ratios (Kenny, §4).

Logistic regression gives weights for each gender and condition. Those from two calibration sets are averaged.
Give the evaluation's protocols, which say what is to be calibrated, and the scores of the calibration sets.
With familiarity.check, CALIBRATION also learns what the calibration audio is like.
"""

import use_venv

from dataclasses import replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.config import Config
from srekit.data.folder import POOLED
from srekit.data.protocol import Protocol, SourcePair
from srekit.errors import NotRun
from srekit.model import CALIBRATION, Condition, calibrations
from srekit.parts.calibration import Calibration, fit_bounds, fit_weights
from srekit.parts.domain import ANY_AUDIO, Domain
from srekit.parts.recording import SECONDS, total_seconds
from srekit.run.build import Build
from srekit.scored_trials import PROTOCOLS, SCORES, ScoredSet, read_scored_sets
from srekit.step import Option, Step


def regression(config: Config, sets: list[ScoredSet], condition: str, group: str) -> tuple[Floats, Ints]:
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
    columns, labels = map(np.concatenate, zip(*blocks, strict=True))
    return columns, labels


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
        fits = [fit_weights(*trials, len(config.systems), config.backend.choose_members) for trials in regressions]
        mean = np.mean(fits, axis=0)
        weights[gender] = mean.tolist()
        bounds[gender] = fit_bounds(mean, *map(np.concatenate, zip(*regressions, strict=True)))
    too_easy = next(filter(None, (scored.protocol.too_easy.get(condition) for scored in sets)), None)
    return Calibration(weights, too_easy, bounds)


def calibrate_condition(
    config: Config, sets: list[ScoredSet], tried: list[Protocol], condition: str
) -> dict[str, Condition]:
    """Each pair of sources gets weights of its own, if the calibration sets have trials for each."""
    by_source = any(condition in scored.protocol.groups for scored in sets)
    groups: dict[str, dict[str, list[SourcePair]]] = {}  # then by gender
    for protocol in tried:
        for pair in protocol.sources[condition]:
            groups.setdefault("-".join(pair) if by_source else "", {}).setdefault(protocol.gender, []).append(pair)
    conditions = {}
    for group, genders in sorted(groups.items()):
        calibration = fit(config, sets, condition, group, list(genders))
        own = [scored for scored in sets if scored.protocol.gender in genders]
        by_set = [scored.sides(config.systems, condition) for scored in own]
        sides = [list(chain(*side)) for side in zip(*by_set, strict=True)]  # the enrolments, and the tests
        extremes = [[extreme(map(total_seconds, side)) for side in sides] for extreme in (min, max)]
        calibration = replace(calibration, seconds=extremes)
        speakers = len({speaker for scored in own for speaker in scored.protocol.speakers.values()})
        domains = [Domain.fit(side, speakers, genders) for side in sides if config.familiarity.check]
        conditions[f"{condition}:{group}" if len(groups) > 1 else condition] = Condition(
            tried[0].channels[condition], calibration, sorted(set(chain(*genders.values()))), domains or ANY_AUDIO
        )
    return conditions


def calibrate(
    build: Build,
    config: Config,
    protocol: list[tuple[Path]],
    scores: list[tuple[str, str, Path, Path]],
    or_not_run: bool,
) -> None:
    given = read_scored_sets(protocol, scores)
    evaluation = [scored.protocol for scored in given if not scored.protocol.calibration]
    sets = [scored for scored in given if scored.protocol.calibration]
    conditions: dict[str, Condition] = {}
    failures = {}
    for condition in dict.fromkeys(name for own in evaluation for name in own.channels):
        try:
            tried = [own for own in evaluation if condition in own.channels]
            conditions |= calibrate_condition(config, sets, tried, condition)
        except NotRun as reason:
            failures[condition] = str(reason)
    (build.folder / CALIBRATION).write_bytes(
        calibrations.dump_json((conditions, failures, or_not_run or len(config.systems) > 1))
    )
    build.notes.clear()  # the table speaks only of the models that score the evaluation
    for name, own in conditions.items() if config.backend.choose_members else ():
        chosen = compress(config.systems, np.any(list(own.calibration.weights.values()), axis=0))
        build.note(f"the calibration trials of {name} chose {', '.join(chosen)}")


STEP = Step(
    __doc__,
    calibrate,
    PROTOCOLS,
    SCORES,
    Option("--or-not-run", "give no scores at all for a condition that cannot be calibrated", action="store_true"),
    output="calibration",
    keep=True,
)

if __name__ == "__main__":
    STEP.main()
