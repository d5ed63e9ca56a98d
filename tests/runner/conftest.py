import shutil
from functools import partial

import numpy as np
import pytest
import soundfile
import soxr
from in_process import LEAST, recipe
from tiny_corpus import make_corpus

from helpers import made_once


@pytest.fixture(scope="session")
def least_corpus(tmp_path_factory):
    """About the least that sre10 runs on. Shared: copy it before changing it."""

    return made_once(tmp_path_factory, "least-corpus", partial(make_corpus, "audio"))


@pytest.fixture(scope="session")
def least_run(tmp_path_factory, least_corpus):
    """corpus/ and work/, after a run of two systems that share nothing but features. Shared: copy before changing."""

    def make(folder):
        shutil.copytree(least_corpus, folder / "corpus", ignore=shutil.ignore_patterns("audio"))
        for scp in folder.glob("corpus/*/wav.scp"):  # so that a copy of the lists names the same audio
            scp.write_text(scp.read_text().replace(" audio/", f" {least_corpus}/audio/"))
        recipe("sre10", folder / "corpus", folder / "work", *LEAST["sre10"], "--systems=wccn-gi,wccn-gd")

    return made_once(tmp_path_factory, "least-run", make)


@pytest.fixture
def copied(least_run, tmp_path):
    """A corpus and a finished work folder for the test to change."""
    return [shutil.copytree(least_run / name, tmp_path / name) for name in ("corpus", "work")]


@pytest.fixture(scope="session")
def treble_corpus(tmp_path_factory, least_corpus):
    """At 16 kHz, with each voice moved up to lie between 4 and 8 kHz, and the same kind of noise below."""
    corpus = shutil.copytree(least_corpus, tmp_path_factory.mktemp("treble") / "corpus")
    rng = np.random.default_rng(0)
    for path in sorted(corpus.glob("audio/*")):
        voice = soxr.resample(soundfile.read(path)[0], 8000, 16000)
        noise = soxr.resample(rng.normal(size=len(voice) // 2), 8000, 16000)
        loudness = np.sqrt(np.convolve(voice**2, np.ones(200) / 200, "same"))
        soundfile.write(path, voice * (-1) ** np.arange(len(voice)) + noise * loudness, 16000)
    return corpus


@pytest.fixture(autouse=True)
def _without_plots(no_page):
    """No test here reads the page."""
