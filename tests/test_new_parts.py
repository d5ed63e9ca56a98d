"""The example of docs/architecture.md, done as the page says."""

import re
import shutil
import subprocess

import numpy as np
from numpy.testing import assert_allclose
from released_work import TinyRun, released

from helpers import ENVIRONMENT, ROOT, read_columns


def test_the_pages_back_end_gives_the_scores_of_its_definition(tmp_path_factory, tmp_path):
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    source, line, command = re.findall(r"^```\w+\n(.*?)^```", page, re.M | re.S)[-3:]
    for folder in ("steps", "utils", "egs/sre10"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True, ignore=shutil.ignore_patterns("exp"))
    (tmp_path / re.search(r"Save it as `(.*?)`", page)[1]).write_text(source, encoding="utf-8")
    table = tmp_path / "steps/srekit/parts/registry.py"
    table.write_text(re.sub(r"^BACKENDS.*\n", lambda start: start[0] + line, table.read_text(), flags=re.M))
    corpus = released(tmp_path_factory, "sre10-embeddings").corpus
    (tmp_path / "LISTS").symlink_to(corpus)
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    keys, speakers = np.array(read_columns(corpus / "train/utt2spk")).T
    training = np.array([np.load(corpus / f"npy/{key}.npy") for key in keys], float)
    within = sum(np.cov(training[speakers == each].T) for each in set(speakers))  # all have as many utterances
    wccn = np.linalg.cholesky(np.linalg.inv(within))

    def transformed(vectors):
        white = (vectors - training.mean(axis=0)) @ wccn
        return white / np.linalg.norm(white, axis=-1, keepdims=True)

    trials = TinyRun("sre10", tmp_path / "WORK", corpus).trials("distance", "2conv4w-10sec4w")
    models = transformed(np.array([list(map(np.load, each.enrolment)) for each in trials])).mean(axis=1)
    tests = transformed(np.array([np.load(each.test) for each in trials]))
    expected = -(np.abs(models - tests) / transformed(training).std(axis=0)).sum(axis=1)
    assert len(trials) == 64
    assert_allclose([each.score for each in trials], expected, atol=1e-4)
