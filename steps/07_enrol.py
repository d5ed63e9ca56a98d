#!/usr/bin/env python3
"""Enrol each speaker of DATA on all their utterances, to MODELS/models.scp (McLaren, §2.3; Kenny, §3.1).

Where an utterance serves several models, DATA has `models` in place of utt2spk, with `model utterance...` lines.
"""

import use_venv

from pathlib import Path

from srekit.chain import Chain
from srekit.config import Config
from srekit.data.datadir import by_speaker
from srekit.errors import SrekitError, some
from srekit.inputs import (
    LABELS,
    PARAMETERS,
    TABLE,
    open_table,
    read_labels,
    read_qualities,
    read_silent,
    write_table_facts,
)
from srekit.io.ark import Table, TableWriter
from srekit.io.models import ParameterSet
from srekit.io.text import read_pairs, write_pairs
from srekit.parts.training import FLOAT_BYTES
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import MORE, Input, Step
from srekit.system import JFA


def enrol(job: Job, chain: Chain, table: Table) -> None:
    """Each item is a model's name and its utterances."""
    with TableWriter(job.folder, "models") as writer:
        for name, keys in job:
            writer.write(name, chain.enrol([table[key] for key in keys]))


def read_speakers(data: Path) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Return each model's utterances, and the genders that are known."""
    if (data / "models").exists() and not (data / "utt2spk").exists():
        genders = read_pairs(data / "spk2gender") if (data / "spk2gender").exists() else {}
        return {name: keys.split() for name, keys in read_pairs(data / "models").items()}, genders
    groups = by_speaker(read_labels(data).values())
    genders = {name: group[0].gender for name, group in groups.items() if group[0].gender}
    return {name: [utterance.id for utterance in group] for name, group in groups.items()}, genders


def enrol_speakers(build: Build, config: Config, data: Path, vectors: Path, backend: Path, more: list[Path]) -> None:
    chain = Chain(config.system(), ParameterSet.of_folders(backend))
    table = open_table(vectors, *more)
    listed, genders = read_speakers(data)
    enrolled = {key for keys in listed.values() for key in keys}
    if unknown := sorted(enrolled - {*table, *read_silent(vectors)}):
        raise SrekitError(
            f"{vectors}: lacks {len(unknown):,} utterance(s) of {data}: {some(unknown)}; extract them, or remove them"
        )
    speakers = {name: spoken for name, keys in listed.items() if (spoken := [key for key in keys if key in table])}
    if chain.system.scoring == JFA:  # other back ends need next to nothing
        jfa = chain.parameters[JFA]()
        loadings = jfa["speaker"].nbytes + jfa["channel"].nbytes
        jobs = build.count_jobs(len(speakers), chain.least_per_job)
        build.require_memory("ubm.components or the numbers of factors", loadings, jobs, 3 * loadings)
        build.require_disk("ubm.components", FLOAT_BYTES * len(speakers) * 2 * jfa["mean"].size)
    build.write_tables(enrol, list(speakers.items()), least_per_job=chain.least_per_job, chain=chain, table=table)
    write_pairs(build.folder / "spk2gender", genders.items())
    qualities = {key: quality for key, quality in read_qualities(vectors, *more).items() if key in enrolled}
    write_table_facts(build.folder, qualities, listed.keys() - speakers.keys())


STEP = Step(
    __doc__,
    enrol_speakers,
    Input("data", LABELS, "a folder with utt2spk, whose speakers are the models"),
    Input("vectors", TABLE, "of those utterances, as for 07_backend.py"),
    Input("backend", PARAMETERS, "from 07_backend.py"),
    MORE,
    output="models",
)

if __name__ == "__main__":
    STEP.main()
