"""Starting srekit's commands in the background, and watching what they leave running."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from helpers import ENVIRONMENT, ROOT
from srekit.inputs import open_table
from srekit.run.build import Build
from srekit.run.checksums import Checksums
from srekit.run.jobs import DEFAULT_CMD, Launcher

TOY = "tests/runner/toy_step.py"
ON_PATH = ENVIRONMENT | {"PATH": os.pathsep.join([ENVIRONMENT["PATH"], str(ROOT / "utils")])}
AWKWARD = 'zoë\'s "JOB" $HOME `id` 50%j [1]*'


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


@contextmanager
def started(script, *arguments, **options):
    """The command leads a process group, as in a terminal. Whatever is left of that is killed afterwards."""
    command = [str(ROOT / script), *map(str, arguments)]
    options = {"env": ON_PATH, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
                os.killpg(process.pid, signal.SIGKILL)


def hanging_job(cues):
    """The process id of the toy's job, once it has come to a `hang` cue."""
    wait_for((cues / "hanging").exists)
    return int((cues / "hanging").read_text())


def squares(output):
    return {key: float(value[0]) for key, value in open_table(output / "squares.scp").items()}


def write_script(path, text):
    path.write_text(f"#!{sys.executable}\n{text}")
    path.chmod(0o755)
    return path


def bare_build(folder, nj, cmd=DEFAULT_CMD):
    """What a step's function is given, without a step."""
    return Build("out", folder / "out", Launcher(folder / "log", cmd, nj), folder / "scratch", print, Checksums())
