#!/usr/bin/env python3
"""Fit the weights that turn one system's scores, or fuse several, into log-likelihood ratios (Kenny, §4).

Logistic regression gives weights for each gender and condition. Those from two calibration sets are averaged.
Give the evaluation's protocols, which say what is to be calibrated, and the scores of the calibration sets.
With familiarity.check, CALIBRATION also learns what the calibration audio is like.
"""

import use_venv

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.config import Config
from srekit.data.folder import POOLED
from srekit.data.protocol import TRIALS, Protocol, SourcePair
from srekit.data.splits import TELEPHONE
from srekit.errors import NotRun
from srekit.io.models import save_models
from srekit.model import CALIBRATION, Condition, calibrations
from srekit.parts.calibration import Calibration, fit_bounds, fit_weights, with_durations
from srekit.parts.domain import ENROLMENT_SECONDS, REFERENCE, TEST_SECONDS, Reference, durations_name
from srekit.parts.recording import SECONDS, Quality, of_audio
from srekit.run.build import Build
from srekit.scored_trials import PROTOCOLS, SCORES, ScoredSet, read_scored_sets
from srekit.step import Option, Step
from srekit.system import System


def regression(
    system: System, members: list[str], sets: Sequence[ScoredSet], condition: str, group: str
) -> tuple[Floats, Ints]:
    """Return the columns and labels of one calibration set. One gender's few trials may join another's many."""
    if reason := next(filter(None, (scored.protocol.missing for scored in sets)), None):
        raise NotRun(reason)
    has_enough = any(condition in scored.protocol.channels.keys() - scored.protocol.too_few for scored in sets)
    blocks = []
    labels = []
    for scored in sets:
        protocol = scored.protocol
        if condition in protocol.too_few and not has_enough:
            raise NotRun(protocol.too_few[condition])
        if condition not in protocol.channels:
            raise NotRun(f"{protocol.calibration}/{protocol.gender} has no recordings like this condition's")
        columns = scored.scores(members, condition)
        if system.calibrate_durations and scored.is_timed(members[0], condition):
            columns = with_durations(columns, *scored.trial_seconds(members[0], condition))
        rows = slice(*protocol.groups.get(condition, {}).get(group, (0, len(columns))))
        blocks.append(columns[rows])
        labels.append(scored.trials(condition).labels[rows])
    return np.concatenate(blocks), np.concatenate(labels)


def fit(
    system: System, members: list[str], sets: list[ScoredSet], condition: str, group: str, genders: list[str]
) -> Calibration:
    """Weights from trials that are too easy still join members and genders, but give no ratios."""
    weights = {}
    bounds = {}
    for together in [[gender] for gender in genders] if system.calibrate_by_gender else [genders]:
        gender = together[0] if len(together) == 1 else POOLED
        own = [scored for scored in sets if scored.protocol.gender in together]
        regressions = [
            regression(
                system, members, [scored for scored in own if scored.protocol.calibration == name], condition, group
            )
            for name in system.calibration
        ]
        mean = np.mean([fit_weights(columns, labels, len(members)) for columns, labels in regressions], axis=0)
        weights[gender] = mean.tolist()
        bounds[gender] = fit_bounds(mean, *map(np.concatenate, zip(*regressions, strict=True)))
    return Calibration(
        weights, next(filter(None, (scored.protocol.too_easy.get(condition) for scored in sets)), None), bounds
    )


def calibrate_condition(
    system: System, members: list[str], sets: list[ScoredSet], tried: list[Protocol], condition: str
) -> dict[str, Condition]:
    """Each pair of sources gets weights of its own, if the calibration sets have trials for each."""
    by_source = any(condition in scored.protocol.groups for scored in sets)
    groups: dict[str, dict[str, list[SourcePair]]] = {}  # then by gender
    for protocol in tried:
        for pair in protocol.sources[condition]:
            groups.setdefault("-".join(pair) if by_source else "", {}).setdefault(protocol.gender, []).append(pair)
    return {
        f"{condition}:{group}" if len(groups) > 1 else condition: Condition(
            tried[0].channels[condition],
            fit(system, members, sets, condition, group, list(genders)),
            sorted(set(chain(*genders.values()))),
        )
        for group, genders in sorted(groups.items())
    }


def references(
    sets: list[ScoredSet], member: str, gender: str, channel: str, conditions: Sequence[str]
) -> dict[str, Reference]:
    """The audio of all genders counts, so that a fusion's members agree on it. An extractor knows only its own."""
    measured: list[Quality] = []
    extracted: list[Quality] = []
    speakers: dict[str, set[str]] = {name: set() for name in TRIALS}
    for scored in sets:
        for own_channel in TRIALS:
            enrolled, tested = scored.qualities(member, own_channel)
            speakers[own_channel] |= {scored.protocol.speakers[key] for key in enrolled | tested}
            for quality in (
                (tested | enrolled if channel == TELEPHONE else tested).values() if own_channel == channel else ()
            ):
                measured.append({name: value for name, value in of_audio(quality).items() if name != SECONDS})
                if gender in (POOLED, scored.protocol.gender):
                    extracted.append({name: value for name, value in quality.items() if name not in measured[-1]})
    found = {REFERENCE: Reference.fit(measured + extracted, len(speakers[channel]))}
    for name in conditions:
        durations: list[Quality] = []
        for scored in sets:
            for condition in (
                own
                for own in scored.protocol.channels
                if f"{name}:".startswith(f"{own}:") and scored.is_timed(member, own)
            ):
                enrolments, tests = scored.seconds(member, condition)
                durations += [{ENROLMENT_SECONDS: value} for value in enrolments] + [
                    {TEST_SECONDS: value} for value in tests
                ]
        found[durations_name(name)] = Reference.fit(durations, len(set[str]().union(*speakers.values())))
    return found


def calibrate(build: Build, config: Config, protocol: Any, scores: Any, or_not_run: bool) -> None:
    system = config.system()
    members = list(config.systems)
    given = read_scored_sets(protocol, scores)
    evaluation = [scored.protocol for scored in given if not scored.protocol.calibration]
    sets = [scored for scored in given if scored.protocol.calibration]
    conditions: dict[str, Condition] = {}
    failures = {}
    for condition in dict.fromkeys(name for own in evaluation for name in own.channels):
        try:
            conditions |= calibrate_condition(
                system, members, sets, [own for own in evaluation if condition in own.channels], condition
            )
        except NotRun as reason:
            failures[condition] = str(reason)
    (build.folder / CALIBRATION).write_bytes(
        calibrations.dump_json((conditions, failures, or_not_run or len(members) > 1))
    )

    calibrated = [name for name, condition in conditions.items() if not condition.calibration.reason]
    for member in members if config.familiarity.check and calibrated else ():
        for gender in {own.gender if config.system(member).policy.by_gender else POOLED for own in evaluation}:
            for channel in {TELEPHONE, *(condition.channel for condition in conditions.values())}:
                names = [name for name in calibrated if conditions[name].channel == channel]
                save_models(build.folder / member / gender / channel, references(sets, member, gender, channel, names))
    build.notes.clear()  # the table speaks only of the models that score the evaluation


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
