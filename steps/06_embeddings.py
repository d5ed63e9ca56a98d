#!/usr/bin/env python3
"""Embed each utterance's speech with a pretrained network, to VECTORS/embeddings.scp.

Without --network, DATA gives embeddings in place of audio, and they are copied to VECTORS/ivectors.scp.
"""

import use_venv

from pathlib import Path

import numpy as np

from srekit import inputs
from srekit.config import Config
from srekit.data.derived_trials import split_excerpt
from srekit.errors import NoSpeech
from srekit.inputs import CONF, QUALITY, open_table, read_qualities, select, write_table_facts
from srekit.io.ark import Table, TableWriter
from srekit.io.models import ParameterSet
from srekit.parts.extractors import Network, Precomputed
from srekit.parts.recording import SECONDS, VECTOR, Quality
from srekit.recordings import as_recordings, by_source, read_utterances
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import UTTERANCES, Input, Step
from srekit.system import System


def embed(job: Job, system: System, network: ParameterSet, vad: Table) -> dict[str, Quality]:
    """Each item is the names and utterances of one recording. A name may be that of an excerpt."""
    extractor = (Network if network else Precomputed)(system, network)
    qualities: dict[str, Quality] = {}
    with TableWriter(job.folder, "embeddings" if network else "ivectors") as writer:
        for names, utterances in job:
            for name, recording in zip(names, as_recordings(utterances), strict=True):
                try:
                    if network:
                        speech = vad[recording.name] > 0 if vad else recording.speech(system.features)
                        frames = (name != recording.name and split_excerpt(name)[1]) or len(speech)
                        recording.known_speech = speech & (np.cumsum(speech) <= frames)
                        qualities[name] = {SECONDS: system.features.seconds(int(recording.known_speech.sum()))}
                except NoSpeech:
                    continue
                writer.write(name, vector := extractor(recording))
                qualities[name] = {**qualities.get(name, {}), VECTOR: vector}
    return qualities


def extract_embeddings(
    build: Build, config: Config, data: Path, network: Path | None, speech: Path | None, utterances: Path | None
) -> None:
    listed = read_utterances(data)
    audio = read_qualities(speech) if speech else {}
    names = select(audio or listed, utterances)
    origins = {name: listed.get(name) or listed[split_excerpt(name)[0]] for name in names}
    groups = [[names[place] for place in group] for group in by_source(origins.values())]
    items = [(group, [origins[name] for name in group]) for group in groups]
    vad = open_table(speech, name="vad") if speech else Table({})
    parameters = ParameterSet.of_folders(*filter(None, [network]))
    jobs = build.write_tables(embed, items, threaded=not network, system=config.system(), network=parameters, vad=vad)
    qualities = {name: {**audio.get(origins[name].id, {}), **own} for job in jobs for name, own in job.items()}
    write_table_facts(build.folder, qualities, [key for key in select(listed, utterances) if key not in qualities])


STEP = Step(
    __doc__,
    extract_embeddings,
    Input("data", inputs.audio, "a Kaldi data directory"),
    Input("--network", inputs.PARAMETERS, "from 01_network.py"),
    Input(
        "--speech",
        inputs.files("vad.scp", QUALITY, CONF),
        "its features, whose speech frames are taken",
        metavar="FEATS",
    ),
    UTTERANCES,
    output="vectors",
)

if __name__ == "__main__":
    STEP.main()
