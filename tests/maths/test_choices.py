"""Cross-fitting and cross-validation, on planted models."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_allclose

from srekit.chain import Side
from srekit.chain_training import choose_settings, train_chain
from srekit.data.datadir import Utterance
from srekit.data.splits import Subset
from srekit.extractors.cross_fitting import cross_fit, sum_statistics
from srekit.io.ark import Table, TableWriter, read_scp
from srekit.io.models import Store, load_model, save_model
from srekit.maths import subspace
from srekit.maths.subspace import Subspace
from srekit.run.build import Build
from srekit.run.jobs import DEFAULT_CMD, Launcher
from srekit.run.outputs import StageOutput
from srekit.system import System
from srekit.parts.training import TrainingData

OPEN = System(
    "open", {"scoring": "plda-or-cosine", "wccn_shrinkage": "auto", "plda_shrinkage": "auto", "iterations": 3}
)


def training_data(arrays):
    """From (speakers, sessions, ...)."""
    table = {f"s{speaker}-{session}": arrays[speaker, session] for speaker, session in np.ndindex(arrays.shape[:2])}
    utterances = [Utterance(key, key.partition("-")[0], key, "") for key in table]
    return TrainingData(Subset(), utterances, table, dict.fromkeys(table, 1))


def choose(arrays):
    notes = []
    return choose_settings(
        OPEN, training_data(arrays), SimpleNamespace(note=notes.append, count_jobs=lambda items: 2)
    ), notes[0]


def test_each_folds_t_is_the_m_step_on_the_other_speakers(rng, tmp_path):
    moments = np.concatenate([rng.uniform(1, 9, (6, 3, 4, 1)), rng.normal(0, 3, (6, 3, 4, 2))], axis=3)
    data = training_data(moments.astype(np.float32))
    data = replace(data, folds={key: int(key[1]) % 3 for key in data.keys})
    save_model(tmp_path / "start.npz", start := subspace.random_subspace(4, 2, 3, 0.3, rng))
    plan = StageOutput(tmp_path / "extractor", "extractor", "", "", {}, {})
    build = Build(plan, Launcher(DEFAULT_CMD, 1, tmp_path / "log"), tmp_path / "scratch")
    whole = cross_fit(tmp_path / "start.npz", replace(data, table=written(tmp_path, data.table)), build)
    for fold in (0, 1, 2, None):
        stats = sum_statistics(start, data.table, [key for key in data.keys if data.folds[key] != fold])
        found = whole if fold is None else load_model(build.folder / f"without-fold{fold}/extractor.npz", Subspace)
        assert_allclose(found.loadings, subspace.maximise(stats, minimum_divergence=False).loadings, atol=1e-4)


def written(folder, table):
    with TableWriter(folder, "stats") as writer:
        writer.write_all(table.items())
    return Table(read_scp(folder / "stats.scp"))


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
        system = System("one", values)
        scorer = system.load_scorer(Store.holding(**train_chain(system, data, SimpleNamespace(note=lambda *_: None))))
        return scorer.grid(
            scorer.prepare_models(Side.of([scorer.enrol(model)], [None])),
            scorer.prepare_tests(Side.of(test, [None] * 3)),
        )

    assert_allclose(scores(scoring="plda-or-cosine", by_cosine=True), scores(scoring="cosine"))
    assert_allclose(scores(scoring="plda-or-cosine", by_cosine=False), scores(scoring="plda"))
