#!/usr/bin/env python3
"""Train the factor analysis models: one for each gender, and again without each calibration set (Kenny, §3).

m, v, u and Σ come first, then d, then the others once more. v fits its own training speakers so well that they would
leave d near zero, so d is estimated on speakers that v has not yet seen. For microphone trials, u and Σ are then
re-estimated on the microphone recordings.
"""

import use_venv

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import iadd
from pathlib import Path

import numpy as np

from srekit.batches import BATCH, read_moments
from srekit.crim.microphone import has_microphone_path
from srekit.crim.protocol import part_name
from srekit.crim.scoring import microphone_suffix
from srekit.crim.sharing import MODEL, Unit, units
from srekit.data.datadir import Utterance, by_speaker
from srekit.data.held_out import EVALUATION, microphone_utterances, training_utterances
from srekit.errors import NotRun
from srekit.io.models import load_model, save_model
from srekit.maths import jfa_training
from srekit.maths.jfa import Jfa
from srekit.maths.jfa_training import Factors, Free, JfaStats
from srekit.maths.subspace import estimation_flops
from srekit.runner.build import Build
from srekit.runner.needs import check_jfa
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job

MAX_RECORDINGS = 2 * BATCH  # of one speaker, who must fit in memory whole
MIN_SPEAKERS = 4

Item = tuple[int, int, list[str]]  # a speaker's row and first recording's row in `Factors`, and the recordings


