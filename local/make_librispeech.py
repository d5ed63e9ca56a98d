#!/usr/bin/env python3
"""Make a lists folder with a paper's conditions from LibriSpeech: real voices, through simulated channels.

The test-* speakers are the evaluation, and those of the dev-* and train-* subsets in the folder are for training.
"""

import use_venv

import argparse
from pathlib import Path

import numpy as np

import librispeech
from simulated import RATE, lay_out_sre06, lay_out_sre10, make_corpus
from srekit.arrays import Floats
from srekit.config import Config
from srekit.inputs import files
from srekit.io.audio import read_audio
from srekit.run.build import Build
from srekit.step import Input, Option, Step

DESCRIPTION = "real voices (LibriSpeech) through SIMULATED channels; these are not NIST SRE results"
SHORT_SECONDS = 5  # stands for 10sec4w, as a take does for a conversation side
TRAINING_TAKES, EVALUATION_TAKES = 7, 4  # from a chapter


def load_take(paths: list[str]) -> Floats:
    return np.concatenate([read_audio(path, RATE) for path in paths])


def make_lists(build: Build, config: Config, root: Path, recipe: str, seed: int, **fetching: object) -> None:
    training = librispeech.read_speakers(root, ["dev-*", "train-*"], TRAINING_TAKES)
    evaluation = librispeech.read_speakers(root, ["test-*"], EVALUATION_TAKES)
    layout = (
        lay_out_sre06(training, evaluation, SHORT_SECONDS) if recipe == "sre06" else lay_out_sre10(training, evaluation)
    )
    make_corpus(build, layout, DESCRIPTION, load_take, seed)


def fetch(args: argparse.Namespace) -> None:
    """How the audio came here has no bearing on the lists."""
    if args.download:
        librispeech.fetch(Path(args.root), args.mirror)
    args.download = args.mirror = None


STEP = Step(
    __doc__,
    make_lists,
    Input(
        "root", files("*.TXT", "[!.]*-*/*/*/*"), "the folder with SPEAKERS.TXT and the subsets", metavar="librispeech"
    ),
    Option("--recipe", "whose conditions to lay out", choices=["sre06", "sre10"], required=True),
    Option("--download", "fetch the subsets that the folder lacks (7.6 GB)", action="store_true"),
    Option("--mirror", "default: %(default)s", default=librispeech.MIRROR),
    Option("--seed", "default: 0", type=int, default=0),
    output="lists",
    has_settings=False,
)

if __name__ == "__main__":
    STEP.main(fetch)
