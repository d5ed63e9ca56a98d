#!/usr/bin/env python3
"""Simulate short and degraded copies of some of a calibration set's recordings. This is beyond the papers.

COPIES is a data directory of them and of the recordings, whose utt2source names each one's condition.
COPIES/protocol has `models`, and the `trials` among them that 10_conditions.py needs scored.
"""

import use_venv

from dataclasses import replace
from pathlib import Path

import numpy as np

from srekit import inputs
from srekit.adapt.copies import MAX_COPIED, choose_copied, copies_of, cut, spread
from srekit.adapt.trials import Pairs
from srekit.config import Config
from srekit.data.datadir import Utterance, write_datadir
from srekit.data.evaluation import recurring_speakers
from srekit.data.folder import CALIBRATION_SETS, read_lists
from srekit.data.splits import Splits, Subset
from srekit.frontend.channels import KINDS
from srekit.frontend.features import FrontEnd
from srekit.io.audio import write_audio
from srekit.io.text import write_pairs
from srekit.io.trials import write_trials
from srekit.recordings import as_recordings
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.run.worker import Job
from srekit.step import Input, Option, Step

LONGEST = 60  # seconds, of a recording as it was


def simulate(job: Job, front_end: FrontEnd, turns: dict[str, int]) -> list[Utterance]:
    """Return those that have speech, each with the name of its file."""
    written: list[Utterance] = []
    for entry, recording in zip(job, as_recordings(job.items), strict=True):
        if recording.analysis(front_end).no_speech:
            continue
        labels = {"gender": entry.gender, "session": entry.session_key[1], "source": KINDS[0], "corpus": KINDS[0]}
        whole = Utterance(entry.id, entry.speaker, "", "", **labels)
        versions = {whole: cut(recording, front_end, LONGEST, np.random.default_rng(0))}
        versions.update(copies_of(whole, recording, front_end, turns[entry.id]) if entry.id in turns else {})
        for version, samples in versions.items():
            if not front_end(np.rint(samples).clip(-32768, 32767)).no_speech:
                written.append(replace(version, recording=version.id, audio=f"{len(written)}.wav"))
                write_audio(job.folder / written[-1].audio, samples, front_end.sample_rate)
    return written


def make_copies(build: Build, config: Config, lists: Path, calibration: str) -> None:
    splits = Splits(read_once(read_lists, lists))
    held_out = [entry for gender in splits.genders for entry in splits.held_out(Subset(gender, calibration))]
    chosen = spread(recurring_speakers(held_out), 2 * MAX_COPIED)
    jobs = build.write_tables(simulate, chosen, front_end=config.features, turns=choose_copied(chosen))
    data = {
        entry.id: replace(entry, audio=f"{build.target}/split{number}/{entry.audio}")
        for number, job in enumerate(jobs, 1)
        for entry in job
    }
    write_datadir(build.folder, data)
    pairs = Pairs([data[key] for key in sorted(data)])
    protocol = build.folder / "protocol"
    models = dict(zip(pairs.trials.models, pairs.enrolments, strict=True))
    write_pairs(protocol / "models", ((name, " ".join(np.take(pairs.trials.tests, models[name]))) for name in models))
    write_pairs(protocol / "spk2gender", ((name, pairs.utterances[models[name][0]].gender) for name in models))
    write_trials(protocol / "trials", pairs.trials)


STEP = Step(
    __doc__,
    make_copies,
    Input("lists", inputs.corpus, "from 00_lists.py"),
    Option("--calibration", "whose speakers are copied", choices=CALIBRATION_SETS, default=CALIBRATION_SETS[0]),
    output="copies",
)

if __name__ == "__main__":
    STEP.main()
