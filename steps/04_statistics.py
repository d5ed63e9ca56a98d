#!/usr/bin/env python3
"""Collect each utterance's Baum-Welch statistics under a UBM.

An entry of STATS/stats.scp has a row for each Gaussian: the count, then the moments up to statistics.order, centred
and whitened by the UBM. An id such as `utterance@first300` in --utterances takes only the first 300 speech frames.
"""

import use_venv

from pathlib import Path

from srekit.config import Config
from srekit.data.derived_trials import split_excerpt
from srekit.errors import some
from srekit.inputs import FEATURES, PARAMETERS, Features, read_qualities, read_silent, select, write_table_facts
from srekit.io.ark import TableWriter
from srekit.io.models import ParameterSet
from srekit.parts.extractors import Statistics
from srekit.parts.recording import SECONDS
from srekit.parts.training import FLOAT_BYTES
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import UTTERANCES, Input, Step, load_kernels


def collect(job: Job, features: Features, extractor: Statistics) -> dict[str, float]:
    """Return the seconds of speech in each utterance."""
    seconds = {}
    with TableWriter(job.folder, "stats") as writer:
        for key in job:
            if len(frames := features[key]):
                writer.write(key, extractor.of_features(frames))
                seconds[key] = features.front_end.seconds(len(frames))
    return seconds


def collect_statistics(build: Build, config: Config, feats: Path, ubm: Path, utterances: Path | None) -> None:
    load_kernels()
    features = Features.open(feats, config.features)
    keys = select(features, utterances)
    extractor = Statistics(config.system(), ParameterSet.of_folders(ubm))
    components, dim = extractor.ubm.means.shape
    build.require_disk("ubm.components", FLOAT_BYTES * len(keys) * components * (1 + config.statistics.order * dim))
    jobs = build.write_tables(collect, keys, features=features, extractor=extractor)
    audio = read_qualities(feats)
    qualities = {
        key: {**audio.get(key, audio.get(split_excerpt(key)[0], {})), SECONDS: own}
        for job in jobs
        for key, own in job.items()
    }
    if silent := [key for key in keys if key not in qualities]:
        build.note(f"{len(silent):,} utterance(s) have no voiced frames and are left out: {some(silent)}")
    write_table_facts(build.folder, qualities, [*read_silent(feats), *silent])


STEP = Step(
    __doc__,
    collect_statistics,
    Input("feats", FEATURES, "a folder with feats.scp, and perhaps vad.scp"),
    Input("ubm", PARAMETERS, "from 03_ubm.py"),
    UTTERANCES,
    output="stats",
    passes_on=["statistics"],
)

if __name__ == "__main__":
    STEP.main()
