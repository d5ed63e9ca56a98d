"""Lists that give embeddings.scp in place of audio."""

import numpy as np
import pytest
from small_lists import FILES, problems_of, write

from helpers import refusal
from srekit.data.editing import combine, read_directory
from srekit.data.folder import PARTS, read_lists
from srekit.errors import Problems, SrekitError
from srekit.io.ark import TableWriter
from srekit.io.audio_source import version


def embed(lists, part):
    with TableWriter(lists / part, "embeddings") as writer:
        writer.write_all((line.split()[0], np.ones(3)) for line in FILES[f"{part}/utt2spk"].splitlines())


@pytest.fixture
def embedded(lists):
    for part in PARTS:
        embed(lists, part)
    return lists


def test_named_sides_do_not_make_a_vector_a_file(embedded):
    write(embedded, {"test/reco2file_and_channel": "t1 call A\nt2 call B\n"})
    assert problems_of(embedded) == []


def test_a_vector_has_the_version_of_its_ark(embedded):
    status = (embedded / "test/embeddings.ark").stat()
    assert version(read_lists(embedded).parts["test"]["t2"].origin) == [(status.st_size, status.st_mtime_ns)]


def test_the_tools_name_the_audio_that_they_leave_behind(embedded):
    assert "wav.scp" in read_directory(embedded / "train", Problems()).notes[0]


def test_audio_and_embeddings_are_not_combined(lists):
    embed(lists, "test")
    with pytest.raises(SrekitError, match=r"train: has no embeddings\.scp"):
        combine({lists / part: read_directory(lists / part, Problems()) for part in ("train", "test")})


def test_embeddings_cannot_be_augmented(embedded, tmp_path):
    assert "embeddings in place of audio" in refusal("local/augment.py", "--speed", embedded, tmp_path / "more")
