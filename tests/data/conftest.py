import pytest
from small_lists import small_lists


@pytest.fixture
def lists(tmp_path):
    return small_lists(tmp_path / "lists")
