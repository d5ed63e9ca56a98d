"""The examples of docs/api.md, run as they stand."""

import inspect
import re

import numpy as np
import pytest
import soundfile
from tiny_corpus import RATE

from helpers import ROOT, read_results
from srekit.verify import Verifier

PAGE = (ROOT / "docs/api.md").read_text(encoding="utf-8")
SESSIONS = {"anna-1": "fe0-0", "anna-2": "fe0-1", "call": "fe0-2", "bob": "me0-0", "other-call": "me0-2"}


def test_the_examples_run_and_give_what_the_page_says(trained, tmp_path, monkeypatch, capsys):
    links = {"model.npz": "model.npz", "my-work": "work", "my-lists": "corpus"}
    links |= {f"{name}.wav": f"corpus/audio/{session}-tel.wav" for name, session in SESSIONS.items()}
    for name, target in links.items():
        (tmp_path / name).symlink_to(trained / target)
    soundfile.write(tmp_path / "silence.wav", np.zeros(RATE), RATE)
    monkeypatch.chdir(tmp_path)

    names = {}
    for example in re.findall(r"^```python\n(.*?)^```", PAGE, re.M | re.S):
        exec(example.replace("/all", "/1conv4w-1conv4w"), names)  # the name of this corpus's trial list

    printed, row = capsys.readouterr().out, read_results(trained / "work")["fusion", "1conv4w-1conv4w"]
    assert "is a log-likelihood ratio" in printed
    assert re.search(r"^silence.wav: .*no speech", printed, re.M)
    assert names["scores"].argmax(axis=0).tolist() == [0, 1]
    assert names["by_utterance"]["fe0-2-tel"] == pytest.approx(
        names["verifier"].score(names["anna"], "call.wav", raw=True)
    )
    assert names["result"].ranking[0][0] == "anna"
    assert names["vector"] == pytest.approx(2 * names["halved"]["fe0-2-tel"], abs=1e-3)
    for metric in ("eer", "cllr"):
        assert names["metrics"][metric] == pytest.approx(float(row[metric]), abs=0.01)


def test_the_page_gives_each_methods_signature():
    for name, method in inspect.getmembers(Verifier, inspect.isfunction):
        if not name.startswith("_"):
            _, *parameters = inspect.signature(method).parameters.values()
            shown = ", ".join(str(each.replace(annotation=each.empty)) for each in parameters)
            assert f"`{name}({shown})`" in PAGE
