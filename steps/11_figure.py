#!/usr/bin/env python3
"""Draw McLaren's Figure 1 as OUT/figure1.png: the training i-vectors after the transforms of some back ends."""

import use_venv

from pathlib import Path

import numpy as np

from srekit import inputs
from srekit.chain import Chain
from srekit.config import Config
from srekit.config_files import file_layer, load_config
from srekit.data.folder import read_lists
from srekit.data.splits import GENDER_NAMES
from srekit.io.models import ParameterSet
from srekit.run.build import Build
from srekit.run.checksums import read_once
from srekit.step import Input, Step
from srekit.work import FIGURE, FIGURE_STAMP


def draw(build: Build, config: Config, lists: Path, panel: list[tuple[str, Path, Path]]) -> None:
    listed = read_once(read_lists, lists)
    panels = {}
    for title, vectors, backend in panel:
        if (backend / inputs.CONF).exists():  # it was trained
            table = inputs.open_table(vectors)
            utterances = [utterance for utterance in listed.role("backend") if utterance.id in table]
            chain = Chain(load_config([file_layer(backend / inputs.CONF)]).system(), ParameterSet.of_folders(backend))
            panels[title] = np.array(chain.transform([table[utterance.id] for utterance in utterances]))
    if panels:
        from srekit.report.scatter import draw_scatter  # matplotlib is slow to import

        labels = ([GENDER_NAMES.get(str(utterance.gender)), utterance.source] for utterance in utterances)
        groups = [", ".join(filter(None, own)) or "all" for own in labels]
        draw_scatter(build.folder / FIGURE, panels, groups, f"Training i-vectors. Data: {listed.description}")


STEP = Step(
    __doc__,
    draw,
    Input("lists", inputs.LISTS, "from 00_lists.py"),
    Input("--panel", inputs.FILE, "repeatable", labels=1, nargs=3, metavar=("TITLE", "VECTORS", "BACKEND")),
    output="out",
    keep=True,
    stamp=FIGURE_STAMP,
)

if __name__ == "__main__":
    STEP.main()
