#!/usr/bin/env python3
"""Compute cepstra, find the speech, and normalise it (Kenny, §2; McLaren, §5).

FEATS gets feats.scp (speech frames only, without deltas), vad.scp (all frames), utt2num_frames, and no_speech with
reasons. With features.keep_cepstra, cepstra.scp has the speech frames before normalisation.
A sample rate that is left at `auto` is 8000 here: only a recipe, which sees all the audio, chooses another.
"""

import use_venv

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low

import numpy as np

from srekit import inputs
from srekit.arrays import Floats
from srekit.config import Config
from srekit.data.datadir import Utterance
from srekit.errors import Problems, SrekitError, explain, some
from srekit.frontend.features import FrontEnd
from srekit.frontend.fingerprint import fingerprint
from srekit.inputs import FRAME_COUNTS, NO_SPEECH, QUALITY, open_table, read_qualities
from srekit.io.ark import Table, TableWriter
from srekit.io.models import save_rows
from srekit.io.text import write_pairs
from srekit.model import FINGERPRINTS
from srekit.parts.recording import Quality
from srekit.parts.training import FLOAT_BYTES
from srekit.recordings import as_recordings, by_source, read_utterances
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.step import Input, Option, Step, load_kernels

MAX_FAILURES = 20  # a job reports this many unreadable recordings before it gives up
MANY_RECORDINGS = 500  # the features of fewer are made in too short a time to be worth sampling
SAMPLED_RECORDINGS = 15


@dataclass
class Findings:
    """What a job learns of each utterance, beside its tables."""

    frames: dict[str, int] = field(default_factory=dict)
    no_speech: dict[str, str] = field(default_factory=dict)
    qualities: dict[str, Quality] = field(default_factory=dict)
    fingerprints: dict[str, dict[str, Floats]] = field(default_factory=dict)


def analyse(job: Job, front_end: FrontEnd, known_speech: Table, no_quality: bool) -> Findings:
    """Each item is the utterances of one recording."""
    found = Findings()
    problems = Problems()
    with ExitStack() as stack:
        names = ["feats"] if known_speech else ["feats", "vad", *["cepstra"] * front_end.keep_cepstra]
        tables = {name: stack.enter_context(TableWriter(job.folder, name)) for name in names}
        for utterances in job:
            try:
                for recording in as_recordings(utterances):
                    key = recording.name
                    if known_speech:
                        recording.known_speech = known_speech[key] > 0
                    else:
                        analysis = recording.analysis(front_end)
                        tables["vad"].write(key, analysis.speech.astype(np.float32))
                        if analysis.no_speech:
                            found.no_speech[key] = analysis.no_speech
                            continue
                        found.qualities[key] = {} if no_quality else recording.quality(front_end)
                        found.fingerprints[key] = {
                            "bits": fingerprint(recording.samples(front_end.sample_rate), front_end.sample_rate)
                        }
                        if front_end.keep_cepstra:
                            tables["cepstra"].write(key, analysis.cepstra)
                    cepstra = recording.cepstra(front_end, front_end)
                    tables["feats"].write(key, cepstra)
                    found.frames[key] = len(cepstra)
            except (SrekitError, FileNotFoundError, PermissionError) as error:
                problems.add("", f"recording {utterances[0].recording}: {explain(error)}")
                if len(problems) == MAX_FAILURES:
                    break
        problems.check()
    return found


def require_room(build: Build, recordings: list[list[Utterance]], front_end: FrontEnd) -> None:
    """How much of the audio is speech can only be measured, so a few recordings are. Half reach their median."""
    sample = recordings[:: len(recordings) // SAMPLED_RECORDINGS][:SAMPLED_RECORDINGS]
    (found,) = build.map(
        "sample", analyse, sample, threaded=True, front_end=front_end, known_speech=Table({}), no_quality=True
    )
    frames = median_low(sum(found.frames.get(utterance.id, 0) for utterance in group) for group in sample)
    build.require_disk("features.mfcc.cepstra", len(recordings) / 2 * frames * FLOAT_BYTES * front_end.mfcc.cepstra)


def compute_features(build: Build, config: Config, data: Path, speech: Path | None, no_quality: bool) -> None:
    load_kernels()
    qualities = read_qualities(speech) if speech else {}
    utterances = [utterance for key, utterance in read_utterances(data).items() if not speech or key in qualities]
    recordings = [[utterances[place] for place in group] for group in by_source(utterances)]
    if len(recordings) >= MANY_RECORDINGS and not speech:
        require_room(build, recordings, config.features)
    known_speech = open_table(speech, name="vad") if speech else Table({})
    jobs = build.write_tables(
        analyse, recordings, front_end=config.features, known_speech=known_speech, no_quality=no_quality
    )

    found = Findings(qualities=qualities)
    for job in jobs:
        for name, table in vars(job).items():
            getattr(found, name).update(table)
    write_pairs(build.folder / FRAME_COUNTS, (dict.fromkeys(found.no_speech, 0) | found.frames).items())
    write_pairs(build.folder / NO_SPEECH, found.no_speech.items())
    save_rows(build.folder / QUALITY, found.qualities)
    save_rows(build.folder / f"{FINGERPRINTS}.npz", found.fingerprints)
    if found.no_speech:
        examples = some([f"{key} ({reason})" for key, reason in sorted(found.no_speech.items())])
        if not found.frames:
            raise SrekitError(f"no utterance of {data.name}/ has speech: {examples}; check the audio")
        build.note(f"{len(found.no_speech)} utterance(s) of {data.name}/ have no speech and are left out: {examples}")


STEP = Step(
    __doc__,
    compute_features,
    Input("data", inputs.audio, "a Kaldi data directory, and perhaps its ctm"),
    Input(
        "--speech", inputs.files("vad.scp", QUALITY), "keep the speech frames of these other features", metavar="FEATS"
    ),
    Option(
        "--no-quality", "skip the measures that only a domain check or calibrate_conditions reads", action="store_true"
    ),
    output="feats",
    passes_on=["features"],
)

if __name__ == "__main__":
    STEP.main()
