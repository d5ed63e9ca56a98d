"""Heavy-tailed PLDA goes with the other parts."""

import numpy as np
import pytest
from in_process import call
from released_work import TinyRun, released

from helpers import ANY_SOURCE, ROOT, made_once, overrides
from srekit.config_files import assignment_layer, file_layer, load_checked_config
from srekit.errors import SrekitError
from srekit.io.ark import Table, read_scp
from srekit.verify import Verifier

CONDITION = "2conv4w-10sec4w"
SYSTEMS = {
    "heavy": "{scoring: heavy-tailed-plda, score_norm: s, calibration: [calibration1]}",
    "heavy-gmix": "{scoring: heavy-tailed-plda, type: gmix}",
}


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    corpus = released(tmp_path_factory, "sre10-embeddings").corpus
    entries = [f"systems.{name}={entry}" for name, entry in SYSTEMS.items()]
    options = [
        *overrides(*entries, ANY_SOURCE, "backend.length_normalise=false"),
        "--systems",
        ",".join([*SYSTEMS, "wccn-gi"]),
    ]
    work = made_once(tmp_path_factory, "heavy-tailed", lambda work: TinyRun("sre10", work, corpus).run(*options))
    return TinyRun("sre10", work, corpus)


@pytest.mark.parametrize(("system", "calibrated"), [("heavy", True), ("heavy-gmix", False)])
def test_an_exported_system_gives_the_recipes_scores(finished, tmp_path, system, calibrated):
    assert not call("utils/export_model.py", finished.work, tmp_path / "model.npz", "--system", system)[1]
    verifier = Verifier(tmp_path / "model.npz", condition=CONDITION)
    for trial in finished.trials(system, CONDITION)[::9]:
        score = verifier.score(trial.enrolment, trial.test, gender=trial.gender, raw=True)
        assert (score, verifier.is_calibrated) == (pytest.approx(trial.score, abs=1e-3), calibrated)
    assert "judges noise from only 3 dimension(s)" in (finished.work / "RESULTS.md").read_text(encoding="utf-8")


def test_vectors_keep_their_lengths_and_so_cannot_go_to_kaldi(finished, tmp_path):
    models = Table(read_scp(finished.work / "enrolment/wccn-gi/evaluation/pooled/models.scp"))
    assert np.linalg.norm(np.vstack(list(models.values())), axis=1).std() > 0.1
    _, error = call("utils/export_kaldi.py", finished.work, tmp_path / "kaldi", "--system", "wccn-gi")
    assert "has no system 'wccn-gi' whose scores Kaldi's programs can give" in error


def test_shrinkage_is_refused():
    with pytest.raises(SrekitError, match="set plda_shrinkage to 0"):
        entry = assignment_layer("systems.x={scoring: heavy-tailed-plda, plda_shrinkage: 0.1}")
        load_checked_config([file_layer(ROOT / "egs/sre10/conf/base.yaml"), entry])
