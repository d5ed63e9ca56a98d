#!/usr/bin/env python3
"""List the training utterances of one gender or both, perhaps without the speakers of a calibration set.

SUBSET gets a file of ids for each role (ubm, subspace, backend, cohort), for the `microphones` of train/stereo, for
those with their telephone sides (`stereo`), and for `all` of that gender.
"""

import use_venv

from pathlib import Path

from srekit.config import Config
from srekit.data.folder import CALIBRATION_SETS, POOLED, read_lists
from srekit.data.splits import Splits, Subset
from srekit.inputs import LISTS
from srekit.io.text import write_lines
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.step import Input, Option, Step


def list_subset(build: Build, config: Config, lists: Path, gender: str, without: str | None) -> None:
    splits = Splits(read_once(read_lists, lists))
    subset = Subset(gender, without)
    groups = {role: splits.training(role, subset) for role in ("ubm", "subspace", "backend", "cohort")}
    groups["microphones"] = splits.microphones(subset)
    groups["stereo"] = groups["microphones"] + splits.telephone_sides(groups["microphones"])
    groups["all"] = list(filter(subset.admits, splits.lists.parts["train"].values()))
    for name, utterances in groups.items():
        write_lines(build.folder / name, (utterance.id for utterance in utterances))


STEP = Step(
    __doc__,
    list_subset,
    Input("lists", LISTS, "from 00_lists.py"),
    Option("--gender", "default: both", choices=["m", "f", POOLED], default=POOLED),
    Option("--without", "a calibration set, whose speakers are held out", choices=CALIBRATION_SETS),
    output="subset",
)

if __name__ == "__main__":
    STEP.main()
