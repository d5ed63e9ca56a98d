import shutil
from functools import partial

import pytest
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
