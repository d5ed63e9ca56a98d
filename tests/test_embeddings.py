"""The sre10 back ends on outside embeddings."""

import shutil

import numpy as np
import pytest
from in_process import attempt_recipe, recipe

from dense_chain import DenseVectors, tables
from helpers import refusal, scores_by_trial
from srekit.io.ark import Table, TableWriter, read_scp
from srekit.io.text import read_pairs


@pytest.fixture
def lists(sre10_corpus, sre10_work, tmp_path):
    """The corpus without its audio, but with its i-vectors, in relative arks and as matrices of one row."""
    folder = shutil.copytree(sre10_corpus, tmp_path / "lists", ignore=shutil.ignore_patterns("audio", "wav.scp", ".*"))
    for part in ("train", "enroll", "test"):
        with TableWriter(folder / part, "embeddings") as writer:
            table = Table(read_scp(sre10_work / "ivectors/pooled" / part / "ivectors.scp"))
            writer.write_all((key, vector[None]) for key, vector in table.items())
        scp = folder / part / "embeddings.scp"
        scp.write_text(scp.read_text().replace(f"{folder}/", ""))
    return folder


def test_the_recipes_own_i_vectors_give_its_own_scores(lists, sre10_work, tmp_path):
    work = tmp_path / "work"
    recipe("sre10", lists, work, "--systems", "gsn-wccn-gi,wccn-gmix,wccn-gd")
    for system in ("gsn-wccn-gi", "wccn-gmix"):
        assert (work / "scores" / system / "int-tel").read_text() == (
            sre10_work / "scores" / system / "int-tel"
        ).read_text()
    vectors = tables(sre10_work / "ivectors/pooled", "ivectors", "enroll", "test")
    genders, members = (read_pairs(lists / "enroll" / name) for name in ("spk2gender", "spk2utt"))
    for (model, test), score in list(scores_by_trial(work / "scores/wccn-gd/tel-tel").items())[::20]:
        dense = DenseVectors(work / "backend/wccn-gd" / genders[model])
        speaker = dense.enrol([vectors[key] for key in members[model].split()])
        assert score == pytest.approx(dense.score(speaker, vectors[test]), rel=1e-5, abs=1e-5)
    assert not (work / "features").exists()


def test_vectors_of_two_sizes_are_refused(lists, tmp_path):
    keys = [line.split()[0] for line in (lists / "test/utt2spk").read_text().splitlines()]
    with TableWriter(lists / "test", "embeddings") as writer:
        writer.write_all((key, np.ones(3, np.float32)) for key in keys)
    _, message = attempt_recipe("sre10", lists, tmp_path / "work", "--systems", "wccn-gi")
    assert f"test/embeddings.scp:1: {keys[0]} has 3 dimensions" in message


def test_sre06_needs_audio_and_every_part_needs_its_vectors(lists, tmp_path):
    assert "needs audio" in attempt_recipe("sre06", lists, tmp_path / "work")[1]
    (lists / "enroll/embeddings.scp").unlink()
    assert "enroll/embeddings.scp: is missing" in refusal("utils/validate_lists.py", lists)
