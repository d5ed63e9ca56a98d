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

LEAST = overrides("ubm.components=4", "ubm.iterations=1", "extractor.dimension=5", "extractor.iterations=2")


def call(script, *arguments):
    """What a script printed, and its error message or exit status."""
    said, argv = io.StringIO(), [str(ROOT / script), *map(str, arguments)]
    with patch.object(sys, "argv", argv), patch("signal.signal"), redirect_stderr(said), redirect_stdout(said):  # noqa: SIM117
        with pytest.raises(SystemExit) as ending:
            runpy.run_path(argv[0], run_name="__main__")
    return said.getvalue(), ending.value.code


def sre10(corpus, work, *options, systems="wccn-gi", stop_stage=11, nj=1):
    """The steps of egs/sre10/run.sh, less the figure. Return what they printed."""
    names, printed = {"corpus": corpus, "work": work, "lists": work / "lists"}, ""
    settings = ["--conf", ROOT / "egs/sre10/conf/base.yaml", "--systems", systems, *LEAST, *options]
    for line in re.findall(r"^step (.*)", (ROOT / "egs/sre10/run.sh").read_text(), re.M):
        script, *words = shlex.split(line, comments=True)
        if int(script[:2]) <= stop_stage and "figure" not in script:
            arguments = [Template(word).substitute(names) for word in words if "[@]" not in word]
            said, error = call(f"steps/{script}", f"--nj={nj}", *(settings if script < "01" else []), *arguments)
            assert not error, error
            printed += said
    return printed


def made(printed):
    """The products that a run made, up to the scores."""
    return re.findall(r"^  (?!results/)(\S+): done in", printed, re.M)
