"""Cross-fitting and cross-validation, on planted models."""

from types import SimpleNamespace

import numpy as np
from in_process import call
from numpy.testing import assert_allclose

from dense_chain import stored
from helpers import overrides
from scorers import score_matrix
from srekit.chain import Chain, train_chain
from srekit.data.datadir import Utterance
from srekit.io.ark import TableWriter
from srekit.io.models import ParameterSet
from srekit.io.text import read_pairs, write_pairs
from srekit.maths import subspace
from srekit.maths.subspace import Subspace, SubspaceStats
from srekit.parts.moments import stack_moments
from srekit.parts.training import TrainingData
from srekit.system import System
from srekit.tuning import choose_settings

OPEN = System(scoring="plda-or-cosine", wccn_shrinkage="auto", plda_shrinkage="auto", iterations=3)


def training_data(arrays):
    """From (speakers, sessions, ...)."""
    table = {f"s{speaker}-{session}": arrays[speaker, session] for speaker, session in np.ndindex(arrays.shape[:2])}
    utterances = [Utterance(key, key.partition("-")[0], key, "") for key in table]
    return TrainingData("pooled", utterances, table)


def choose(arrays):
    notes = []
    return choose_settings(
        OPEN, training_data(arrays), SimpleNamespace(note=notes.append, count_jobs=lambda items: 2)
    ), notes[0]


def test_each_folds_t_is_the_m_step_on_the_other_speakers(rng, tmp_path):
    moments = np.concatenate([rng.uniform(1, 9, (6, 3, 4, 1)), rng.normal(0, 3, (6, 3, 4, 2))], axis=3)
    data = training_data(moments.astype(np.float32))
    with TableWriter(tmp_path, "stats") as writer:
        writer.write_all(data.table.items())
    write_pairs(tmp_path / "data/utt2spk", zip(data.keys, data.speakers, strict=True))
    for folds in (0, 3):
        settings = overrides("extractor.dimension=3", "extractor.iterations=1", f"extractor.folds={folds}")
        folders = [tmp_path / "stats.scp", tmp_path / f"in{folds}", "--data", tmp_path / "data"]
        assert not call("steps/05_extractor.py", *folders, *settings, "--nj=1")[1]
    start = ParameterSet.of_folders(tmp_path / "in0").load("extractor", Subspace)
    folds = read_pairs(tmp_path / "in3/utt2fold")
    assert len({(key.partition("-")[0], fold) for key, fold in folds.items()}) == 6
    for fold in ("0", "1", "2", None):
        others = [data.table[key] for key in data.keys if folds[key] != fold]
        subspace.accumulate(start, *stack_moments(others, len(others), 2), stats := SubspaceStats.zeros(start))
        found = stored(tmp_path / "in3" / (f"without-fold{fold}" if fold else "") / "extractor.npz")
        assert_allclose(found.loadings, subspace.maximise(stats, minimum_divergence=False).loadings, atol=1e-4)


def test_strong_session_directions_call_for_wccn_and_a_small_speaker_subspace_for_plda(rng):
    speakers = rng.normal(0, 2, (150, 1, 16)) * (np.arange(16) < 3)
    sessions = rng.standard_normal((150, 4, 16)) * np.geomspace(1, 30, 16)
    chosen, note = choose((speakers + sessions) @ np.linalg.qr(rng.standard_normal((16, 16)))[0])
    assert chosen["wccn_shrinkage"] == 0
    assert not chosen["by_cosine"]
    assert "chosen by cross-validation" in note


def test_few_speakers_in_many_even_dimensions_call_for_little_learning(rng):
    chosen, _ = choose(rng.standard_normal((24, 1, 60)) + 1.6 * rng.standard_normal((24, 8, 60)))
    assert chosen["wccn_shrinkage"] >= 0.8
    assert chosen["by_cosine"] or chosen["plda_shrinkage"] == 0.9


def test_too_few_speakers_get_the_first_candidates(rng):
    chosen, note = choose(rng.standard_normal((8, 3, 5)))
    assert chosen == {key: values[0] for key, values in OPEN.open_choices.items()}
    assert "without cross-validation, since fewer than 12 speakers" in note


def test_the_choice_scores_as_the_back_end_that_it_names(rng):
    data, (model, test) = training_data(rng.standard_normal((9, 4, 5))), rng.standard_normal((2, 3, 5))

    def scores(**values):
        system = System(**values)
        trained = train_chain(system, data, SimpleNamespace(note=lambda *_: None))
        return score_matrix(Chain(system, ParameterSet.holding(**trained)), [model], test)

    assert_allclose(scores(scoring="plda-or-cosine", by_cosine=True), scores(scoring="cosine"))
    assert_allclose(scores(scoring="plda-or-cosine", by_cosine=False), scores(scoring="plda"))
