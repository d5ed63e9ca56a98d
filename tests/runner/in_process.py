"""Running steps inside the test's own process, since starting Python is most of what a tiny run costs."""

import io
import re
import runpy
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from string import Template
from unittest.mock import patch

import pytest

from helpers import ROOT, overrides
from srekit.runner.jobs import DEFAULT_CMD

_FEATURES = [
    *["features.mfcc.cepstra=4", "features.mfcc.filters=12", "features.mfcc.window_ms=50", "features.mfcc.shift_ms=50"],
    *["features.delta_order=0", "features.vad.hangover_frames=0", "features.min_speech_frames=5"],
]
_UBM = ["ubm.components=4", "ubm.iterations=1"]
_EXTRACTOR = ["extractor.dimension=6", "extractor.iterations=3"]
_JFA = ["backend.speaker_factors=3", "backend.channel_factors=2", "backend.cohort_size=12", "backend.closest=8"]
_CRIM = ["microphone.components=2", "systems.crim3.cohort_size=10", "systems.crim3-adapt.cohort_size=10"]

# Each recipe's options for tiny_corpus.py: "stereo" for sre06, and "audio" for the others.
LEAST = {
    "sre10": overrides(*_FEATURES, *_UBM, *_EXTRACTOR),
    "sre06": overrides(*_FEATURES, *_UBM, *_JFA, *_CRIM),
    "fusion": overrides(*_FEATURES, *_UBM, *_EXTRACTOR, *_JFA, "systems.ivector.cohort_size=20"),
    "pretrained": overrides(*_FEATURES, *_UBM, *_JFA),  # and --network
}


def call(script, *arguments):
    """What a script printed, and its error message or exit status."""
    said, argv = io.StringIO(), [str(ROOT / script), *map(str, arguments)]
    with patch.object(sys, "argv", argv), patch("signal.signal"), redirect_stderr(said), redirect_stdout(said):  # noqa: SIM117
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(argv[0], run_name="__main__")
    return said.getvalue(), ending.value.code


def steps_of(name):
    """The words of each `step` line that a recipe's run.sh runs."""
    script = (ROOT / "utils/stages.sh").read_text() + (ROOT / "egs" / name / "run.sh").read_text()
    lines = re.findall(r"^step (.*)", script.replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def _variables(assignments):
    """The shell variables that run_options.py sets, each as a list of words."""
    pairs = (line.split("=", 1) for line in assignments.splitlines())
    return {name: shlex.split(value.removeprefix("(").removesuffix(")")) for name, value in pairs}


def attempt_recipe(name, corpus, work, *options, figure=False):
    """`egs/NAME/run.sh --corpus CORPUS --work WORK --nj 1 OPTIONS`: what it printed, and its error message if any.

    A `corpus` of None leaves that option out. The demo corpus is never made, and Figure 1 is drawn only on request.
    """
    arguments = [*(["--corpus", corpus] if corpus else []), "--work", work, "--nj=1", *options]
    assignments, error = call("utils/run_options.py", ROOT / "egs" / name, DEFAULT_CMD, *arguments)
    if error:
        return assignments, error
    variables, printed = _variables(assignments), ""
    (corpus,), (work,) = variables["corpus"], variables["work"]
    (first_forced,), (stop_stage,) = variables["first_forced"], variables["stop_stage"]
    for script, *words in steps_of(name):
        stage = int(script[:2])
        if stage > int(stop_stage) or ("figure" in script and not figure):
            continue
        arguments = [*variables["jobs"], *(["--force"] if stage >= int(first_forced) else [])]
        for word in words:
            if word == "${settings[@]}":
                arguments += variables["settings"]
            else:
                arguments.append(Template(word).substitute(corpus=corpus, work=work, lists=f"{work}/lists"))
        said, error = call(f"steps/{script}", *arguments)
        printed += f"stage {stage}: {script}\n{said}"
        if error:
            return printed, error
    return printed, None


def recipe(name, corpus, work, *options, figure=False):
    """The same for a run that must succeed: what it printed."""
    printed, error = attempt_recipe(name, corpus, work, *options, figure=figure)
    assert not error, f"{printed}{error}"
    return printed


def made(printed):
    """The stage outputs that a run made, up to the scores."""
    return re.findall(r"^  (?!fingerprints)(\S+): done in", printed, re.M)
