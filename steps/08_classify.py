#!/usr/bin/env python3
"""Judge each utterance's gender by the densities of a Gmix's two back ends (McLaren, §3.3).

OUT/log_odds has `utterance log-odds-of-male label` lines, for the utterances whose gender DATA gives.
"""

import use_venv

from pathlib import Path

import numpy as np

from srekit.chain import Batch, Chain
from srekit.config import Config
from srekit.inputs import LABELS, open_table, read_labels
from srekit.io.models import ParameterSet
from srekit.io.text import write_lines
from srekit.run.build import Build
from srekit.step import Input, Step
from srekit.trial_tables import BACKEND, VECTORS


def classify(build: Build, config: Config, data: Path, vectors: Path, backend: Path) -> None:
    chain = Chain(config.system(), ParameterSet.of_folders(backend))
    table = open_table(vectors)
    genders = {
        key: utterance.gender for key, utterance in read_labels(data).items() if utterance.gender and key in table
    }
    lines: list[str] = []
    for batch in Batch(table, list(genders), list(genders.values())).split(chain.backend.batch):
        log_odds = np.asarray(chain.prepare_tests(batch).log_odds).tolist()
        lines += map("{} {} {}".format, batch.keys, log_odds, batch.genders)
    write_lines(build.folder / "log_odds", lines)


STEP = Step(
    __doc__, classify, Input("data", LABELS, "a folder with utt2spk and spk2gender"), VECTORS, BACKEND, output="out"
)

if __name__ == "__main__":
    STEP.main()
