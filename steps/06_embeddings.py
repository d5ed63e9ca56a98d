#!/usr/bin/env python3
"""Take outside embeddings, such as x-vectors, as the i-vectors. Unless the lists have them, do nothing."""

import use_venv

from functools import partial
from pathlib import Path

from srekit.data.datadir import EMBEDDINGS, Utterance
from srekit.data.folder import PARTS
from srekit.data.selection import utterances_for
from srekit.errors import Problems, SrekitError
from srekit.io.ark import TableWriter
from srekit.io.audio_source import version
from srekit.io.embeddings import open_embeddings, split_embedding
from srekit.runner.build import Build
from srekit.runner.step import Step, run_step, step_parser
from srekit.runner.worker import Job
from srekit.systems import runnable_systems


def copy_vectors(job: Job, scp: Path, dimension: int) -> None:
    table, problems = open_embeddings(dict(job.items)), Problems()
    with TableWriter(job.folder, "ivectors") as writer:
        for key, _ in job:
            try:
                vector = table[key]
            except SrekitError as error:
                problems.add(scp, str(error))
                continue
            if vector.shape == (dimension,):
                writer.write(key, vector)
            else:
                problems.add(scp, f"{key} has shape {vector.shape}", f"give vectors of {dimension}, as for the first")
        problems.check()


def import_part(scp: Path, locations: dict[str, str], first: Utterance, build: Build) -> None:
    """Every vector must have the size of the `first` of train/."""
    dimension = build.facts["dimension"] = len(open_embeddings({first.id: first.audio})[first.id])
    outputs = build.run("copy", copy_vectors, list(locations.items()), flops=0, scp=scp, dimension=dimension)
    build.gather_tables(outputs, "ivectors")
    build.write_frame_counts(locations, dict.fromkeys(locations, 1))  # the lengths are unknown, and not needed


def main() -> None:
    step = Step("ivectors", step_parser(__doc__, ivectors="the output folder"))
    lists, corpus = step.lists, Path(step.lists_product.facts["corpus"])
    if not lists.embedded:
        return
    systems, first = runnable_systems(step.config, lists), next(iter(lists.parts["train"].values()))
    for population in dict.fromkeys(population for system in systems for population in system.populations(lists)):
        for part in PARTS:
            locations = {each.id: each.audio for each in utterances_for(lists, part, population)}
            files = sorted({split_embedding(location)[0] for location in (first.audio, *locations.values())})
            build = partial(import_part, corpus / part / EMBEDDINGS, locations, first)
            step.make(f"{population}/{part}", build, data=[locations, list(map(version, files))])


if __name__ == "__main__":
    run_step(main)
