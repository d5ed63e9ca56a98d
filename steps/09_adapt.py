#!/usr/bin/env python3
"""Score again, with each model meeting its tests in list order and adapting to those that it accepts (Kenny, §3.1).

No label of the evaluation is read. With `adaptation_threshold: auto`, --choose tries a few thresholds on the z-normed
scores of a calibration set, and --thresholds gives the evaluation the one that had the lowest minimum DCF there.
"""

import use_venv

import json
import shutil
from pathlib import Path

import numpy as np

from srekit.arrays import Floats, Ints
from srekit.chain import Batch, Chain
from srekit.config import Config
from srekit.data.protocol import Protocol
from srekit.data.splits import GENDER_NAMES
from srekit.errors import NotRun
from srekit.inputs import FILE, FOLDER
from srekit.io.models import ParameterSet
from srekit.io.text import write_lines
from srekit.io.trials import TARGET, UNLABELLED, read_scores, write_scores
from srekit.parts.calibration import fit_weights
from srekit.parts.moments import batches
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.scored_trials import read_protocol
from srekit.settings import AUTO
from srekit.step import MORE, Input, Step
from srekit.trial_tables import BACKEND, COHORT, GENDERS, MODELS, VECTORS, TrialTables
from srekit.unsupervised import CANDIDATE_LLRS, Agenda, adapt, choose_candidate

THRESHOLDS = "thresholds.json"  # by condition; null is not to adapt
NO_THRESHOLD = "too little calibration data to choose the adaptation threshold; set adaptation_threshold"


def adapt_share(
    job: Job, chain: Chain, models: Batch, tests: Batch, test_index: Ints, unadapted: Floats, thresholds: Floats
) -> list[tuple[Ints, Floats]]:
    """Each item is a model's row, and the places of its trials."""
    scores = []
    for batch in batches(job):
        agendas = [
            Agenda(models.take([row]).read()[0], models.genders[row], test_index[places], unadapted[places])
            for row, places in batch
        ]
        scores += adapt(chain, tests, agendas, thresholds)
    return list(zip([places for _, places in job.items], scores, strict=True))


def adapted_scores(build: Build, tables: TrialTables, condition: str, unadapted: Floats, thresholds: Floats) -> Floats:
    """Return the scores under each threshold, (thresholds, trials)."""
    model_index = tables.model_index[condition]
    test_index = tables.test_index[condition]
    spoken = np.flatnonzero((model_index >= 0) & (test_index >= 0))
    ordered = spoken[np.argsort(model_index[spoken], kind="stable")]
    rows, starts = np.unique(model_index[ordered], return_index=True)
    items = list(zip(rows, np.split(ordered, starts[1:]), strict=False))
    task = {"chain": tables.chain, "models": tables.models, "tests": tables.tests, "test_index": test_index}
    name = f"adapt{list(tables.trials).index(condition)}"
    scores = np.tile(unadapted, (len(thresholds), 1))
    for job in build.map(name, adapt_share, items, unadapted=unadapted, thresholds=thresholds, **task):
        for places, values in job:
            scores[:, places] = values.T
    return scores


def choose_threshold(
    build: Build, tables: TrialTables, condition: str, unadapted: Floats, protocol: Protocol
) -> tuple[float | None, Floats]:
    """Return the best candidate with its scores, or None if none is good enough."""
    if reason := protocol.too_few.get(condition):
        raise NotRun(reason)
    trials = tables.trials[condition]
    slope, offset = fit_weights(unadapted[:, None], trials.labels)
    thresholds = (CANDIDATE_LLRS - offset) / slope
    scores = adapted_scores(build, tables, condition, unadapted, thresholds)
    known = trials.labels != UNLABELLED
    names = [*(protocol.models[model][0] for model in trials.models), *trials.tests]
    numbers = np.unique([protocol.speakers[name] for name in names], return_inverse=True)[1]
    speakers = numbers[trials.model_index[known]], numbers[len(trials.models) + trials.test_index[known]]
    confidence = tables.chain.system.adaptation_confidence
    best = choose_candidate(unadapted[known], scores[:, known], trials.labels[known] == TARGET, speakers, confidence)
    return (None, unadapted) if best is None else (thresholds[best], scores[best])


def adapt_models(
    build: Build,
    config: Config,
    trials: Path,
    models: Path,
    vectors: Path,
    backend: Path,
    scores: Path,
    more: list[Path],
    cohort: list[Path],
    genders: Path | None,
    choose: Path | None,
    thresholds: list[tuple[Path]],
) -> None:
    system = config.system()
    chain = Chain(system, ParameterSet.of_folders(backend, *cohort))
    tables = TrialTables(trials, models, [vectors, *more], genders, chain)
    chosen: dict[str, float | None] = {}
    if system.adaptation_threshold != AUTO:
        chosen = dict.fromkeys(tables.trials, system.adaptation_threshold)
    for (path,) in thresholds:
        chosen = json.loads(path.read_bytes()) if path.exists() else {}
    unscored = build.facts["unscored"] = {}
    for condition, listed in tables.trials.items():
        values = read_scores(scores / "scores" / condition, listed)
        try:
            if choose:
                chosen[condition], values = choose_threshold(build, tables, condition, values, read_protocol(choose))
            elif condition not in chosen:
                raise NotRun(NO_THRESHOLD)
            elif (threshold := chosen[condition]) is not None:
                build.say(f"{condition}: accepting z-normed scores from {threshold:.2f}")
                (values,) = adapted_scores(build, tables, condition, values, np.array([threshold]))
            write_scores(build.folder / "scores" / condition, listed, values)
        except NotRun as reason:
            unscored[condition] = str(reason)
    write_lines(build.folder / THRESHOLDS, [json.dumps(chosen)])
    for path in scores.glob("*.npz"):
        shutil.copyfile(path, build.folder / path.name)
    if declined := [condition for condition in tables.trials if chosen.get(condition, 0) is None]:
        gender, *others = set(tables.models.genders)
        models_of = f"models of {GENDER_NAMES[gender]} speakers" if gender and not others else "models"
        build.note(f"{models_of} do not adapt in {', '.join(declined)}, since the calibration set shows no clear gain")


STEP = Step(
    __doc__,
    adapt_models,
    Input("trials", FILE, "as for 08_scores.py"),
    MODELS,
    VECTORS,
    BACKEND,
    Input("scores", FOLDER, "what 08_scores.py made of those"),
    MORE,
    COHORT,
    GENDERS,
    Input("--choose", FILE, "the calibration set that TRIALS belong to, from 02_protocol.py", metavar="PROTOCOL"),
    Input("--thresholds", FILE, f"the {THRESHOLDS} that --choose wrote", labels=0, nargs=1, metavar="FILE"),
    output="out",
)

if __name__ == "__main__":
    STEP.main()
