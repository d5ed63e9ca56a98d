"""Which systems Figure 1 draws."""

import shutil
from dataclasses import replace

import numpy as np
from released_work import rerun

from srekit.report import scatter
from srekit.run.outputs import StageOutput


def test_systems_that_were_not_chosen_count_while_their_scores_are_current(script, tmp_path_factory, monkeypatch):
    work = shutil.copytree(rerun(tmp_path_factory, "sre10-embeddings").work, tmp_path_factory.mktemp("figure") / "work")
    drawn = []

    def draw(path, panels, groups, title):
        drawn.append(panels)
        path.touch()

    monkeypatch.setattr(scatter, "draw_scatter", draw)
    arguments = [
        "steps/11_figure.py",
        "--set",
        "run=[wccn-gi]",
        work / "lists",
        work / "ivectors",
        work / "backend",
        work,
    ]
    script(*arguments)
    for name in ("gsn-wccn-gi", "sn-wccn-gi"):
        replace(StageOutput.open(work / "backend" / name / "pooled"), id="trained again").save()
    script(*arguments)
    assert [list(panels) for panels in drawn] == [["after WCCN", "after GSN-WCCN"], ["after WCCN", "after GN-WCCN"]]
    assert not np.allclose(*drawn[0].values())
