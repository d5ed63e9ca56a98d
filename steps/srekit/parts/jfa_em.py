"""EM for joint factor analysis, in phases that are split into jobs by speaker."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from srekit.arrays import Floats
from srekit.maths import jfa_training
from srekit.maths.jfa import Jfa
from srekit.maths.jfa_training import Factors, Free, JfaStats
from srekit.parts.moments import BATCH, stack_moments
from srekit.parts.training import FLOAT_BYTES, Trainer, require_room_for_em, subspace_bytes

MIN_SPEAKERS = 4  # in all, and for a job
SIZES = "ubm.components, backend.speaker_factors or backend.channel_factors"

Item = tuple[int, int, list[str]]  # a speaker's row and first recording's row in `Factors`, and the recordings


@dataclass(frozen=True)
class Phase:
    free: Free
    speakers: list[list[str]]
    iterations: int
    damping: float = 0


def _whole_speakers(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    for item in items:
        batch.append(item)
        if sum(len(keys) for *_, keys in batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def accumulate(
    job: Iterable[Item], statistics: Mapping[str, Floats], jfa: Jfa, start: Factors | None, shape: tuple[int, int]
) -> tuple[JfaStats, Factors]:
    """The job's factors fill their own rows of a table of zeros, so that the jobs' tables add up."""
    stats = JfaStats.zeros(jfa)
    found = Factors(np.zeros((shape[0], jfa.v.rank), np.float32), np.zeros((shape[1], jfa.u.rank), np.float32))
    for batch in _whole_speakers(job):
        speakers = [speaker for speaker, *_ in batch]
        recordings = [first + offset for _, first, keys in batch for offset in range(len(keys))]
        second = np.zeros_like(jfa.mean, float)
        sizes = np.array([len(keys) for *_, keys in batch])
        entries = (statistics[key] for *_, keys in batch for key in keys)
        counts, first = stack_moments(entries, len(recordings), jfa.mean.shape[1], second)
        begin = start and Factors(start.speakers[speakers], start.recordings[recordings])
        means = jfa_training.accumulate(jfa, counts, first, second, sizes, begin, stats)
        found.speakers[speakers], found.recordings[recordings] = means.speakers, means.recordings
    return stats, found


def _require_room(trainer: Trainer, jfa: Jfa, speakers: Sequence[Sequence[str]]) -> None:
    """A job holds the loadings as stored and whitened, and a batch's statistics likewise."""
    (components, dim, speaker_rank), channel_rank = jfa.speaker.shape, jfa.channel.shape[2]
    jobs, recordings = trainer.count_jobs(len(speakers), MIN_SPEAKERS), sum(map(len, speakers))
    loadings = jfa.speaker.nbytes + jfa.channel.nbytes
    packed = sum(subspace_bytes(components, dim, rank)[1] for rank in (speaker_rank, channel_rank))
    sums = loadings + packed + FLOAT_BYTES * components * speaker_rank * channel_rank
    batch = FLOAT_BYTES * components * dim * min(BATCH, recordings // jobs) * 2
    require_room_for_em(trainer, SIZES, jobs, loadings, sums, sums + 2 * loadings + packed + batch)


def run_phases(trainer: Trainer, statistics: Mapping[str, Floats], initial: Jfa, phases: Sequence[Phase]) -> Jfa:
    """A phase that keeps the last one's speakers goes on from its factors.

    Σ is estimated only from second-order statistics. Without them it stays the UBM's.
    """
    has_squares = statistics[phases[0].speakers[0][0]].shape[1] > 1 + initial.mean.shape[1]
    schedule = [phase for phase in phases for _ in range(phase.iterations)]
    _require_room(trainer, initial, phases[-1].speakers)
    done, (jfa, factors) = trainer.resume(lambda: (initial, cast(Factors | None, None)))
    for iteration, phase in enumerate(schedule[done:], done + 1):
        is_warm = iteration > 1 and schedule[iteration - 2].speakers == phase.speakers
        if phase.free == "diagonal" and not jfa.diagonal.any():
            jfa = replace(jfa, diagonal=jfa.diagonal + jfa_training.INITIAL_DIAGONAL)
        ends = np.cumsum([len(keys) for keys in phase.speakers]).tolist()
        items = [(row, ends[row] - len(keys), keys) for row, keys in enumerate(phase.speakers)]
        task = {
            "statistics": statistics,
            "jfa": jfa,
            "start": factors if is_warm else None,
            "shape": (len(items), ends[-1]),
        }
        stats, factors = trainer.add_up(f"acc{iteration}", accumulate, items, least_per_job=MIN_SPEAKERS, **task)
        trainer.say(f"iteration {iteration} ({phase.free}): bound {stats.objective / stats.counts.sum():.4f} a frame")
        jfa, factors = jfa_training.maximise(jfa, stats, factors, phase.free, phase.damping)
        if not has_squares:
            jfa = replace(jfa, variances=initial.variances)
        trainer.checkpoint(iteration, (jfa, factors))
        del stats
    parts = {"v": jfa.speaker, "d": jfa.diagonal, "u": jfa.channel}
    variances = (f"{name} {(each**2).sum() / jfa.mean.size:.4f}" for name, each in parts.items())
    trainer.say(f"variance of a whitened mean: {', '.join(variances)}")
    return jfa
