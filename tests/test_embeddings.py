"""The sre10 back ends on outside embeddings."""

import shutil

import numpy as np
import pytest

from helpers import read_results, refusal, run
from srekit.io.ark import TableWriter
from srekit.runner.products import Product


@pytest.fixture
def lists(sre10_corpus, sre10_work, tmp_path):
    """The corpus without its audio, but with its i-vectors, in relative arks and as matrices of one row."""
    folder = shutil.copytree(sre10_corpus, tmp_path / "lists", ignore=shutil.ignore_patterns("audio", "wav.scp", ".*"))
    for part in ("train", "enroll", "test"):
        with TableWriter(folder / part, "embeddings") as writer:
            table = Product.open(sre10_work / "ivectors/pooled" / part).table("ivectors")
            writer.write_all((key, vector[None]) for key, vector in table.items())
        scp = folder / part / "embeddings.scp"
        scp.write_text(scp.read_text().replace(f"{folder}/", ""))
    return folder


def test_the_recipes_own_i_vectors_give_its_own_scores(lists, sre10_work, tmp_path):
    work = tmp_path / "work"
    run("egs/sre10/run.sh", "--corpus", lists, "--work", work, "--systems", "gsn-wccn-gi,wccn-gmix,wccn-gd")
    for system in ("gsn-wccn-gi", "wccn-gmix"):
        assert (work / "scores" / system / "int-tel").read_text() == (
            sre10_work / "scores" / system / "int-tel"
        ).read_text()
    assert float(read_results(work)["wccn-gd", "tel-tel"]["eer"]) < 40
    assert not (work / "features").exists()


def test_vectors_of_two_sizes_are_refused(lists, tmp_path):
    keys = [line.split()[0] for line in (lists / "test/utt2spk").read_text().splitlines()]
    with TableWriter(lists / "test", "embeddings") as writer:
        writer.write_all((key, np.ones(3, np.float32)) for key in keys)
    message = refusal("egs/sre10/run.sh", "--corpus", lists, "--work", tmp_path / "work", "--systems", "wccn-gi")
    assert f"test/embeddings.scp:1: {keys[0]} has 3 dimensions" in message


def test_the_other_recipes_need_audio_and_every_part_needs_its_vectors(lists, tmp_path):
    assert "needs audio" in refusal("egs/sre06/run.sh", "--corpus", lists, "--work", tmp_path / "work")
    (lists / "enroll/embeddings.scp").unlink()
    assert "enroll/embeddings.scp: is missing" in refusal("utils/validate_lists.py", lists)
