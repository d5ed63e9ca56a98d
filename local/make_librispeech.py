#!/usr/bin/env python3
"""Make a lists folder with a paper's conditions from LibriSpeech: real voices, through simulated channels.

The test-* speakers are the evaluation, and those of the dev-* and train-* subsets in the folder are for training.
"""

import use_venv

from functools import partial

import numpy as np

import librispeech
from simulated import RATE, lay_out_sre06, lay_out_sre10, make_corpus, render
from srekit.io.audio import read_audio
from srekit.io.versions import InputVersions
from srekit.runner.step import Step, job_parser, run_step
from srekit.runner.worker import Job

DESCRIPTION = "real voices (LibriSpeech) through SIMULATED channels; these are not NIST SRE results"
SHORT_SECONDS = 5  # stands for 10sec4w, as a take does for a conversation side
TRAINING_TAKES, EVALUATION_TAKES = 7, 4  # from a chapter


def render_takes(job: Job, seed: int) -> None:
    render(job, lambda files: np.concatenate([read_audio(file, RATE) for file in files]), seed)


def main() -> None:
    parser = job_parser(__doc__, librispeech="the folder with SPEAKERS.TXT and the subsets", lists="the output folder")
    parser.add_argument("--recipe", choices=["sre06", "sre10"], required=True, help="whose conditions to lay out")
    parser.add_argument("--download", action="store_true", help="fetch the subsets that the folder lacks (7.6 GB)")
    parser.add_argument("--mirror", default=librispeech.MIRROR, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=0)
    step = Step(parser)
    args, root = step.args, step.args.librispeech
    if args.download:
        librispeech.fetch(root, args.mirror)
    subsets = sorted(path.name for path in root.glob("*-*") if path.is_dir() and not path.name.startswith("."))
    for_training = [name for name in subsets if name.startswith(("dev-", "train-"))]
    for_evaluation = [name for name in subsets if name.startswith("test-")]
    training = librispeech.read_speakers(root, for_training, TRAINING_TAKES)
    evaluation = librispeech.read_speakers(root, for_evaluation, EVALUATION_TAKES)
    sre06 = args.recipe == "sre06"
    layout = lay_out_sre06(training, evaluation, SHORT_SECONDS) if sre06 else lay_out_sre10(training, evaluation)
    build = partial(make_corpus, layout=layout, description=DESCRIPTION, job_function=render_takes, seed=args.seed)
    audio = InputVersions().of(file for take in layout.renders.values() for file in take["origin"])
    step.make("corpus", build, data=[args.recipe, args.seed, training, evaluation, audio])


if __name__ == "__main__":
    run_step(main)
