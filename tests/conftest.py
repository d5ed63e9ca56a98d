import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from threadpoolctl import threadpool_limits

from helpers import ROOT, SHARED, TINY, made_once, run

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
threadpool_limits(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def no_page(monkeypatch):
    """Leaves report.html empty, since its plots are most of what a tiny run costs."""
    monkeypatch.setattr("srekit.report.run_results.page", lambda *_: b"")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside material beside the checkout: real speech and SPHERE files."""
    if not (SHARED / "libri8k").is_dir():
        pytest.skip(f"needs the outside test material in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def kaldi():
    """Runs one of Kaldi's programs, and returns what it printed."""
    path = os.pathsep.join([str(Path(os.environ.get("KALDI", ROOT / ".kaldi")) / "bin"), os.environ["PATH"]])
    if not shutil.which("ivector-plda-scoring", path=path):
        pytest.skip("needs Kaldi's programs: run tests/install_kaldi.sh")

    def call(*command):
        done = subprocess.run(list(map(str, command)), env=os.environ | {"PATH": path}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return call


def demo_corpus(tmp_path_factory, recipe, train_speakers, eval_speakers):
    options = ["--recipe", recipe, "--train-speakers", train_speakers, "--eval-speakers", eval_speakers]
    return made_once(tmp_path_factory, f"{recipe}-corpus", partial(run, "local/make_demo.py", *options))


def finished_run(tmp_path_factory, recipe, corpus):
    command = [f"egs/{recipe}/run.sh", "--corpus", corpus, *TINY[recipe], "--work"]
    return made_once(tmp_path_factory, f"{recipe}-work", partial(run, *command))


@pytest.fixture(scope="session")
def sre10_corpus(tmp_path_factory):
    """A small demo corpus. Shared: copy it before changing it."""
    return demo_corpus(tmp_path_factory, "sre10", 48, 6)


@pytest.fixture(scope="session")
def sre10_work(tmp_path_factory, sre10_corpus):
    """A finished run of all ten systems on that corpus, with TINY settings. Shared: copy it before changing it."""
    return finished_run(tmp_path_factory, "sre10", sre10_corpus)


@pytest.fixture(scope="session")
def sre06_corpus(tmp_path_factory):
    """The least that gives two calibration sets of telephone speakers; there are too few on microphones."""
    return demo_corpus(tmp_path_factory, "sre06", 30, 4)


@pytest.fixture(scope="session")
def sre06_work(tmp_path_factory, sre06_corpus):
    """A finished run of all four systems on that corpus, with TINY settings. Shared: copy it before changing it."""
    return finished_run(tmp_path_factory, "sre06", sre06_corpus)
