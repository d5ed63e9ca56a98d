#!/usr/bin/env python3
"""Enrol the target speakers, draw the cohorts, and enrol the t-norm speakers (Kenny, §3.1 and §4).

An entry of models.scp or tnorm.scp has a row for each Gaussian: the posterior mean of s − m, then its variance.
"""

import use_venv

import random
from functools import partial
from pathlib import Path

from srekit.batches import read_moments
from srekit.crim.protocol import MICROPHONE, Protocol, Statistics, open_statistics, paths
from srekit.crim.sharing import ENROLMENT, MODEL, Unit, units
from srekit.data.cohort import MIN_COHORT, MIN_COHORT_SPEAKERS, draw_cohort
from srekit.data.folder import Lists
from srekit.data.held_out import EVALUATION, microphone_utterances, training_utterances
from srekit.errors import NotRun
from srekit.io.ark import TableWriter
from srekit.io.text import write_pairs
from srekit.maths.jfa import MAX_JOINT_RECORDINGS, Jfa, enrol, enrol_recursively
from srekit.maths.score_norm import USE_T_COHORT, USE_Z_COHORT
from srekit.runner.build import Build
from srekit.runner.needs import check_enrolment
from srekit.runner.products import Product
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job


def enrol_speakers(job: Job, jfa: Path, sources: dict[str, list[Path]], recursive: bool) -> None:
    """Each item is a table, a model of it, and that model's utterances."""
    model, statistics = Product.open(jfa).model("jfa", Jfa), {stem: open_statistics(sources[stem]) for stem in sources}
    with TableWriter(job.folder, "models") as targets, TableWriter(job.folder, "tnorm") as impostors:
        for stem, name, keys in job:
            moments = read_moments(statistics[stem], keys, model.mean.shape[1])
            speaker = (enrol_recursively if recursive else enrol)(model, *moments)
            (targets if stem == "models" else impostors).write(name, speaker.to_matrix())


def write_cohorts(unit: Unit, lists: Lists, statistics: Statistics, build: Build) -> list[str]:
    """Write `utterance speaker` lists: tnorm, and znorm for each channel. Return the t-norm utterances.

    A microphone cohort that is too small costs only the microphone's conditions.
    """
    settings, panel, spoken = unit.system.settings, unit.panel, statistics.cohort()[0].speech_frames()
    telephone = training_utterances(lists, "cohort", panel.population, panel.trial_set)
    pools = {"tnorm": telephone}
    for channel in statistics.protocol.channels():
        on_microphone = channel == MICROPHONE
        pool = microphone_utterances(lists, panel.population, panel.trial_set) if on_microphone else telephone
        pools[f"znorm.{channel}"] = pool
    cohorts = {}
    for name, pool in pools.items():
        used_by = USE_T_COHORT if name == "tnorm" else USE_Z_COHORT
        size = settings["cohort_size"] if settings["score_norm"] in used_by else 0
        candidates, rng = [each for each in pool if each.id in spoken], random.Random(f"{unit.config['seed']} {name}")
        cohort = cohorts[name] = draw_cohort(
            candidates, size, settings["lead_corpus"], settings["lead_corpus_share"], rng
        )
        speakers = len({each.speaker for each in cohort})
        described = f"the {name} cohort ({panel.gender}) has {len(cohort)} utterances of {speakers} speakers"
        if size and (len(cohort) < MIN_COHORT or speakers < MIN_COHORT_SPEAKERS):
            if name != f"znorm.{MICROPHONE}":
                raise NotRun(f"{described}, too few to trust")
            build.facts["unusable"] = {MICROPHONE: f"{described}, too few to trust"}
        elif len(cohort) < size and panel.trial_set == EVALUATION:
            build.note(f"{described}, short of the {size} asked for")
        write_pairs(build.folder / name, ((each.id, each.speaker) for each in cohort))
    return [each.id for each in cohorts["tnorm"]]


def make_enrolment(unit: Unit, lists: Lists, jfa: Product, statistics: Statistics, build: Build) -> None:
    items = [("models", name, keys) for name, keys in statistics.protocol.models().items()]
    items += [("tnorm", key, [key]) for key in write_cohorts(unit, lists, statistics, build)]
    model, recursive = jfa.model("jfa", Jfa), unit.system.settings["enrolment"] == "recursive"
    check_enrolment(build, model, len(items))
    widths = (model.v.rank + min(len(keys), MAX_JOINT_RECORDINGS) * model.u.rank for *_, keys in items)
    flops = model.mean.size * sum(2 * width**2 + 200 * width for width in widths)
    sources = {"models": paths(statistics.enrolment()), "tnorm": paths(statistics.cohort())}
    outputs = build.run("enrol", enrol_speakers, items, flops=flops, jfa=jfa.path, sources=sources, recursive=recursive)
    build.gather_tables(outputs, "models", "tnorm")
    build.facts["pair_flops"] = 2 * model.mean.size + 2 * len(model.mean) * model.u.rank


def main() -> None:
    inputs = {"statistics": "from 04_statistics.py", "protocol": "from 04_protocol.py", "jfa": "from 05_jfa.py"}
    step = Step("enrolment", step_parser(__doc__, **inputs, enrolment="the output folder"))
    for unit in units(step.config, step.lists, ENROLMENT):
        jfa, protocol = unit.open(step.args.jfa, MODEL), Product.open(step.args.protocol / unit.panel.name)
        statistics = Statistics(step.args.statistics / unit.panel.population, unit.panel, Protocol(protocol))
        build = partial(make_enrolment, unit, step.lists, jfa, statistics)
        products = [step.lists_product, jfa, protocol, *statistics.enrolment()]
        step.make(unit.name(ENROLMENT), build, products, data=unit.settings(ENROLMENT))


if __name__ == "__main__":
    run_step(main)
