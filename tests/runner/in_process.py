"""Running steps inside the test's own process, since starting Python is most of what a tiny run costs."""

import io
import re
import runpy
import shlex
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest
from run_options import start_recipe

from helpers import ROOT, overrides
from srekit.errors import run_main
from srekit.run.jobs import DEFAULT_CMD

_FEATURES = [
    *["features.mfcc.cepstra=4", "features.mfcc.filters=12", "features.mfcc.window_ms=50", "features.mfcc.shift_ms=50"],
    *["features.delta_order=0", "features.vad.hangover_frames=0", "features.min_speech_frames=5"],
]
_UBM = ["ubm.components=4", "ubm.iterations=1"]
_EXTRACTOR = ["extractor.dimension=6", "extractor.iterations=3"]
_JFA = ["backend.speaker_factors=3", "backend.channel_factors=2", "backend.cohort_size=12", "backend.closest=8"]
_NO_COPIES = "backend.calibrate_conditions=false"  # test_familiarity.py and test_routes.py run with them
_CRIM = ["microphone.components=2", "systems.crim3.cohort_size=10", "systems.crim3-adapt.cohort_size=10"]

# Each recipe's options for tiny_corpus.py: "stereo" for sre06, and "audio" for the others.
LEAST = {
    "sre10": overrides(*_FEATURES, *_UBM, *_EXTRACTOR),
    "sre06": overrides(*_FEATURES, *_UBM, *_JFA, *_CRIM),
    "fusion": overrides(*_FEATURES, *_UBM, *_EXTRACTOR, *_JFA, "systems.ivector.cohort_size=20", _NO_COPIES),
    "pretrained": overrides(*_FEATURES, *_UBM, *_JFA, _NO_COPIES),  # and --network
}


def _captured(argv, function):
    said = io.StringIO()
    with patch.object(sys, "argv", argv), patch("signal.signal"), redirect_stderr(said), redirect_stdout(said):  # noqa: SIM117
        with pytest.raises(SystemExit) as ending:
            function()
    return said.getvalue(), ending.value.code


def call(script, *arguments):
    """What a script printed, and its error message or exit status."""
    argv = [str(ROOT / script), *map(str, arguments)]
    return _captured(argv, lambda: runpy.run_path(argv[0], run_name="__main__"))


def call_main(main, script, *arguments):
    """The same for the `main` of a script that is imported already."""
    return _captured([str(ROOT / script), *map(str, arguments)], main)


def steps_of(name):
    """The words of each `step` line of a recipe's run.sh."""
    lines = re.findall(r"^step (.*)", (ROOT / "egs" / name / "run.sh").read_text().replace("\\\n", ""), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def attempt_recipe(name, corpus, work, *options, figure=False):
    """`egs/NAME/run.sh --corpus CORPUS --work WORK --nj 1 OPTIONS`: what it printed and logged, and any error message.

    A `corpus` of None leaves that option out. Figure 1 is drawn only on request.
    """
    arguments = list(map(str, [*(["--corpus", corpus] if corpus else []), "--work", work, "--nj=1", *options]))
    log = Path(work) / "log/run.log"
    logged = log.stat().st_size if log.is_file() else 0

    def main():
        started = start_recipe(ROOT / "egs" / name, DEFAULT_CMD, arguments)
        with started.lock:
            for script, *words in steps_of(name):
                if figure or "figure" not in script:
                    started.follow(script, *words)

    printed, error = _captured([str(ROOT / "utils/run_steps.py")], lambda: run_main(main))
    return printed + (log.read_bytes()[logged:].decode() if log.is_file() else ""), error or None


def recipe(name, corpus, work, *options, figure=False):
    """The same for a run that must succeed: what it printed and logged."""
    printed, error = attempt_recipe(name, corpus, work, *options, figure=figure)
    assert not error, f"{printed}{error}"
    return printed


def made(printed):
    """The output folders that a run made."""
    return re.findall(r"^  (?!\S+\.(?:py|sh):)(\S+): done in", printed, re.M)


def logged_command(work, output):
    """The words of the last command in the run's log that made this output."""
    lines = (work / "log/run.log").read_text().splitlines()
    done = max(number for number, line in enumerate(lines) if line.startswith(f"  {output}: done in"))
    return shlex.split(next(line for line in reversed(lines[:done]) if not line.startswith(" ")))


def contents(folder):
    """The bytes of every file under a folder."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
