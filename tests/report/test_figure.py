"""Which systems Figure 1 draws."""

import numpy as np
from in_process import LEAST, recipe
from tiny_corpus import make_corpus

from srekit.report import run_results, scatter


def test_systems_that_were_not_chosen_count_while_their_scores_are_current(tmp_path, monkeypatch):
    drawn = []

    def draw(path, panels, groups, title):
        drawn.append(panels)
        path.touch()

    monkeypatch.setattr(scatter, "draw_scatter", draw)
    monkeypatch.setattr(run_results, "page", lambda *_: b"")
    run = ["sre10", make_corpus("embeddings", tmp_path / "corpus"), tmp_path / "work", *LEAST["sre10"], "--systems"]
    recipe(*run, "gn-wccn-gi,gsn-wccn-gi")
    recipe(*run, "wccn-gi", figure=True)
    recipe(*run, "wccn-gi", "--set", "systems.gsn-wccn-gi.iterations=3", figure=True)
    assert [list(panels) for panels in drawn] == [["after WCCN", "after GSN-WCCN"], ["after WCCN", "after GN-WCCN"]]
    assert not np.allclose(*drawn[0].values())
