from functools import partial

import pytest
from released_work import unpack


@pytest.fixture
def released(tmp_path):
    """`released(name)` unpacks version1/<name>.tar.xz and its corpus, which the test may then change."""
    return partial(unpack, home=tmp_path)
