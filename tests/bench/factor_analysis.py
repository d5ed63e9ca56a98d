"""JFA: training against bob.learn.em, and the run-time costs that Kenny's §5 gives. Statistics are simulated."""

import sys
from dataclasses import replace

import numpy as np
from harness import ROOT, Result, call, one_core, timed

from scorers import batch_of, chain_of, with_cohorts
from srekit.maths import jfa as maths
from srekit.maths import jfa_training as training
from srekit.parts.jfa import JfaBackend
from srekit.parts.moments import BATCH
from srekit.unsupervised import Agenda, adapt

DIM = 26


def planted(components, speaker_factors, channel_factors, rng):
    model = training.initial_jfa(components, DIM, speaker_factors, channel_factors, rng)
    return replace(model, speaker=3 * model.speaker, channel=3 * model.channel, diagonal=np.full_like(model.mean, 0.15))


def draw(model, speakers, recordings, rng, frames=12_000):
    """N (U, C), F (U, CD) and the summed second order (C, D), for two minutes of speech a recording."""

    def normal(*shape):
        return rng.standard_normal(shape, np.float32)

    (components, dim), total = model.mean.shape, speakers * recordings
    voices = normal(speakers, model.v.rank) @ model.v.matrix.T + normal(speakers, components * dim) * model.d.ravel()
    means = np.repeat(voices, recordings, axis=0) + normal(total, model.u.rank) @ model.u.matrix.T
    counts = (frames * rng.dirichlet(np.full(components, 2), total)).astype(np.float32)
    weights = np.repeat(counts, dim, axis=1)
    second = (weights * (1 + means**2)).sum(axis=0).reshape(components, dim)
    return counts, weights * means + np.sqrt(weights) * normal(*means.shape), second


def jfa_training(bench):
    """bob trains v, u and d for three iterations each. Here m, v, u and Σ get three together, and d three more."""
    rng, folder, speakers, each = np.random.default_rng(0), bench.scratch("bob"), 150, 4
    counts, first, second = draw(planted(512, 100, 30, rng), speakers, each, rng)

    def theirs():
        if not (folder / "installed").exists():
            call(sys.executable, "-m", "venv", folder / "venv")
            call(folder / "venv/bin/pip", "install", "bob.learn.em==3.3.1", "scikit-learn<1.6")
            (folder / "installed").touch()
        labels = np.repeat(np.arange(speakers), each)
        np.savez(folder / "stats.npz", counts=counts, first=first.reshape(-1, 512, DIM), speakers=labels)
        return float(
            call(folder / "venv/bin/python3", ROOT / "tests/bench/bob_jfa.py", folder / "stats.npz", 100, 30, 3)
        )

    def ours():
        model, factors = training.initial_jfa(512, DIM, 100, 30, rng), None
        for free in ["loadings"] * 3 + ["diagonal"] * 3:
            if free == "diagonal" and not model.diagonal.any():
                model = replace(model, diagonal=model.diagonal + training.INITIAL_DIAGONAL)
            stats = training.JfaStats.zeros(model)
            factors = training.accumulate(model, counts, first, second, np.full(speakers, each), factors, stats)
            model, factors = training.maximise(model, stats, factors, free)

    with one_core():
        seconds, peer_seconds = bench.side_by_side("bob", lambda: timed(ours), theirs)
    work = "JFA training, 512 x 26, 100 + 30 factors, 600 recordings, 3 iterations"
    yield Result(work, seconds, "bob.learn.em", peer_seconds)


def jfa_run_time(_):
    rng = np.random.default_rng(0)
    model = planted(2048, 300, 75, rng)
    counts, first, _ = draw(model, 64, 8, rng)
    one, eight = (counts[:1], first[:1]), (counts[:8], first[:8])
    no_factors = replace(model, speaker=model.speaker[..., :0])
    cheap = [maths.enrol(no_factors, counts[[row]], first[[row]]) for row in range(201)]  # scoring costs the same
    paper, size = "the paper, on a 2006 CPU", model.mean.size
    with one_core():
        maths.enrol(model, *eight)  # what is computed once for all speakers
        yield Result(
            "JFA enrolment, 2048 x 26, 300 + 75 factors", timed(maths.enrol, model, *one), paper, 120, 2 * size * 375**2
        )
        yield Result("the same from eight recordings", timed(maths.enrol, model, *eight), flops=2 * size * 900**2)

        def score_batch():
            maths.score(maths.utterance_terms(model, counts[:BATCH], first[:BATCH]), maths.model_terms(model, cheap))

        flops = 2 * (201 * (size + 2048 * 75) + size * 75 + 2048 * 2850) + 2 * 201 * size * 75 / BATCH
        yield Result(
            f"a test against 1 + 200 speakers, in a batch of {BATCH}", timed(score_batch) / BATCH, paper, 7, flops
        )

        stored = np.concatenate([counts[..., None], first.reshape(*counts.shape, DIM)], axis=2)
        chain, accepted = chain_of(JfaBackend, no_factors), []
        chain = with_cohorts(chain, stored[-100:], score_norm="z", accept_on="unadapted")

        def adapt_all():
            """50 models meet 120 tests each, 7 of them their own."""
            models, everything = batch_of([chain.enrol([each]) for each in stored[:400:8]]), batch_of(stored)
            lists = []
            for speaker in range(50):
                own = np.arange(8 * speaker + 1, 8 * speaker + 8)
                others = rng.choice(np.setdiff1d(np.arange(400), [8 * speaker, *own]), 113, replace=False)
                lists.append(rng.permutation([*own, *others]))
            rows = np.repeat(np.arange(50), 120)
            static = chain.score(models, everything, rows, np.hstack(lists))
            accepted.extend(static >= 4)
            agendas = map(Agenda, models.read(), models.genders, lists, np.split(static, 50))
            adapt(chain, everything, agendas, np.array([4]))

        seconds = timed(adapt_all)
        yield Result("6,000 adaptive trials", seconds, paper, 14 * 86400, remark=f"{sum(accepted)} updates")
