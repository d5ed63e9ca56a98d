#!/usr/bin/env python3
"""Identify each recording's microphone, and map its features to the telephone (Kenny, §2).

MAPPED gets feats.scp, and the choices in utt2microphone.
"""

import use_venv

from pathlib import Path

from srekit import inputs
from srekit.config import Config
from srekit.inputs import QUALITY, open_table, read_labels, read_names, read_qualities, select
from srekit.io.ark import Table, TableWriter
from srekit.io.models import ParameterSet, save_rows
from srekit.io.text import write_pairs
from srekit.parts.microphones import MicrophoneMapper
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import UTTERANCES, Input, Step


def map_features(job: Job, feats: Table, cepstra: Table, mapper: MicrophoneMapper) -> dict[str, int]:
    numbers = {}
    with TableWriter(job.folder, "feats") as writer:
        for key in job:
            numbers[key], mapped = mapper(cepstra[key], feats[key])
            writer.write(key, mapped)
    return numbers


def map_microphones(
    build: Build, config: Config, feats: Path, splice: Path, utterances: Path | None, truth: Path | None
) -> None:
    mapper = MicrophoneMapper(ParameterSet.of_folders(splice))
    table = open_table(feats, name="feats")
    keys = select(table, utterances)
    jobs = build.write_tables(map_features, keys, feats=table, cepstra=open_table(feats, name="cepstra"), mapper=mapper)
    names = (
        read_names(splice / "microphones")
        if (splice / "microphones").exists()
        else list(map(str, range(len(mapper.maps))))
    )
    identified = {key: names[number] for job in jobs for key, number in job.items()}
    write_pairs(build.folder / "utt2microphone", identified.items())
    qualities = read_qualities(feats)
    save_rows(build.folder / QUALITY, {key: qualities[key] for key in keys})

    labels = read_labels(truth) if truth else {}
    if right := [identified[key] == labels[key].source for key in keys if labels and labels[key].source in names]:
        accuracy = f"{sum(right)} of {len(right)} tests ({sum(right) / len(right):.1%})"
        subset = build.target.parent.name
        build.note(f"microphone identification ({subset}) is right for {accuracy}, among {len(names)} microphones")


STEP = Step(
    __doc__,
    map_microphones,
    Input("feats", inputs.FEATURES, "from 01_features.py, with features.keep_cepstra"),
    Input("splice", inputs.FILE, "from 02_splice.py"),
    UTTERANCES,
    Input("--truth", inputs.LABELS, "a data directory whose utt2source names the microphones", metavar="DATA"),
    output="mapped",
    passes_on=["features"],
)

if __name__ == "__main__":
    STEP.main()
