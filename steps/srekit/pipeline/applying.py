"""Stage 10 in place of all the others: the scores of a model that was trained elsewhere."""

from functools import partial
from pathlib import Path

import numpy as np

from srekit.arrays import Floats
from srekit.data.datadir import Utterance, by_speaker
from srekit.data.protocol import trials_among
from srekit.errors import NoRatio
from srekit.extractors.moments import batches
from srekit.io.models import load_model
from srekit.io.text import read_lines, write_lines
from srekit.io.trial_arrays import load_trials
from srekit.io.trials import write_scores
from srekit.matcher import Matcher, Speaker
from srekit.model import Model
from srekit.pipeline.layout import ScoresOutcome
from srekit.pipeline.scores import Piece
from srekit.pipeline.stage import Stage
from srekit.pipeline.trained import open_model
from srekit.pipeline.work import Work
from srekit.recordings import as_recording
from srekit.runner.build import Build
from srekit.runner.worker import Job

TESTS_A_GRID = 1024  # are scored against all the speakers that any of them meets
DOUBTS = "doubts"  # a job's file of the recordings that allow no ratio, and why
DOUBTS_LISTED = ".unfamiliar"  # all of them; hidden, since the other files are named for conditions


def enrol(job: Job, model: Path, condition: str, speakers: list[list[Utterance]]) -> None:
    """Each item is a speaker's number. Recordings without speech are left out, as in a recipe."""
    matcher, doubts = Matcher(open_model(model), condition, threads=1), []
    for number in job:
        recordings, gender = map(as_recording, speakers[number]), speakers[number][0].gender
        try:
            speaker = matcher.enrol(list(filter(matcher.has_speech, recordings)), gender)
        except NoRatio as refusal:
            doubts.append(f"{speakers[number][0].speaker}: {refusal}")
            continue
        speaker.save(job.folder / f"{number}.npz")
        doubts += speaker.doubts
    write_lines(job.folder / DOUBTS, doubts)


def score(
    job: Job, model: Path, condition: str, lists: list[Path], speakers: dict[str, Path], tests: dict[str, Utterance]
) -> None:
    """Each item is a test's name. A piece holds the trials that have speech on both sides."""
    matcher, doubts = Matcher(open_model(model), condition, threads=1), []
    trial_lists = list(map(load_trials, lists))
    for number, batch in enumerate(batches(job, TESTS_A_GRID)):
        pairs = [trials_among(trials, speakers, set(batch)) for trials in trial_lists]
        models, names = sorted({name for each in pairs for name in each.models}), sorted(batch)
        enrolled = [Speaker.load(speakers[name]) for name in models]
        grid = matcher.score(enrolled, (as_recording(tests[name]) for name in names))
        for place, each in enumerate(pairs):
            if not len(each):
                continue
            rows = np.searchsorted(models, each.models)[each.model_index]
            columns = np.searchsorted(names, each.tests)[each.test_index]
            spoken = ~np.isnan(values := grid.values[rows, columns])
            Piece(each.lines[spoken], values[spoken]).save(job, f"{place}.{number}")
            for gender, found in grid.doubts.items():
                own = np.array([speaker.gender == gender for speaker in enrolled])[rows]
                doubts += [line for column in np.unique(columns[own]) for line in found[column]]
    write_lines(job.folder / DOUBTS, doubts)


def _scores(work: Work, calibration: str, conditions: list[str], build: Build) -> tuple[list[Floats], set[str]]:
    """Of the conditions that take one of the model's calibrations, with NaN for no score; and the doubts."""
    task = {"model": Path(work.config.model), "condition": calibration}
    trials, groups = list(map(work.trials, conditions)), by_speaker(work.lists.parts["enroll"].values())
    models = sorted({name for each in trials for name in each.models})
    tests = {name: work.lists.parts["test"][name] for each in trials for name in each.tests}
    number = list(work.lists.conditions).index(conditions[0])
    enrolled = build.run(
        f"enrol{number}", enrol, range(len(models)), speakers=[groups[name] for name in models], **task
    )
    speakers = {models[int(path.stem)]: path for output in enrolled for path in sorted(output.glob("*.npz"))}
    files = list(map(work.trials_file, conditions))
    scored = build.run(f"score{number}", score, sorted(tests), lists=files, speakers=speakers, tests=tests, **task)
    scores = [np.full(len(each), np.nan) for each in trials]
    for path in (path for output in scored for path in output.glob("*.npz")):
        piece = load_model(path, Piece)
        scores[int(path.name.partition(".")[0])][piece.places] = piece.values
    return scores, {line for output in [*enrolled, *scored] for _, line in read_lines(output / DOUBTS)}


def _crosses_sources(work: Work, condition: str) -> bool:
    """Whether any test comes from another source than its model."""
    trials, sources = (
        work.trials(condition),
        {each.speaker: each.source for each in work.lists.parts["enroll"].values()},
    )
    enrolled = np.array([sources[name] or "" for name in trials.models])
    tested = np.array([work.lists.parts["test"][name].source or "" for name in trials.tests])
    return all(enrolled) and all(tested) and (enrolled[trials.model_index] != tested[trials.test_index]).any()


def _apply(work: Work, model: Model, build: Build) -> None:
    """A condition takes the calibration of the model's condition of that name, or else of its first."""
    build.outcome = outcome = ScoresOutcome()
    chosen = {
        name: model.choose_condition(name if name in model.conditions else None) for name in work.lists.conditions
    }
    doubts: set[str] = set()
    for own in dict.fromkeys(chosen.values()):
        conditions, calibration = [name for name in chosen if chosen[name] == own], model.conditions[own].calibration
        scores, found = _scores(work, own, conditions, build)
        doubts |= found
        for condition, values in zip(conditions, scores, strict=True):
            write_scores(build.folder / condition, work.trials(condition), np.nan_to_num(values))
            outcome.no_speech[condition] = int(np.isnan(values).sum())
            outcome.weights[condition] = {gender: list(each) for gender, each in calibration.weights.items()}
            if calibration.lacking:
                outcome.uncalibrated[condition] = calibration.lacking
            elif condition != own and _crosses_sources(work, condition):
                outcome.uncalibrated[condition] = f"its trials cross sources, and the model's calibration is for {own}"
        scorer = f"{Path(work.config.model).name}, as for its condition {own}; it is from {model.data}"
        build.note(f"{', '.join(conditions)}: scored by {scorer}")
    write_lines(build.folder / DOUBTS_LISTED, sorted(doubts))
    if doubts:
        build.note(f"{len(doubts):,} finding(s) on recordings that allow no ratio: see scores/SYSTEM/{DOUBTS_LISTED}")


def apply_model(stage: Stage) -> None:
    work = stage.work
    model = open_model(Path(work.config.model))
    settings = {"model": work.config.model}
    stage.make(f"scores/{model.system.name}", partial(_apply, work, model), [work.open("lists")], settings, model.id)