@dataclass(frozen=True)
class Phase:
    free: Free
    speakers: list[list[str]]
    iterations: int
    damping: float = 0


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    for item in items:
        batch.append(item)
        if sum(len(keys) for *_, keys in batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def accumulate(job: Job, statistics: Path, model: Path, start: Path | None, shape: tuple[int, int]) -> None:
    """The job's factors fill their own rows of a table of zeros, so that the jobs' tables add up."""
    jfa, table = load_model(model, Jfa), Product.open(statistics).table("stats")
    stats, last = JfaStats.zeros(jfa), load_model(start, Factors) if start else None
    found = Factors(np.zeros((shape[0], jfa.v.rank), np.float32), np.zeros((shape[1], jfa.u.rank), np.float32))
    for batch in in_batches(job):
        speakers = [speaker for speaker, *_ in batch]
        recordings = [first + offset for _, first, keys in batch for offset in range(len(keys))]
        second, sizes = np.zeros_like(jfa.mean, float), np.array([len(keys) for *_, keys in batch])
        counts, first = read_moments(table, [key for *_, keys in batch for key in keys], jfa.mean.shape[1], second)
        begin = last and Factors(last.speakers[speakers], last.recordings[recordings])
        means = jfa_training.accumulate(jfa, counts, first, second, sizes, begin, stats)
        found.speakers[speakers], found.recordings[recordings] = means.speakers, means.recordings
    save_model(job.folder / "stats.npz", stats)
    save_model(job.folder / "factors.npz", found)


def run_phases(build: Build, statistics: Product, initial: Jfa, phases: list[Phase]) -> None:
    """A phase that keeps the last one's speakers goes on from its factors."""
    schedule = [phase for phase in phases for _ in range(phase.iterations)]
    check_jfa(build, initial, phases[-1].speakers, MIN_SPEAKERS)
    for iteration in build.iterations(len(schedule)):
        if iteration == 0:
            save_model(build.checkpoint(0), initial)
            continue
        phase, model = schedule[iteration - 1], build.checkpoint(iteration - 1)
        jfa, warm = load_model(model, Jfa), iteration > 1 and schedule[iteration - 2].speakers == phase.speakers
        if phase.free == "diagonal" and not jfa.diagonal.any():
            jfa = replace(jfa, diagonal=jfa.diagonal + jfa_training.INITIAL_DIAGONAL)
            save_model(model, jfa)
        ends = np.cumsum([len(keys) for keys in phase.speakers]).tolist()
        items = [(row, ends[row] - len(keys), keys) for row, keys in enumerate(phase.speakers)]
        (components, dim, speaker_rank), shape = jfa.speaker.shape, (len(items), ends[-1])
        flops = 3 * estimation_flops(shape[0], components, dim, speaker_rank + 100)
        flops += 2 * estimation_flops(shape[1], components, dim, jfa.channel.shape[2])
        start = build.scratch / f"factors{iteration - 1}.npz"
        task = {"statistics": statistics.path, "model": model, "start": start if warm else None, "shape": shape}
        outputs = build.run(f"acc{iteration}", accumulate, items, least_per_job=MIN_SPEAKERS, flops=flops, **task)

        stats = reduce(iadd, (load_model(output / "stats.npz", JfaStats) for output in outputs))
        factors = reduce(iadd, (load_model(output / "factors.npz", Factors) for output in outputs))
        build.say(f"iteration {iteration} ({phase.free}): bound {stats.objective / stats.counts.sum():.4f} a frame")
        jfa, factors = jfa_training.maximise(jfa, stats, factors, phase.free, phase.damping)
        save_model(build.scratch / f"factors{iteration}.npz", factors)
        save_model(build.checkpoint(iteration), jfa)
        del stats
    jfa = load_model(build.checkpoint(len(schedule)), Jfa)
    build.save("jfa", jfa)
    parts = {"v": jfa.speaker, "d": jfa.diagonal, "u": jfa.channel}
    variance = build.facts["variance"] = {name: float((each**2).sum() / jfa.mean.size) for name, each in parts.items()}
    build.say("variance of a whitened mean: " + ", ".join(f"{name} {value:.4f}" for name, value in variance.items()))


def spoken_speakers(statistics: Product, utterances: list[Utterance]) -> list[list[str]]:
    frames = statistics.speech_frames(each.id for each in utterances)
    groups = by_speaker(each for each in utterances if each.id in frames).values()
    return [[each.id for each in group[:: math.ceil(len(group) / MAX_RECORDINGS)]] for group in groups]


def train(unit: Unit, statistics: Product, utterances: list[Utterance], build: Build) -> None:
    settings, speakers = unit.config["jfa"], spoken_speakers(statistics, utterances)
    repeats = sum(len(keys) - 1 for keys in speakers)
    if len(speakers) < MIN_SPEAKERS or not repeats:
        raise NotRun(f"needs {MIN_SPEAKERS} training speakers of each gender, some with two or more utterances")
    asked = unit.system.settings["speaker_factors"], unit.system.settings["channel_factors"]
    for_v = for_d = speakers
    if asked[0]:  # an even share of the speakers with many recordings and with few
        ranked, every = sorted(speakers, key=len, reverse=True), round(1 / settings["diagonal_share"])
        for_v, for_d = [keys for rank, keys in enumerate(ranked) if rank % every != 1], ranked[1::every]
    ranks = min(asked[0], len(for_v) - 1), min(asked[1], repeats)
    if ranks != asked and unit.panel.trial_set == EVALUATION:
        build.note(f"JFA ({unit.panel.gender}) has {ranks[0]} + {ranks[1]} factors: its data spans no more")

    rng = np.random.default_rng(unit.config["seed"])
    initial = jfa_training.initial_jfa(statistics.facts["components"], statistics.facts["dimension"], *ranks, rng)
    phases = [
        Phase("loadings", for_v, settings["iterations"]),
        Phase("diagonal", for_d, settings["diagonal_iterations"], settings["diagonal_damping"]),
        Phase("loadings", speakers, settings["final_iterations"]),
    ]
    run_phases(build, statistics, initial, phases)


def retrain(unit: Unit, telephone: Product, statistics: Product, utterances: list[Utterance], build: Build) -> None:
    phase = Phase("channel", spoken_speakers(statistics, utterances), unit.config["jfa.microphone_iterations"])
    if not phase.speakers:
        raise NotRun("no microphone recording of train/stereo has speech")
    run_phases(build, statistics, telephone.model("jfa", Jfa), [phase])


def main() -> None:
    step = Step("jfa", step_parser(__doc__, statistics="from 04_statistics.py", jfa="the output folder"))
    config, lists, made = step.config, step.lists, {}
    for unit in units(config, lists, (*MODEL, "splice")):
        name, population, trial_set = unit.name(MODEL), unit.panel.population, unit.panel.trial_set
        if name not in made:
            statistics = Product.open(step.args.statistics / population / "train")
            utterances = training_utterances(lists, "subspace", population, trial_set)
            data = [unit.settings(MODEL), [(each.id, each.speaker) for each in utterances]]
            build = partial(train, unit, statistics, utterances)
            made[name] = step.make(name, build, [statistics], ["jfa", "seed"], data)
        if has_microphone_path(config, lists, population, trial_set):
            spliced = unit.system.settings["splice"]
            statistics = Product.open(step.args.statistics / population / part_name("train", spliced))
            utterances = microphone_utterances(lists, population, trial_set)
            build = partial(retrain, unit, made[name], statistics, utterances)
            data = [(each.id, each.speaker) for each in utterances]
            step.make(name + microphone_suffix(spliced), build, [made[name], statistics], data=data)


if __name__ == "__main__":
    run_step(main)
