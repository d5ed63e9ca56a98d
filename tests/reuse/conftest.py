import pytest
from in_process import LEAST, call, recipe
from tiny_corpus import make_corpus

from helpers import made_once


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """corpus/, a fusion's work/ and its model.npz. Shared: only read it."""

    def make(folder):
        make_corpus("audio", folder / "corpus")
        recipe("fusion", folder / "corpus", folder / "work", *LEAST["fusion"])
        assert not call("utils/export_model.py", folder / "work", folder / "model.npz")[1]

    return made_once(tmp_path_factory, "reused-fusion", make)
