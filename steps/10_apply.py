#!/usr/bin/env python3
"""Write a system's final scores: for each trial list, `model test score` lines in its order.

The chains' scores are calibrated and fused with the model's weights for the same sources. Scores that cannot be
calibrated stay raw, and the table says why. A trial without speech on one side has the score 0.

With --lists, each test that its reco2num_spk gives several voices is diarised, and scored as by verify.py: the ratio is
the mean of the voices' ratios.
"""

import use_venv

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from srekit import inputs
from srekit.arrays import Floats
from srekit.config import Config
from srekit.data.folder import POOLED, find_conditions
from srekit.data.protocol import Protocol, trials_among
from srekit.errors import NotRun
from srekit.io.text import read_lines
from srekit.io.trials import Trials, read_trials, write_scores
from srekit.maths.metrics import equal_error_rate, roc
from srekit.model import Model
from srekit.recordings import read_utterances
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.scored_trials import PROTOCOLS, SCORES, ScoredSet, read_scored_sets
from srekit.step import Input, Step
from srekit.work import ScoreFacts

BLOCK_TRIALS = 100_000  # in memory at once, with the terms of their conditions


def score_voices(model: Model, condition: str, protocol: Protocol, trials: Trials, lists: Path) -> Floats:
    """Return the score of each trial, from the audio."""
    from srekit.scorer import Scorer, one_of

    if any(member.adapt for member in model.members.values()):
        raise NotRun("adapts to its tests, so it cannot take those with several voices")
    enroll, test = (read_utterances(lists / part) for part in ("enroll", "test"))
    scorer = Scorer(model, condition, as_trained=True)
    enrolments = ([enroll[key] for key in protocol.models[name]] for name in trials.models)
    gender = None if protocol.gender == POOLED else protocol.gender
    speakers = scorer.map(lambda group: scorer.enrol(group, gender or group[0].gender, trust=True), enrolments)
    scored = scorer.score(speakers, map(test.__getitem__, trials.tests))
    combine = partial(np.max, axis=1) if scorer.calibration.reason else one_of
    scores = np.column_stack([combine(values) for values, _, _ in scored])
    return scores[trials.model_index, trials.test_index]


def final_scores(
    build: Build,
    model: Model,
    sets: list[ScoredSet],
    condition: str,
    whole: Trials,
    facts: ScoreFacts,
    lists: Path | None,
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
        listed = scored.trials(condition)
        for sources, rows in protocol.by_sources(trials).items():
            name, reason = model.match(condition, sources)
            if (calibration := model.conditions[name].calibration).serves(protocol.gender):
                enrolled, tested = (
                    np.array(list(map(calibration.side, side))) for side in scored.sides(model.members, condition)
                )
                for block in np.array_split(np.flatnonzero(rows), len(rows) // BLOCK_TRIALS + 1):
                    both = enrolled[listed.model_index[block]], tested[listed.test_index[block]]
                    final[trials.lines[block]] = calibration(protocol.gender, scores[block], *both)
                models = {key for key, source in protocol.model_sources.items() if sources[0] in ("", source)}
                tests = {key for key in protocol.voices if sources[1] in ("", protocol.tests.get(key))}
                if lists and len(summed := trials_among(whole, models, tests & protocol.tests.keys())):
                    final[summed.lines] = score_voices(model, name, protocol, summed, lists)
                    build.note(f"{condition}: tests with several voices are diarised, which is beyond the paper")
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
    build: Build,
    config: Config,
    trials: Path,
    model: Path,
    protocol: Any,
    scores: Any,
    log_odds: list[Path],
    lists: Path | None,
) -> None:
    trained = Model.of_folder(model)
    sets = read_scored_sets(protocol, scores)
    facts = ScoreFacts(gender_eer=gender_eer(log_odds))
    for condition, path in find_conditions(trials).items():
        whole = read_once(read_trials, path)
        try:
            final = final_scores(build, trained, sets, condition, whole, facts, lists)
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
    Input("--lists", inputs.corpus, "from 00_lists.py, if test/reco2num_spk marks tests with several voices"),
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
