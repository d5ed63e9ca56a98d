#!/usr/bin/env python3
"""Give each speaker without a gender label the gender whose UBM fits them better, in GENDERS/spk2gender."""

import use_venv

from pathlib import Path

from srekit import inputs
from srekit.config import Config
from srekit.data.datadir import by_speaker
from srekit.io.text import write_pairs
from srekit.model import Model
from srekit.recordings import as_recordings, read_utterances
from srekit.run.build import Build
from srekit.run.worker import Job
from srekit.scorer import Scorer
from srekit.step import Input, Step


def judge(job: Job, model: Path) -> dict[str, str]:
    scorer = Scorer(Model.of_folder(model))
    return {speaker: scorer.choose_gender(as_recordings(group), None) for speaker, group in job}


def judge_genders(build: Build, config: Config, data: Path, model: Path, speech: Path | None) -> None:
    silent = set(inputs.read_silent(speech) if speech else ())
    speakers = by_speaker(utterance for key, utterance in read_utterances(data).items() if key not in silent)
    jobs = build.map("judge", judge, [item for item in speakers.items() if not item[1][0].gender], model=model)
    write_pairs(build.folder / "spk2gender", (pair for job in jobs for pair in job.items()))


STEP = Step(
    __doc__,
    judge_genders,
    Input("data", lambda *given: inputs.audio(*given) | inputs.LABELS(*given), "a Kaldi data directory"),
    Input("model", inputs.FILE, "from 00_unpack.py"),
    Input("--speech", inputs.files(inputs.NO_SPEECH), "its features, which say what has no speech", metavar="FEATS"),
    output="genders",
)

if __name__ == "__main__":
    STEP.main()
