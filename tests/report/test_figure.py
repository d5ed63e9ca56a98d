"""Which systems Figure 1 may draw."""

import runpy
from types import SimpleNamespace

from helpers import ROOT
from srekit.data.datadir import Utterance
from srekit.data.folder import Lists
from srekit.runner.config import load_config
from srekit.runner.products import Product


def test_systems_that_were_not_chosen_count_while_their_scores_are_current(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "steps")
    current_systems = runpy.run_path(str(ROOT / "steps/11_figure.py"))["current_systems"]
    Product(tmp_path / "lists", "lists", "new", "", {}, {}).save()
    for name, lists in (("gsn-wccn-gi", "new"), ("sn-wccn-gi", "old")):
        Product(tmp_path / "scores" / name, f"scores/{name}", name, "", {}, {"lists": lists}).save()
    config = load_config([ROOT / "egs/sre10/conf/base.yaml"], systems="wccn-gi")
    train = {key: Utterance(key, "speaker", key, "") for key in "ab"}
    step = SimpleNamespace(config=config, lists=Lists({"train": train}), output=tmp_path)
    assert [system.name for system in current_systems(step)] == ["wccn-gi", "gsn-wccn-gi"]
