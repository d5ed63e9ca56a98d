"""Running srekit's commands as a user does."""

import csv
import fcntl
import json
import os
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
ENVIRONMENT = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


def overrides(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


ANY_SOURCE = "calibration_trials.by_source=false"  # the tiny corpus has too few sessions on each
UNSHARED = [  # egs/fusion with models and weights for each gender, and all of them trained anew for a calibration set
    *["backend.share_extractors=false", "backend.refit=false", "backend.calibrate_by_gender=true", "extractor.folds=0"],
    *[
        "statistics.order=2",
        "systems.jfa.type=gd",
        "systems.ivector={scoring: plda, wccn_shrinkage: 1, plda_shrinkage: 0.3}",
    ],
]
TINY = {
    "sre10": overrides("ubm.components=32", "ubm.iterations=1", "extractor.dimension=20", "extractor.iterations=4"),
    "fusion": overrides(
        *["ubm.components=16", "ubm.iterations=1", "extractor.dimension=12", "extractor.iterations=2"],
        *["backend.channel_factors=4", "backend.cohort_size=30", "backend.closest=10", "jfa.iterations=2"],
        *["backend.calibration=[calibration1]", "systems.fusion.members=[jfa, ivector]"],
        "backend.calibrate_conditions=false",
        *UNSHARED,
    ),
    "sre06": overrides(
        *["ubm.components=16", "ubm.iterations=1", "microphone.components=4", "microphone.iterations=3"],
        *["backend.speaker_factors=5", "backend.channel_factors=4", "backend.cohort_size=30"],
        *["jfa.iterations=3", "jfa.diagonal_iterations=2", "jfa.final_iterations=1", "jfa.microphone_iterations=1"],
    ),
}


def attempt(script, *arguments, **options):
    """Run a script of the tree. However it ends, it must not be in a traceback."""
    command = [str(ROOT / script), *map(str, arguments)]
    done = subprocess.run(command, **{"env": ENVIRONMENT} | options, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def run(script, *arguments, **options):
    done = attempt(script, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def refusal(script, *arguments, **options):
    """The message of a command that must fail."""
    done = attempt(script, *arguments, **options)
    assert done.returncode != 0, done.stdout
    return done.stderr


def read_results(work):
    """results.tsv as {(system, condition): row}."""
    with (work / "results.tsv").open(encoding="utf-8", newline="") as file:
        return {(row["system"], row["condition"]): row for row in csv.DictReader(file, delimiter="\t")}


def made_once(tmp_path_factory, name, make):
    """A folder that `make` fills once, however many pytest workers ask for it."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    home.mkdir(exist_ok=True)
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / "done").exists():
            make(home / name)
            (home / "done").touch()
    return home / name


def added(first, second):
    """Two jobs' sums, field by field."""
    return type(first)(**{name: value + getattr(second, name) for name, value in vars(first).items()})


def read_columns(path):
    return [line.split() for line in path.read_text(encoding="utf-8").splitlines()]


def scores_in(path):
    return np.array([float(row[2]) for row in read_columns(path)])


def scores_by_trial(path):
    return {(model, test): float(score) for model, test, score in read_columns(path)}


def outcome(folder):
    """What a step found, as its stamp records it."""
    return json.loads((folder / ".stamp.json").read_text())["facts"]


def calibration_weights(work, system):
    """The weights of a system's model, as {condition: {gender: weights}}."""
    conditions = json.loads((work / "models" / system / "model.json").read_text())["conditions"]
    return {name: condition["calibration"]["weights"] for name, condition in conditions.items()}


def logged_commands(work):
    """The words of each command in a run's log, by the name of its output."""
    lines = (work / "log/run.log").read_text(encoding="utf-8").splitlines()
    commands = [shlex.split(line) for line in lines if line.startswith(f"{ROOT}/steps/")]
    outputs = ([*takewhile(lambda word: not word.startswith("--"), words)][-1] for words in commands)
    return {os.path.relpath(output, work): words for output, words in zip(outputs, commands, strict=True)}


def ancestors(work, name):
    """The names of the outputs that were given to the command for this one, or to theirs."""
    commands, found, pending = logged_commands(work), set(), [name]
    while pending:
        paths = [Path(word) for word in commands[pending.pop()] if word.startswith(f"{work}/")]
        named = {os.path.relpath(place, work) for path in paths for place in (path, path.parent)}
        pending += (named & commands.keys()) - found - {"."}
        found.update(pending)
    return found - {name}


def utterances_given(work, name):
    """The ids that the command for an output was limited to."""
    words = logged_commands(work)[name]
    return Path(words[words.index("--utterances") + 1]).read_text(encoding="utf-8").split()
